package learn

import (
	"math"
	"slices"
)

const (
	// MaxPatterns bounds the patterns that are remembered.
	MaxPatterns = 4
	// MaxStrays bounds the bursts that are kept though they fit no pattern.
	MaxStrays = 8
	// ShortestPeriod leaves room around a minute.
	ShortestPeriod = 55
	// LongestPeriod leaves room around a day.
	LongestPeriod = 25 * 3600
	// Bursts are alike if their sizes are within this factor.
	// Two alone make a pattern if they are within twinFactor.
	alikeFactor, twinFactor = 2, 1.3
	// A period has room for this many of its bursts, or they are just the load.
	burstsPerPeriod = 5
	// A burst is on time within this share of its period, and within these seconds.
	slackShare, leastSlack, mostSlack = 0.03, 10, 300
	// patternMemory is how many bursts a pattern's means are taken over.
	patternMemory = 8
	// A pattern ends when this many bursts in a row stay away, or one if it has
	// never come as foreseen.
	allowedMisses = 2
)

// Pattern is a burst that recurs. Its At is when the next one is due.
type Pattern struct {
	Burst
	Period float64
	// Jitter is by how many seconds the bursts have missed their time, on average.
	Jitter float64
	// Seen is how many bursts it rests on, and Missed how many in a row stayed away.
	Seen, Missed int32
}

func slack(period float64) float64 { return min(max(slackShare*period, leastSlack), mostSlack) }

// Slack is how long before or after its time a burst may come.
func (p Pattern) Slack() float64 { return max(slack(p.Period), min(3*p.Jitter, p.Period/8)) }

// Lead is how long before its time a burst's pods should be ready. The fewer
// bursts a pattern rests on, the less sure its time is.
func (p Pattern) Lead() float64 { return max(p.Jitter+1, slack(p.Period)/float64(p.Seen-1)/2) }

// Patterns finds the bursts that recur.
type Patterns struct {
	known  [MaxPatterns]Pattern
	strays [MaxStrays]Burst
	// The arrays are filled this far. Strays fit no pattern, and are oldest first.
	knownCount, strayCount int
}

// RestoredPatterns starts from what was stored.
func RestoredPatterns(known []Pattern, strays []Burst) Patterns {
	var p Patterns
	p.knownCount, p.strayCount = copy(p.known[:], known), copy(p.strays[:], strays)
	return p
}

// Known returns the patterns.
func (p *Patterns) Known() []Pattern { return p.known[:p.knownCount] }

// Strays returns the latest bursts that fit no pattern.
func (p *Patterns) Strays() []Burst { return p.strays[:p.strayCount] }

// Expects reports whether a burst that begins at this time is due.
func (p *Patterns) Expects(at float64) bool {
	return slices.ContainsFunc(p.Known(), func(k Pattern) bool { return math.Abs(at-k.At) <= k.Slack() })
}

// Expire passes over the bursts that were due before since. They count as missed
// only if the queue was watched.
func (p *Patterns) Expire(since float64, watched bool) {
	for i := range p.Known() {
		if k := &p.known[i]; since > k.At+k.Slack() {
			k.At += k.Period * math.Ceil((since-k.At-k.Slack())/k.Period)
			if watched {
				k.Missed++
			}
		}
	}
	p.knownCount = len(slices.DeleteFunc(p.Known(), func(k Pattern) bool { return k.Missed >= min(k.Seen-1, allowedMisses) }))
	p.strayCount = len(slices.DeleteFunc(p.Strays(), func(b Burst) bool { return since-b.At > 2*LongestPeriod }))
}

// Observe takes in a burst, and reports whether it has revealed a pattern.
func (p *Patterns) Observe(b Burst) bool {
	var due float64
	for _, k := range p.Known() {
		if math.Abs(b.At-k.At) <= k.Slack() {
			due += k.Messages
		}
	}
	// A far larger burst than was due holds another, such as a daily one on the hour.
	explained := b.Messages
	if b.Messages > alikeFactor*due {
		explained = min(b.Messages, alikeFactor*due)
	}
	for i, k := range p.Known() {
		if math.Abs(b.At-k.At) <= k.Slack() {
			p.known[i].confirm(Burst{At: b.At, Seconds: b.Seconds, Messages: explained * k.Messages / due})
		}
	}
	if explained == b.Messages {
		return false
	}
	b.Messages -= due
	if p.knownCount < MaxPatterns && p.discover(b) {
		return true
	}
	if p.strayCount == MaxStrays {
		// The largest are the ones worth foreseeing, however long they take to return.
		smallest := 0
		for i, s := range p.strays[:MaxStrays-2] {
			if s.Messages*alikeFactor < p.strays[smallest].Messages {
				smallest = i
			}
		}
		p.strayCount = len(slices.Delete(p.Strays(), smallest, smallest+1))
	}
	p.strays[p.strayCount] = b
	p.strayCount++
	return false
}

func (p *Pattern) confirm(b Burst) {
	p.Seen, p.Missed = min(p.Seen+1, patternMemory), 0
	// These are the gains of a least-squares line through the bursts so far.
	n, off := float64(p.Seen), b.At-p.At
	p.Period = min(max(p.Period+off*6/(n*(n+1)), ShortestPeriod), LongestPeriod)
	p.At += off*2*(2*n-1)/(n*(n+1)) + p.Period
	p.Jitter += (math.Abs(off) - p.Jitter) / (n - 1)
	p.Seconds += (b.Seconds - p.Seconds) / n
	p.Messages += (b.Messages - p.Messages) * 2 / n
}

// discover looks for earlier bursts that b repeats. The more bursts there are,
// the more of them could line up by chance, so most like ones must fit.
func (p *Patterns) discover(b Burst) bool {
	unlike := func(s Burst) bool { return max(s.Messages, b.Messages) > alikeFactor*min(s.Messages, b.Messages) }
	earlier := slices.DeleteFunc(slices.Clone(p.Strays()), unlike)
	for _, last := range slices.Backward(earlier) {
		period := b.At - last.At
		if period < max(ShortestPeriod, burstsPerPeriod*b.Seconds) || period > LongestPeriod {
			continue
		}
		fits := func(s Burst) bool { return math.Abs(math.Remainder(last.At-s.At, period)) <= slack(period) }
		fitting := len(earlier) - len(slices.DeleteFunc(slices.Clone(earlier), fits))
		twins := max(last.Messages, b.Messages) <= twinFactor*min(last.Messages, b.Messages) && len(earlier) == 1 && p.strayCount <= 2
		if !twins && (fitting < 2+p.strayCount/4 || 2*fitting < len(earlier)) {
			continue
		}
		p.known[p.knownCount] = Pattern{Period: period, Seen: 2,
			Burst: Burst{At: b.At + period, Seconds: (b.Seconds + last.Seconds) / 2, Messages: max(b.Messages, last.Messages)}}
		p.knownCount++
		p.strayCount = len(slices.DeleteFunc(p.Strays(), func(s Burst) bool { return !unlike(s) && fits(s) }))
		return true
	}
	return false
}
