// Package workload reads and scales any workload that has a /scale subresource,
// and starts Jobs from a suspended CronJob.
package workload

import (
	"encoding/json"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/shared/reading"
)

// Reasons of the problems that a target can have.
const (
	ReasonNotFound     = "TargetNotFound"
	ReasonKindUnknown  = "TargetKindUnknown"
	ReasonNotScalable  = "TargetNotScalable"
	ReasonNotSuspended = "CronJobNotSuspended"
	ReasonJobRefused   = "JobRefused"
)

// Ref names a workload as a user wrote it. With no APIVersion, Kind is any
// name that kubectl takes, such as deploy or rollouts.argoproj.io.
type Ref struct {
	Namespace string
	v1alpha1.TargetRef
}

// String returns kind/name.
func (r Ref) String() string { return strings.ToLower(r.Kind) + "/" + r.Name }

// Object returns the workload's namespace and name.
func (r Ref) Object() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// ID identifies a workload however it was spelled.
type ID struct {
	schema.GroupKind
	types.NamespacedName
}

// IDOf returns the ID of the object that an exact reference names.
func IDOf(namespace, apiVersion, kind, name string) ID {
	return ID{
		GroupKind:      schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind(),
		NamespacedName: types.NamespacedName{Namespace: namespace, Name: name},
	}
}

// String returns kind/name.
func (id ID) String() string { return strings.ToLower(id.Kind) + "/" + id.Name }

// Target is a workload at one moment.
type Target struct {
	ID
	APIVersion string
	UID        types.UID
	Created    time.Time
	// Replicas is the size that is asked for, not the number of pods. A CronJob's is its unfinished Jobs.
	Replicas      int32
	ReadyReplicas reading.Value[int32]
	// TemplateHash changes with the pod template, and is empty without one.
	TemplateHash string
	// GraceSeconds is its pods' terminationGracePeriodSeconds, and NoReadinessProbe
	// means that they are ready as soon as they run. Both need a pod template.
	GraceSeconds     reading.Value[int64]
	NoReadinessProbe bool
	// Writer is the field manager that last set spec.replicas, if known.
	Writer string
	// FirstOrdinal is the number of a StatefulSet's first pod.
	FirstOrdinal int32
	// StopsInOrder marks a StatefulSet that has volumes, and stops its pods one at a time.
	StopsInOrder bool
	// WaitsForOldPods means that it may make no pod while a removed one runs: it is a
	// StatefulSet, has the strategy Recreate, or is being refused pods, as at a full quota.
	WaitsForOldPods bool

	// keepsSucceeded means that a CronJob's Jobs are still there once they have succeeded.
	suspended, keepsSucceeded bool
	generation                int64
	resourceVersion           string
}

// Reference returns the target in the form that events take.
func (t Target) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: t.APIVersion, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, UID: t.UID}
}

// builtIn reports whether the kind is one whose fields are known. A custom
// kind may keep its size anywhere, and only /scale tells.
func (id ID) builtIn() bool { return id.Group == "apps" || id.Group == "" }

func targetOf(object *unstructured.Unstructured) Target {
	target := Target{
		ID:              IDOf(object.GetNamespace(), object.GetAPIVersion(), object.GetKind(), object.GetName()),
		APIVersion:      object.GetAPIVersion(),
		UID:             object.GetUID(),
		Created:         object.GetCreationTimestamp().Time,
		Replicas:        count(object, "spec", "replicas").Or(0),
		ReadyReplicas:   count(object, "status", "readyReplicas"),
		TemplateHash:    templateHash(object),
		Writer:          LastWriter(object, "replicas"),
		FirstOrdinal:    count(object, "spec", "ordinals", "start").Or(0),
		generation:      object.GetGeneration(),
		resourceVersion: object.GetResourceVersion(),
	}
	if target.builtIn() {
		// These leave the field out when it is zero.
		target.ReadyReplicas = reading.Known(target.ReadyReplicas.Or(0))
	}
	target.readPodSpec(object)
	strategy, _, _ := unstructured.NestedString(object.Object, "spec", "strategy", "type")
	target.WaitsForOldPods = target.Kind == "StatefulSet" || strategy == "Recreate" || isRefusedPods(object)
	management, _, _ := unstructured.NestedString(object.Object, "spec", "podManagementPolicy")
	_, hasVolumes, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "volumeClaimTemplates")
	target.StopsInOrder = hasVolumes && management == "OrderedReady"
	target.suspended, _, _ = unstructured.NestedBool(object.Object, "spec", "suspend")
	target.keepsSucceeded = count(object, "spec", "successfulJobsHistoryLimit").Or(1) > 0 && count(object, "spec", "jobTemplate", "spec", "ttlSecondsAfterFinished").Or(1) > 0
	return target
}

func isRefusedPods(object *unstructured.Unstructured) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	conditions, _ := field.([]any)
	return slices.ContainsFunc(conditions, func(condition any) bool {
		fields, _ := condition.(map[string]any)
		return fields["type"] == "ReplicaFailure" && fields["status"] == "True"
	})
}

func (t *Target) readPodSpec(object *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec")
	fields, isObject := field.(map[string]any)
	var pod corev1.PodSpec
	if !isObject || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod) != nil || len(pod.Containers) == 0 {
		return
	}
	t.GraceSeconds = reading.Known(ptr.Deref(pod.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
	t.NoReadinessProbe = !slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil })
}

// Controls reports whether a pod's controller is the workload, or one of its ReplicaSets or Jobs.
func (t Target) Controls(pod metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return false
	}
	if owner.UID == t.UID {
		return true
	}
	switch {
	case t.Kind == cronJobKind.Name:
		number, ours := strings.CutPrefix(owner.Name, t.Name+jobInfix)
		_, err := strconv.Atoi(number)
		return owner.Kind == "Job" && ours && err == nil
	case t.Kind == "Deployment" || !t.builtIn():
		hash, ours := strings.CutPrefix(owner.Name, t.Name+"-")
		return owner.Kind == "ReplicaSet" && ours && !strings.Contains(hash, "-")
	}
	return false
}

// Selects reports whether a pod that the workload's selector picks counts as one of
// its own. That rules out the pods of another workload whose labels overlap.
func (t Target) Selects(pod metav1.Object) bool {
	// A custom kind may own its pods through anything.
	return !t.builtIn() || metav1.GetControllerOfNoCopy(pod) == nil || t.Controls(pod)
}

// CountsDeletedPods reports whether the kind is known to remove no further pod for
// one that was deleted just before its size was lowered.
func (id ID) CountsDeletedPods() bool { return id.builtIn() }

func sameTarget(a, b Target) bool {
	if a.generation != 0 {
		a.resourceVersion = b.resourceVersion
	}
	return a == b
}

func count(object *unstructured.Unstructured, path ...string) reading.Value[int32] {
	number, found, _ := unstructured.NestedInt64(object.Object, path...)
	if !found || number < 0 || number > 1<<31-1 {
		return reading.Value[int32]{}
	}
	return reading.Known(int32(number))
}

func templateHash(object *unstructured.Unstructured) string {
	template, found, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template")
	if !found {
		template, found, _ = unstructured.NestedFieldNoCopy(object.Object, "spec", "jobTemplate")
	}
	hash := fnv.New64a()
	if !found || json.NewEncoder(hash).Encode(template) != nil {
		return ""
	}
	return strconv.FormatUint(hash.Sum64(), 36)
}

// LastWriter returns the field manager that last set a field of the spec, if known.
func LastWriter(object *unstructured.Unstructured, specField string) string {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields")
	entries, _ := field.([]any)
	var writer, latest string
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		_, owns, _ := unstructured.NestedFieldNoCopy(fields, "fieldsV1", "f:spec", "f:"+specField)
		// RFC 3339 times in UTC sort as text.
		if at, _, _ := unstructured.NestedString(fields, "time"); owns && at >= latest {
			writer, _, _ = unstructured.NestedString(fields, "manager")
			latest = at
		}
	}
	return writer
}

// Sizes returns a workload's configured and actual replicas, if its kind is one
// whose fields are known.
func Sizes(object *unstructured.Unstructured) (configured, actual int32, known bool) {
	id := ID{GroupKind: object.GroupVersionKind().GroupKind()}
	return count(object, "spec", "replicas").Or(0), count(object, "status", "replicas").Or(0), id.builtIn()
}
