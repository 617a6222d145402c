package ownership

import (
	"cmp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload"
)

// Reasons to leave a workload alone.
const (
	ReasonTargetOwned  = "TargetOwned"
	ReasonTargetHasHPA = "TargetHasHPA"
	ReasonTargetIsWeir = "TargetIsWeir"
	ReasonSuspended    = "SuspendedByIdler"
)

// CheckIdler returns why the named Idler must leave target alone, or nil.
func (x *Index) CheckIdler(name string, target workload.ID) error {
	switch owner, err := x.oldestOwner(Idler, target); {
	case err != nil:
		return err
	case owner != "" && owner != name:
		return kube.Problemf(ReasonTargetOwned, "Idler %s is older and lists it too; take it off one of the two", owner)
	case x.isSelf(target):
		return kube.Problemf(ReasonTargetIsWeir, "this is the scaler itself, and nothing would be left to wake the group")
	}
	return nil
}

// Self names the scaler's release.
func (x *Index) Self() types.NamespacedName { return x.self }

func (x *Index) isSelf(target workload.ID) bool {
	return target == workload.IDOf(x.self.Namespace, "apps/v1", "Deployment", x.self.Name)
}

// CheckAutoscaler returns why the named autoscaler must leave target alone, or nil.
func (x *Index) CheckAutoscaler(name string, dryRun bool, target workload.ID, handle *workload.Handle) error {
	if err := x.checkAwake(target); err != nil || dryRun {
		return err
	}
	if x.isSelf(target) {
		return kube.Problemf(ReasonTargetIsWeir, "the target is the scaler itself, and at zero nothing would be left to wake it")
	}
	// Those from the environment are the oldest, so no object matters to them.
	if err := x.unlisted(Autoscaler, target.Namespace); err != nil && !strings.HasPrefix(name, v1alpha1.DeclaredPrefix) {
		return err
	}
	owner, err := x.oldestOwner(Autoscaler, target)
	if err != nil {
		return err
	}
	if owner != "" && owner != name {
		described := "QueueAutoscaler " + owner
		if queue, declared := strings.CutPrefix(owner, v1alpha1.DeclaredPrefix); declared {
			described = "the autoscaler " + queue + " from the environment"
		}
		return kube.Problemf(ReasonTargetOwned, "%s is older and scales %s already; delete one of the two, or set dryRun", described, target)
	}
	hpa, err := handle.HPA(target)
	if hpa != "" {
		return kube.Problemf(ReasonTargetHasHPA, "HorizontalPodAutoscaler %s scales %s already; delete it, or set dryRun to watch beside it", hpa, target)
	}
	return err
}

// Unclaimed reports whether no autoscaler runs target. It fails while an Idler holds it.
func (x *Index) Unclaimed(target workload.ID) (bool, error) {
	if err := cmp.Or(x.unlisted(Autoscaler, target.Namespace), x.checkAwake(target)); err != nil {
		return false, err
	}
	owner, err := x.oldestOwner(Autoscaler, target)
	return owner == "", err
}

// AutoscalerOf returns the name of the autoscaler that owns target, or "".
func (x *Index) AutoscalerOf(target workload.ID) string {
	name, _ := x.oldestOwner(Autoscaler, target) // One whose kind cannot be discovered scales nothing.
	return name
}

// Recorded returns the size that an Idler has yet to restore target to, or zero.
func (x *Index) Recorded(target workload.ID) (replicas int32) {
	claims, _ := x.claimsOn(Idler, target)
	for _, claim := range claims {
		replicas = max(replicas, claim.Replicas)
	}
	return replicas
}

// checkAwake names an Idler that has yet to restore target, or that owns it and is not awake.
func (x *Index) checkAwake(target workload.ID) error {
	if err := x.unlisted(Idler, target.Namespace); err != nil {
		return err
	}
	claims, err := x.claimsOn(Idler, target)
	owned := false
	for _, claim := range claims {
		if claim.Recorded || claim.Asleep && !owned {
			return kube.Problemf(ReasonSuspended, "Idler %s holds %s; scaling resumes once it is awake", claim.by.Name, target)
		}
		owned = owned || claim.Owns
	}
	return err
}

// unlisted says why a claim of that kind could be missing, or is nil.
func (x *Index) unlisted(kind, namespace string) error {
	err := x.controllers[kind].Err(namespace)
	// The API server checks rights before it looks for the kind.
	if apierrors.IsForbidden(err) {
		if _, missing := x.kinds.Find(v1alpha1.GroupVersion.String(), kind); kube.ReasonOf(missing) == workload.ReasonKindUnknown {
			return nil
		}
	}
	return err
}

func (x *Index) oldestOwner(kind string, target workload.ID) (name string, err error) {
	claims, err := x.claimsOn(kind, target)
	for _, claim := range claims {
		if claim.Owns {
			return claim.by.Name, nil
		}
	}
	return "", err
}

// claimsOn lists the oldest first. It stops at one whose kind cannot be discovered.
func (x *Index) claimsOn(kind string, target workload.ID) (claims []entry, err error) {
	x.mu.RLock()
	entries := x.byTarget[target.NamespacedName]
	x.mu.RUnlock()
	for _, e := range entries {
		if e.by.Kind != kind {
			continue
		}
		switch id, err := x.kinds.Identify(e.Ref); {
		case kube.ReasonOf(err) == kube.ReasonAPIError:
			return claims, err
		case id == target:
			claims = append(claims, e)
		}
	}
	return claims, nil
}
