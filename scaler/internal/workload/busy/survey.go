package busy

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/internal/workload"
)

// Order is how a workload picks the pods to remove.
type Order int

// The orders that are known.
const (
	// Unchosen: there is no way to steer it.
	Unchosen Order = iota
	// ByCost: a ReplicaSet, or OpenKruise's CloneSet, takes the lowest pod-deletion-cost.
	ByCost
	// ByOrdinal: a StatefulSet takes the highest ordinal.
	ByOrdinal
)

// Survey is the pods of a workload, each with what is known of its work.
type Survey struct {
	Target workload.Target
	Pods   []Pod
	// Deletes means that Weir deletes the victims itself. Otherwise it can only mark them.
	Deletes bool
	// ReplicaSets is how many of a Deployment's are to have pods.
	ReplicaSets int
}

// Order returns how the surveyed pods would be picked.
func (s Survey) Order() Order {
	kind := s.Target.Kind
	for _, pod := range s.Pods {
		if owner := metav1.GetControllerOfNoCopy(pod.Pod); owner != nil {
			kind = owner.Kind
		}
	}
	switch kind {
	case "Deployment", "ReplicaSet", "ReplicationController", "CloneSet":
		return ByCost
	case "StatefulSet":
		return ByOrdinal
	}
	return Unchosen
}

// Removable is how many replicas can go, on the way down to wanted, before a pod that should stay would.
func (s Survey) Removable(wanted int32) int32 {
	queue := s.removalQueue()
	staying := slices.IndexFunc(queue, func(pod Pod) bool { return !pod.mayGo() })
	switch {
	case s.RollingOut() && (staying >= 0 || s.Deletes && wanted > 0):
		return 0
	case staying < 0:
		return s.Target.Replicas
	}
	keep := len(queue) - staying
	if s.Order() == ByOrdinal {
		keep = queue[staying].ordinal() - int(s.Target.FirstOrdinal) + 1
	}
	return int32(max(int(s.Target.Replicas)-max(keep, 1), 0))
}

// Victims returns the pods that should go when the size becomes replicas.
func (s Survey) Victims(replicas int32) []Pod {
	queue := s.removalQueue()
	if s.Order() == ByOrdinal {
		return slices.DeleteFunc(queue, func(pod Pod) bool { return pod.ordinal() < int(s.Target.FirstOrdinal+replicas) })
	}
	return queue[:max(len(queue)-int(replicas), 0)]
}

// Stall makes the pods that were created before a time the next victims, unless more than most
// would be. A pod in a long job takes no new work either, so one that shows a job is left as it is.
// So is a silent one, unless silence means that it has no consumer.
func (s Survey) Stall(before time.Time, most int32, silenceIsIdle bool) {
	var stalled []*Pod
	for i := range s.Pods {
		pod := &s.Pods[i]
		if pod.State > Stalled && pod.CreationTimestamp.Time.Before(before) && pod.Jobs == 0 && (!pod.Silent || silenceIsIdle) {
			stalled = append(stalled, pod)
		}
	}
	if len(stalled) > int(most) {
		return
	}
	for _, pod := range stalled {
		pod.State = Stalled
	}
}

// Silent reports whether a pod has not told its state, and whether such a one is behind a service mesh.
func (s Survey) Silent() (silent, meshed bool) {
	for _, pod := range s.Pods {
		silent = silent || pod.Silent
		meshed = meshed || pod.Silent && pod.meshed()
	}
	return silent, meshed
}

// removalQueue sorts the pods in the order in which they go.
func (s Survey) removalQueue() []Pod {
	order := s.Order()
	return slices.SortedStableFunc(slices.Values(s.Pods), func(a, b Pod) int {
		if order == ByOrdinal {
			return cmp.Compare(b.ordinal(), a.ordinal())
		}
		byRank := cmp.Compare(a.rank(), b.rank())
		if order == ByCost && !s.Deletes && byRank != 0 {
			return byRank
		}
		return cmp.Or(cmp.Compare(a.State, b.State), trueFirst(b.Silent, a.Silent), cmp.Compare(a.Jobs, b.Jobs), byRank,
			trueFirst(a.marked(), b.marked()), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
}

// RollingOut reports whether the pods are of several revisions. A scale-down
// is then split among those, whichever pods were marked or deleted.
func (s Survey) RollingOut() bool {
	if s.Order() != ByCost {
		return false
	}
	owners := map[string]bool{}
	for _, pod := range s.Pods {
		if owner := metav1.GetControllerOfNoCopy(pod.Pod); owner != nil {
			owners[owner.Name+"/"+pod.Labels[appsv1.ControllerRevisionHashLabelKey]] = true
		}
	}
	return max(len(owners), s.ReplicaSets) > 1
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
