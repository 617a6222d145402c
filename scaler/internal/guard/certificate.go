package guard

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"

	"github.com/weirscale/weir/scaler/internal/kube"
)

const (
	year = 365 * 24 * time.Hour
	// Only an upgrade renews the certificate, so it does that long before the end.
	certificateLife, renewBefore = 10 * year, 5 * year
	// bundleKey holds what the API server is to trust: the certificate, and the one before it, which pods serve until their files change.
	bundleKey = "ca.crt"
)

// Certify makes sure that a Secret holds a certificate for the Service of the same
// name, and that a MutatingWebhookConfiguration trusts it. All of them must exist.
func Certify(ctx context.Context, cluster *kube.Cluster, service types.NamespacedName, configuration string, now time.Time) error {
	var bundle []byte
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		bundle, err = storeCertificate(ctx, cluster, service, now)
		return err
	})
	if err != nil {
		return fmt.Errorf("storing the certificate in Secret %s: %w", service, err)
	}
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return trust(ctx, cluster, configuration, bundle) }); err != nil {
		return fmt.Errorf("setting the caBundle of MutatingWebhookConfiguration %s: %w", configuration, err)
	}
	return nil
}

func storeCertificate(ctx context.Context, cluster *kube.Cluster, service types.NamespacedName, now time.Time) (bundle []byte, err error) {
	secrets, host := cluster.Core.Secrets(service.Namespace), service.Name+"."+service.Namespace+".svc"
	secret, err := secrets.Get(ctx, service.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	before := secret.Data[corev1.TLSCertKey]
	pair, err := tls.X509KeyPair(before, secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		before = nil
	} else if pair.Leaf.VerifyHostname(host) == nil && pair.Leaf.NotAfter.Sub(now) > renewBefore && bytes.Contains(secret.Data[bundleKey], before) {
		return secret.Data[bundleKey], nil
	}
	// The chain ends in an authority whose key is not kept.
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: certificateLife})
	if err != nil {
		return nil, err
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key, bundleKey: slices.Concat(chain, before)}
	_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	return secret.Data[bundleKey], err
}

func trust(ctx context.Context, cluster *kube.Cluster, name string, bundle []byte) error {
	client := cluster.Dynamic.Resource(admissionregistrationv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"))
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	configuration, err := kube.Decode[admissionregistrationv1.MutatingWebhookConfiguration](object)
	if err != nil {
		return err
	}
	for i := range configuration.Webhooks {
		configuration.Webhooks[i].ClientConfig.CABundle = bundle
	}
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(configuration); err != nil {
		return err
	}
	_, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	return err
}
