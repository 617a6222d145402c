package learn

import (
	"math"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

const (
	// firstWidth is how many message groups are hoped for at first.
	firstWidth = 2
	// A hope that failed is left alone for firstWidthPause, or until so many messages have come, which may bring new groups.
	firstWidthPause, freshMessages = time.Minute, 5
	// widthGrowth multiplies the width while there is no sign of a limit to the groups.
	widthGrowth = 3
	// wasteShare is how many Jobs a message may be spent on a queue that has never shown two groups.
	wasteShare = 0.2
)

// groups finds how many Jobs a queue can feed if it hands out one message of a group at a time.
// The counts cannot tell which Job got a message, so it compares how many Jobs ended with how many messages did.
// All its amounts are in Jobs.
type groups struct {
	// width grows when that many Jobs have been fed, and falls by one for each that ended with no message.
	width, fed float64
	// most is the most Jobs that have held a message at once.
	most float64
	// short is how many more Jobs than messages have ended. Such a Job is not replaced.
	// It is negative while a message is done and its Job's status has yet to say so.
	short float64
	// allowance is what is left of wasteShare, and come is what has arrived since a Job was wasted.
	allowance, come float64
	pause           backoff
}

func (g *groups) observe(c *jobCensus, t *takes, taken float64, boot time.Duration, s *span) int32 {
	in := s.in
	held, all := math.Ceil(inFlight(in)/c.perJob), math.Ceil(float64(in.Backlog())/c.perJob)
	if g.width == 0 {
		g.width = float64(max(firstWidth, in.Replicas))
	}
	if s.comparable {
		done := max(taken+inFlight(s.last)-inFlight(in), 0) / c.perJob
		g.short, g.allowance = g.short-done, g.allowance+wasteShare*done
		g.fed, g.come = g.fed+taken/c.perJob, g.come+max(taken+ready(in)-ready(s.last), 0)/c.perJob
	}
	unshown := g.countEnds(c, t, boot)
	g.short, g.width = max(g.short, -float64(in.Replicas)), max(g.width, held)
	switch wasted := math.Floor(g.short - unshown); {
	case wasted > 0:
		g.width, g.short, g.allowance = max(g.width-wasted, 1), g.short-wasted, g.allowance-wasted
		g.fed, g.come = 0, 0
		g.pause.begin(firstWidthPause, c.now)
	case g.pause.holds(c.now) && g.come < freshMessages, all <= g.width:
		g.fed = 0 // Only a width that holds messages back is put to the test.
	case max(g.fed, held) >= g.width:
		g.width, g.fed = g.wider(held, all), 0
	}
	g.most = max(g.most, held)
	width := max(g.width-g.short, 1)
	if held > 0 {
		width = min(width, all)
	}
	return step.RoundUp(width)
}

// countEnds adds the Jobs that have just ended to short. It returns how many ended too lately for the reading to show it.
func (g *groups) countEnds(c *jobCensus, t *takes, boot time.Duration) (unshown float64) {
	var excused float64
	for i := range c.recent {
		j := &c.recent[i]
		if !j.ended.IsZero() && j.liveAt(t.at.Add(-boot)) {
			unshown++
		}
		if j.ended.IsZero() || j.endNoted {
			continue
		}
		g.short++
		// If an arrival may have hidden its message, it counts as fed: a Job too many does less harm than a backlog without end.
		hidden := !t.saw(j) || t.roseAt.After(j.started) && t.freeAt.After(j.started)
		if j.failed || hidden || t.emptyAt.After(j.started) {
			excused++
		}
	}
	excused = min(excused, max(g.short, 0))
	g.short, g.allowance = g.short-excused, g.allowance-excused
	return unshown
}

// wider is the next width to try.
func (g *groups) wider(held, all float64) float64 {
	neverFailed, several := g.pause.times == 0, g.most > 1
	if held > max(g.most, 1) || neverFailed && several {
		return widthGrowth * g.width
	}
	wider := g.width + 1
	if neverFailed || several && g.width < 2*g.most {
		wider = 2 * g.width
	}
	if !several {
		// Jobs that take turns in one group are all fed too, so every Job but one may be wasted.
		wider = min(wider, 1+math.Floor(g.allowance+wasteShare*all+1e-9))
	}
	return max(wider, g.width)
}
