package policy

// podTimer measures how long pods take from their order until they are ready.
type podTimer struct {
	ordered  line
	seconds  float64
	measured bool
}

func (t *podTimer) observe(last, in Observation, clock, span float64) {
	change := float64(in.Replicas) - float64(last.Replicas)
	// An order is seen a moment after it was placed.
	t.ordered.join(clock-min(span, 1), change)
	t.ordered.cancel(-change) // Kubernetes removes unready pods first.
	if !in.ReadyReplicas.IsKnown() {
		t.ordered = line{}
		return
	}
	var waited, pods float64
	t.ordered.serve(t.ordered.total()-float64(in.Replicas-in.readyPods()), func(c cohort) {
		waited += (clock - c.at) * c.size
		pods += c.size
	})
	if pods == 0 {
		return
	}
	if !t.measured {
		t.seconds, t.measured = waited/pods, true
	}
	// A pod that was stuck for an hour says little about the next one.
	t.seconds += 0.25 * (min(waited/pods, 3*t.seconds+10) - t.seconds)
}
