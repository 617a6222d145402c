// Command bench prints the tables of docs/wait-rule-figures.md and docs/jobs.md.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/worlds"
)

func main() {
	folder := flag.String("traces", "", "the folder of recorded traces; without it, built-in shapes stand in")
	seed := flag.Uint64("seed", 1, "the seed of the first world; the others follow it")
	plain := flag.Int("plain", 240, "how many plain worlds to draw")
	widened := flag.Int("widened", 48, "how many worlds of each widened kind to draw")
	events := flag.Int("events", 120, "in how many worlds to play each event")
	verbose := flag.Bool("v", false, "list every world")
	jobs := flag.Int("jobs", 0, "print only the table of docs/jobs.md, from so many worlds of each kind")
	kafka := flag.Int("kafka", 12, "how many Kafka groups of each kind to draw")
	onlyKafka := flag.Bool("only-kafka", false, "print only their table")
	flag.Parse()
	if *jobs > 0 {
		printJobs(*seed, *jobs, *verbose)
		return
	}
	traces := must(worlds.ReadTraces(*folder))
	if traces == nil {
		fmt.Print("Built-in shapes stand in for the recorded traces.\n\n")
	}
	defer printKafka(traces, *seed, *kafka, *verbose)
	if *onlyKafka {
		return
	}
	draw := func(kind worlds.Kind, count int) []match {
		matches := playAll(count, func(i int) worlds.World { return worlds.Draw(traces, kind, *seed+uint64(i)) })
		for _, m := range matches {
			if *verbose || len(m.weir.Broken) > 0 {
				log.Printf("%s: %s; tuned KEDA %s %v", m.name, brief(m.weir.Result), brief(m.tuned), m.weir.Broken)
			}
		}
		return matches
	}

	header(append([]string{"Worlds"}, columns...)...)
	all := draw(worlds.Plain, *plain)
	printSummary("Plain", slices.DeleteFunc(slices.Clone(all), func(m match) bool { return m.longJobs }))
	printSummary("Plain, with very long jobs", slices.DeleteFunc(slices.Clone(all), func(m match) bool { return !m.longJobs }))
	for _, kind := range worlds.Widened {
		printSummary(kind.Name, draw(kind, *widened))
	}
	printSummary(worlds.AnyPair.Name, draw(worlds.AnyPair, 2**widened))

	printEvents(traces, *seed, *events)

	fmt.Println()
	header("Scenario", "Wait rule: on time, cost, pod starts", "Stock KEDA", "Tuned KEDA", "Cost over tuned")
	named := must(worlds.Named(traces))
	for _, m := range playAll(len(named), func(i int) worlds.World { return named[i] }) {
		row(m.name, brief(m.weir.Result), brief(m.stock), brief(m.tuned), fmt.Sprintf("%.2f", m.cost()))
	}
}

// must ends the benchmark on an error, since no table is worth printing in part.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// match is one world under each scaler.
type match struct {
	name         string
	longJobs     bool
	weir         worlds.Outcome
	stock, tuned simulate.Result
}

// cost is the wait rule's pod time over tuned KEDA's.
func (m match) cost() float64 { return m.weir.PodSeconds / m.tuned.PodSeconds }

func playAll(count int, world func(int) worlds.World) []match {
	return must(worlds.InParallel(count, func(i int) (m match, err error) {
		w := world(i)
		m.name, m.longJobs = w.Name, w.Workload.LongJobs > 0
		m.stock = simulate.Run(w.Scenario, simulate.StockKEDA(0, w.MaxReplicas).Scaler())
		_, m.tuned = simulate.TuneKEDA(w.Scenario, 0, w.MaxReplicas)
		m.weir, err = worlds.Play(w)
		return m, err
	}))
}

func brief(r simulate.Result) string {
	return fmt.Sprintf("%s, %.2f, %d", simulate.Percent(r.OnTimeShare), r.Cost, r.PodStarts)
}

func header(names ...string) {
	row(names...)
	fmt.Println(strings.Repeat("|---", len(names)) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
