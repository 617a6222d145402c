//go:build e2e

package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
)

// restless puts a group to sleep a second after it wakes, whatever its callers do.
const restless = "idleWhen: [{query: vector(0), threshold: 0, window: 1s}]"

// web is a Deployment behind a Service.
type web struct {
	*site
	name, clusterIP string
}

// deployWeb gives it an Idler too, if spec has more of that Idler's fields.
func (s *site) deployWeb(tb testing.TB, name, program, spec string) web {
	tb.Helper()
	s.apply(tb, "web.yaml", struct{ Name, Program, Spec string }{name, program, spec})
	service, err := s.client.CoreV1().Services(s.Namespace).Get(tb.Context(), name, metav1.GetOptions{})
	lab.Require(tb, err)
	return web{s, name, service.Spec.ClusterIP}
}

// says returns a check that passes while a path is answered with some text.
func (w web) says(path, text string) func() error {
	return func() error {
		body, err := lab.Get("http://" + w.clusterIP + path)
		if err == nil && !strings.Contains(body, text) {
			err = errors.New(body)
		}
		return err
	}
}

// sleep returns once the pods have gone and only a request is needed to wake them.
func (w web) sleep(tb testing.TB) {
	tb.Helper()
	scaler := inRepository(tb, "bin/e2e/weir-scaler")
	w.must(tb, scaler, "", "idle", w.name, "--wait")
	w.must(tb, scaler, "", "auto", w.name)
	lab.Eventually(tb, "the Idler", w.shows(tb.Context(), "idler/"+w.name, "{.status.phase} {.status.reason}", "Idle Unused"))
	w.awaitPods(tb, 0)
	lab.Eventually(tb, "Weir to answer", w.says("/healthz", "asleep"))
}

func (w web) awaitPods(tb testing.TB, want int) {
	tb.Helper()
	lab.Eventually(tb, "the pods", func() error {
		pods, err := w.client.CoreV1().Pods(w.Namespace).List(tb.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + w.name})
		if err == nil && len(pods.Items) != want {
			err = fmt.Errorf("there are %d", len(pods.Items))
		}
		return err
	})
}

func (s *site) hasOwnSlices(tb testing.TB, want int) func() error {
	return func() error {
		list, err := s.client.DiscoveryV1().EndpointSlices(s.Namespace).List(tb.Context(), metav1.ListOptions{LabelSelector: "endpointslice.kubernetes.io/managed-by=weir.dev"})
		if err == nil && len(list.Items) != want {
			err = fmt.Errorf("there are %d", len(list.Items))
		}
		return err
	}
}

func (s *site) installWithPrometheus(tb testing.TB, values string) {
	tb.Helper()
	s.installOrUpgrade(tb, values, "--set=scaler.prometheusUrl=http://"+s.expose(tb, promlab.New(tb, "").Address))
}

// cycle calls restless groups at random until they have been at zero so many times, and returns the calls that were made.
func (s *site) cycle(tb testing.TB, groups, cycles int) (calls int64) {
	tb.Helper()
	h := s.recordHistory(tb)
	slept := func() (times int) {
		h.mu.Lock()
		defer h.mu.Unlock()
		for name, sizes := range h.sizes {
			if strings.HasPrefix(name, "restless") {
				times += strings.Count(fmt.Sprint(sizes), "0 1")
			}
		}
		return times
	}
	var calling sync.WaitGroup
	var made atomic.Int64
	deadline := time.Now().Add(lab.Patience + time.Duration(cycles)*10*time.Second)
	for i := range groups {
		w := s.deployWeb(tb, fmt.Sprint("restless-", i), "web", restless)
		lab.Eventually(tb, "a first answer", w.says("/", "hello"))
		calling.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, uint64(i))); slept() < cycles && time.Now().Before(deadline); {
				time.Sleep(time.Duration(random.ExpFloat64() * float64(4*time.Second)))
				for range 1 + random.IntN(4) {
					calling.Go(func() {
						if err := w.says("/", "hello")(); err != nil {
							tb.Errorf("%s at %s: %v", w.name, time.Now().Format(time.StampMilli), err)
						}
						made.Add(1)
					})
				}
			}
		})
	}
	if calling.Wait(); slept() < cycles {
		tb.Errorf("only %d of %d cycles took place", slept(), cycles)
	}
	s.must(tb, "kubectl", "", "delete", "idlers", "--all")
	return made.Load()
}

func TestRequests(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.installWithPrometheus(t, "{}")
	api := s.deployWeb(t, "api", "web", "")
	lab.Eventually(t, "the running Service", api.says("/", "hello"))

	output := s.followPage(t, "docs/wake-on-request.md")
	if !regexp.MustCompile(`(?s)is asleep.*hello.*A request from \S+ to service/api:http is waiting`).MatchString(output) {
		t.Fatalf("the page's commands printed:\n%s", output)
	}
	lab.Eventually(t, "Weir to leave the path", s.hasOwnSlices(t, 0))
	lab.Eventually(t, "the pod to see its caller", api.says("/", "hello, "+s.Host+"\n"))

	t.Run("after a restart, a server that speaks first is woken", func(t *testing.T) {
		api.sleep(t)
		s.must(t, "kubectl", "", "delete", "pods", "--selector=app.kubernetes.io/name=weir")
		lab.Eventually(t, "the new pod to answer", api.says("/healthz", "asleep"))
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", api.clusterIP+":25")
		lab.Require(t, err)
		defer conn.Close()
		if greeting, err := bufio.NewReader(conn).ReadString('\n'); greeting != "220 ready\n" {
			t.Errorf("got %q, %v", greeting, err)
		}
	})
	t.Run("no request fails at either edge", func(t *testing.T) {
		s.cycle(t, 2, 4)
		lab.Eventually(t, "the deleted Idlers' slices to go", s.hasOwnSlices(t, 0))
	})
	t.Run("uninstalling leaves no slice", func(t *testing.T) {
		s.deployWeb(t, "api", "web", "wantIdle: true")
		lab.Eventually(t, "the slice", s.hasOwnSlices(t, 1))
		s.must(t, "helm", "", "uninstall", "weir")
		lab.Eventually(t, "it to go", s.hasOwnSlices(t, 0))
	})
}

// followPage runs a page's shell blocks in this namespace, with its first YAML block as the file that they name.
func (s *site) followPage(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(inRepository(t, path))
	lab.Require(t, err)
	blocks := func(kind string) (texts []string) {
		for _, match := range regexp.MustCompile("(?s)```"+kind+"\n(.*?)```").FindAllSubmatch(page, -1) {
			texts = append(texts, string(match[1]))
		}
		return texts
	}
	dir := t.TempDir()
	lab.Require(t, os.WriteFile(filepath.Join(dir, "idler.yaml"), []byte(blocks("yaml")[0]), 0o600))
	for _, program := range []string{lab.Tool(t, "helm"), lab.Tool(t, "kubectl"), lab.Tool(t, "curl"), inRepository(t, "bin/e2e/weir-scaler")} {
		lab.Require(t, os.Symlink(program, filepath.Join(dir, filepath.Base(program))))
	}
	script := strings.NewReplacer("-n shop", "-n "+s.Namespace, "charts/weir", packagedChart(t)).Replace(strings.Join(blocks("sh"), ""))
	cmd := exec.CommandContext(t.Context(), "bash", "-euc", script)
	cmd.Dir, cmd.Env = dir, append(slices.Clone(s.env), "PATH="+dir)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}
