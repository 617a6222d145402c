//go:build e2e && frameworks

package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/internal/lab/worklab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// yard is a site with brokers and a release, whose pods may use the node's runtimes.
type yard struct {
	*site
	brokers    *brokers
	history    *history
	runtimes   string
	prometheus *promlab.Server
}

func newYard(t *testing.T) *yard {
	t.Helper()
	celery, err := lab.FindTool("celery")
	lab.Require(t, err)
	s := newSite(t)
	s.must(t, "kubectl", "", "label", "--overwrite", "namespace", s.Namespace, "pod-security.kubernetes.io/enforce=privileged")
	y := &yard{site: s, brokers: s.startBrokers(t), history: s.recordHistory(t), runtimes: filepath.Dir(filepath.Dir(celery))}
	s.installGuarded(t, fill(t, "framework-values.yaml", y.brokers))
	y.prometheus = s.startPrometheus(t)
	return y
}

// shippedFleet is a fleet, with every status that its autoscaler has had.
type shippedFleet struct {
	fleet
	// key is the queue's name on its broker.
	key string
	// began is when it got its autoscaler, and jobsBefore how many it had had by then.
	began      time.Time
	jobsBefore int

	mu       sync.Mutex
	statuses []v1alpha1.QueueAutoscalerStatus
	lines    []string
}

// deploy starts a worker's Deployment, with no autoscaler yet.
func (y *yard) deploy(t *testing.T, w shipped, replicas int) *shippedFleet {
	t.Helper()
	run := w.start(t, y, w)
	env := map[string]string{"QUEUE": w.name}
	maps.Copy(env, run.workerEnv)
	maps.Copy(env, w.env)
	mounts := slices.DeleteFunc([]string{"/lib", "/lib64", filepath.Dir(y.runtimes), inRepository(t, "")}, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
	y.apply(t, "framework.yaml", struct {
		Name, Dir       string
		Replicas        int
		Command, Mounts []string
		Env             map[string]string
	}{w.name, worklab.Dir(t), replicas, run.command, mounts, env})
	return &shippedFleet{fleet: fleet{run.queue, y.history}, key: cmp.Or(run.key, w.name)}
}

// autoscale gives a fleet the README's settings.
func (y *yard) autoscale(t *testing.T, f *shippedFleet, w shipped, target time.Duration) {
	t.Helper()
	f.began, f.jobsBefore = time.Now(), len(f.Published())
	y.apply(t, "framework-autoscaler.yaml", struct {
		Name, Broker, Queue, Setting string
		Target                       time.Duration
		MostPods                     int
	}{w.name, w.broker, f.key, w.setting, target, cmp.Or(w.mostPods, 50)})
	go f.follow(t.Context(), y.site)
	f.await(t, "a reading", func() bool { return meta.IsStatusConditionTrue(f.status().Conditions, v1alpha1.ConditionReady) })
	lab.Eventually(t, "a scrape", answers(y.prometheus, fmt.Sprintf("weir_autoscaler_pod_seconds_total{name=%q} offset 4s", w.name)))
}

// evictInMidJob evicts one pod that is in a job, if one is within 20 s, and tries again after a 429
// as kubectl drain does. The node is not cordoned, since the other fleets need it.
func (y *yard) evictInMidJob(ctx context.Context, f *shippedFleet) (evicted bool) {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		inAJob := y.history.podsInAJob(f.Name)
		pods := f.podsWhere(func(l life) bool { return !isDeleted(l) && slices.Contains(inAJob, l.Name) })
		if len(pods) > 0 && y.client.CoreV1().Pods(y.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pods[0].Name}}) == nil {
			return true
		}
	}
	return false
}

func (f *shippedFleet) noPods() bool {
	return len(f.podsWhere(func(l life) bool { return l.gone.IsZero() })) == 0
}

// suspectLogs returns the end of each log that stops in mid-job or shows no job.
func (f *shippedFleet) suspectLogs() string {
	var ends strings.Builder
	for _, log := range f.history.logsOf(f.Name) {
		if started := len(job.Events(log, job.Started)); started == 0 || started != len(job.Events(log, job.Finished)) {
			heading, rest, _ := strings.Cut(log, "\n")
			fmt.Fprintf(&ends, "%s\n%s", heading, rest[max(len(rest)-1000, 0):])
		}
	}
	return ends.String()
}

// podSeconds counts the pods that the autoscaler ordered, from their creation to their end.
func (f *shippedFleet) podSeconds() (total float64) {
	for _, pod := range f.podsWhere(func(l life) bool { return l.gone.After(f.began) }) {
		total += pod.gone.Sub(pod.CreationTimestamp.Time).Seconds()
	}
	return total
}

func (f *shippedFleet) follow(ctx context.Context, s *site) {
	began := time.Now()
	stream, err := s.client.CoreV1().RESTClient().Get().AbsPath("/apis/weir.dev/v1alpha1/namespaces", s.Namespace, "queueautoscalers").
		Param("watch", "true").Param("fieldSelector", "metadata.name="+f.Name).Stream(ctx)
	if err != nil {
		return // The wait for a reading then fails.
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Object v1alpha1.QueueAutoscaler `json:"object"`
		}
		if events.Decode(&event) != nil {
			return
		}
		status := event.Object.Status
		learned, _ := json.Marshal(status.Learned)
		f.mu.Lock()
		f.statuses = append(f.statuses, status)
		f.lines = append(f.lines, fmt.Sprintf("%4.0fs %s %s %s %s", time.Since(began).Seconds(), status.Pods, status.Trouble, learned, status.Message))
		f.mu.Unlock()
	}
}

func (f *shippedFleet) status() (latest v1alpha1.QueueAutoscalerStatus) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.statuses) > 0 {
		latest = f.statuses[len(f.statuses)-1]
	}
	return latest
}

// hadReason is for one that may have passed before anybody waits for it.
func (f *shippedFleet) hadReason(reason string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.statuses, func(status v1alpha1.QueueAutoscalerStatus) bool { return status.Reason == reason })
}

func (f *shippedFleet) mostParked() (most int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, status := range f.statuses {
		if status.Learned != nil {
			most = max(most, status.Learned.Parked)
		}
	}
	return most
}

func (f *shippedFleet) timeline() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.lines, "\n")
}

// claims lists each state that a condition has been in.
func (f *shippedFleet) claims(condition string) (claims []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, status := range f.statuses {
		if c := meta.FindStatusCondition(status.Conditions, condition); c != nil {
			if claim := fmt.Sprintf("%s (%s)", c.Status, c.Reason); !slices.Contains(claims, claim) {
				claims = append(claims, claim)
			}
		}
	}
	return claims
}

// firstWaits returns how long each job waited for its first start, in the order in which they were due.
func (f *shippedFleet) firstWaits() (waits []time.Duration) {
	events, seen := f.events(job.Started), map[string]bool{}
	slices.SortFunc(events, func(a, b job.Event) int { return a.Time.Compare(b.Time) })
	events = slices.DeleteFunc(events, func(event job.Event) bool {
		again := seen[event.ID]
		seen[event.ID] = true
		return again
	})
	slices.SortFunc(events, func(a, b job.Event) int { return a.Time.Add(-a.Waited).Compare(b.Time.Add(-b.Waited)) })
	for _, event := range events {
		waits = append(waits, event.Waited)
	}
	return waits
}

// lateStarts lists the late jobs beside the removed pods, since a pod that is finishing may hold messages until it has gone.
func (f *shippedFleet) lateStarts(target time.Duration) string {
	var lines []string
	for _, event := range f.events(job.Started) {
		if event.Waited > target {
			lines = append(lines, fmt.Sprintf("%s job %s started after %s", event.Time.UTC().Format(time.TimeOnly), event.ID, event.Waited.Round(time.Second)))
		}
	}
	for _, pod := range f.podsWhere(isDeleted) {
		lines = append(lines, fmt.Sprintf("%s pod %s had gone after %s", pod.gone.UTC().Format(time.TimeOnly), pod.Name, pod.gone.Sub(pod.deleted).Round(time.Second)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// await has more patience than the lab, since a job can take two minutes, idleAfter five and the time to finish ten.
func (f *shippedFleet) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Minute); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s\n%s\n%.3000s", what, f.timeline(), f.history.logOf(f.Name))
		}
	}
}
