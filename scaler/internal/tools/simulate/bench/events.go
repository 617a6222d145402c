package main

import (
	"fmt"

	"github.com/weirscale/weir/scaler/internal/tools/simulate/worlds"
)

// printEvents plays each event in worlds that take turns among these kinds, since what is left behind depends on the reading.
func printEvents(traces worlds.Traces, firstSeed uint64, count int) {
	var kinds []worlds.Kind
	for _, name := range []string{"Plain", "Counters that lag", "Rates that come late", "No counters", "A plain list", "Parked"} {
		kinds = append(kinds, must(worlds.FindKind(name)))
	}
	fmt.Println()
	header("After", "Late", "Cost", "Dearest", "Broke an invariant")
	for _, event := range worlds.Events {
		h := must(worlds.MeasureHarm(event, count, func(i int) worlds.World { return worlds.Draw(traces, kinds[i%len(kinds)], firstSeed+uint64(i)) }))
		row(event.Name, fmt.Sprintf("%.1f%% to %.1f%%", 100*h.LateWithout, 100*h.Late), fmt.Sprintf("%.2f", h.Cost), fmt.Sprintf("%.2f", h.Dearest),
			fmt.Sprintf("%d to %d", h.BrokeWithout, h.Broke))
	}
}
