package simulate

import (
	"slices"
	"sort"
)

// scale adds pods, or removes the newest. The cluster replaces those that it has evicted.
func (f *fleet) scale(replicas int) {
	f.sizes = append(f.sizes, replicas)
	if evicted := f.evictions(); evicted > 0 {
		f.remove(0, evicted)
	}
	for len(f.pods) < replicas {
		f.add()
	}
	if len(f.pods) > replicas {
		f.remove(replicas, len(f.pods))
	}
	if f.workload.RampUp > 0 {
		f.offerAll(f.pods)
	}
}

// evictions is how many of the oldest pods the cluster takes away this second.
func (f *fleet) evictions() (pods int) {
	w := &f.workload
	if every := int(w.EvictEvery.Seconds()); every > 0 && int(f.now)%every == 0 {
		pods = min(len(f.pods), 1)
	}
	if at := w.RolloutAt.Seconds(); at > 0 && f.now >= at {
		old := sort.Search(len(f.pods), func(i int) bool { return f.pods[i].orderedAt >= at })
		pods = max(pods, min(old, (len(f.pods)+3)/4-len(f.starting)))
	}
	return pods
}

func (f *fleet) add() {
	w := &f.workload
	p := &pod{place: len(f.pods), orderedAt: f.now, readyAt: w.scheduledAt(f.now) + w.startSeconds(len(f.pods), f.sizes)}
	p.consumesAt = p.readyAt + w.Boot.Seconds()
	p.readyAt += w.StatusLag.Seconds() * float64(f.podStarts%4) / 3 // Pods that start together show one after another.
	at := sort.Search(len(f.starting), func(i int) bool { return f.starting[i].consumesAt > p.consumesAt })
	f.pods, f.starting = append(f.pods, p), slices.Insert(f.starting, at, p)
	f.podStarts++
}

// remove takes away a range of the pods. They finish their jobs, and give back what they had prefetched.
func (f *fleet) remove(from, to int) {
	for _, p := range f.pods[from:to] {
		p.removed = true
		if p.running > 0 {
			f.draining++
		}
		if len(f.running) > 0 && p.readyAt <= f.now {
			f.podSeconds += f.replacementSeconds
		}
		f.returned = append(f.returned, p.held...)
		f.held -= len(p.held)
		p.held = nil
	}
	for _, pods := range []*[]*pod{&f.pods, &f.starting, &f.hungry, &f.sleeping} {
		*pods = slices.DeleteFunc(*pods, func(p *pod) bool { return p.removed })
	}
	for place, p := range f.pods[from:] {
		p.place = from + place
	}
	slices.Sort(f.returned)
	f.offerAll(f.pods[from:]) // The queue may feed them in the removed pods' stead.
}

// offerAll is for pods that may have gained room with no job ending.
func (f *fleet) offerAll(pods []*pod) {
	for _, p := range pods {
		if p.consumesAt <= f.now {
			f.offer(p)
		}
	}
	f.deliver()
}
