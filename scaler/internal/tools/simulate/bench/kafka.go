package main

import (
	"fmt"
	"log"
	"math"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/kafkaworlds"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/worlds"
)

// kafkaTally sums the worlds where some setting of KEDA keeps the target.
type kafkaTally struct {
	counted, late                          int
	worst, dearest, logCost, logRebalances float64
}

func (t *kafkaTally) add(weir, tuned kafkaworlds.Outcome) {
	if t.counted++; weir.OnTime < simulate.EnoughOnTime {
		t.late++
	}
	cost := weir.PodSeconds / tuned.PodSeconds
	t.worst, t.dearest = min(t.worst, weir.OnTime), max(t.dearest, cost)
	t.logCost += math.Log(cost)
	t.logRebalances += math.Log(float64(weir.Rebalances) / float64(tuned.Rebalances))
}

func (t kafkaTally) print(name string, drawn int) {
	mean := func(logs float64) string { return fmt.Sprintf("%.2f", math.Exp(logs/float64(t.counted))) }
	row(name, fmt.Sprintf("%d of %d", t.counted, drawn), fmt.Sprint(t.late), simulate.Percent(t.worst), mean(t.logCost), fmt.Sprintf("%.2f", t.dearest), mean(t.logRebalances))
}

func printKafka(traces worlds.Traces, seed uint64, count int, verbose bool) {
	fmt.Println()
	header("Kafka groups", "Counted", "Under 95%", "Worst", "Cost over tuned", "Dearest", "Rebalances over tuned")
	all := kafkaTally{worst: 1}
	for _, kind := range kafkaworlds.Kinds {
		tally := kafkaTally{worst: 1}
		for range count {
			w := kafkaworlds.Draw(traces, kind, seed)
			weir := must(kafkaworlds.Play(w))
			tuned, keeps := kafkaworlds.TuneKEDA(w)
			if seed++; verbose {
				log.Printf("%s: %+v; tuned KEDA %+v", w, weir, tuned)
			}
			if keeps {
				tally.add(weir, tuned)
				all.add(weir, tuned)
			}
		}
		tally.print(kind.Name, count)
	}
	all.print("All", count*len(kafkaworlds.Kinds))
}
