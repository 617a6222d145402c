package simulate

import (
	"cmp"
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
)

// pod is paid for from its creation until it has been removed and its last job ends.
type pod struct {
	// A pod is ready from readyAt, and consumes from consumesAt.
	orderedAt, readyAt, consumesAt float64
	// place is how many pods are older.
	place   int
	running int
	// held are prefetched messages that have not started.
	held             []int32
	removed, offered bool
	// wakesAt is when a sleeping pod next asks for a message.
	wakesAt float64
}

type job struct {
	endsAt float64
	pod    *pod
}

// jobs is a heap by end time.
type jobs []job

func (h jobs) Len() int           { return len(h) }
func (h jobs) Less(i, j int) bool { return h[i].endsAt < h[j].endsAt }
func (h jobs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobs) Push(x any)        { *h = append(*h, x.(job)) }
func (h *jobs) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

// fleet is one queue and its workers, advanced from event to event. A message
// is its index in arrivals.
type fleet struct {
	workload Workload
	random   *rand.Rand
	// arrivals and jobs are each message's time of arrival and drawn job time.
	arrivals, jobs []float64
	target, now    float64
	// replacementSeconds are paid for each pod that is removed while any job runs.
	replacementSeconds float64

	// Messages from head up to arrived are ready, behind those that were returned.
	head, arrived int
	returned      []int32
	held          int
	completed     int
	dropped       int

	// pods are oldest first. Those that do not consume yet are also in starting,
	// soonest first.
	pods, starting []*pod
	// sizes is the number of pods at each second so far.
	sizes    []int
	draining int
	// hungry pods have room for a message, and take turns. Sleeping ones have room too, and wake soonest first.
	hungry, sleeping []*pod
	running          jobs

	waits                  []float32
	podSeconds, jobSeconds float64
	podStarts, late        int
}

func (f *fleet) queued() int    { return f.arrived - f.head + len(f.returned) }
func (f *fleet) waiting() int   { return f.queued() + f.held }
func (f *fleet) consumers() int { return len(f.pods) - len(f.starting) + f.workload.Outsiders }

// heartbeats is the jobs that the pods run, and the most in one of them. Those of removed pods are left out.
func (f *fleet) heartbeats() (all, most int32) {
	for _, p := range f.pods {
		all, most = all+int32(p.running), max(most, int32(p.running))
	}
	return all, most
}

// counts is what the broker would tell.
func (f *fleet) counts() (ready, inFlight int) {
	ready, inFlight = f.queued(), f.held
	if !f.workload.AcksEarly {
		inFlight += len(f.running)
	}
	if f.consumers() == 0 {
		return ready + f.parked(), inFlight
	}
	return ready, inFlight + f.parked()
}

func (f *fleet) parked() int {
	w := &f.workload
	if since := f.now - w.ParkedAt.Seconds(); since < w.ParkedOver.Seconds() {
		return int(float64(w.Parked) * max(since/w.ParkedOver.Seconds(), 0))
	}
	return w.Parked
}

func (f *fleet) readyPods() int {
	ready := len(f.pods)
	unready := f.starting
	if f.workload.StatusLag > 0 {
		unready = f.pods
	}
	for _, p := range unready {
		if p.readyAt > f.now {
			ready--
		}
	}
	return ready
}

// advance plays every event up to the given time.
func (f *fleet) advance(until float64) {
	for {
		arrival, ending, start, waking := math.Inf(1), math.Inf(1), math.Inf(1), math.Inf(1)
		if f.arrived < len(f.arrivals) {
			arrival = f.arrivals[f.arrived]
		}
		if len(f.running) > 0 {
			ending = f.running[0].endsAt
		}
		if len(f.starting) > 0 {
			start = f.starting[0].consumesAt
		}
		if len(f.sleeping) > 0 {
			waking = f.sleeping[0].wakesAt
		}
		next := min(arrival, ending, start, waking, until)
		f.podSeconds += (next - f.now) * float64(len(f.pods)+f.draining)
		f.jobSeconds += (next - f.now) * float64(len(f.running))
		f.now = next
		switch next {
		case ending:
			f.finishJob()
		case start:
			f.offer(f.starting[0])
			f.starting = f.starting[1:]
		case waking:
			f.hungry, f.sleeping = append(f.hungry, f.sleeping[0]), f.sleeping[1:]
		case arrival:
			f.arrived++
		default:
			return
		}
		f.deliver()
	}
}

// stopped reports whether p has stopped consuming.
func (f *fleet) stopped(p *pod) bool {
	at := f.workload.StopAt.Seconds()
	return at > 0 && p.orderedAt < at && f.now >= at
}

// oldestAge is how long the message at the front of the queue has waited.
func (f *fleet) oldestAge() float64 {
	switch {
	case len(f.returned) > 0:
		return f.now - f.arrivals[f.returned[0]]
	case f.head < f.arrived:
		return f.now - f.arrivals[f.head]
	}
	return 0
}

func (f *fleet) finishJob() {
	p := f.running[0].pod
	heap.Pop(&f.running)
	if !f.workload.AcksEarly {
		f.completed++
	}
	p.running--
	if p.removed && p.running == 0 {
		f.draining--
	}
	if len(p.held) > 0 {
		f.startJob(p, p.held[0])
		p.held = p.held[1:]
		f.held--
	}
	f.offer(p)
}

// offer puts p in line for a message, if it has room for one.
func (f *fleet) offer(p *pod) {
	w := &f.workload
	fed := w.MaxConsumers == 0 || p.place < w.MaxConsumers
	if fed && !p.removed && !p.offered && p.running+len(p.held)+max(w.Batch, 1) <= w.room(f.now-p.consumesAt) {
		p.offered = true
		f.hungry = append(f.hungry, p)
	}
}

// next takes the message at the front of the queue.
func (f *fleet) next() int32 {
	if len(f.returned) > 0 {
		message := f.returned[0]
		f.returned = f.returned[1:]
		return message
	}
	f.head++
	return int32(f.head - 1)
}

func (f *fleet) deliver() {
	for f.queued() > 0 && len(f.hungry) > 0 {
		p := f.hungry[0]
		f.hungry, p.offered = f.hungry[1:], false
		if f.stopped(p) {
			continue
		}
		for range min(max(f.workload.Batch, 1), f.queued()) {
			if message := f.next(); p.running < f.workload.Concurrency {
				f.startJob(p, message)
			} else {
				p.held = append(p.held, message)
				f.held++
			}
		}
		f.offer(p)
	}
	if f.workload.Sleep > 0 {
		f.sleep()
	}
	most := cmp.Or(f.workload.MaxLength, math.MaxInt)
	if at := f.workload.PurgeAt.Seconds(); at > 0 && f.now >= at {
		most, f.workload.PurgeAt = 0, 0
	}
	for ; f.queued() > most; f.dropped++ {
		f.next()
	}
}

// sleep is for the pods that found the queue empty. Its length varies, or pods that started together would poll together for good.
func (f *fleet) sleep() {
	for _, p := range f.hungry {
		p.wakesAt = f.now + f.workload.Sleep.Seconds()*(0.8+0.4*f.random.Float64())
		at := sort.Search(len(f.sleeping), func(i int) bool { return f.sleeping[i].wakesAt > p.wakesAt })
		f.sleeping = slices.Insert(f.sleeping, at, p)
	}
	f.hungry = f.hungry[:0]
}

func (f *fleet) startJob(p *pod, message int32) {
	p.running++
	if f.workload.AcksEarly {
		f.completed++
	}
	f.waits = append(f.waits, float32(f.now-f.arrivals[message]))
	if f.now-f.arrivals[message] > f.target {
		f.late++
	}
	seconds := f.jobs[message]
	if f.now < p.consumesAt+f.workload.WarmUp.Seconds() {
		seconds *= coldFactor
	}
	f.running = append(f.running, job{endsAt: f.now + f.workload.jobSeconds(seconds, f.now, len(f.running)+1), pod: p})
	heap.Fix(&f.running, len(f.running)-1)
}

// unstarted lists the messages that are still waiting.
func (f *fleet) unstarted() []int32 {
	messages := slices.Clone(f.returned)
	for _, p := range f.pods {
		messages = append(messages, p.held...)
	}
	for message := f.head; message < f.arrived; message++ {
		messages = append(messages, int32(message))
	}
	return messages
}
