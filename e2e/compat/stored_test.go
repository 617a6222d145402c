package compat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/natslab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// upgraded is today's Weir, started on the namespace that a release left behind in stored.yaml:
//
//   - orders is under the wait rule, and has learned its job time.
//   - reports, an object, and mail, from the environment, went from 10 replicas to 8
//     and have used up their maxDisruption for the hour.
//   - The Idler staging is asleep, with api at 3 replicas and the CronJob sync in its records.
//
// Since 5c6635b also:
//
//   - batch has learned a burst that comes every minute, and shares the ReplicaBudget database with orders.
//   - The autoscaler of retired, with replicasOnDelete: 3, was deleted after the scaler had stopped.
type upgraded struct {
	*rig.Pair

	t         *testing.T
	client    client.Client
	namespace string
	nats      *natslab.Server
	queues    map[string]*queues.Queue
	// stored has the autoscalers as the release left them, by name.
	stored map[string]*v1alpha1.QueueAutoscaler
}

func upgrade(t *testing.T, stored string) *upgraded {
	t.Helper()
	control := cluster.Get(t)
	u := &upgraded{t: t, namespace: control.NewNamespace(t), nats: natslab.New(t), queues: map[string]*queues.Queue{}, stored: map[string]*v1alpha1.QueueAutoscaler{}}
	scheme := runtime.NewScheme()
	lab.Require(t, clientgoscheme.AddToScheme(scheme))
	lab.Require(t, v1alpha1.AddToScheme(scheme))
	admin, err := client.New(control.Config, client.Options{Scheme: scheme, FieldValidation: "Strict"})
	lab.Require(t, err)
	u.client = client.NewNamespacedClient(admin, u.namespace)

	text := strings.NewReplacer("namespace: default", "namespace: "+u.namespace, "release: default/", "release: "+u.namespace+"/",
		`"default/`, `"`+u.namespace+"/", `"default"`, `"`+u.namespace+`"`).Replace(read(t, stored))
	var list unstructured.UnstructuredList
	lab.Require(t, yaml.Unmarshal([]byte(asOfNow(t, text)), &list))
	// The API server gives each object a new UID, so the ConfigMaps that name those come last.
	var uids []string
	var configMaps []unstructured.Unstructured
	for _, object := range list.Items {
		if object.GetKind() == "ConfigMap" {
			configMaps = append(configMaps, object)
		} else {
			uids = append(uids, string(object.GetUID()), u.restore(object))
		}
	}
	for _, object := range configMaps {
		text, err := object.MarshalJSON()
		lab.Require(t, err)
		lab.Require(t, object.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(string(text)))))
		u.restore(object)
	}

	env := slices.Concat(rig.ScalerEnv(control, u.namespace), []string{"WEIR_BROKER_MAIN_URL=" + u.nats.URL(), "WEIR_BROKER_MAIN_DISCOVER=push/*"})
	for _, name := range []string{"orders", "reports", "mail", "wake", "batch"} {
		queue, err := queues.OnNATS(t.Context(), u.nats.URL(), name, 1)
		u.queues[name] = lab.Own(t, queue, err)
		env = append(env, queue.Env()...)
	}
	u.publish("reports", 1)
	u.publish("mail", 1)
	u.Pair = rig.NewPair(t, binaries.Get(t), env, queues.Env("mail", "TARGET=deployment/mail", "MAX_REPLICAS=20",
		"TARGET_MESSAGES_PER_WORKER=1", "SCALE_DOWN_DELAY=0s", "WARM_UP=0s", "MAX_DISRUPTION=2", "DISRUPTION_WINDOW=1h"))
	return u
}

var (
	wholeSeconds = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
	dueBurst     = regexp.MustCompile(`seen: \d+\n +time: .*`)
)

// asOfNow moves every time in text by the same amount, so that the latest that had passed was a second ago.
func asOfNow(t *testing.T, text string) string {
	const layout = "2006-01-02T15:04:05"
	parse := func(stamp string) time.Time {
		at, err := time.Parse(layout, stamp)
		lab.Require(t, err)
		return at
	}
	shift := time.Since(parse(slices.Max(wholeSeconds.FindAllString(dueBurst.ReplaceAllString(text, ""), -1)))) - time.Second
	return wholeSeconds.ReplaceAllStringFunc(text, func(stamp string) string { return parse(stamp).Add(shift).Format(layout) })
}

// restore stores an object under today's CRDs, which must keep every field of it, as must today's Go types.
// It returns the object's new UID.
func (u *upgraded) restore(stored unstructured.Unstructured) string {
	t := u.t
	t.Helper()
	object := stored.DeepCopy()
	object.SetResourceVersion("")
	lab.Require(t, u.client.Create(t.Context(), object))
	if status, has := stored.Object["status"]; has {
		object.Object["status"] = status
		lab.Require(t, u.client.Status().Update(t.Context(), object))
	}
	if stored.GroupVersionKind().Group != v1alpha1.GroupVersion.Group {
		return string(object.GetUID())
	}
	for _, part := range []string{"spec", "status"} {
		if diff := cmp.Diff(stored.Object[part], object.Object[part]); diff != "" {
			t.Errorf("the %s of %s changed (-stored +now):\n%s", part, stored.GetName(), diff)
		}
	}
	typed, err := u.client.Scheme().New(stored.GroupVersionKind())
	lab.Require(t, err)
	text, err := stored.MarshalJSON()
	lab.Require(t, err)
	lab.Require(t, yaml.UnmarshalStrict(text, typed))
	if autoscaler, is := typed.(*v1alpha1.QueueAutoscaler); is {
		u.stored[autoscaler.Name] = autoscaler
	}
	return string(object.GetUID())
}

func (u *upgraded) publish(queue string, messages int) {
	u.t.Helper()
	lab.Require(u.t, u.queues[queue].Publish(u.t.Context(), messages, time.Second))
}

// await reads an object into itself until it passes.
func (u *upgraded) await(name, what string, object client.Object, passes func() bool) {
	u.t.Helper()
	lab.Eventually(u.t, what, func() error {
		if err := u.client.Get(u.t.Context(), client.ObjectKey{Name: name}, object); err != nil || passes() {
			return err
		}
		return fmt.Errorf("it is %+v", object)
	})
}

func (u *upgraded) replicas(name string) int32 {
	u.t.Helper()
	var deployment appsv1.Deployment
	lab.Require(u.t, u.client.Get(u.t.Context(), client.ObjectKey{Name: name}, &deployment))
	return *deployment.Spec.Replicas
}

func TestWhatWasStoredCarriesOn(t *testing.T) {
	t.Parallel()
	for _, stored := range ofEachRelease(t, "stored.yaml") {
		u := upgrade(t, stored)

		// A scaler that had forgotten the earlier changes would remove two more at its first decision.
		for _, name := range []string{"reports", "env:mail"} {
			lab.Eventually(t, name+" to be held by maxDisruption", func() error {
				_, err := u.Scaler.Metric("weir_autoscaler_decisions_total", "name="+name, "reason=MaxDisruption")
				return err
			})
		}
		if reports, mail := u.replicas("reports"), u.replicas("mail"); reports != 8 || mail != 8 {
			t.Errorf("reports has %d replicas and mail %d, want the 8 that each was left with", reports, mail)
		}
		var state corev1.ConfigMap
		u.publish("mail", 11)
		u.await("weir-state", "the next change beside the stored one", &state, func() bool {
			return strings.Contains(state.Data["mail"], `"from":10,"to":8`) && strings.Contains(state.Data["mail"], `"to":12`)
		})

		// No job has run since the upgrade, so a job time can only be the stored one.
		var orders v1alpha1.QueueAutoscaler
		u.await("orders", "a new status", &orders, func() bool { return orders.Status.Backlog != nil && *orders.Status.Backlog == 0 })
		want := *u.stored["orders"].Status.Learned.JobSeconds
		if learned := orders.Status.Learned; learned == nil || learned.JobSeconds == nil || *learned.JobSeconds != want {
			t.Errorf("orders has forgotten its job time of %v s: %+v", want, orders.Status)
		}
		if u.stored["batch"] != nil {
			u.burstsBudgetAndOnDeleteCarryOn()
		}

		if asleep := u.replicas("api"); asleep != 0 {
			t.Errorf("api woke by itself, to %d replicas", asleep)
		}
		u.publish("wake", 1)
		var api appsv1.Deployment
		u.await("api", "the recorded size", &api, func() bool { return *api.Spec.Replicas == 3 })
		var sync batchv1.CronJob
		u.await("sync", "the recorded field", &sync, func() bool { return !*sync.Spec.Suspend })
	}
}

func (u *upgraded) burstsBudgetAndOnDeleteCarryOn() {
	var retired appsv1.Deployment
	u.await("retired", "its replicasOnDelete", &retired, func() bool { return *retired.Spec.Replicas == 3 })

	// An edit makes the new scaler write the status, with what it has taken over.
	batch, stored := u.stored["batch"].DeepCopy(), u.stored["batch"].Status.Bursts[0]
	lab.Require(u.t, u.client.Patch(u.t.Context(), batch, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"minReplicas":5}}`))))
	u.await("batch", "a new status", batch, func() bool { return batch.Status.ObservedGeneration == batch.Generation })
	if !slices.ContainsFunc(batch.Status.Bursts, func(b v1alpha1.Burst) bool {
		return b.PeriodSeconds == stored.PeriodSeconds && b.Messages == stored.Messages
	}) {
		u.t.Errorf("batch has forgotten the burst %+v: %+v", stored, batch.Status.Bursts)
	}
	var budget v1alpha1.ReplicaBudget
	u.await("database", "the new minimum beside the other member", &budget, func() bool {
		return len(budget.Status.Members) == 2 && budget.Status.Members[0].Held >= 5 && budget.Status.Members[1].Cost == 2
	})
}
