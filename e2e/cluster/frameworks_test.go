//go:build e2e && frameworks

package cluster

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const (
	frameworkTarget = 30 * time.Second
	// One job in longEvery takes longestJob, and the others 1 to 20 s.
	longEvery  = 50
	longestJob = 120 * time.Second
	// loadsAtOnce is how many fleets the node can start pods for. Those that wait to reach zero need little.
	loadsAtOnce = 4
)

func TestFrameworks(t *testing.T) {
	y := newYard(t)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "worker\tjobs\ton time\tpod-seconds\tjob-seconds\tlost\tcut short\trun twice\tevicted\treported: jobs\tlate\tunknown\tpod-seconds\tlatePercent\tWaitTargetMet\tBusyPodsProtected\tTimeToFinish\tmost pods")
	var printing sync.Mutex
	var running sync.WaitGroup
	turns, starts := make(chan struct{}, loadsAtOnce), rate.NewLimiter(rate.Every(15*time.Second), 1)
	for _, w := range shippedWorkers {
		var queued sync.WaitGroup
		queued.Add(1)
		running.Go(func() {
			letNextStart := sync.OnceFunc(queued.Done)
			defer letNextStart()
			t.Run(w.name, func(t *testing.T) {
				lab.Require(t, starts.Wait(t.Context()))
				letNextStart()
				f := y.losesNothingAtAFixedSize(t, w)
				turns <- struct{}{}
				done := sync.OnceFunc(func() { <-turns })
				defer done()
				lab.Require(t, starts.Wait(t.Context()))
				y.autoscale(t, f, w, frameworkTarget)
				p := y.play(t, f, w)
				done()
				row := y.judge(t, f, w, p)
				t.Log(row)
				printing.Lock()
				defer printing.Unlock()
				fmt.Fprintln(table, row)
			})
		})
		queued.Wait()
	}
	running.Wait()
	// These need little of the node, and a pod that is slow to stop would spoil the forecast.
	running.Go(func() { t.Run("dry-run", y.forecastsFromADryRun) })
	running.Go(func() { t.Run("bullmq-job-dies", y.followsADeadBullMQJobWithAnother) })
	running.Go(func() { t.Run("eta-tasks", y.holdsETATasksWithOnePod) })
	running.Go(func() { t.Run("eta-tasks-midway", y.keepsFewPodsForETATasksBesideALoad) })
	running.Go(func() { t.Run("recurring-bursts", y.hasPodsWaitingForRecurringBursts) })
	running.Wait()
}

// losesNothingAtAFixedSize shows that the worker's own timeouts allow the longest job. It ends at zero replicas.
func (y *yard) losesNothingAtAFixedSize(t *testing.T, w shipped) *shippedFleet {
	t.Helper()
	f := y.deploy(t, w, 2)
	lab.Require(t, errors.Join(f.Publish(t.Context(), 1, longestJob), f.Publish(t.Context(), 3, time.Second)))
	f.await(t, "the jobs at a fixed size", func() bool { return f.finishedAll() == nil })
	f.finishesEachJobOnce(t)
	y.must(t, "kubectl", "", "scale", "deployment/"+w.name, "--replicas=0")
	f.await(t, "the fixed pods to go", f.noPods)
	return f
}

// played is what a fleet was put through.
type played struct {
	work    time.Duration
	evicted int
	atEnd   v1alpha1.QueueAutoscalerStatus
}

// play publishes the load, and evicts a pod after each of its phases.
func (y *yard) play(t *testing.T, f *shippedFleet, w shipped) (p played) {
	t.Helper()
	p.work = publishLoad(t, f, w.load, func() {
		if w.onSIGTERM == finishes && y.evictInMidJob(t.Context(), f) {
			p.evicted++
		}
	})
	if w.onSIGTERM == finishes && p.evicted == 0 {
		t.Error("no pod could be evicted in mid-job")
	}
	p.atEnd = f.status()
	return p
}

// publishLoad is a burst from zero, a steady load, and another burst with a trickle. It returns the jobs' time.
func publishLoad(t *testing.T, f *shippedFleet, load int, afterPhase func()) (work time.Duration) {
	t.Helper()
	random, sent := rand.New(rand.NewPCG(*seed, 1)), 0
	publish := func() {
		takes := time.Duration(1000+random.IntN(19000)) * time.Millisecond
		if sent++; sent%longEvery == 10 {
			takes = longestJob
		}
		work += takes
		if err := f.Publish(t.Context(), 1, takes); err != nil {
			t.Error(err)
		}
	}
	for _, phase := range []struct {
		atOnce             int
		perSecond, seconds float64
	}{{15, 0.1, 45}, {0, 0.45, 100}, {20, 0.15, 75}} {
		for range phase.atOnce * load {
			publish()
		}
		for at := 0.0; at < phase.seconds; publish() {
			gap := random.ExpFloat64() / phase.perSecond / float64(load)
			time.Sleep(time.Duration(gap * float64(time.Second)))
			at += gap
		}
		afterPhase()
	}
	return work
}

func (y *yard) judge(t *testing.T, f *shippedFleet, w shipped, p played) (row string) {
	t.Helper()
	// A worker that cannot be seen may be taken to zero in the middle of this one.
	lab.Require(t, f.Publish(t.Context(), 1, longestJob))
	f.await(t, "the last job to start", func() bool {
		published := f.Published()
		return slices.ContainsFunc(f.events(job.Started), func(e job.Event) bool { return e.ID == published[len(published)-1] })
	})
	f.await(t, "zero replicas and no pod", func() bool { return f.hasSize(0)() == nil && f.noPods() })
	// A log's last lines can come after its pod has gone.
	for deadline := time.Now().Add(10 * time.Second); f.finishedAll() != nil && time.Now().Before(deadline); {
		time.Sleep(250 * time.Millisecond)
	}

	finished := map[string]bool{}
	for _, event := range f.events(job.Finished) {
		finished[event.ID] = true
	}
	started, ended := len(f.events(job.Started)), len(f.events(job.Finished))
	lost, cutShort, twice := len(f.Published())-len(finished), started-ended, ended-len(finished)
	jobs := len(f.Published()) - f.jobsBefore
	onTime := percentOnTime(f.firstWaits()[f.jobsBefore:], jobs)
	claimedLate := ptr.Deref(ptr.Deref(p.atEnd.Learned, v1alpha1.Learned{}).LatePercent, 0)
	met := meta.FindStatusCondition(p.atEnd.Conditions, v1alpha1.ConditionWaitTargetMet)
	protection, finishing := f.claims(v1alpha1.ConditionBusyPodsProtected), f.claims(v1alpha1.ConditionTimeToFinish)

	claimsProtection := slices.ContainsFunc(protection, func(c string) bool { return strings.HasPrefix(c, "True") })
	// A gauge has no hold, so a job can begin just before SIGTERM, which this worker does not handle.
	if lost > 0 || cutShort > 0 && (w.onSIGTERM == finishes || w.setting == readyMade || claimsProtection && w.setting != gauge) {
		t.Errorf("%d jobs were lost and %d cut short, while BusyPodsProtected was %v and TimeToFinish %v", lost, cutShort, protection, finishing)
		t.Logf("%v\n%s", f.finishedAll(), f.suspectLogs())
	}
	if meta.IsStatusConditionTrue(f.status().Conditions, v1alpha1.ConditionGracePeriodSufficient) {
		t.Errorf("GracePeriodSufficient is true, after jobs of %s", longestJob)
	}
	if w.onSIGTERM == ignores {
		lab.Eventually(t, "the cause", y.shows(t.Context(), "qas/"+w.name, `{.status.conditions[?(@.type=="TimeToFinish")].reason}`, "SIGTERMIgnored"))
		finishing = f.claims(v1alpha1.ConditionTimeToFinish)
	} else if slices.Contains(finishing, "False (SIGTERMIgnored)") || w.onSIGTERM == finishes && slices.Contains(finishing, "False (LeftMidJob)") {
		t.Errorf("TimeToFinish was %v", finishing)
	}
	misjudged := met.Status != "Unknown" && math.Abs(claimedLate-(100-onTime)) > 5
	if !w.hoards && (onTime < 95 || misjudged) || met.Status == "True" && onTime < 95 {
		t.Errorf("%.1f%% on time, with the sizes %v; latePercent was %v and WaitTargetMet %s", onTime, f.sizes(), claimedLate, met.Status)
	}
	if onTime == 100 && slices.Contains(f.claims(v1alpha1.ConditionWaitTargetMet), "False (MessagesLate)") {
		t.Error("WaitTargetMet said MessagesLate, and no message was late")
	}
	// The last few jobs of removed pods can pass for parked, since no heartbeat shows them.
	if parked := f.mostParked(); parked >= 10 {
		t.Errorf("%d messages were taken to be parked, and none was", parked)
	}
	r := y.report(t, f)
	checkReport(t, w, r, 100-onTime, f.podSeconds())
	miss := map[bool]string{true: " MISS"}
	if t.Failed() || onTime < 95 {
		t.Logf("%s\n%s", f.timeline(), f.lateStarts(frameworkTarget))
	}
	return fmt.Sprintf("%s\t%d\t%.1f%%%s\t%.0f\t%.0f\t%d\t%d\t%d\t%d\t%.0f\t%.1f%%\t%.1f%%\t%.0f\t%v%s\t%s (%s)\t%s\t%s\t%d",
		w.name, jobs, onTime, miss[onTime < 95], f.podSeconds(), (p.work + longestJob).Seconds(), lost, cutShort, twice, p.evicted,
		r.started(), r.percent(r.Messages.Late), r.percent(r.Messages.Unknown), r.PodHours*time.Hour.Seconds(), claimedLate, miss[misjudged],
		met.Status, met.Reason, strings.Join(protection, ", "), strings.Join(finishing, ", "), slices.Max(f.sizes()))
}

func percentOnTime(waits []time.Duration, jobs int) float64 {
	onTime := slices.DeleteFunc(slices.Clone(waits), func(wait time.Duration) bool { return wait > frameworkTarget })
	return 100 * float64(len(onTime)) / float64(jobs)
}

func (y *yard) holdsETATasksWithOnePod(t *testing.T) {
	countdown := 200 * time.Second
	w := shipped{name: "celery-eta", broker: "celery", start: celeryOnRabbitMQ(countdown)}
	f := y.deploy(t, w, 0)
	y.autoscale(t, f, w, frameworkTarget)
	lab.Require(t, f.Publish(t.Context(), 40, 2*time.Second))
	due := time.Now().Add(countdown)
	f.await(t, "one pod for the parked tasks", func() bool { return f.status().Reason == "ParkedMessages" && f.hasSize(1)() == nil })
	early, sizes := time.Until(due), len(f.sizes())
	time.Sleep(early - 5*time.Second)
	if early < countdown/2 || len(f.sizes()) != sizes {
		t.Errorf("one pod from %s before the tasks were due, with the sizes %v\n%s", early, f.sizes(), f.timeline())
	}
	f.await(t, "the tasks", func() bool { return f.finishedAll() == nil })
	if claims := f.claims(v1alpha1.ConditionWaitTargetMet); slices.Contains(claims, "False (MessagesLate)") {
		t.Errorf("WaitTargetMet was %v", claims)
	}
	if claims := f.claims(v1alpha1.ConditionWorkersHealthy); slices.Contains(claims, "False (Redelivering)") {
		t.Errorf("WorkersHealthy was %v", claims)
	}
	t.Logf("one pod after %s; the sizes were %v", (countdown - early).Round(time.Second), f.sizes())
}

// keepsFewPodsForETATasksBesideALoad schedules tasks for tomorrow while the workers are busy with others.
func (y *yard) keepsFewPodsForETATasksBesideALoad(t *testing.T) {
	const parked, jobTime, perSecond, enough = 300, 4 * time.Second, 2, 5
	var countdown time.Duration
	w := shipped{name: "celery-eta-midway", broker: "celery", start: celeryWith(func() time.Duration { return countdown })}
	f := y.deploy(t, w, 0)
	y.autoscale(t, f, w, frameworkTarget)
	random := rand.New(rand.NewPCG(*seed, 3))
	load := func(lasts time.Duration) {
		for began := time.Now(); time.Since(began) < lasts; time.Sleep(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second))) {
			lab.Require(t, f.Publish(t.Context(), 1, jobTime))
		}
	}
	load(2 * time.Minute)
	countdown = 24 * time.Hour
	lab.Require(t, f.Publish(t.Context(), parked, jobTime))
	countdown = 0
	load(4 * time.Minute)

	status := f.status()
	if found := status.Learned.Parked; found < parked*9/10 || found > parked*11/10 || *status.CurrentReplicas > enough {
		t.Errorf("%d of %d are parked, and %d pods run\n%s", found, parked, *status.CurrentReplicas, f.timeline())
	}
	jobs := len(f.firstWaits())
	t.Logf("%d are parked; %.1f%% of %d jobs were on time; the sizes were %v", status.Learned.Parked, percentOnTime(f.firstWaits(), jobs), jobs, f.sizes())
}

func (y *yard) hasPodsWaitingForRecurringBursts(t *testing.T) {
	const period, size, target = 90 * time.Second, 30, 8 * time.Second
	w := shipped{name: "natsjs-cron", broker: "nats", start: natsJS, env: withProbe, setting: readyMade + "\n  idleAfter: 10s"}
	f := y.deploy(t, w, 0)
	y.autoscale(t, f, w, target)
	began := time.Now()
	for burst := range 4 {
		time.Sleep(time.Until(began.Add(time.Duration(burst) * period)))
		waiting := ptr.Deref(f.status().ReadyReplicas, 0)
		lab.Require(t, f.Publish(t.Context(), size, 2*time.Second))
		f.await(t, "the burst", func() bool { return f.finishedAll() == nil })
		longest := slices.Max(f.firstWaits()[burst*size:])
		t.Logf("burst %d found %d pods, and waited at most %s", burst+1, waiting, longest.Round(100*time.Millisecond))
		if foreseen := burst >= 2; foreseen != (waiting > 0) || foreseen && longest > target {
			t.Errorf("the first two bursts should find no pod, and the others enough\n%s", f.timeline())
		}
	}
}
