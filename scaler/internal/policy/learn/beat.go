package learn

import "math"

// beatMemory, in seconds, is a few of the slowest beats.
const beatMemory = 180

// beat measures the time between arrivals. A producer that polls sends them in batches, and what is
// measured over less than one beat takes each batch for a rush.
type beat struct {
	silence float64
	// Each message counts with the log of the silence before its batch.
	logs, messages float64
}

// observe gives s the beat as it was before s, so that more backlog never means fewer replicas.
func (b *beat) observe(s *span) {
	s.beat = math.Exp(b.logs / max(b.messages, 1))
	b.silence = min(b.silence+s.seconds, slowestPoll.Seconds())
	if arrived := s.arrived.Or(s.rise); arrived > 0 {
		keep := math.Exp(-b.silence / beatMemory)
		*b = beat{logs: b.logs*keep + arrived*math.Log(max(b.silence, 1)), messages: b.messages*keep + arrived}
	}
}
