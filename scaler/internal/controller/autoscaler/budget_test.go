package autoscaler_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/budget"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/policy/step"
)

func newBudget(r *rig.Rig, limit int32) *v1alpha1.ReplicaBudget {
	object := &v1alpha1.ReplicaBudget{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: v1alpha1.ReplicaBudgetSpec{Limit: limit}}
	r.Create(object)
	return object
}

func addMember(r *rig.Rig, name string, cost int32, backlog int64, edits ...func(*spec)) {
	r.Deployment(name, 0)
	r.Backlog(name, backlog)
	r.Autoscaler(name, append(edits, func(s *spec) { s.Budget = &v1alpha1.BudgetRef{Name: "db", Cost: &cost} })...)
}

func awaitBudget(r *rig.Rig, reason string, members ...v1alpha1.BudgetMember) {
	r.T.Helper()
	lab.Eventually(r.T, "the budget to be "+reason, func() error {
		object := &v1alpha1.ReplicaBudget{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
		err := r.Refresh(object)
		if c := meta.FindStatusCondition(object.Status.Conditions, ready); c == nil || c.Reason != reason || len(members) > 0 && !slices.Equal(object.Status.Members, members) {
			return fmt.Errorf("its status is %+v: %w", object.Status, err)
		}
		return nil
	})
}

func TestAShareIsLentAndTakenBackOncePodsHaveGone(t *testing.T) {
	r := rig.New(t)
	newBudget(r, 20)
	addMember(r, "a", 1, 100)
	addMember(r, "b", 2, 0)
	scaler := r.StartScaler()
	r.AwaitReplicas("a", 20)
	awaitReason(r, "a", step.Budget)

	_, template := rig.PodTemplate("a")
	var lingering []*corev1.Pod
	for i := range 4 {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("a-", i), Labels: template.Labels, Finalizers: []string{"example.com/slow"}}, Spec: template.Spec}
		r.Create(pod)
		r.Delete(pod)
		lingering = append(lingering, pod)
	}
	awaitBudget(r, budget.ReasonOverLimit)
	r.Backlog("b", 100)
	r.AwaitReplicas("a", 10)
	r.AwaitReplicas("b", 3)
	awaitBudget(r, budget.ReasonWithinLimit, v1alpha1.BudgetMember{Name: "a", Cost: 1, Held: 14, Wanted: 100, Share: 10}, v1alpha1.BudgetMember{Name: "b", Cost: 2, Held: 3, Wanted: 100, Share: 5})
	awaitMetrics(t, scaler, fmt.Sprintf(`weir_budget_held{autoscaler="b",name="db",namespace=%q} 6`, r.Namespace))

	scaler.Stop()
	r.StartScaler()
	r.KeepsReplicas("b", 3)
	for _, pod := range lingering {
		r.Edit(pod, func() { pod.Finalizers = nil })
	}
	r.AwaitReplicas("b", 5)
}

func TestAMissingBudgetBlocksGrowthAndNothingElse(t *testing.T) {
	r, _ := orders(t, 5, func(s *spec) { s.Budget = &v1alpha1.BudgetRef{Name: "db"} })
	r.Backlog("orders", 9)
	r.AwaitCondition("orders", v1alpha1.ConditionBudgetAvailable, budget.ReasonNotFound, "no ReplicaBudget db")
	awaitReason(r, "orders", step.Budget)
	r.Backlog("orders", 3)
	r.AwaitReplicas("orders", 3)
	r.Backlog("orders", 9)
	r.KeepsReplicas("orders", 3)
	object := newBudget(r, 7)
	r.AwaitReplicas("orders", 7)
	r.Edit(object, func() { object.Spec.Limit = 4 })
	r.AwaitReplicas("orders", 4)
	r.Delete(object)
	r.AwaitCondition("orders", v1alpha1.ConditionBudgetAvailable, budget.ReasonNotFound)
}

func TestMinimumsPastTheLimitAreReportedAndDoNotPassIt(t *testing.T) {
	r := rig.New(t)
	newBudget(r, 10)
	for _, name := range []string{"a", "b"} {
		addMember(r, name, 1, 0, func(s *spec) { s.MinReplicas = 8 })
	}
	r.StartScaler()
	awaitBudget(r, budget.ReasonMinimumsExceedLimit)
	r.AwaitReplicas("a", 5)
	r.AwaitReplicas("b", 5)
}

func TestADryRunIsShownItsShareAndTakesNothing(t *testing.T) {
	r := rig.New(t)
	newBudget(r, 10)
	addMember(r, "a", 1, 100)
	addMember(r, "dry", 1, 100, func(s *spec) { s.DryRun = true })
	r.StartScaler()
	r.AwaitReplicas("a", 10)
	r.AwaitStatus("dry", "its share", func(s status) bool { return s.DesiredReplicas != nil && *s.DesiredReplicas == 5 })
	r.KeepsReplicas("dry", 0)
}

func TestAMemberOfAnotherReleaseBlocksGrowth(t *testing.T) {
	r := rig.New(t)
	newBudget(r, 10)
	addMember(r, "a", 1, 100)
	addMember(r, "b", 1, 100)
	other := &v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "b"}}
	r.Edit(other, func() { other.Labels = map[string]string{"release": "other"} })
	r.StartScaler("WEIR_SELECTOR=release!=other")
	r.AwaitCondition("a", v1alpha1.ConditionBudgetAvailable, ownership.ReasonMemberUnknown, "autoscaler b")
	r.KeepsReplicas("a", 0)
}

func TestWhatAnIdlerWillRestoreIsKeptForIt(t *testing.T) {
	r := rig.New(t)
	newBudget(r, 10)
	addMember(r, "a", 1, 6)
	addMember(r, "b", 1, 0)
	r.StartScaler()
	r.AwaitReplicas("a", 6)
	r.Create(&v1alpha1.Idler{ObjectMeta: metav1.ObjectMeta{Name: "night"}, Spec: v1alpha1.IdlerSpec{
		WantIdle: new(true), Targets: []v1alpha1.IdlerTarget{{TargetRef: v1alpha1.TargetRef{Name: "a"}}},
	}})
	r.AwaitReplicas("a", 0)
	r.Backlog("b", 100)
	r.AwaitReplicas("b", 4)
	r.KeepsReplicas("b", 4)
}

func TestMembersTakeTurnsWhereOnlyOneFits(t *testing.T) {
	r := rig.New(t)
	newBudget(r, 4)
	names := []string{"a", "b", "c"}
	for _, name := range names {
		addMember(r, name, 4, 9)
	}
	r.StartScaler()
	served := map[string]bool{}
	for range names {
		lab.Eventually(t, "the next one's turn", func() error {
			for _, name := range names {
				if !served[name] && r.HasReplicas(name, 1)() == nil {
					served[name] = true
					return nil
				}
			}
			return fmt.Errorf("only %v have had one", served)
		})
		awaitBudget(r, budget.ReasonWithinLimit)
		r.Clock.Step(5 * time.Minute)
	}
}

func TestTheLimitHoldsUnderRacingDemandSlowWritesAndChangesOfLeader(t *testing.T) {
	r := rig.New(t)
	const limit = 40
	newBudget(r, limit)
	costs := map[string]int32{"a": 1, "b": 2, "c": 3, "d": 1, "e": 5}
	for name, cost := range costs {
		addMember(r, name, cost, 0)
	}
	client, err := kubernetes.NewForConfig(r.Cluster.Config)
	lab.Require(t, err)
	events, err := client.AppsV1().Deployments(r.Namespace).Watch(t.Context(), metav1.ListOptions{})
	lab.Require(t, err)
	var watching sync.WaitGroup
	var writes, highest int32
	watching.Go(func() {
		sizes := map[string]int32{}
		for event := range events.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok && event.Type == watch.Modified {
				sizes[d.Name], writes = *d.Spec.Replicas, writes+1
				highest = max(highest, sizes["a"]+2*sizes["b"]+3*sizes["c"]+sizes["d"]+5*sizes["e"])
			}
		}
	})
	slow := rig.ScalerOptions{Intercept: func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, "/scale") {
			time.Sleep(rand.N(40 * time.Millisecond))
		}
		return nil, nil
	}}
	leader, random := r.StartScalerWith(slow), rand.New(rand.NewPCG(5, 6))
	for round := range 240 {
		if round%80 == 79 {
			standby := r.StartScalerWith(slow)
			leader.Stop()
			leader = standby
		}
		r.Backlog(string(rune('a'+random.IntN(5))), max(random.Int64N(60)-20, 0))
		r.Clock.Step(300 * time.Millisecond)
		time.Sleep(25 * time.Millisecond) // This is the pace of the load, and no wait for a result.
	}
	for name := range costs {
		r.Backlog(name, 100)
	}
	r.AwaitReplicas("b", 4)
	events.Stop()
	if watching.Wait(); highest > limit || highest < limit-4 || writes < 20 {
		t.Errorf("%d writes took at most %d of %d", writes, highest, limit)
	}
}

func TestAMemberGetsTimeToFinishWhereReplacementsFitTheBudget(t *testing.T) {
	for limit, want := range map[int32][]int64{4: nil, 6: {600, 600}} {
		t.Run(fmt.Sprint("a limit of ", limit), func(t *testing.T) {
			r, _, _ := running(t, 4, func(s *spec) { s.Budget = &v1alpha1.BudgetRef{Name: "db"} })
			newBudget(r, limit)
			awaitBudget(r, budget.ReasonWithinLimit, v1alpha1.BudgetMember{Name: "orders", Cost: 1, Held: 4, Wanted: 4, Share: 4})
			r.Backlog("orders", 2)
			r.AwaitReplicas("orders", 2)
			wantGraces(r, want...)
			if want == nil {
				r.AwaitCondition("orders", timeToFinish, autoscaler.ReasonOwnGracePeriod, "no room")
			}
		})
	}
}
