package worlds

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first world")
	seeds     = flag.Uint64("seeds", 2, "how many worlds of each kind to draw")
)

// inferred are the invariants that rest on how many jobs a pod runs. That is inferred from noisy
// counts, so each may fail in one world of twenty. docs/wait-rule-figures.md gives their rates.
var inferred = map[Invariant]bool{HonestWait: true, KnowsPlain: true}

func TestTheInvariantsHoldInDrawnWorlds(t *testing.T) {
	var mu sync.Mutex
	breaches := map[Invariant][]string{}
	kinds := append([]Kind{Plain}, Widened...)
	t.Run("kinds", func(t *testing.T) {
		for i, kind := range kinds {
			t.Run(kind.Name, func(t *testing.T) {
				t.Parallel()
				for seed := range *seeds {
					// Each kind has its own seeds, so that few runs cover many workers.
					w := Draw(nil, kind, *firstSeed+uint64(i)**seeds+seed)
					got, err := Play(w)
					if err != nil {
						t.Fatal(err)
					}
					mu.Lock()
					for _, b := range got.Broken {
						breaches[b.Invariant] = append(breaches[b.Invariant], w.Name+": "+b.String())
					}
					mu.Unlock()
				}
			})
		}
	})
	for invariant, worlds := range breaches {
		if !inferred[invariant] || 20*len(worlds) > len(kinds)*int(*seeds) {
			t.Errorf("%q", worlds)
		}
	}
}

func TestWorldsWithTwoTroubles(t *testing.T) {
	for pair, c := range map[string]struct {
		seed   uint64
		onTime float64
	}{
		"Workers that hang+Restarts":           {1, 0},
		"Workers that hang+Rates":              {6, 0},
		"Workers that hang+Old":                {2, 0},
		"A queue that feeds+Restarts":          {8, 0},
		"A plain list+Restarts":                {21, 0.95},
		"A plain list+Rates":                   {5, 0.95},
		"A plain list+Pods that consume":       {14, 0.95},
		"Workers that hang+A plain list":       {2, 0},
		"Job times that+A plain list":          {22, 0.95},
		"Workers that hang+Gaps":               {5, 0},
		"Workers that hang+Workers that sleep": {4, 0},
		"Rates+Workers that hang":              {5, 0},
		"Restarts+Rates":                       {1, 0.95},
	} {
		t.Run(pair, func(t *testing.T) {
			t.Parallel()
			kind, err := FindKind(pair)
			if err != nil {
				t.Fatal(err)
			}
			w := Draw(nil, kind, c.seed)
			if got, err := Play(w); err != nil || got.OnTimeShare < c.onTime || len(got.Broken) > 0 {
				t.Errorf("%s: %.3f on time; broke %v; error %v", w.Name, got.OnTimeShare, got.Broken, err)
			}
		})
	}
}

// Each of these worlds turns on one mechanism, which the means over many worlds would hide.
func TestWorldsThatOneMechanismDecides(t *testing.T) {
	for name, c := range map[string]struct {
		kind       string
		seed       uint64
		podSeconds float64
	}{
		"pods that would linger on a long job are kept":   {"Plain", 48, 345_000},
		"doubt about past waits ends with the range":      {"Plain", 178, 23_000},
		"a rare prefetch does not keep the range open":    {"Plain", 147, 52_000},
		"an old reading is not set against new pods":      {"Old", 38, 12_000},
		"a count that is still rising shows no slope":     {"Old", 69, 45_000},
		"late rates do not hide that jobs have slowed":    {"Rates", 9, 21_000},
		"parked tasks pass for no work behind early acks": {"Parked", 51, 250_000},
		"a queue that added pods do not drain is parked":  {"Parked", 6, 600_000},
		"a count that no job moves is no prefetch":        {"Parked", 145, 70_000},
		"starting pods that hold nothing blur no slope":   {"Parked", 87, 50_000},
		"a slow pod's waits count as late":                {"Plain", 627, 75_000},
		"jobs that run at a restart are not fresh":        {"Restarts", 26, 420_000},
		"a restart keeps what first completions showed":   {"Restarts", 197, 185_000},
		"idle pods that hold nothing still ack early":     {"Old", 58, 125_000},
		"dropped messages are late, and earn a reserve":   {"A queue of limited", 8, 125_000},
		"a first order that shrinks shows early acks":     {"A few minutes", 119, 6_500},
		"a forecast orders no pod beyond its messages":    {"Recurring", 2178, 480_000},
		"starting pods' messages make no pod larger":      {"Pods that consume", 86, 125_000},
		"a proven job time replaces the first guess":      {"A plain list", 38, 15_000},
		"a backlog that new pods clear lengthens no job":  {"A plain list", 15, 60_000},
		"blurred scale-ups outweigh no clear one":         {"Job times of other", 1591, 90_000},
		"three of four at once are still a prefetch":      {"Plain", 693, 155_000},
		"an early ack that the counts refute is given up": {"Old", 998, 700_000},
		"firm counts overrule chance first completions":   {"Job times of other", 1635, 300_000},
		"firm first completions outweigh the counts":      {"Plain", 5, 170_000},
		"an early ack must fit the counts as they are":    {"Plain", 1621, 20_000},
		"a bunch of completions is no early ack":          {"Job times of other", 48, 340_000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind, err := FindKind(c.kind)
			if err != nil {
				t.Fatal(err)
			}
			w := Draw(nil, kind, c.seed)
			got, err := Play(w)
			if err != nil || got.OnTimeShare < 0.95 || got.PodSeconds > c.podSeconds || len(got.Broken) > 0 {
				t.Errorf("%s: %.3f on time with %v pod-seconds, want at most %v; broke %v; error %v", w.Name, got.OnTimeShare, got.PodSeconds, c.podSeconds, got.Broken, err)
			}
		})
	}
}

// Eight worlds vary by chance, so each limit lies between what they give and what the fault in the name gave.
func TestEventsLeaveLittleBehind(t *testing.T) {
	for name, c := range map[string]struct {
		event, kind string
		seed        uint64
		cost        float64
	}{
		"another scaler's late messages earn no reserve": {"A dry run", "Plain", 53, 1.1},
		"an inherited backlog is not taken for fresh":    {"Taking over a fleet that is too small", "Plain", 1, 1.05},
		"parked messages stay known while no pod runs":   {"A pause", "Parked", 33, 1.1},
		"removed pods' last jobs shorten no job time":    {"A pause", "No counters", 41, 1.1},
		"a purge shortens no job time":                   {"A flood", "No counters", 9, 1.1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind, err := FindKind(c.kind)
			if err != nil {
				t.Fatal(err)
			}
			event := Events[slices.IndexFunc(Events, func(e Event) bool { return strings.HasPrefix(e.Name, c.event) })]
			h, err := MeasureHarm(event, 8, func(i int) World { return Draw(nil, kind, c.seed+uint64(i)) })
			if err != nil || h.Cost > c.cost || h.Late > h.LateWithout+0.01 || h.Broke > h.BrokeWithout {
				t.Errorf("%+v, %v", h, err)
			}
		})
	}
}
