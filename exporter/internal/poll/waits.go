package poll

// WaitBounds are the upper bounds of the buckets of Waits, in seconds.
var WaitBounds = [...]float64{1, 5, 15, 30, 60, 300, 1800}

// Waits is a histogram of how long the messages that have left a queue had waited in it.
type Waits struct {
	Count   int64
	Seconds float64
	// AtMost counts those that waited no longer than each of WaitBounds.
	AtMost [len(WaitBounds)]int64
}

func (w *Waits) add(messages int64, seconds float64) {
	w.Count += messages
	w.Seconds += float64(messages) * seconds
	for i, bound := range WaitBounds {
		if seconds <= bound {
			w.AtMost[i] += messages
		}
	}
}
