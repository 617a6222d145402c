package limit

import (
	"slices"
	"time"

	"github.com/weirscale/weir/scaler/internal/policy/step"
)

// maxChanges bounds the memory and the record of one window.
const maxChanges = 32

// change is one scaling, or several that were merged.
type change struct {
	at       time.Time
	from, to int32
	// undone counts replicas both added and removed by merged scalings.
	undone int32
}

func (c change) added() int64   { return max(0, int64(c.to)-int64(c.from)) + int64(c.undone) }
func (c change) removed() int64 { return max(0, int64(c.from)-int64(c.to)) + int64(c.undone) }

// changes are in order of time. Histories share them, so they are never edited.
type changes []change

func (cs changes) after(t time.Time) changes {
	for len(cs) > 0 && !cs[0].at.After(t) {
		cs = cs[1:]
	}
	return cs
}

// with returns cs and c. When full it merges the two that are closest in time
// into the later one, which can only make a limit last longer.
func (cs changes) with(c change) changes {
	cs = append(slices.Clip(cs), c)
	if len(cs) <= maxChanges {
		return cs
	}
	closest := 0
	for i := range len(cs) - 1 {
		if cs[i+1].at.Sub(cs[i].at) < cs[closest+1].at.Sub(cs[closest].at) {
			closest = i
		}
	}
	a, b := cs[closest], cs[closest+1]
	merged := change{at: b.at, from: a.from, to: b.to}
	merged.undone = step.Size(a.removed() + b.removed() - merged.removed())
	return slices.Replace(cs, closest, closest+2, merged)
}

// tally returns the size before the changes and what they added and removed.
func (cs changes) tally(current int32) (start int32, added, removed int64) {
	if len(cs) == 0 {
		return current, 0, 0
	}
	for _, c := range cs {
		added += c.added()
		removed += c.removed()
	}
	return cs[0].from, added, removed
}
