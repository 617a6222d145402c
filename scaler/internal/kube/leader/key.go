package leader

import (
	"context"
	"crypto/subtle"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// KeyAnnotation on the Lease holds a random key of its holder's. A caller that shows the key has
// proved its right to read the Lease, even through the API server's proxy, which strips credentials.
const KeyAnnotation = "weir.dev/status-key"

// HasKey reports whether key is this scaler's own, or the one last seen on the Lease.
func (e *Elector) HasKey(key string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	is := func(known string) bool { return subtle.ConstantTimeCompare([]byte(key), []byte(known)) == 1 }
	return key != "" && (is(e.ownKey) || is(e.seenKey))
}

// keyedLeases adds the key to what client-go's lock writes, and notes the key in what it reads.
type keyedLeases struct {
	typedcoordinationv1.LeaseInterface
	elector *Elector
}

func (k keyedLeases) Leases(string) typedcoordinationv1.LeaseInterface { return k }

func (k keyedLeases) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	lease, err := k.LeaseInterface.Get(ctx, name, options)
	if err == nil {
		k.elector.mu.Lock()
		defer k.elector.mu.Unlock()
		k.elector.seenKey = lease.Annotations[KeyAnnotation]
	}
	return lease, err
}

func (k keyedLeases) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, KeyAnnotation, k.elector.ownKey)
	return k.LeaseInterface.Create(ctx, lease, options)
}

func (k keyedLeases) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, KeyAnnotation, k.elector.ownKey)
	return k.LeaseInterface.Update(ctx, lease, options)
}
