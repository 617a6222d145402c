package autoscaler

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// definition is an autoscaler as its user wrote it. One from the environment
// has only a namespace, a name and a spec.
type definition struct {
	v1alpha1.QueueAutoscaler
	// unreadable is why the object does not fit the API's types.
	unreadable error
	// pausedBy is the field manager that set paused or pausedReplicas.
	pausedBy string
}

// decode returns nil for an object that is being deleted.
func decode(object *unstructured.Unstructured) *definition {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	def := &definition{pausedBy: cmp.Or(workload.LastWriter(object, "pausedReplicas"), workload.LastWriter(object, "paused"))}
	object.SetManagedFields(nil)
	object.SetAnnotations(nil)
	def.unreadable = apiruntime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &def.QueueAutoscaler)
	def.compact()
	return def
}

// compact drops spare room, and shares the texts that thousands of objects have in common.
func (d *definition) compact() {
	target, status := &d.Spec.ScaleTargetRef, &d.Status
	status.Conditions = slices.Clone(status.Conditions)
	texts := []*string{&d.APIVersion, &d.Kind, &d.Namespace, &target.APIVersion, &target.Kind, &status.Reason, &status.Message}
	for i := range status.Conditions {
		c := &status.Conditions[i]
		texts = append(texts, &c.Type, (*string)(&c.Status), &c.Reason, &c.Message)
	}
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

func (d *definition) declared() bool { return isDeclared(d.Name) }

func isDeclared(name string) bool { return strings.HasPrefix(name, v1alpha1.DeclaredPrefix) }

// budget is for a spec that names one.
func (d *definition) budget() types.NamespacedName {
	return types.NamespacedName{Namespace: d.Namespace, Name: d.Spec.Budget.Name}
}

func (d *definition) target() workload.Ref {
	return workload.Ref{Namespace: d.Namespace, TargetRef: d.Spec.ScaleTargetRef}
}

func (d *definition) claims() []ownership.Claim {
	claim := ownership.Claim{Ref: d.target(), Since: d.CreationTimestamp.Time, Owns: !d.Spec.DryRun}
	if budget := d.Spec.Budget; budget != nil {
		claim.Budget, claim.Cost = budget.Name, max(ptr.Deref(budget.Cost, 1), 1)
	}
	return []ownership.Claim{claim}
}

func (d *definition) maxBusyWait() time.Duration {
	return d.Spec.MaxBusyWait.Or(v1alpha1.DefaultMaxBusyWait)
}
