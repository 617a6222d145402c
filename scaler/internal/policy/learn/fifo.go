package learn

import "math"

const (
	// maxBatches bounds the size of a FIFO.
	maxBatches = 32
	// epsilon is what rounding can leave of a batch.
	epsilon = 1e-6
)

// Batch is some things that joined a FIFO at about the same second.
type Batch struct{ At, Size float64 }

// FIFO is a queue known only by its counts: of waiting messages, or of starting pods.
type FIFO struct {
	batches [maxBatches]Batch
	length  int
}

// All returns the batches, oldest first.
func (q *FIFO) All() []Batch { return q.batches[:q.length] }

// Empty reports whether nothing is queued.
func (q *FIFO) Empty() bool { return q.length == 0 }

// Total is the sum of the batches' sizes.
func (q *FIFO) Total() (sum float64) {
	for _, b := range q.All() {
		sum += b.Size
	}
	return sum
}

// LongestWait is how long the front has been queued, and zero without one.
func (q *FIFO) LongestWait(clock float64) float64 {
	if q.Empty() {
		return 0
	}
	return clock - q.batches[0].At
}

// Newest is when the back joined.
func (q *FIFO) Newest() float64 {
	if q.Empty() {
		return math.Inf(-1)
	}
	return q.batches[q.length-1].At
}

// Push adds to the back.
func (q *FIFO) Push(at, size float64) {
	switch {
	case size <= 0:
	case at <= q.Newest():
		q.batches[q.length-1].Size += size
	default:
		q.MakeRoom()
		q.batches[q.length] = Batch{At: at, Size: size}
		q.length++
	}
}

// MakeRoom merges the two closest batches of a full FIFO.
func (q *FIFO) MakeRoom() {
	if q.length < maxBatches {
		return
	}
	closest, least := 0, math.Inf(1)
	for i := range maxBatches - 1 {
		if apart := q.batches[i+1].At - q.batches[i].At; apart < least {
			closest, least = i, apart
		}
	}
	a, b := &q.batches[closest], q.batches[closest+1]
	a.Size += b.Size
	a.At += least * b.Size / a.Size
	copy(q.batches[closest+1:], q.batches[closest+2:])
	q.length--
}

// Pop takes size from the front, and passes each part to taken.
func (q *FIFO) Pop(size float64, taken func(Batch)) {
	gone := 0
	for gone < q.length && size > epsilon {
		front := &q.batches[gone]
		part := min(size, front.Size)
		taken(Batch{At: front.At, Size: part})
		size -= part
		front.Size -= part
		if front.Size <= epsilon {
			gone++
		}
	}
	q.length = copy(q.batches[:], q.batches[gone:q.length])
}

// Cancel takes size from the back.
func (q *FIFO) Cancel(size float64) {
	for q.length > 0 && size > epsilon {
		back := &q.batches[q.length-1]
		part := min(size, back.Size)
		size -= part
		back.Size -= part
		if back.Size <= epsilon {
			q.length--
		}
	}
}
