package idler_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/idler"
	"github.com/weirscale/weir/scaler/internal/kube"
)

func create(r *rig.Rig, manifest string) {
	r.T.Helper()
	var object unstructured.Unstructured
	lab.Require(r.T, yaml.Unmarshal([]byte(manifest), &object))
	r.Create(&object)
}

func TestAGroupWhoseCallersWouldPassWeirByStaysAwake(t *testing.T) {
	r := newRig(t)
	const ingress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: NAME, annotations: {alb.ingress.kubernetes.io/target-type: ip}},
  spec: {rules: [{host: a}, {http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: NAME, port: {number: 80}}}}]}}]}}`
	const binding = `{apiVersion: elbv2.k8s.aws/v1beta1, kind: TargetGroupBinding, metadata: {name: NAME}, spec: {targetType: %s, serviceRef: {name: NAME}}}`
	cases := map[string]struct{ annotations, spec, beside, words string }{
		"internal":  {spec: "internalTrafficPolicy: Local", words: "internalTrafficPolicy"},
		"external":  {spec: "type: NodePort, externalTrafficPolicy: Local", words: "externalTrafficPolicy"},
		"neg":       {annotations: `cloud.google.com/neg-status: '{"zones":["a"]}'`, words: "network endpoint groups"},
		"nlb":       {annotations: "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip", words: "IP targets"},
		"alb":       {beside: ingress, words: "Ingress alb"},
		"bound":     {beside: fmt.Sprintf(binding, "ip"), words: "TargetGroupBinding bound"},
		"any-gke":   {annotations: `cloud.google.com/neg: '{"ingress":true}'`},
		"overruled": {annotations: "alb.ingress.kubernetes.io/target-type: instance", beside: ingress},
		"instances": {beside: fmt.Sprintf(binding, "instance")},
	}
	for name, c := range cases {
		r.Deployment(name, 1)
		setEndpoint(r, name, true)
		create(r, fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s, annotations: {%s}}, spec: {selector: {app: a}, ports: [{port: 80}], %s}}", name, c.annotations, c.spec))
		if c.beside != "" {
			create(r, strings.ReplaceAll(c.beside, "NAME", name))
		}
		newGroup(r, name, spec{Targets: deployments(name), IdleWhen: rules(rule("vector(0)", 0)), WakeOnRequest: []v1alpha1.WakeOnRequest{{Service: name}}})
	}
	r.StartScaler("WEIR_WAKE_ADDRESSES=198.51.100.1", "WEIR_PROMETHEUS_URL="+prometheus.Get(t).URL())
	for name, c := range cases {
		if c.words == "" {
			r.AwaitReplicas(name, 0)
			continue
		}
		g := group{r, name}
		g.awaitCondition(v1alpha1.ConditionReady, idler.ReasonServiceUnsupported, c.words)
		g.awaitPhase(v1alpha1.PhaseAwake, "could not wake the group", c.words)
		lab.Require(t, r.HasReplicas(name, 1)())
	}

	// One that is asleep already is not left so.
	patch(r, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "instances"}}, `{"spec":{"internalTrafficPolicy":"Local"}}`)
	r.AwaitReplicas("instances", 1)
}

func TestAGroupWhoseSliceIsForbiddenStaysAwakeAndTriesLater(t *testing.T) {
	n := newAPI(newRig(t), spec{IdleWhen: rules(rule("vector(0)", 0))})
	n.pod("old", "api", "192.0.2.1")
	scaler := n.start("198.51.100.1", "WEIR_PROMETHEUS_URL="+prometheus.Get(t).URL())
	scaler.Intercept(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/endpointslices") {
			return rig.Refusal(request, http.StatusForbidden), nil
		}
		return nil, nil
	})
	n.endpoints("192.0.2.1")
	n.awaitPhase(v1alpha1.PhaseAwake, "could not wake the group", "may not create endpointslices")
	n.awaitCondition(v1alpha1.ConditionReady, kube.ReasonForbidden)
	lab.Require(t, n.HasReplicas("api", 1)())

	scaler.Intercept(nil)
	n.Clock.Step(10 * time.Minute)
	n.AwaitReplicas("api", 0)
}

func TestAGroupStaysAwakeUnderAConnectionThatWeirRelays(t *testing.T) {
	n := newAPI(newRig(t), spec{IdleWhen: rules(rule("vector(0)", 0))})
	n.endpoints("192.0.2.1")
	n.start("198.51.100.1", "WEIR_PROMETHEUS_URL="+prometheus.Get(t).URL())
	n.AwaitReplicas("api", 0)
	n.endpoints()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(n.urls("198.51.100.1")["http"], "http://"))
	lab.Require(t, err)
	defer conn.Close()
	n.AwaitReplicas("api", 1)
	n.pod("new", "api", "192.0.2.2")
	n.endpoints("192.0.2.2")
	n.awaitPhase(v1alpha1.PhaseAwake, idler.ReasonInUse, "is still open")
	n.Clock.Step(time.Hour)
	n.KeepsReplicas("api", 1)

	lab.Require(t, conn.Close())
	n.AwaitReplicas("api", 0)
}
