package learn

import (
	"math"
	"math/rand/v2"
	"testing"
)

func wantBusy(t *testing.T, f *fleet, want float64) {
	t.Helper()
	if math.Abs(f.busy-want) > 0.1 {
		t.Errorf("%.2f jobs run, want %v: %+v", f.busy, want, *f)
	}
}

func TestNewPodsGetNothingOfWhatOldOnesHold(t *testing.T) {
	var f fleet
	f.follow(4, 0, load{held: 100, pods: 1, room: 100})
	f.follow(4, 0, load{held: 100, pods: 10, room: 100})
	wantBusy(t, &f, 4)
	// The full pod has no room, so nine more messages go one to each of the others.
	f.follow(4, 0, load{held: 109, pods: 10, room: 100})
	wantBusy(t, &f, 13)
}

func TestTheFirstPodsToStartTakeABacklog(t *testing.T) {
	var f fleet
	f.follow(2, 0, load{room: 50, backlog: true})
	f.follow(2, 0, load{held: 100, pods: 20, room: 50})
	wantBusy(t, &f, 4)
	if emptiest, fullest := f.span(); emptiest != 0 || fullest != 50 {
		t.Errorf("pods hold from %v to %v", emptiest, fullest)
	}
}

func TestARemovedPodFinishesItsJobsAndHandsBackTheRest(t *testing.T) {
	var f fleet
	f.follow(4, 0, load{held: 30, pods: 3, room: 10})
	f.follow(4, 0, load{held: 24, pods: 2, room: 10})
	wantBusy(t, &f, 12)
	for range 50 {
		f.follow(4, 3, load{held: 20, pods: 2, room: 10})
	}
	wantBusy(t, &f, 8)
}

func TestAFleetAccountsForItsPodsAndMessages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var f fleet
		slots, room := slotChoices[random.IntN(len(slotChoices))], float64(1+random.IntN(300))
		for range 50 {
			pods := float64(random.IntN(20))
			now := load{held: math.Floor(random.Float64() * pods * room), pods: pods, room: room, backlog: random.IntN(3) == 0}
			f.follow(slots, float64(random.IntN(100)), now)
			for _, c := range f.cohorts {
				pods -= c.pods
			}
			if pods != 0 || math.Abs(f.held()+f.draining-now.held) > 1e-6 || !(f.busy >= 0 && f.busy <= now.held+1e-6) {
				t.Fatalf("with %v slots, %+v became %+v", slots, now, f)
			}
		}
	}
}
