package idler_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/config"
	"github.com/weirscale/weir/scaler/internal/controller/idler"
)

// No controller runs here, so the tests make the pods and slices. Their addresses, which
// the API server would refuse on loopback, are never dialled: network leads to test servers.

type network struct {
	group
	mu      sync.Mutex
	servers map[string]string
	dialled []string
}

func newAPI(r *rig.Rig, s spec) *network {
	r.Deployment("api", 1)
	r.Create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "api"}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "api"},
		Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080)}, {Name: "admin", Port: 81, TargetPort: intstr.FromString("admin")}, {Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP}},
	}})
	s.Targets = deployments("api")
	if s.WakeOnRequest == nil {
		s.WakeOnRequest = []v1alpha1.WakeOnRequest{{Service: "api"}}
	}
	return &network{group: newGroup(r, "api", s), servers: map[string]string{}}
}

func (n *network) start(address string, env ...string) *rig.Scaler {
	return n.StartScalerWith(rig.ScalerOptions{Env: append(env, "WEIR_WAKE_ADDRESSES="+address), Configure: func(cfg *config.Config) {
		cfg.Proxy.Dial = func(ctx context.Context, kind, address string) (net.Conn, error) {
			n.mu.Lock()
			server := n.servers[address]
			n.dialled = append(n.dialled, address)
			n.mu.Unlock()
			if server == "" {
				return nil, errors.New("nothing is there")
			}
			return new(net.Dialer).DialContext(ctx, kind, server)
		}
	}})
}

// sleeping returns a group that only a request wakes.
func sleeping(r *rig.Rig, wake ...v1alpha1.WakeOnRequest) (*network, *rig.Scaler) {
	n := newAPI(r, spec{WantIdle: new(true), WakeOnRequest: wake})
	scaler := n.start("198.51.100.1")
	n.awaitPhase(v1alpha1.PhaseIdle)
	n.edit(func(s *spec) { s.WantIdle = nil })
	n.awaitPhase(v1alpha1.PhaseIdle, "A request wakes it")
	return n, scaler
}

// pod makes a ready pod whose ports answer with its name and their number.
func (n *network) pod(name, app, ip string) *corev1.Pod {
	n.mu.Lock()
	for _, port := range []string{":8080", ":9090"} {
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, name+port) }))
		n.T.Cleanup(server.Close)
		n.servers[ip+port] = server.Listener.Addr().String()
	}
	n.mu.Unlock()
	_, template := rig.PodTemplate(app)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: template.Labels}, Spec: template.Spec}
	n.Create(pod)
	n.EditStatus(pod, func() {
		pod.Status = corev1.PodStatus{PodIP: ip, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	})
	return pod
}

func (n *network) endpoints(ips ...string) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: "api-1", Labels: map[string]string{discoveryv1.LabelServiceName: "api"}}, AddressType: discoveryv1.AddressTypeIPv4,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}, {Name: new("admin"), Port: new(int32(9090))}},
	}
	lab.Require(n.T, client.IgnoreAlreadyExists(n.Client.Create(n.T.Context(), slice)))
	n.Edit(slice, func() {
		slice.Endpoints = nil
		for _, ip := range ips {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{ip}})
		}
	})
}

func ownSlice() *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "api.weir-ipv4"}}
}

// urls waits for Weir's slice to name address as ready, and returns where each port is.
func (n *network) urls(address string) map[string]string {
	n.T.Helper()
	urls := map[string]string{}
	lab.Eventually(n.T, "Weir's slice", func() error {
		slice := ownSlice()
		if err := n.Refresh(slice); err != nil || slice.Endpoints[0].Addresses[0] != address || !*slice.Endpoints[0].Conditions.Ready {
			return errors.Join(err, fmt.Errorf("it has %+v", slice.Endpoints))
		}
		for _, port := range slice.Ports {
			urls[*port.Name] = "http://" + lab.Address(int(*port.Port))
		}
		return nil
	})
	return urls
}

func (n *network) awaitNoSlice() {
	n.T.Helper()
	lab.Eventually(n.T, "Weir's slice to go", func() error {
		if err := n.Refresh(ownSlice()); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is there"), err)
		}
		return nil
	})
}

func (n *network) awaitWaiting(want int32) {
	n.T.Helper()
	n.await(fmt.Sprint(want, " to wait"), func(s status) bool { return len(s.Requests) == 1 && s.Requests[0].Waiting == want })
}

// request returns a function that waits for the answer, or the error, to hold some text.
func request(t *testing.T, url string) (want func(text string)) {
	answer := make(chan string, 1)
	go func() {
		get, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		body, err := lab.Do(&http.Client{Transport: lab.HTTPClient.Transport, Timeout: 2 * lab.Patience}, get)
		answer <- fmt.Sprint(string(body), err)
	}()
	return func(text string) {
		t.Helper()
		if got := <-answer; !strings.Contains(got, text) {
			t.Errorf("want %q, got %q", text, got)
		}
	}
}

func TestFiveHundredRequestsAreOneWakeUp(t *testing.T) {
	n, scaler := sleeping(newRig(t))
	urls, before := n.urls("198.51.100.1"), len(scaler.Requests("PUT", "/scale"))
	admin := request(t, urls["admin"])
	var callers []func(string)
	for range 499 {
		callers = append(callers, request(t, urls["http"]))
	}
	n.awaitWaiting(500)
	n.AwaitReplicas("api", 1)
	n.awaitPhase(v1alpha1.PhaseWaking, idler.ReasonRequestWaiting, "from 127.0.0.1 to service/api:")
	for path, want := range map[string]string{"/metrics": `weir_idler_waiting_connections{name="api",namespace="` + n.Namespace + `",service="api"} 500`, "/idlers/" + n.Namespace + "/api": `>500<`} {
		if page, err := lab.Get(scaler.URL + path); !strings.Contains(page, want) {
			t.Errorf("%s lacks %s: %v", path, want, err)
		}
	}

	n.pod("new", "api", "192.0.2.1")
	n.endpoints("192.0.2.1")
	admin("new:9090")
	for _, want := range callers {
		want("new:8080")
	}
	n.awaitNoSlice()
	n.await("the wait", func(s status) bool { return s.Phase == v1alpha1.PhaseAwake && s.Requests[0].LastWait != nil })
	n.AwaitEvent("api", idler.EventRequestsPassed, "service/api")
	if writes := len(scaler.Requests("PUT", "/scale")) - before; writes != 1 || len(urls) != 2 {
		t.Errorf("there were %d writes, and the ports %v", writes, urls)
	}
	n.Clock.Step(time.Minute)
	lab.Eventually(t, "the port to close", func() error {
		if lab.Listens(strings.TrimPrefix(urls["http"], "http://"))() == nil {
			return errors.New("it is open")
		}
		return nil
	})
}

func TestCallersGoOnlyToReadyPodsOfTheService(t *testing.T) {
	r := newRig(t)
	n := newAPI(r, spec{WantIdle: new(true)})
	old := n.pod("old", "api", "192.0.2.1")
	n.pod("stranger", "database", "192.0.2.2")
	n.endpoints("192.0.2.1")
	n.start("198.51.100.1")
	n.AwaitReplicas("api", 0)
	n.edit(func(s *spec) { s.WantIdle = nil })
	n.awaitPhase(v1alpha1.PhaseIdle, "A request wakes it")

	// The old pod still looks ready when the call comes, and its slice is slower yet.
	want := request(t, n.urls("198.51.100.1")["http"])
	n.AwaitReplicas("api", 1)
	n.Delete(old)
	n.endpoints("192.0.2.1", "192.0.2.2", "192.0.2.3")
	n.Clock.Step(10 * time.Second)
	n.KeepsReplicas("api", 1)
	n.pod("new", "api", "192.0.2.4") // No slice lists it yet.
	want("new:8080")
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.dialled, []string{"192.0.2.4:8080"}) {
		t.Errorf("it dialled %v", n.dialled)
	}
}

func TestTheSliceComesBeforeTheSleepAndTheWindowRestarts(t *testing.T) {
	r := newRig(t)
	n := newAPI(r, spec{IdleWhen: rules(rule("vector(0)", 0))})
	n.pod("old", "api", "192.0.2.1")
	n.endpoints("192.0.2.1")
	scaler := n.start("198.51.100.1", "WEIR_PROMETHEUS_URL="+prometheus.Get(t).URL())
	scaler.Intercept(refuse(http.MethodPost, "/endpointslices"))
	n.awaitPhase(v1alpha1.PhaseIdling, "does not lead to Weir yet")
	n.awaitCondition(v1alpha1.ConditionReady, "APIServerError", "endpointslices")
	n.KeepsReplicas("api", 1)

	scaler.Intercept(nil)
	n.AwaitReplicas("api", 0)
	n.endpoints()
	want := request(t, n.urls("198.51.100.1")["http"])
	n.AwaitReplicas("api", 1)
	n.pod("new", "api", "192.0.2.2")
	ready := time.Now()
	n.endpoints("192.0.2.2")
	want("new:8080")
	n.awaitPhase(v1alpha1.PhaseAwake)
	n.idlesNoSoonerThan(ready.Add(window))
}

func TestRefusedCallersAndAFreshTry(t *testing.T) {
	n, _ := sleeping(newRig(t), v1alpha1.WakeOnRequest{Service: "api", IgnorePaths: []string{"/healthz"}, Timeout: v1alpha1.NewDuration(time.Hour)})
	url := n.urls("198.51.100.1")["http"]
	request(t, url+"/healthz")("is asleep")
	n.keepsPhase(v1alpha1.PhaseIdle, rig.Quiet)
	n.want(true)
	n.awaitPhase(v1alpha1.PhaseIdle, "wantIdle")
	request(t, url)("503")

	n.Delete(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "api"}})
	n.edit(func(s *spec) { s.WantIdle = nil })
	n.awaitPhase(v1alpha1.PhaseIdle, "A request wakes it")
	request(t, url)("could not be woken")
	n.AwaitEvent("api", idler.EventRequestsFailed, "1 for a failed wake-up")
	request(t, url)("could not be woken")

	n.Deployment("api", 0)
	n.AwaitReplicas("api", 1)
	want := request(t, url)
	n.awaitWaiting(1)
	n.edit(func(s *spec) { s.WakeOnRequest[0].Timeout = v1alpha1.NewDuration(time.Second) })
	want("did not wake in time")
	n.edit(func(s *spec) { s.WakeOnRequest[0].Timeout = nil })
	n.awaitWaiting(0)
	want = request(t, url)
	n.pod("new", "api", "192.0.2.1")
	n.endpoints("192.0.2.1")
	want("new:8080")
}

func TestTheSliceFollowsTheLeaderAndGoesWithTheIdler(t *testing.T) {
	n, first := sleeping(newRig(t))
	n.urls("198.51.100.1")
	// The first cannot take its slice away, as after a crash.
	first.Intercept(refuse(http.MethodDelete, ".weir-ipv4"))
	second := n.start("198.51.100.2")
	first.Stop()
	n.urls("198.51.100.2")
	second.Stop()
	n.awaitNoSlice()

	n.start("198.51.100.3")
	want := request(t, n.urls("198.51.100.3")["http"])
	n.AwaitReplicas("api", 1)
	n.Delete(n.object())
	want("503")
	n.awaitNoSlice()
}

func TestWhatCannotBeHeldIsNotPutToSleep(t *testing.T) {
	r := newRig(t)
	taken, scaler := sleeping(r)
	taken.urls("198.51.100.1")
	for name, service := range map[string]corev1.ServiceSpec{
		"headless":     {ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "a"}},
		"selectorless": {Ports: []corev1.ServicePort{{Port: 80}}},
	} {
		r.Create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: service})
	}
	for service, want := range map[string][2]string{
		"absent": {idler.ReasonServiceNotFound, "no Service absent"}, "api": {idler.ReasonServiceTaken, "Idler api"},
		"headless": {idler.ReasonServiceUnsupported, "cluster IP"}, "selectorless": {idler.ReasonServiceUnsupported, "no selector"},
	} {
		newGroup(r, "of-"+service, spec{WakeOnRequest: []v1alpha1.WakeOnRequest{{Service: service}}}).awaitCondition(v1alpha1.ConditionReady, want[0], want[1])
	}
	scaler.Stop()

	startWithPrometheus(r)
	setEndpoint(r, "other", true)
	off := newGroup(r, "off", spec{IdleWhen: rules(rule("vector(0)", 0)), WakeOnRequest: []v1alpha1.WakeOnRequest{{Service: "other"}}})
	off.awaitCondition(v1alpha1.ConditionReady, idler.ReasonRequestsOff, "wakeOnRequest.enabled")
	off.awaitPhase(v1alpha1.PhaseAwake, "could not wake the group")
}
