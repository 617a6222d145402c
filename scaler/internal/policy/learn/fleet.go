package learn

import (
	"cmp"
	"math"
	"slices"
)

// load is the messages in flight on some pods.
type load struct {
	held, pods float64
	// room is the most that a pod can take.
	room float64
	// backlog means that more wait at the broker.
	backlog bool
}

// cohort is some pods that hold about as many messages each.
type cohort struct{ pods, each float64 }

// running is the mean jobs in one of them. They hold unequal numbers by chance,
// so near their slots some already have a queue while others still have a slot free.
func (c cohort) running(slots, room float64) float64 {
	reach := 2 * math.Sqrt(c.each*(1-c.each/room)) // Two standard deviations.
	if near := reach - math.Abs(c.each-slots); near > 0 && slots >= 1 && slots < room {
		return min(c.each, slots) - near*near/(8*reach)
	}
	return min(c.each, slots)
}

// fleet follows which pods hold the messages in flight. Messages are dealt in
// turn and then stay put, so old pods can have long queues while new ones idle.
type fleet struct {
	// cohorts has the fullest first.
	cohorts [4]cohort
	// busy is the jobs that run, and draining those of them that removed pods are finishing.
	busy, draining float64
	backlog        bool
}

// follow takes in so many completions by pods with so many slots, and the load after them.
func (f *fleet) follow(slots, jobs float64, now load) {
	done, added := jobs/max(f.busy, epsilon), now.pods
	f.draining *= max(1-done, 0)
	for i := range f.cohorts {
		c := &f.cohorts[i]
		c.each -= done * c.running(slots, max(now.room, c.each))
		// The emptiest pods go. They finish the jobs that they run, and hand back the rest.
		removed := max(c.pods-added, 0)
		f.draining += removed * min(max(c.each, 0), slots)
		c.pods -= removed
		added -= c.pods
	}
	f.draining = min(f.draining, now.held)
	held := now.held - f.draining
	if taken := held - f.held(); f.backlog && taken > 0 && added > 0 {
		// The first pods to start take all that they can.
		first := min(math.Ceil(taken/now.room), added)
		f.add(cohort{first, taken / first})
		added -= first
	}
	f.add(cohort{pods: added})
	f.deal(held, now.room)

	// What no pod has room for runs where it can.
	f.busy = max(held-f.held(), 0)
	for _, c := range f.cohorts {
		f.busy += c.pods * c.running(slots, now.room)
	}
	f.busy, f.backlog = min(f.busy, slots*now.pods)+f.draining, now.backlog
}

func (f *fleet) held() (messages float64) {
	for _, c := range f.cohorts {
		messages += c.pods * c.each
	}
	return messages
}

// span is how many messages the emptiest and the fullest pod hold.
func (f *fleet) span() (emptiest, fullest float64) {
	for _, c := range f.cohorts {
		if c.pods > 0 {
			emptiest, fullest = c.each, max(fullest, c.each)
		}
	}
	return emptiest, fullest
}

// deal gives or takes the same from every pod that it can, until they hold so many.
func (f *fleet) deal(held, room float64) {
	for range len(f.cohorts) + 1 {
		more, pods := held-f.held(), 0.0
		takesPart := func(c cohort) bool { return more > 0 && c.each < room || more < 0 && c.each > 0 }
		for _, c := range f.cohorts {
			if takesPart(c) {
				pods += c.pods
			}
		}
		for i, c := range f.cohorts {
			if pods > 0 && takesPart(c) {
				c.each += more / pods
			}
			f.cohorts[i].each = min(max(c.each, 0), room)
		}
	}
}

// add makes room for a cohort by joining the two that are most alike.
func (f *fleet) add(more cohort) {
	if more.pods <= 0 {
		return
	}
	all := slices.DeleteFunc(append(f.cohorts[:], more), func(c cohort) bool { return c.pods == 0 })
	slices.SortStableFunc(all, func(a, b cohort) int { return cmp.Compare(b.each, a.each) })
	if len(all) > len(f.cohorts) {
		at := 0
		for i := range f.cohorts {
			if all[i].each-all[i+1].each < all[at].each-all[at+1].each {
				at = i
			}
		}
		a, b := all[at], all[at+1]
		all = slices.Replace(all, at, at+2, cohort{a.pods + b.pods, (a.pods*a.each + b.pods*b.each) / (a.pods + b.pods)})
	}
	clear(f.cohorts[copy(f.cohorts[:], all):])
}
