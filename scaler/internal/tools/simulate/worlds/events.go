package worlds

import (
	"math"
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

const (
	// An event lasts eventSeconds from a quarter of the way in, and what it leaves behind is measured from settleSeconds after that.
	eventSeconds, settleSeconds = 300, 600
	// A flood is floodSeconds of the usual traffic at once.
	floodSeconds = 3000
)

// Event is something that operators do. Once it is over, Weir should do as well as if it had never been.
type Event struct {
	Name string
	// begin is given the pods that the mean load keeps busy.
	begin func(w *World, during *interlude, pods int32)
}

// interlude is the seconds in which Weir does not size the workload by its usual spec.
type interlude struct {
	from, until int
	spec        v1alpha1.QueueAutoscalerSpec
	// replicas, unless zero, is the size that somebody else keeps. Weir then runs only in a dry run.
	replicas int32
}

// Events are all that are played.
var Events = []Event{
	{"A dry run beside a fixed fleet", func(_ *World, during *interlude, pods int32) {
		during.from, during.replicas, during.spec.DryRun = 0, pods*3/2, true
	}},
	{"Taking over a fleet that is too small", func(_ *World, during *interlude, pods int32) { during.from, during.replicas = 0, max(pods*3/4, 1) }},
	{"Taking over a fleet that is too large", func(_ *World, during *interlude, pods int32) { during.from, during.replicas = 0, 3*pods }},
	{"A change from the backlog rule", func(w *World, during *interlude, _ int32) {
		during.from, during.spec.TargetWait, during.spec.TargetMessagesPerWorker = 0, nil, new(int32(max(w.Workload.Concurrency, 5)))
	}},
	{"A pause at no replicas", func(_ *World, during *interlude, _ int32) { during.spec.PausedReplicas = new(int32(0)) }},
	{"A `maxReplicas` that is too low", func(_ *World, during *interlude, pods int32) { during.spec.MaxReplicas = max(pods/2, 1) }},
	{"A flood that is purged", func(w *World, during *interlude, pods int32) {
		flood := slices.Repeat([]float64{float64(during.from)}, int(w.perSecond()*floodSeconds))
		w.Arrivals = slices.Sorted(slices.Values(slices.Concat(w.Arrivals, flood)))
		w.Workload.PurgeAt, during.spec.MaxReplicas = time.Duration(during.until-20)*time.Second, 3*pods
	}},
}

// aftermath is the rest of a run, once an event has had time to settle.
type aftermath struct {
	PodSeconds, LateShare float64
	// Broken has the breaches from the event's end on.
	Broken []Breach
}

// playEvent plays a world with the event and without it.
func playEvent(w World, e Event) (with, without aftermath, err error) {
	from := int(w.length().Seconds() / 4)
	during := interlude{from: from, until: from + eventSeconds, spec: w.spec()}
	if without, err = playAround(w, during); err != nil {
		return with, without, err
	}
	e.begin(&w, &during, int32(math.Ceil(w.podsOfWork())))
	with, err = playAround(w, during)
	return with, without, err
}

func playAround(w World, during interlude) (aftermath, error) {
	j, _, err := play(&w, during)
	if err != nil {
		return aftermath{}, err
	}
	var settled simulate.Truth
	if at := during.until + settleSeconds; at < len(j.truths) {
		settled = j.truths[at]
	}
	end := j.ago(0)
	return aftermath{
		PodSeconds: end.PodSeconds - settled.PodSeconds, LateShare: float64(end.Late-settled.Late) / float64(max(end.Started-settled.Started, 1)),
		Broken: j.broken,
	}, nil
}

// Harm is what an event has left behind in some worlds.
type Harm struct {
	// Cost is the geometric mean of the pod time over that without the event, and Dearest the highest.
	Cost, Dearest float64
	// Late and LateWithout are mean shares.
	Late, LateWithout float64
	// Broke and BrokeWithout count the worlds that broke an invariant.
	Broke, BrokeWithout int
}

// MeasureHarm plays the event in so many worlds.
func MeasureHarm(e Event, count int, world func(i int) World) (Harm, error) {
	pairs, err := InParallel(count, func(i int) ([2]aftermath, error) {
		with, without, err := playEvent(world(i), e)
		return [2]aftermath{with, without}, err
	})
	h, share := Harm{Cost: 1}, 1/float64(count)
	for _, pair := range pairs {
		with, without := pair[0], pair[1]
		cost := with.PodSeconds / without.PodSeconds
		h.Cost, h.Dearest = h.Cost*math.Pow(cost, share), max(h.Dearest, cost)
		h.Late, h.LateWithout = h.Late+share*with.LateShare, h.LateWithout+share*without.LateShare
		h.Broke, h.BrokeWithout = h.Broke+min(len(with.Broken), 1), h.BrokeWithout+min(len(without.Broken), 1)
	}
	return h, err
}
