//go:build e2e

package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
)

// jobFleet is the Jobs of one CronJob, each with one pod.
type jobFleet struct {
	fleet

	sent []time.Time
}

// startJobs gives a queue, which has this name on this broker, a CronJob and an autoscaler.
func (s *site) startJobs(t *testing.T, h *history, q queue, broker, name string, env map[string]string) *jobFleet {
	t.Helper()
	maps.Copy(q.workerEnv, env)
	s.apply(t, "jobs.yaml", struct {
		Name, Broker, Queue string
		Env                 map[string]string
	}{q.Name, broker, name, q.workerEnv})
	lab.Eventually(t, "a reading", s.shows(t.Context(), "qas/"+q.Name, `{.status.conditions[?(@.type=="Ready")].status}`, "True"))
	return &jobFleet{fleet: fleet{q, h}}
}

func (f *jobFleet) publishEvery(t *testing.T, gap time.Duration, count int, takes time.Duration) {
	t.Helper()
	for ticks := time.Tick(gap); len(f.sent) < count; <-ticks {
		f.sent = append(f.sent, time.Now())
		lab.Require(t, f.Publish(t.Context(), 1, takes))
	}
}

// drains waits for every message to be done, by at most so many Jobs.
func (f *jobFleet) drains(t *testing.T, mostJobs int) {
	t.Helper()
	lab.EventuallyWithin(t, 4*time.Minute, "every message", f.finishedAll)
	lab.Consistently(t, 5*time.Second, "no more Jobs", func() error {
		if jobs := len(f.history.podsOf(f.Name)); jobs > mostJobs {
			return fmt.Errorf("%d messages had %d Jobs, want at most %d: %s", len(f.Published()), jobs, mostJobs, f.timeline())
		}
		return nil
	})
	t.Logf("%d messages had %d Jobs", len(f.Published()), len(f.history.podsOf(f.Name)))
}

// timeline gives the seconds at which each Job's pod was made, and at which a message was started.
func (f *jobFleet) timeline() string {
	pods := f.history.podsOf(f.Name)
	since := func(at time.Time) float64 { return at.Sub(pods[0].CreationTimestamp.Time).Seconds() }
	var made []string
	var started []float64
	for _, pod := range pods {
		made = append(made, fmt.Sprintf("%.0f %s", since(pod.CreationTimestamp.Time), pod.Status.Phase))
	}
	for _, event := range f.events(job.Started) {
		started = append(started, since(event.Time))
	}
	slices.Sort(started)
	return fmt.Sprintf("pods were made at %q, and messages started at %.1f", made, started)
}

// keptUp checks that the nth Job was made within the slowest pod start and two readings of the nth message.
// A take that an arrival hides shows only with its Job's status, so a few may be later.
func (f *jobFleet) keptUp(t *testing.T, s *site, poll time.Duration) {
	t.Helper()
	jobs, err := s.client.BatchV1().Jobs(s.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + f.Name})
	lab.Require(t, err)
	made, starts := jobs.Items, f.events(job.Started)
	slices.SortFunc(made, func(a, b batchv1.Job) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	slices.SortFunc(starts, func(a, b job.Event) int { return a.Time.Compare(b.Time) })
	var podStart, longestWait time.Duration
	for i, start := range starts {
		podStart, longestWait = max(podStart, start.Time.Sub(made[i].CreationTimestamp.Time)), max(longestWait, start.Waited)
	}
	late := 0
	for i, sent := range f.sent {
		if made[i].CreationTimestamp.Sub(sent) > podStart+2*poll {
			late++
		}
	}
	t.Logf("%d of %d messages got their Job late; the slowest start took %s, and the longest wait %s", late, len(f.sent), podStart, longestWait)
	if late > len(f.sent)/5 {
		t.Fail()
	}
}

// TestJobs has the node to itself, since its many pods would slow down those of other tests.
func TestJobs(t *testing.T) {
	s := newSite(t)
	b, h := s.startBrokers(t), s.recordHistory(t)
	s.installOrUpgrade(t, fill(t, "jobs-values.yaml", b))
	onList := func(t *testing.T, name string) queue {
		q, err := queues.OnRedisList(b.Redis, name)
		lab.Own(t, q, err)
		return queue{q, map[string]string{"WORKER_QUEUE_URL": q.URL}}
	}
	// Three pods a second are about all that the node can start.
	t.Run("a steady load on a Redis list", func(t *testing.T) {
		f := s.startJobs(t, h, onList(t, "list"), "redis", "list", nil)
		f.publishEvery(t, time.Second/3, 60, time.Second)
		f.drains(t, 78)
		f.keptUp(t, s, time.Second)
	})
	tests := map[string]func(*testing.T){
		"pods that ask late get one Job a message on RabbitMQ": func(t *testing.T) {
			f := s.startJobs(t, h, b.onRabbitMQ(t, "late"), "rabbit", "late", map[string]string{"WORKER_START_DELAY": "15s"})
			lab.Require(t, f.Publish(t.Context(), 6, time.Second))
			f.drains(t, 6)
		},
		"a steady load on SQS": func(t *testing.T) {
			f := s.startJobs(t, h, b.onSQS(t, "steady"), "sqs", "steady", nil)
			f.publishEvery(t, 2*time.Second, 20, 3*time.Second)
			f.drains(t, 26)
			f.keptUp(t, s, 2*time.Second)
		},
		"one FIFO group is done one after another": func(t *testing.T) {
			// All are there first. While messages come, the counts cannot show which Jobs got none.
			q := b.onSQS(t, "ordered.fifo")
			lab.Require(t, q.Publish(t.Context(), 10, 3*time.Second))
			s.startJobs(t, h, q, "sqs", "ordered.fifo", map[string]string{"WORKER_PATIENCE": "1s"}).drains(t, 13)
		},
		"a Job that dies with its message on NATS is followed by another": func(t *testing.T) {
			f := s.startJobs(t, h, b.onNATS(t, "dies"), "nats", "dies/"+queues.Consumer, nil)
			lab.Require(t, f.Publish(t.Context(), 1, 20*time.Second))
			lab.Eventually(t, "the job to start", func() error {
				for _, pod := range h.podsInAJob("dies") {
					return s.client.CoreV1().Pods(s.Namespace).Delete(t.Context(), pod, *metav1.NewDeleteOptions(1))
				}
				return errors.New("no pod has started it")
			})
			f.drains(t, 2)
			if starts := len(f.events(job.Started)); starts != 2 {
				t.Errorf("the job started %d times, want twice", starts)
			}
		},
		"workers that take nothing are backed off from": func(t *testing.T) {
			elsewhere := onList(t, "elsewhere").workerEnv
			elsewhere["WORKER_PATIENCE"] = "1s"
			f := s.startJobs(t, h, onList(t, "ignored"), "redis", "ignored", elsewhere)
			lab.Require(t, f.Publish(t.Context(), 5, time.Second))
			lab.Eventually(t, "the condition", s.shows(t.Context(), "qas/ignored", "{.status.trouble}", "JobsTakeNothing"))
			lab.Consistently(t, 40*time.Second, "few Jobs", func() error {
				if jobs := len(h.podsOf("ignored")); jobs > 20 {
					return fmt.Errorf("5 messages had %d Jobs: %s", jobs, f.timeline())
				}
				return nil
			})
			t.Logf("5 messages had %d Jobs", len(h.podsOf("ignored")))
			s.must(t, "kubectl", "", "delete", "qas/ignored")
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}
