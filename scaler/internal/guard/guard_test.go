package guard_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/cert"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/guard"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/workload/busy"
)

func TestMain(m *testing.M) { lab.Main(m, rig.Cluster) }

type spec = v1alpha1.QueueAutoscalerSpec

// site is a guarded namespace with a node of its own, and the Deployment orders with its autoscaler.
type site struct {
	*rig.Rig
	scaler *rig.Scaler
	node   *corev1.Node
	env    []string
	url    string
	client *http.Client
}

func webhookConfiguration(name, url string, bundle []byte) *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []registrationv1.MutatingWebhook{{
		Name: "evictions.weir.dev", AdmissionReviewVersions: []string{"v1"}, ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: bundle},
		FailurePolicy: new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun),
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
		}},
	}}}
}

func newSite(t *testing.T, edits ...func(*spec)) *site {
	t.Helper()
	r, address, dir := rig.New(t), lab.FreeAddress(t), t.TempDir()
	s := &site{
		Rig: r, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}}, url: "https://" + address + "/evictions",
		env: []string{"WEIR_EVICTION_ADDRESS=" + address, "WEIR_EVICTION_CERT_DIR=" + dir},
	}
	r.Create(s.node)
	r.Deployment("orders", 2)
	r.Backlog("orders", 2)
	r.Autoscaler("orders", edits...)
	s.scaler = r.StartScaler(s.env...)
	r.AwaitCondition("orders", v1alpha1.ConditionReady, "Active")

	// As in the chart, the certificate comes after the start.
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	lab.Require(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600), os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600)))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}}
	t.Cleanup(s.client.CloseIdleConnections)
	r.Create(webhookConfiguration(r.Namespace, s.url, chain))
	s.awaitWebhook(s.scaler)
	return s
}

func (s *site) awaitWebhook(scaler *rig.Scaler) {
	s.T.Helper()
	lab.Eventually(s.T, "the API server to call the guard", func() error {
		err := s.evict("nobody", nil)
		if len(scaler.Requests("nobody")) == 0 {
			return fmt.Errorf("it has not: %w", err)
		}
		return nil
	})
}

func (s *site) evict(pod string, options *metav1.DeleteOptions) error {
	return s.Cluster.Client.CoreV1().Pods(s.Namespace).EvictV1(s.T.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}, DeleteOptions: options})
}

func (s *site) evicts(pod string, want int64) {
	s.T.Helper()
	lab.Require(s.T, s.evict(pod, nil))
	if got := s.Graces()[pod]; got != want {
		s.T.Fatalf("%s has %d s, want %d", pod, got, want)
	}
}

func (s *site) refuses(pod string) {
	s.T.Helper()
	if err := s.evict(pod, nil); !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "Weir") {
		s.T.Fatalf("evicting %s gave %v, want a 429", pod, err)
	}
}

func (s *site) cordon() { s.Edit(s.node, func() { s.node.Spec.Unschedulable = true }) }

func withProbe(s *spec) {
	s.BusyProbe = &v1alpha1.BusyProbe{Path: "/busy", Port: intstr.FromString("probe")}
}

// worker is a running pod on the site's node, whose probe is served on loopback.
type worker struct {
	*corev1.Pod
	idle, hangs   atomic.Bool
	probes, holds atomic.Int32
}

func (s *site) worker(deployment, name string, edits ...func(*corev1.Pod)) *worker {
	w := &worker{}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		w.probes.Add(1)
		if request.Header.Get("Weir-Hold") != "" {
			w.holds.Add(1)
		}
		if w.hangs.Load() {
			<-request.Context().Done()
		}
		fmt.Fprintf(out, `{"busy": %t}`, !w.idle.Load())
	}))
	s.T.Cleanup(server.Close)
	w.Pod = s.Pod(deployment, name, append(edits, func(pod *corev1.Pod) {
		pod.Spec.NodeName = s.node.Name
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "probe", ContainerPort: int32(server.Listener.Addr().(*net.TCPAddr).Port)}}
	})...)
	s.Run(w.Pod)
	return w
}

func ownedBy(apiVersion, kind, name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: "1", Controller: new(true)}}
	}
}

func TestOnlyThePodsThatWeirScalesGetTimeToFinish(t *testing.T) {
	s := newSite(t)
	s.Autoscaler("watched", func(s *spec) { s.DryRun = true })
	s.Autoscaler("set", func(s *spec) { s.ScaleTargetRef.Kind = "StatefulSet" })
	s.Autoscaler("render", func(s *spec) {
		s.ScaleTargetRef, s.MaxBusyWait = v1alpha1.TargetRef{APIVersion: "batch/v1", Kind: "CronJob", Name: "render"}, v1alpha1.NewDuration(5*time.Minute)
	})
	s.AwaitCondition("render", v1alpha1.ConditionReady, "TargetNotFound")
	lookalike := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "orders-canary"}}
	lookalike.Spec.Selector, lookalike.Spec.Template = rig.PodTemplate("orders")
	s.Create(lookalike)
	s.ReplicaSet("orders", "5d4f", 2)
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want int64
	}{
		"deployment":    {func(*corev1.Pod) {}, 600},
		"longer-itself": {func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(7200)) }, 7200},
		"stateful":      {ownedBy("apps/v1", "StatefulSet", "set"), 600},
		"job":           {ownedBy("batch/v1", "Job", "render-w7"), 300},
		"scheduled-job": {ownedBy("batch/v1", "Job", "render-29000000"), 30},
		"dry-run":       {ownedBy("apps/v1", "ReplicaSet", "watched-5d4f"), 30},
		"lookalike":     {ownedBy("apps/v1", "ReplicaSet", "orders-canary"), 30},
		"neighbour":     {ownedBy("apps/v1", "ReplicaSet", "orders-v2-5d4f"), 30},
		"other-kind":    {ownedBy("apps/v1", "StatefulSet", "orders"), 30},
		"bare":          {func(pod *corev1.Pod) { pod.OwnerReferences = nil }, 30},
	} {
		s.evicts(s.worker("orders", name, c.edit).Name, c.want)
	}
}

func TestTheCallersOptionsAreKept(t *testing.T) {
	s := newSite(t)
	for asked, want := range map[int64]int64{5: 5, 30: 600, 9000: 9000} {
		w := s.worker("orders", fmt.Sprint("orders-", asked))
		// The second must not shorten what the first has given.
		for range 2 {
			lab.Require(t, s.evict(w.Name, &metav1.DeleteOptions{GracePeriodSeconds: &asked}))
		}
		if got := s.Graces()[w.Name]; got != want {
			t.Errorf("asking for %d s gave %d, want %d", asked, got, want)
		}
	}
	s.evicts("orders-9000", 9000)
	if err := s.evict(s.worker("orders", "orders-other").Name, metav1.NewPreconditionDeleteOptions("another")); !apierrors.IsConflict(err) {
		t.Errorf("a precondition that fails gave %v", err)
	}
}

func TestADrainWaitsForABusyPodForAtMostMaxBusyWait(t *testing.T) {
	s := newSite(t, withProbe)
	ends, endless, idle, hung := s.worker("orders", "ends"), s.worker("orders", "endless"), s.worker("orders", "idle"), s.worker("orders", "hung")
	idle.idle.Store(true)
	hung.hangs.Store(true)
	s.cordon()
	s.evicts("idle", 600)
	s.evicts("hung", 600)
	s.refuses("ends")
	s.refuses("endless")
	s.refuses("ends")
	if holds := ends.holds.Load(); holds != 2 {
		t.Errorf("two evictions sent %d holds", holds)
	}
	s.AwaitEvent("ends", guard.EventEvictionDelayed)
	ends.idle.Store(true)
	s.evicts("ends", 600)

	// A standby takes the wait over.
	s.scaler.Stop()
	s.StartScaler()
	s.AwaitCondition("orders", v1alpha1.ConditionReady, "Active")
	standby := s.StartScalerWith(rig.ScalerOptions{Env: s.env, Intercept: func(request *http.Request) (*http.Response, error) {
		if strings.Contains(request.URL.Path, "/leases") && request.Method != http.MethodGet {
			return rig.Refusal(request, http.StatusConflict), nil
		}
		return nil, nil
	}})
	lab.Eventually(t, "the standby to be ready", func() error {
		if len(standby.Requests("/deployments")) == 0 {
			return errors.New("it watches no target")
		}
		return nil
	})
	s.awaitWebhook(standby)
	s.Clock.Step(59 * time.Minute)
	s.refuses("endless")
	s.Clock.Step(time.Minute)
	holds := endless.holds.Load()
	s.evicts("endless", 600)
	if endless.holds.Load() != holds {
		t.Error("a pod was held after maxBusyWait")
	}
}

func TestEachDrainersMarkCountsAndAnOldDrainDoesNot(t *testing.T) {
	s := newSite(t, withProbe)
	for i, key := range []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", corev1.TaintNodeUnschedulable} {
		s.Edit(s.node, func() {
			s.node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.Now())}}
		})
		s.refuses(s.worker("orders", fmt.Sprint("orders-", i), func(pod *corev1.Pod) {
			pod.Annotations = map[string]string{guard.WaitAnnotation: time.Now().Add(-24 * time.Hour).Format(time.RFC3339)}
		}).Name)
	}
}

func TestAWaitThatCannotBeBoundedDoesNotBegin(t *testing.T) {
	s := newSite(t, withProbe)
	s.cordon()
	for name, part := range map[string]string{"no-node": "/nodes/", "no-patch": "/pods/"} {
		s.scaler.Intercept(func(request *http.Request) (*http.Response, error) {
			if strings.Contains(request.URL.Path, part) {
				return rig.Refusal(request, http.StatusForbidden), nil
			}
			return nil, nil
		})
		w := s.worker("orders", name)
		if s.evicts(name, 600); w.holds.Load() > 0 {
			t.Errorf("%s was held", name)
		}
	}
	s.scaler.Stop()
	s.evicts(s.worker("orders", "weir-is-down").Name, 30)
}

func (s *site) post(body []byte) (int, admissionv1.AdmissionReview) {
	s.T.Helper()
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, s.url, bytes.NewReader(body))
	lab.Require(s.T, err)
	response, err := s.client.Do(request)
	lab.Require(s.T, err)
	defer response.Body.Close()
	var review admissionv1.AdmissionReview
	_ = json.NewDecoder(response.Body).Decode(&review) // A refusal is plain text.
	return response.StatusCode, review
}

func review(namespace, pod string) []byte {
	body, _ := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		Namespace: namespace, Name: pod, SubResource: "eviction", Object: runtime.RawExtension{Raw: []byte("{}")},
	}})
	return body
}

func TestARequestAloneChangesNothing(t *testing.T) {
	s := newSite(t, withProbe)
	w := s.worker("orders", "orders-0")
	for _, body := range [][]byte{review(s.Namespace, w.Name), review("kube-system", "etcd"), review(s.Namespace, "../secrets"), review("", "")} {
		if status, answer := s.post(body); status != http.StatusOK || !answer.Response.Allowed {
			t.Errorf("%s gave %d: %+v", body, status, answer.Response)
		}
	}
	for _, body := range []string{"", "{}", `{"request": {}}`, `{"request": {"object": 7}}`, strings.Repeat(" ", 65<<10) + string(review(s.Namespace, w.Name))} {
		if status, _ := s.post([]byte(body)); status != http.StatusBadRequest {
			t.Errorf("%.30q gave %d", body, status)
		}
	}
	if calls := append(s.scaler.Requests("kube-system"), s.scaler.Requests("secrets")...); w.probes.Load() > 0 || len(calls) > 0 {
		t.Errorf("there were %d probes, and the calls %q", w.probes.Load(), calls)
	}

	s.cordon()
	if err := s.evict(w.Name, &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsTooManyRequests(err) {
		t.Errorf("a dry run gave %v", err)
	}
	if lab.Require(t, s.Refresh(w.Pod)); w.holds.Load() > 0 || len(w.Annotations) > 0 || w.DeletionTimestamp != nil {
		t.Errorf("the pod got %d holds, and is %+v", w.holds.Load(), w.ObjectMeta)
	}
}

func TestWeirsOwnPodGoesAfterTheWorkers(t *testing.T) {
	s := newSite(t, withProbe)
	w := s.worker("orders", "orders-0")
	s.evicts(s.worker("weir", "weir-not-drained").Name, 30)
	s.cordon()
	s.refuses(s.worker("weir", "weir-a").Name)
	s.refuses(w.Name)
	s.Clock.Step(time.Minute)
	s.refuses("weir-a")
	w.idle.Store(true)
	s.evicts(w.Name, 600)
	s.evicts("weir-a", 30)

	// A drainer that takes one pod at a time would never come to this worker.
	s.worker("orders", "orders-1")
	s.refuses(s.worker("weir", "weir-b").Name)
	s.Clock.Step(20 * time.Second)
	s.evicts("weir-b", 30)
}

func TestAnEvictedPodThatIgnoresSIGTERMCostsTheLongPeriodOnce(t *testing.T) {
	s := newSite(t, func(s *spec) { s.MinReplicas = 2 })
	s.Backlog("orders", 0)
	target := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "orders"}}
	setReady := func(ready int32) {
		s.EditStatus(target, func() { target.Status.Replicas, target.Status.ReadyReplicas = 2, ready })
		s.AwaitStatus("orders", "the ready pods", func(s v1alpha1.QueueAutoscalerStatus) bool { return *s.ReadyReplicas == ready })
	}
	setReady(2)
	s.evicts(s.worker("orders", "first").Name, 600)
	s.worker("orders", "second")
	s.worker("orders", "third")
	setReady(1)
	s.AwaitCondition("orders", v1alpha1.ConditionTimeToFinish, busy.ReasonGraceExtended)
	s.Clock.Step(10 * time.Minute)
	s.AwaitCondition("orders", v1alpha1.ConditionTimeToFinish, busy.ReasonSIGTERMIgnored)
	s.evicts("second", 30)
}

func TestTheCertificateIsKeptUntilItIsOld(t *testing.T) {
	r := rig.New(t)
	cluster, err := kube.Connect(r.Cluster.Config)
	lab.Require(t, err)
	service := types.NamespacedName{Namespace: r.Namespace, Name: "weir-evictions"}
	if err := guard.Certify(t.Context(), cluster, service, r.Namespace, time.Now()); !apierrors.IsNotFound(err) || !strings.Contains(err.Error(), "Secret") {
		t.Errorf("with no Secret: %v", err)
	}
	r.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: service.Name}, Data: map[string][]byte{"tls.crt": []byte("damaged")}})
	configuration := webhookConfiguration(r.Namespace, "https://127.0.0.1/evictions", nil)
	r.Create(configuration)
	certify := func(now time.Time) map[string][]byte {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: service.Name}}
		lab.Require(t, errors.Join(guard.Certify(t.Context(), cluster, service, r.Namespace, now), r.Refresh(secret), r.Refresh(configuration)))
		return secret.Data
	}
	trusted := func(data map[string][]byte) {
		t.Helper()
		pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
		lab.Require(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "weir-evictions." + r.Namespace + ".svc"})
		lab.Require(t, err)
	}
	first := certify(time.Now())
	trusted(first)

	r.Edit(configuration, func() { configuration.Webhooks[0].ClientConfig.CABundle = nil })
	if !maps.EqualFunc(first, certify(time.Now().AddDate(4, 0, 0)), bytes.Equal) {
		t.Error("a good certificate was replaced")
	}
	trusted(first)

	renewed := certify(time.Now().AddDate(6, 0, 0))
	if bytes.Equal(first["tls.key"], renewed["tls.key"]) {
		t.Error("an old certificate was kept")
	}
	trusted(first)
	trusted(renewed)
}
