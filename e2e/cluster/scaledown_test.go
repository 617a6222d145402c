//go:build e2e

package cluster

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
)

var (
	leastRemoved = flag.Int("removed", 100, "run until each fleet has lost this many pods")
	timeLimit    = flag.Duration("limit", 40*time.Minute, "give up after this long")
	seed         = flag.Uint64("seed", 1, "seed of the arrivals and the job lengths")
)

// The load is Poisson, and never stops: a job can arrive just as a pod is picked.
const (
	peak, peakPerSecond = 15 * time.Second, 2.5
	lull, lullPerSecond = 45 * time.Second, 0.3
)

// One pod for each message leaves no slack, and a short delay makes many scale-downs.
var eagerRule = []string{"targetMessagesPerWorker: 1", "scaleDownDelay: 10s"}

// An arm is one fleet of the benchmark. All get the same jobs at the same times.
type arm struct {
	name, broker, setting string
	// protected arms must meet the target of 1%.
	protected bool
}

var arms = []arm{
	{"nats-probe", "nats", "busyProbe: {path: /busy, port: 8080}", true},
	{"nats-count", "nats", "", false},
	{"nats-off", "nats", "maxBusyWait: 0s", false},
	{"rabbit-channels", "rabbit", "", true},
	{"rabbit-off", "rabbit", "maxBusyWait: 0s", false},
}

func jobLength(random *rand.Rand) time.Duration {
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(random.Int64N(int64(most-least)))
	}
	switch share := random.Float64(); {
	case share < 0.70:
		return between(time.Second, 3*time.Second)
	case share < 0.95:
		return between(5*time.Second, 15*time.Second)
	default:
		return between(30*time.Second, time.Minute)
	}
}

// produce publishes each job to every fleet, until done says so.
func produce(ctx context.Context, fleets []fleet, done func() bool) error {
	random := rand.New(rand.NewPCG(*seed, 0))
	began := time.Now()
	for at := time.Duration(0); at < *timeLimit && !done(); {
		at += time.Duration(random.ExpFloat64() / peakPerSecond * float64(time.Second))
		if at%(peak+lull) >= peak && random.Float64() >= lullPerSecond/peakPerSecond {
			continue
		}
		time.Sleep(time.Until(began.Add(at)))
		takes := jobLength(random)
		for _, f := range fleets {
			if err := f.Publish(ctx, 1, takes); err != nil {
				return err
			}
		}
	}
	return nil
}

// BenchmarkScaleDown counts the pods that got SIGTERM in mid-job, by the workers' own logs.
func BenchmarkScaleDown(b *testing.B) {
	s := newSite(b)
	brokers, history := s.startBrokers(b), s.recordHistory(b)
	s.installOrUpgrade(b, fill(b, "scale-down-values.yaml", brokers))
	var fleets []fleet
	for _, a := range arms {
		newQueue, name := brokers.onRabbitMQ, a.name
		if a.broker == "nats" {
			newQueue, name = brokers.onNATS, a.name+"/"+queues.Consumer
		}
		fleets = append(fleets, s.deployWorkers(b, history, newQueue(b, a.name), 0))
		s.apply(b, "scale-down.yaml", struct {
			Name, Broker, Queue string
			Settings            []string
		}{a.name, a.broker, name, append(slices.Clone(eagerRule), a.setting)})
	}

	began := time.Now()
	lab.Require(b, produce(b.Context(), fleets, func() bool {
		return !slices.ContainsFunc(fleets, func(f fleet) bool { return len(f.events(job.Terminated)) < *leastRemoved })
	}))

	// Counted at once: pods that go after the load has ended would flatter the figures.
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "\n%d jobs for each fleet in %s\n", len(fleets[0].Published()), time.Since(began).Round(time.Second))
	fmt.Fprintln(table, "fleet\tpods removed\tin mid-job\tshare\tmean size\tp95 wait")
	for i, f := range fleets {
		removed := f.events(job.Terminated)
		midJob := len(slices.DeleteFunc(slices.Clone(removed), func(e job.Event) bool { return !e.MidJob }))
		share := 100 * float64(midJob) / float64(len(removed))
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1f%%\t%.1f\t%s\n", f.Name, len(removed), midJob, share, f.meanPods(began), f.p95Wait())
		if len(removed) < *leastRemoved {
			b.Errorf("%s lost only %d pods", f.Name, len(removed))
		}
		if arms[i].protected && share > 1 {
			b.Errorf("%s misses the target of 1%%", f.Name)
		}
	}
}

// meanPods is the mean number of workers that took jobs since a time: what the protection costs.
func (f fleet) meanPods(since time.Time) float64 {
	var total time.Duration
	for _, event := range f.events(job.Consuming) {
		total += time.Since(event.Time)
	}
	for _, event := range f.events(job.Terminated) {
		total -= time.Since(event.Time)
	}
	return total.Seconds() / time.Since(since).Seconds()
}

func (f fleet) p95Wait() time.Duration {
	var waits []time.Duration
	for _, event := range f.events(job.Started) {
		waits = append(waits, event.Waited)
	}
	if len(waits) == 0 {
		return 0
	}
	slices.Sort(waits)
	return waits[len(waits)*95/100].Round(100 * time.Millisecond)
}
