package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

var columns = []string{
	"Counted", "Under 95%", "Worst", "Cost over tuned", "Above 1.5, or dearer than stock", "Dearest", "Pod starts over tuned", "Broke an invariant",
}

// printSummary counts the worlds where some setting of KEDA keeps the target. Invariants count in all.
func printSummary(name string, matches []match) {
	var counted, late, dear, broken int
	var logCost, logStarts, dearest float64
	worst := 1.0
	for _, m := range matches {
		broken += min(len(m.weir.Broken), 1)
		if !onTime(m.tuned) {
			continue
		}
		counted++
		if !onTime(m.weir.Result) {
			late++
		}
		if m.cost() > 1.5 || onTime(m.stock) && m.weir.PodSeconds > m.stock.PodSeconds {
			dear++
		}
		worst, dearest = min(worst, m.weir.OnTimeShare), max(dearest, m.cost())
		logCost += math.Log(m.cost())
		logStarts += math.Log(float64(m.weir.PodStarts) / float64(m.tuned.PodStarts))
	}
	if counted == 0 {
		row(name, fmt.Sprintf("0 of %d", len(matches)), "", "", "", "", "", "", strconv.Itoa(broken))
		return
	}
	mean := func(logs float64) string { return fmt.Sprintf("%.2f", math.Exp(logs/float64(counted))) }
	row(name, fmt.Sprintf("%d of %d", counted, len(matches)), strconv.Itoa(late), simulate.Percent(worst), mean(logCost),
		strconv.Itoa(dear), fmt.Sprintf("%.2f", dearest), mean(logStarts), strconv.Itoa(broken))
}

func onTime(r simulate.Result) bool { return r.OnTimeShare >= simulate.EnoughOnTime }
