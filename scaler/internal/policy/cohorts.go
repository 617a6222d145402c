package policy

import "math"

// maxCohorts bounds a line, and so the size of a History.
const maxCohorts = 32

// cohort is some things that joined a line at about the same second.
type cohort struct{ at, size float64 }

// line is a first-in, first-out queue known only by its counts: of waiting
// messages, or of starting pods. It is an array so that a copy shares nothing.
type line struct {
	cohorts [maxCohorts]cohort
	length  int
}

func (l *line) all() []cohort { return l.cohorts[:l.length] }

func (l *line) total() (sum float64) {
	for _, c := range l.all() {
		sum += c.size
	}
	return sum
}

// longestWait is how long the front has been in line, and zero without one.
func (l *line) longestWait(clock float64) float64 {
	if l.length == 0 {
		return 0
	}
	return clock - l.cohorts[0].at
}

// newest is when the back joined.
func (l *line) newest() float64 {
	if l.length == 0 {
		return math.Inf(-1)
	}
	return l.cohorts[l.length-1].at
}

// join adds to the back.
func (l *line) join(at, size float64) {
	if size <= 0 {
		return
	}
	if l.length > 0 && at <= l.cohorts[l.length-1].at {
		l.cohorts[l.length-1].size += size
		return
	}
	l.makeRoom()
	l.cohorts[l.length] = cohort{at: at, size: size}
	l.length++
}

// makeRoom merges the two closest cohorts of a full line.
func (l *line) makeRoom() {
	if l.length < maxCohorts {
		return
	}
	closest, least := 0, math.Inf(1)
	for i := range maxCohorts - 1 {
		if apart := l.cohorts[i+1].at - l.cohorts[i].at; apart < least {
			closest, least = i, apart
		}
	}
	a, b := &l.cohorts[closest], l.cohorts[closest+1]
	a.size += b.size
	a.at += least * b.size / a.size
	copy(l.cohorts[closest+1:], l.cohorts[closest+2:])
	l.length--
}

// crumb is what rounding can leave of a cohort.
const crumb = 1e-6

// serve takes size from the front, and tells served of each part.
func (l *line) serve(size float64, served func(cohort)) {
	gone := 0
	for gone < l.length && size > crumb {
		front := &l.cohorts[gone]
		part := min(size, front.size)
		served(cohort{at: front.at, size: part})
		size -= part
		if front.size -= part; front.size <= crumb {
			gone++
		}
	}
	l.length = copy(l.cohorts[:], l.cohorts[gone:l.length])
}

// cancel takes size from the back.
func (l *line) cancel(size float64) {
	for l.length > 0 && size > crumb {
		back := &l.cohorts[l.length-1]
		part := min(size, back.size)
		size -= part
		if back.size -= part; back.size <= crumb {
			l.length--
		}
	}
}
