package idler

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
)

var errReplaced = errors.New("the Idler was deleted and created again")

// outdated reports whether a call failed because the Idler has changed or gone.
func outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, errReplaced)
}

// store reads and writes one Idler.
type store struct {
	client  dynamic.ResourceInterface
	release string
	// idler is the latest version, and update is told of each newer one.
	idler  *v1alpha1.Idler
	update func(*v1alpha1.Idler)
	saved  func(before, next v1alpha1.IdlerStatus)
}

func decode(object *unstructured.Unstructured) (*v1alpha1.Idler, error) {
	object.SetManagedFields(nil)
	return kube.Decode[v1alpha1.Idler](object)
}

// guardedPatch applies change only to the version of the object that was seen.
func guardedPatch(ctx context.Context, client dynamic.ResourceInterface, seen metav1.Object, change kube.PatchOperation, dryRun []string, subresource ...string) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal([]kube.PatchOperation{{Op: "replace", Path: "/metadata/resourceVersion", Value: seen.GetResourceVersion()}, change})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	return client.Patch(ctx, seen.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager, DryRun: dryRun}, subresource...)
}

// refreshIf reads the Idler from the API server. The watch may be behind, and a
// record that is no longer stored must never be the ground for a write.
func (s *store) refreshIf(ctx context.Context, needed bool) error {
	if !needed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	answer, err := s.client.Get(ctx, s.idler.Name, metav1.GetOptions{})
	return s.take(answer, s.call("get", "").Explain(err))
}

// save stores a status that differs from the stored one, and reports the change.
func (s *store) save(ctx context.Context, next v1alpha1.IdlerStatus) error {
	before := s.idler.Status
	next.Release = s.release
	if equality.Semantic.DeepEqual(before, next) {
		return nil
	}
	answer, err := guardedPatch(ctx, s.client, s.idler, kube.PatchOperation{Op: "add", Path: "/status", Value: next}, nil, "status")
	if err := s.take(answer, s.call("patch", "status").Explain(err)); err != nil {
		return err
	}
	s.saved(before, next)
	return nil
}

// setFinalizer makes the Idler hold its finalizer, or not.
func (s *store) setFinalizer(ctx context.Context, hold bool) error {
	if slices.Contains(s.idler.Finalizers, v1alpha1.IdlerFinalizer) == hold {
		return nil
	}
	finalizers := slices.DeleteFunc(append([]string{}, s.idler.Finalizers...), func(name string) bool { return name == v1alpha1.IdlerFinalizer })
	if hold {
		finalizers = append(finalizers, v1alpha1.IdlerFinalizer)
	}
	answer, err := guardedPatch(ctx, s.client, s.idler, kube.PatchOperation{Op: "add", Path: "/metadata/finalizers", Value: finalizers}, nil)
	return s.take(answer, s.call("patch", "").Explain(err))
}

func (s *store) call(verb, subresource string) kube.Call {
	return kube.Call{Verb: verb, Resource: v1alpha1.Idlers.GroupResource(), Subresource: subresource, Namespace: s.idler.Namespace}
}

// take makes an answer the latest version, for the ownership index too: an autoscaler that
// sees a member at zero has therefore heard of its record.
func (s *store) take(answer *unstructured.Unstructured, err error) error {
	if err != nil {
		return err
	}
	idler, err := decode(answer)
	if err != nil {
		return err
	}
	if idler.UID != s.idler.UID {
		return errReplaced
	}
	s.update(idler)
	s.idler = idler
	return nil
}
