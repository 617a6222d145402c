//go:build e2e

package cluster

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/natslab"
)

// TestSafeDefaults has a release of two pods, with a group and two fleets that it has put to sleep.
func TestSafeDefaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	b := &brokers{nats: natslab.New(t)}
	b.NATS = s.expose(t, b.nats.Address())
	h := s.recordHistory(t)
	queue := func(name string) string {
		s.deployWorkers(t, h, b.onNATS(t, name), 1)
		return fmt.Sprintf(`%[1]s: {url: "nats://%[2]s?stream=%[1]s&consumer=workers", target: deployment/%[1]s, maxReplicas: 3, warmUp: 0s, idleAfter: 1s, scaleDownDelay: 1s}`, name, b.NATS)
	}
	kept, dropped := queue("kept"), queue("dropped")
	const values = "{replicas: 2, wakeOnRequest: {enabled: true}, queues: {%s}}"
	s.installOrUpgrade(t, fmt.Sprintf(values, kept+", "+dropped))
	api := s.deployWeb(t, "api", "web", "wantIdle: true")
	size := func(name, want string) func() error {
		return s.shows(t.Context(), "deployment/"+name, "{.spec.replicas}", want)
	}
	lab.Eventually(t, "all to sleep", func() error { return errors.Join(size("kept", "0")(), size("dropped", "0")(), size("api", "0")()) })

	t.Run("the page is for port-forward, exec and explain", func(t *testing.T) {
		pods := s.must(t, "kubectl", "", "get", "pods", "--selector=app.kubernetes.io/name=weir", `--output=jsonpath={range .items[*]}{.metadata.name}={.status.podIP} {end}`)
		for pod := range strings.FieldsSeq(pods) {
			name, ip, _ := strings.Cut(pod, "=")
			lab.Require(t, lab.Answers("http://"+ip+":9482/metrics")())
			_, direct := lab.Get("http://" + ip + ":9482/api/autoscalers")
			_, proxied := s.run(t.Context(), "kubectl", "", "get", "--raw", "/api/v1/namespaces/"+s.Namespace+"/pods/"+name+":9482/proxy/")
			if direct == nil || !strings.Contains(direct.Error(), "403") || proxied == nil || !strings.Contains(proxied.Error(), "Forbidden") {
				t.Errorf("%s answers a stranger with %v, and the API server's proxy with %v", name, direct, proxied)
			}
			lab.Eventually(t, "the page through a port-forward", lab.Answers("http://"+s.portForward(t, name, "9482")+"/autoscalers/"+s.Namespace+"/env:kept"))
			if text := s.must(t, "kubectl", "", "exec", name, "--", "weir-scaler", "status"); !strings.Contains(text, "env:kept") {
				t.Errorf("status says:\n%s", text)
			}
			for tool, args := range map[string][]string{
				"kubectl":                              {"exec", name, "-c", "scaler", "--", "weir-scaler", "explain", "kept"},
				inRepository(t, "bin/e2e/weir-scaler"): {"explain", "kept", "--scaler", s.Namespace + "/" + name},
			} {
				if text := s.must(t, tool, "", args...); !strings.Contains(text, "Latest decision") {
					t.Errorf("%s says:\n%s", args, text)
				}
			}
		}
	})
	t.Run("a queue that is dropped from the values leaves one worker", func(t *testing.T) {
		s.installOrUpgrade(t, fmt.Sprintf(values, kept))
		lab.Eventually(t, "the worker", size("dropped", "1"))
		lab.Require(t, size("kept", "0")())
	})
	t.Run("uninstalling wakes the rest", func(t *testing.T) {
		s.must(t, "helm", "", "uninstall", "weir")
		if log := s.must(t, "kubectl", "", "logs", "job/weir-uninstall"); !strings.Contains(log, "being uninstalled") {
			t.Errorf("the hook says:\n%s", log)
		}
		lab.Require(t, errors.Join(size("kept", "1")(), size("api", "1")(), s.shows(t.Context(), "idler/api", "{.metadata.finalizers}", "")()))
		lab.Eventually(t, "the Service to answer", api.says("/", "hello"))
		if events := s.must(t, "kubectl", "", "get", "events", "--field-selector=reason=Restored"); strings.Count(events, "being uninstalled") != 2 {
			t.Errorf("the events are:\n%s", events)
		}
	})
}

// portForward returns the local address of a pod's port.
func (s *site) portForward(t *testing.T, pod, port string) string {
	address := lab.FreeAddress(t)
	_, local, _ := strings.Cut(address, ":")
	forward := exec.CommandContext(t.Context(), lab.Tool(t, "kubectl"), "--namespace", s.Namespace, "port-forward", pod, local+":"+port)
	forward.Env = s.env
	lab.Require(t, forward.Start())
	t.Cleanup(func() { _ = forward.Wait() })
	return address
}
