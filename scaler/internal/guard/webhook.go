package guard

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/weirscale/weir/scaler/internal/kube"
)

const (
	// answerWithin leaves the rest of a second for the way there and back.
	answerWithin   = 850 * time.Millisecond
	maxReviewBytes = 64 << 10
	// Each request costs calls to the API server, so each caller has an allowance. It covers the drain of a few full nodes at once.
	reviewsPerSecond, reviewsAtOnce = 100, 500
	mostCallers                     = 1024
)

// TLS returns the settings of a listener whose certificate is in dir. It is read
// for each connection, so it may come after the start and be renewed.
func TLS(dir string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
		return &pair, err
	}}
}

// Handler serves the webhook at /evictions.
func (g *Guard) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /evictions", g.review)
	return mux
}

func (g *Guard) review(response http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	var object policyv1.Eviction
	err := json.NewDecoder(http.MaxBytesReader(response, request.Body, maxReviewBytes)).Decode(&review)
	if err != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &object) != nil {
		http.Error(response, "expected an AdmissionReview of an Eviction, of at most 64 KiB", http.StatusBadRequest)
		return
	}

	var v verdict
	if e, valid := evictionOf(review.Request, object.DeleteOptions); valid && g.admits(request) {
		ctx, cancel := context.WithTimeout(request.Context(), answerWithin)
		defer cancel()
		if v, err = g.judge(ctx, e); err != nil {
			g.Log.Warn("cannot guard an eviction in full", "pod", e.pod.String(), "error", err)
		}
	}
	answer := v.response(object.DeleteOptions != nil)
	answer.UID = review.Request.UID
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: answer}) // The caller has gone.
}

func evictionOf(request *admissionv1.AdmissionRequest, options *metav1.DeleteOptions) (e eviction, valid bool) {
	e = eviction{pod: types.NamespacedName{Namespace: request.Namespace, Name: request.Name}, dryRun: request.DryRun != nil && *request.DryRun}
	if options != nil {
		e.grace, e.dryRun = options.GracePeriodSeconds, e.dryRun || len(options.DryRun) > 0
	}
	named := len(validation.IsDNS1123Label(e.pod.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(e.pod.Name)) == 0
	return e, named && request.SubResource == "eviction"
}

// admits reports whether the caller is within its allowance. One that floods the guard uses up only its own.
func (g *Guard) admits(request *http.Request) bool {
	address, _, _ := net.SplitHostPort(request.RemoteAddr)
	stored, _ := g.callers.Get(address)
	limiter, known := stored.(*rate.Limiter)
	if !known {
		limiter = rate.NewLimiter(reviewsPerSecond, reviewsAtOnce)
		g.callers.Add(address, limiter)
	}
	return limiter.Allow()
}

func (v verdict) response(hasOptions bool) *admissionv1.AdmissionResponse {
	if v.refusal != "" {
		// Drainers take this as they take a PodDisruptionBudget's answer, and try again.
		return &admissionv1.AdmissionResponse{Result: &metav1.Status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: v.refusal}}
	}
	if v.grace == 0 {
		return &admissionv1.AdmissionResponse{Allowed: true}
	}
	seconds := int64(v.grace.Seconds())
	change := kube.PatchOperation{Op: "add", Path: "/deleteOptions", Value: metav1.DeleteOptions{GracePeriodSeconds: &seconds}}
	if hasOptions {
		change.Path, change.Value = "/deleteOptions/gracePeriodSeconds", seconds
	}
	patch, _ := json.Marshal([]kube.PatchOperation{change}) // These types always encode.
	return &admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
}
