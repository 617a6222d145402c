package learn

import (
	"slices"
	"testing"
)

func TestAFIFOPopsTheOldestAndCancelsTheNewest(t *testing.T) {
	var q FIFO
	q.Push(1, 10)
	q.Push(2, 10)
	q.Push(3, 10)
	q.Cancel(12)
	var taken []Batch
	q.Pop(13, func(b Batch) { taken = append(taken, b) })
	if !slices.Equal(taken, []Batch{{1, 10}, {2, 3}}) || !slices.Equal(q.All(), []Batch{{2, 5}}) || q.LongestWait(9) != 7 {
		t.Errorf("took %v and left %v", taken, q.All())
	}
}

func TestAFullFIFOKeepsItsTotalAndMeanAge(t *testing.T) {
	var q FIFO
	for second := range 1000 {
		q.Push(float64(second), 2)
	}
	sum := 0.0
	for _, b := range q.All() {
		sum += b.At * b.Size
	}
	near(t, "the total", q.Total(), 2000, 0)
	near(t, "the mean date", sum/q.Total(), 499.5, 1e-9)
}
