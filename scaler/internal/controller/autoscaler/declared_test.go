package autoscaler_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

var declaredOrders = []string{
	"WEIR_QUEUE_ORDERS_TARGET=deployment/orders", "WEIR_QUEUE_ORDERS_MAX_REPLICAS=50", "WEIR_QUEUE_ORDERS_TARGET_MESSAGES_PER_WORKER=1",
	"WEIR_QUEUE_ORDERS_SCALE_DOWN_DELAY=0", "WEIR_QUEUE_ORDERS_MAX_DISRUPTION=2", "WEIR_QUEUE_ORDERS_DISRUPTION_WINDOW=8760h",
}

func stateMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "weir-state"}}
}

func awaitStoredReason(r *rig.Rig, reason step.Reason) {
	r.T.Helper()
	lab.Eventually(r.T, "the state ConfigMap", func() error {
		state := stateMap()
		if err := r.Refresh(state); err != nil {
			return err
		}
		var entry v1alpha1.StateEntry
		if err := json.Unmarshal([]byte(state.Data["orders"]), &entry); err != nil || entry.Status.Reason != string(reason) {
			return fmt.Errorf("it holds %q", state.Data)
		}
		return nil
	})
}

func TestDeclaredAutoscalerKeepsItsWindowInTheConfigMap(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 10)
	r.Backlog("orders", 1)
	scaler := r.StartScaler(declaredOrders...)
	r.AwaitReplicas("orders", 8)
	r.AwaitEvent("orders", autoscaler.EventScaledDown)
	awaitStoredReason(r, step.MaxDisruption)
	scaler.Stop()

	// Until the record can be read, nothing is removed and nothing overwrites it.
	scaler = r.StartScalerWith(rig.ScalerOptions{Env: declaredOrders, Intercept: func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/configmaps/") {
			return rig.Refusal(request, http.StatusInternalServerError), nil
		}
		return nil, nil
	}})
	r.AwaitEvent("orders", autoscaler.ReasonNotRecorded, "configmaps")
	r.KeepsReplicas("orders", 8)
	scaler.Intercept(nil)
	awaitMetrics(t, scaler, fmt.Sprintf(`weir_autoscaler_condition{condition="Ready",name="env:orders",namespace=%q} 1`, r.Namespace))
	r.KeepsReplicas("orders", 8)
}

// The file is an entry as the first release wrote it. Never edit it: add another.
func TestStateOfTheFirstReleaseOpens(t *testing.T) {
	r := rig.New(t)
	stored, err := os.ReadFile("testdata/state-v1alpha1.json")
	lab.Require(t, err)
	strict := json.NewDecoder(strings.NewReader(string(stored)))
	strict.DisallowUnknownFields()
	lab.Require(t, strict.Decode(&v1alpha1.StateEntry{}))

	state := stateMap()
	state.Data = map[string]string{"orders": strings.ReplaceAll(string(stored), "NAMESPACE", r.Namespace)}
	r.Create(state)
	r.Deployment("orders", 8)
	r.Backlog("orders", 1)
	r.StartScaler(declaredOrders...)
	awaitStoredReason(r, step.MaxDisruption)
	r.KeepsReplicas("orders", 8)
}
