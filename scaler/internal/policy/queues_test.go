package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/observe"
	"github.com/weirscale/weir/scaler/internal/policy/step"
	"github.com/weirscale/weir/shared/reading"
)

func TestEachQueueHasItsOwnMessagesPerWorker(t *testing.T) {
	tl := play(t, "maxReplicas: 100, targetMessagesPerWorker: 2, scaleDownDelay: 0s, queues: [{name: urgent}, {name: bulk, targetMessagesPerWorker: 500}]")
	tl.see(0, "ready: 2003, inFlight: 0, queues: [{name: urgent, ready: 3}, {name: bulk, ready: 2000}]").want(6, step.Backlog)
	if tl.last.Queue != "bulk" {
		t.Errorf("the driving queue is %q", tl.last.Queue)
	}
	tl.see(1, "ready: 2040, queues: [{name: urgent, ready: 40}, {name: bulk, ready: 2000}]").want(24, step.Backlog)
	if tl.last.Queue != "urgent" {
		t.Errorf("the driving queue is %q", tl.last.Queue)
	}
}

func TestACountedQueueBesideOneWithAWait(t *testing.T) {
	play(t, "maxReplicas: 100, queues: [{name: urgent, targetWait: 5s}, {name: bulk, targetMessagesPerWorker: 500}]").
		see(0, "ready: 2000, inFlight: 0, queues: [{name: urgent, ready: 0}, {name: bulk, ready: 2000}]").want(4, step.Backlog)
}

func TestWorkInFlightCanBeLeftOutButStillKeepsTheLastReplica(t *testing.T) {
	play(t, "maxReplicas: 100, targetMessagesPerWorker: 5, excludeInFlight: true, scaleDownDelay: 0s").
		see(0, "ready: 10, inFlight: 90").want(2, step.Backlog).
		see(1, "ready: 0").until(3600).want(1, step.IdleAfter).
		see(3601, "inFlight: 0").until(3700).want(0, step.Idle)
}

// twoQueues runs workers that start in 3 s on jobs of 2 s. Two urgent messages come a second, with a rush
// every five minutes, and 6,000 bulk ones at once. It returns the most pods and each queue's share on time.
func twoQueues(t *testing.T, bulkWait time.Duration, inTurn, counters bool) (most int32, onTime [2]float64) {
	t.Helper()
	targets := [2]time.Duration{15 * time.Second, bulkWait}
	p := mustPolicy(t, fmt.Sprintf("maxReplicas: 2000, queues: [{name: q0, targetWait: %s}, {name: q1, targetWait: %s}]", targets[0], targets[1]))
	type pod struct{ readyAt, busyUntil, queue int }
	var (
		history          History
		pods             []pod
		waiting          [2][]int
		arrived, started [2]int64
		completed        int64
	)
	random := rand.New(rand.NewPCG(3, 4))
	for second := range 2400 {
		come := [2]int{random.IntN(5), 0}
		if second%300 == 250 {
			come[0] += 60
		}
		if second == 120 {
			come[1] = 6000
		}
		in := Observation{Replicas: int32(len(pods)), Queues: []observe.QueueCounts{{Name: "q0"}, {Name: "q1"}}}
		for q, messages := range come {
			waiting[q], arrived[q] = append(waiting[q], slices.Repeat([]int{second}, messages)...), arrived[q]+int64(messages)
		}
		var ready int32
		for i := range pods {
			w := &pods[i]
			if w.readyAt > second {
				continue
			}
			if ready++; w.busyUntil == second {
				completed++
			}
			q := 0
			if len(waiting[0]) == 0 || inTurn && w.queue == 0 && len(waiting[1]) > 0 {
				q = 1
			}
			if w.busyUntil <= second && len(waiting[q]) > 0 {
				if started[q]++; step.Duration(float64(second-waiting[q][0])) <= targets[q] {
					onTime[q]++
				}
				w.busyUntil, w.queue, waiting[q] = second+2, q, waiting[q][1:]
			}
			if w.busyUntil > second {
				in.Queues[w.queue].InFlight++
			}
		}
		for q := range waiting {
			if in.Queues[q].Ready = int64(len(waiting[q])); counters {
				in.Queues[q].Arrived = reading.Known(arrived[q])
			}
		}
		in.ReadyReplicas, in.Ready, in.InFlight = reading.Known(ready), reading.Known(in.Queues[0].Ready+in.Queues[1].Ready), reading.Known(in.Queues[0].InFlight+in.Queues[1].InFlight)
		if counters {
			in.Arrived, in.Completed = reading.Known(arrived[0]+arrived[1]), reading.Known(completed)
		}
		var d Decision
		d, history = Decide(p, history, in, epoch.Add(time.Duration(second)*time.Second))
		for len(pods) < int(d.Replicas) {
			pods = append(pods, pod{readyAt: second + 3, queue: random.IntN(2)})
		}
		surplus := len(pods) - int(d.Replicas)
		pods = slices.DeleteFunc(pods, func(w pod) bool {
			goes := surplus > 0 && w.busyUntil <= second
			if goes {
				surplus--
			}
			return goes
		})
		most = max(most, d.Replicas)
	}
	return most, [2]float64{onTime[0] / float64(arrived[0]), onTime[1] / float64(arrived[1])}
}

func TestABulkBacklogIsNotSizedAsIfItWereUrgent(t *testing.T) {
	for _, counters := range []bool{true, false} {
		for _, inTurn := range []bool{true, false} {
			asIfUrgent, _ := twoQueues(t, 15*time.Second, inTurn, counters)
			most, onTime := twoQueues(t, 30*time.Minute, inTurn, counters)
			t.Logf("counters %t, in turn %t: at most %d pods, not %d, with %.3f on time", counters, inTurn, most, asIfUrgent, onTime)
			if most > 60 || asIfUrgent < 500 || onTime[0] < 0.95 || onTime[1] < 0.95 {
				t.Fail()
			}
		}
	}
}
