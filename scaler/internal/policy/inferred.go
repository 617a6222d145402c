package policy

import "math"

const (
	// jitterMemory is how many readings the jitter is taken over.
	jitterMemory = 50
	// fallMemory is the seconds in which the steepest fall fades, in case jobs
	// have become longer.
	fallMemory = 1800
	// clearFall is the fewest messages by which a fall says anything.
	clearFall = 5
)

// inferredJob is a rough job time for a broker that tells no completions.
type inferredJob struct {
	// steepest is the job time that the backlog's steepest fall shows: at least
	// that many jobs were done, so they take at most this long.
	steepest float64
	// Until there is such a fall, it rests on how unevenly the backlog moves.
	readings, busySeconds, jitter, lastRise float64
	// silence is the busy slot-seconds in which nothing has moved.
	silence float64
}

func (j *inferredJob) observe(closed, open gap, estimate float64) {
	j.silence = open.busySeconds
	if closed.busySeconds == 0 {
		return
	}
	const keep = 1 - 1.0/jitterMemory
	j.readings, j.busySeconds = j.readings*keep+1, j.busySeconds*keep+closed.busySeconds
	j.jitter, j.lastRise = j.jitter*keep+math.Abs(closed.rise-j.lastRise), closed.rise

	j.steepest = min(j.steepest*math.Exp(min(closed.seconds/fallMemory, 1)), year.Seconds())
	if fall := -closed.rise; fall >= clearFall && (j.steepest == 0 || closed.readySeconds/fall < j.steepest) {
		// One fall can only halve the estimate: it may have been a purge.
		j.steepest = max(closed.readySeconds/fall, estimate/2)
	}
}

// seconds is the inferred job time, or guess where nothing speaks for a longer one.
func (j *inferredJob) seconds(guess float64) float64 {
	if j.steepest > 0 {
		return j.steepest
	}
	// Where n messages come and n go at random between readings, two rises
	// differ by 2√(2n/π) on average.
	mean := j.jitter / max(j.readings, 1)
	jobs := max(j.readings*max(mean*mean*math.Pi/8, 0.5), 1)
	return max(guess, inferredJobMargin*j.busySeconds/jobs, j.silence/(jobs+1))
}
