package autoscaler

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

func TestTenThousandEntriesFitTheConfigMap(t *testing.T) {
	random, entries := rand.New(rand.NewPCG(1, 1)), onDeleteEntries{}
	for range 10_000 {
		// Names with so many random digits pack worse than any that people choose.
		entry := v1alpha1.OnDeleteEntry{
			Namespace: fmt.Sprintf("team-%016x", random.Uint64()), Autoscaler: fmt.Sprintf("orders-%016x%016x", random.Uint64(), random.Uint64()),
			Target:    v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: fmt.Sprintf("worker-%016x%016x", random.Uint64(), random.Uint64())},
			TargetUID: string(uuid.NewUUID()), Replicas: 1,
		}
		entries[types.NamespacedName{Namespace: entry.Namespace, Name: entry.Autoscaler}] = entry
	}
	var stored corev1.ConfigMap
	lab.Require(t, entries.encode(&stored))
	size := len(stored.BinaryData[v1alpha1.OnDeleteKey])
	t.Logf("%d KiB", size>>10)
	if read, err := decodeOnDelete(&stored); err != nil || !maps.Equal(read, entries) || size > corev1.MaxSecretSize {
		t.Errorf("%d bytes gave %d entries: %v", size, len(read), err)
	}
}
