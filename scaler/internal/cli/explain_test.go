package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/app/rig"
	"github.com/weirscale/weir/scaler/internal/ui/history"
	"github.com/weirscale/weir/scaler/internal/ui/statuspage"
	"github.com/weirscale/weir/shared/reading"
)

func runWithInput(t *testing.T, input string, args ...string) (string, error) {
	var out bytes.Buffer
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	root.SetErr(new(bytes.Buffer))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// awaitExplain waits until explain's output, or "error: " and its error, holds every one of words.
func awaitExplain(t *testing.T, args []string, words ...string) (output string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint("explain ", args), func() (err error) {
		if output, err = runWithInput(t, "", append([]string{"explain"}, args...)...); err != nil {
			output = "error: " + err.Error()
		}
		for _, word := range words {
			if !strings.Contains(regexp.MustCompile(" +").ReplaceAllString(output, " "), word) {
				return fmt.Errorf("no %q in:\n%s", word, output)
			}
		}
		return nil
	})
	return output
}

func askingAt(address string) func(args ...string) []string {
	return func(args ...string) []string { return append(args, "--address", address) }
}

func TestExplainShowsTheArithmetic(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 1)
	r.Deployment("mail", 1)
	r.Autoscaler("orders", func(spec *v1alpha1.QueueAutoscalerSpec) {
		spec.TargetMessagesPerWorker, spec.MaxReplicas = new(int32(10)), 3
	})
	r.Autoscaler("orphan")
	r.Publish("orders", rig.Counts(32, 3))
	r.Backlog("mail", 8)
	at := askingAt(r.StartScaler("WEIR_QUEUE_MAIL_TARGET=deployment/mail", "WEIR_QUEUE_MAIL_MAX_REPLICAS=9", "WEIR_QUEUE_MAIL_TARGET_MESSAGES_PER_WORKER=2").URL)

	t.Log(awaitExplain(t, at("orders"), "scales deployment/orders by the backlog rule", "32 ready, 3 in flight",
		"1. Backlog ceil((32 ready + 3 in flight) / 10 a worker) -> 4", "2. MaxReplicas 4 are wanted, but maxReplicas is 3 -> 3",
		"Result stay at 3", "Last scaling", "Result go from 1 to 3"))
	for _, name := range []string{"mail", "env:mail", r.Namespace + "/mail"} {
		awaitExplain(t, at(name), "/env:mail scales", "/ 2 a worker) -> 4")
	}
	var explanation history.Explanation
	lab.Require(t, json.Unmarshal([]byte(awaitExplain(t, at("orders", "-o", "json"), `"steps"`)), &explanation))
	if steps := explanation.Latest.Decision.Steps; len(steps) != 2 || steps[0].Replicas != 4 {
		t.Errorf("the steps are %+v", steps)
	}

	awaitExplain(t, at("orphan"), "Failing. ", "Nothing is being decided")
	list, err := runWithInput(t, "", at("status")...)
	rows := regexp.MustCompile(`(?s)^NAMESPACE .*? orphan +Failing .*no Deployment orphan.* env:mail +Active +8 +4 .* orders +\w+ +35 +3 `)
	if err != nil || !rows.MatchString(list) {
		t.Errorf("status gives %v:\n%s", err, list)
	}
	if list, err := runWithInput(t, "", at("status", "-n", "other", "-o", "json")...); err != nil || list != "[]\n" {
		t.Errorf("another namespace has %s: %v", list, err)
	}
	awaitExplain(t, at("orphan", "--observations"), "error: ", "has decided nothing yet")
	awaitExplain(t, at("order"), `error: no autoscaler is called "order"`, r.Namespace+"/orders")
	awaitExplain(t, at("orders", "-n", "other"), `error: no autoscaler is called "other/orders"`)

	r.Fail("orders", reading.ReasonUnreachable, "refused \x1b[2J\nResult")
	if output := awaitExplain(t, at("orders"), "Failing. queue orders: refused", "Messages unknown", "stay at 3"); strings.Contains(output, "\x1b") {
		t.Errorf("a broker's error can steer the terminal: %q", output)
	}

	for typed, want := range map[string]string{"": "mail\norders\norphan\n:4\n", "env": "env:mail\n:4\n", "ord": "orders\n:4\n"} {
		if got, err := runWithInput(t, "", append(at("__complete", "explain"), typed)...); got != want {
			t.Errorf("%q completes to %q (%v), want %q", typed, got, err, want)
		}
	}
}

func TestDecideReplaysWhatExplainExports(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 1)
	r.Autoscaler("orders")
	at := askingAt(r.StartScaler().URL)
	for _, backlog := range []int32{6, 40, 12} {
		r.Backlog("orders", int64(backlog))
		r.AwaitReplicas("orders", backlog)
	}
	sizes := func(lines, field string) (all []string) {
		for _, match := range regexp.MustCompile(`"`+field+`":(\d+)`).FindAllStringSubmatch(lines, -1) {
			all = append(all, match[1])
		}
		return all
	}
	replay := func(args ...string) (decided, replayed string) {
		lines := awaitExplain(t, at(append(args, "orders", "--observations")...), `"decided":12`)
		answers, err := runWithInput(t, lines, "decide")
		lab.Require(t, err)
		// Passes before the first decision are not recorded, so the lines pair up.
		return strings.Join(sizes(lines, "decided"), " "), strings.Join(sizes(answers, "replicas"), " ")
	}
	if decided, replayed := replay(); decided != replayed || !strings.Contains(decided, "6 40") {
		t.Errorf("the scaler decided %s, and the replay %s", decided, replayed)
	}
	if _, replayed := replay("--set", "targetMessagesPerWorker=4", "--set", "maxReplicas=9"); !strings.Contains(replayed, "2 9") || !strings.HasSuffix(replayed, " 3") {
		t.Errorf("the other spec decided %s", replayed)
	}

	if lines := awaitExplain(t, at("orders", "--observations", "--set", "targetWait=10s"), `"targetWait":"10s"`); strings.Contains(lines, "PerWorker") {
		t.Errorf("both rules are set: %s", lines)
	}
	for edit, want := range map[string]string{"maxReplica=3": `unknown field "maxReplica"`, "maxReplicas=0": "maxReplicas", "idleAfter=soon": "not a duration", "x": "FIELD=VALUE"} {
		awaitExplain(t, at("orders", "--observations", "--set", edit), "error: --set: ", want)
	}
}

// addScalerPod stores a pod as the chart's would be, for a scaler on loopback.
func addScalerPod(r *rig.Rig, name string, scaler *rig.Scaler) {
	port, err := strconv.ParseInt(scaler.URL[strings.LastIndex(scaler.URL, ":")+1:], 10, 32)
	lab.Require(r.T, err)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/name": "weir"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "scaler", Image: "weir", Ports: []corev1.ContainerPort{{Name: "scaler", ContainerPort: int32(port)}}}}},
	}
	r.Create(pod)
	r.EditStatus(pod, func() { pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, "127.0.0.1" })
}

// stranger calls from the address at which a mesh's sidecar forwards other pods.
var stranger = &http.Client{Transport: &http.Transport{
	DisableKeepAlives: true, DialContext: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 6)}}).DialContext,
}}

func TestOtherPodsGetOnlyTheMetricsUnlessThePageIsOpen(t *testing.T) {
	r := rig.New(t)
	r.Autoscaler("orders")
	closed := r.StartScaler()
	awaitExplain(t, askingAt(closed.URL)("orders"), "orders scales")
	open := r.StartScaler("WEIR_STATUS_PAGE=open")
	fetch := func(url, key string) error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		lab.Require(t, err)
		request.Header.Set(statuspage.KeyHeader, key)
		_, err = lab.Do(stranger, request)
		return err
	}
	own := "/autoscalers/" + r.Namespace + "/orders"
	for _, path := range []string{"/", own, "/idlers/a/b", "/api/autoscalers", "/api" + own, "/api" + own + "/observations"} {
		for _, key := range []string{"", "guess"} {
			if err := fetch(closed.URL+path, key); err == nil || !strings.Contains(err.Error(), "403") {
				t.Errorf("%s gives %v", path, err)
			}
		}
	}
	for _, url := range []string{closed.URL + "/metrics", closed.URL + "/healthz", open.URL + "/", open.URL + "/api/autoscalers"} {
		lab.Require(t, fetch(url, ""))
	}
}

// withPodProxy returns a kubeconfig for the real API server behind a stand-in
// for its pod proxy, since the real one refuses pods on loopback.
func withPodProxy(r *rig.Rig) string {
	transport, err := rest.TransportFor(r.Cluster.Config)
	lab.Require(r.T, err)
	toPod := regexp.MustCompile(`^/api/v1/namespaces/` + r.Namespace + `/pods/(?:weir-[\d.]+-(\d+)|[^/:]+):(\d+)/proxy(/.*)`)
	front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: r.Cluster.Address})
		proxy.Transport = transport
		if parts := toPod.FindStringSubmatch(in.URL.Path); parts != nil {
			in.URL.Path = parts[3]
			// Pods share an address here and not a port, so a scaler's own name has its port.
			proxy = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + cmp.Or(parts[1], parts[2])})
			proxy.Transport = stranger.Transport
		}
		proxy.ServeHTTP(out, in)
	}))
	r.T.Cleanup(front.Close)
	return writeTemporary(r.T, fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", front.URL))
}

func writeTemporary(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	lab.Require(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// It sets the process's environment, so it is not parallel.
func TestExplainFindsTheLeader(t *testing.T) {
	r := rig.On(t, rig.Cluster.Get(t))
	r.Deployment("orders", 1)
	r.Autoscaler("orders")
	r.Backlog("orders", 5)
	leader := r.StartScaler()
	r.AwaitReplicas("orders", 5)
	standby := r.StartScaler()
	command := fmt.Sprintf("kubectl exec -n %s %s -c scaler -- weir-scaler explain", r.Namespace, leader.Pod)

	awaitExplain(t, askingAt(standby.URL)("orders"), "error: ", "is a standby", command)
	if page, err := lab.Get(standby.URL); !strings.Contains(page, "The leader, as last seen, is <strong>"+leader.Pod) {
		t.Errorf("the standby's page does not name the leader (%v):\n%s", err, page)
	}

	laptop := []string{"orders", "--kubeconfig", withPodProxy(r)}
	awaitExplain(t, laptop, "error: no running scaler", "--address")
	t.Setenv("KUBECONFIG", r.Cluster.Kubeconfig)
	t.Setenv("WEIR_METRICS_ADDRESS", strings.TrimPrefix(leader.URL, "http://127.0.0.1"))
	awaitExplain(t, []string{"orders"}, "stay at 5")
	t.Setenv("WEIR_METRICS_ADDRESS", strings.TrimPrefix(standby.URL, "http://"))
	awaitExplain(t, []string{"orders"}, "error: ", command, "its pod is not running")

	addScalerPod(r, "leader", leader)
	awaitExplain(t, laptop, "stay at 5")
	awaitExplain(t, []string{"orders", "--kubeconfig", r.Cluster.Kubeconfig}, "error: cannot reach the scaler in pod", "pods/proxy", "kubectl exec -n "+r.Namespace+" leader")
	nobody, err := r.Cluster.AddUser("nobody")
	lab.Require(t, err)
	awaitExplain(t, []string{"orders", "--kubeconfig", nobody.Kubeconfig}, "error: cannot look for", "forbidden", "--scaler")

	// The Lease names the leader by its pod, so a standby can reach only a pod of that name.
	r.Delete(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "leader"}})
	addScalerPod(r, leader.Pod, leader)
	awaitExplain(t, []string{"orders"}, "stay at 5")
	addScalerPod(r, standby.Pod, standby)
	awaitExplain(t, append(laptop, "--scaler", r.Namespace+"/"+standby.Pod), "stay at 5")
}

func TestExplainSaysWhatToDo(t *testing.T) {
	r := rig.New(t)
	off := r.StartScaler("WEIR_STATUS_PAGE=false")
	awaitExplain(t, askingAt(off.URL)("orders"), "error: ", "WEIR_STATUS_PAGE", "kubectl describe")
	for _, path := range []string{"/", "/autoscalers/a/b", "/assets/page.css"} {
		if _, err := lab.Get(off.URL + path); err == nil {
			t.Errorf("%s is served although the page is off", path)
		}
	}
	off.Stop()
	if output := awaitExplain(t, askingAt(strings.Replace(off.URL, "//", "//me:hunter2@", 1))("orders"), "error: cannot reach", "port-forward"); strings.Contains(output, "hunter2") {
		t.Errorf("the password is shown: %s", output)
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	defer other.Close()
	awaitExplain(t, askingAt(other.URL)("orders"), "did not answer as a weir-scaler does")
	awaitExplain(t, askingAt("ftp://x")("orders"), "error: --address: expected")
	awaitExplain(t, nil, "error: expected the name")
}

func TestThePageIsBehindTheWebConfiguration(t *testing.T) {
	r := rig.New(t)
	r.Autoscaler("orders")
	certificates := lab.NewCertificates(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	lab.Require(t, err)
	web := writeTemporary(t, fmt.Sprintf("{tls_server_config: {cert_file: %q, key_file: %q}, basic_auth_users: {me: %q}}", certificates.Server.CertFile, certificates.Server.KeyFile, hash))
	address := strings.TrimPrefix(r.StartScaler("WEIR_WEB_CONFIG_FILE="+web).URL, "http://")

	awaitExplain(t, askingAt(address)("orders", "--ca-file", certificates.CA.CertFile), "error: ", "wants a user and password")
	awaitExplain(t, askingAt("https://me:secret@"+address)("orders"), "error: ", "certificate")
	awaitExplain(t, askingAt("https://me:secret@"+address)("orders", "--ca-file", certificates.CA.CertFile), "scales deployment/orders")
}

func TestThePageListsAutoscalersAndIdlers(t *testing.T) {
	r := rig.New(t)
	r.Deployment("orders", 1)
	r.Deployment("api", 4)
	r.Autoscaler("orders")
	r.Backlog("orders", 5)
	r.Create(&v1alpha1.Idler{ObjectMeta: metav1.ObjectMeta{Name: "staging"}, Spec: v1alpha1.IdlerSpec{
		WantIdle: new(true), Targets: []v1alpha1.IdlerTarget{{TargetRef: v1alpha1.TargetRef{Name: "api"}}},
	}})
	scaler := r.StartScaler()
	for _, page := range [][2]string{{"/", "Staying at 5 replicas"}, {"/?q=is:idle", ">staging</a>"}, {"/idlers/" + r.Namespace + "/staging", "replicas: 4"}} {
		lab.Eventually(t, page[1], func() error {
			if body, err := lab.Get(scaler.URL + page[0]); !strings.Contains(body, page[1]) {
				return errors.Join(err, errors.New(body))
			}
			return nil
		})
	}
}
