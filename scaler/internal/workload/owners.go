package workload

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// OwnersOf returns the workloads that a pod may be scaled through: its controller,
// and above that its ReplicaSet's controller or the CronJob that Weir started its Job from.
func (c *Client) OwnersOf(ctx context.Context, pod metav1.Object) []ID {
	owner, namespace := metav1.GetControllerOfNoCopy(pod), pod.GetNamespace()
	if owner == nil {
		return nil
	}
	owners := []ID{IDOf(namespace, owner.APIVersion, owner.Kind, owner.Name)}
	// Both kinds of parent name their children after themselves.
	parent := owner.Name[:max(strings.LastIndexByte(owner.Name, '-'), 0)]
	switch owners[0].GroupKind {
	case schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}:
		if cronJob := IDOf(namespace, cronJobKind.APIVersion(), cronJobKind.Name, parent); (Target{ID: cronJob}).Controls(pod) {
			owners = append(owners, cronJob)
		}
	case schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}:
		set, err := c.dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets")).Namespace(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err != nil {
			return append(owners, IDOf(namespace, "apps/v1", "Deployment", parent))
		}
		if above := metav1.GetControllerOfNoCopy(set); above != nil {
			owners = append(owners, IDOf(namespace, above.APIVersion, above.Kind, above.Name))
		}
	}
	return owners
}
