// Command ablate prints what each mechanism of the wait rule earns. It builds itself again without
// each one, so the rule needs no switches. Run it from the repository's root.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/tools/simulate/worlds"
)

const policyFolder, ownFolder = "scaler/internal/policy", "./scaler/internal/tools/simulate/ablate"

var (
	folder = flag.String("traces", "", "the folder of recorded traces; without it, built-in shapes stand in")
	seed   = flag.Uint64("seed", 1, "the seed of the first world; the others follow it")
	count  = flag.Int("worlds", 240, "how many worlds to draw for each mechanism")
	only   = flag.String("play", "", "print only the totals of one kind, as JSON")
)

func main() {
	flag.Parse()
	run := printTable
	if *only != "" {
		run = printTotals
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func printTotals() error {
	sums, err := play(*only)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(sums)
}

func printTable() error {
	fmt.Println("| Without | Worlds | Late | Under 95% | Cost | Pod starts | Broke an invariant |\n|---|---|---|---|---|---|---|")
	var with totals
	for _, m := range mechanisms {
		without, err := playWithout(m)
		if err == nil && with.Kind != without.Kind {
			with, err = play(m.kind)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		fmt.Printf("| %s | %s | %.1f%% to %.1f%% | %d to %d | %.2f | %.2f | %d to %d |\n", m.name, with.Kind, 100*with.Late, 100*without.Late, with.Missed, without.Missed,
			math.Exp(without.LogCost-with.LogCost), math.Exp(without.LogStarts-with.LogStarts), with.Broken, without.Broken)
	}
	return nil
}

// totals are the means over some worlds, and how many missed the target or broke an invariant.
type totals struct {
	Kind                     string
	Late, LogCost, LogStarts float64
	Missed, Broken           int
}

func play(kindName string) (totals, error) {
	kind, err := worlds.FindKind(kindName)
	traces, unread := worlds.ReadTraces(*folder)
	if err = errors.Join(err, unread); err != nil {
		return totals{}, err
	}
	outcomes, err := worlds.InParallel(*count, func(i int) (worlds.Outcome, error) {
		return worlds.Play(worlds.Draw(traces, kind, *seed+uint64(i)))
	})
	sums, n := totals{Kind: kind.Name}, float64(*count)
	for _, o := range outcomes {
		sums.Late += (1 - o.OnTimeShare) / n
		sums.LogCost += math.Log(o.PodSeconds) / n
		sums.LogStarts += math.Log(float64(o.PodStarts)) / n
		sums.Broken += min(len(o.Broken), 1)
		if o.OnTimeShare < simulate.EnoughOnTime {
			sums.Missed++
		}
	}
	return sums, err
}

// edit returns the source of m's file with m turned off.
func (m mechanism) edit(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, policyFolder, m.file))
	if found := strings.Count(string(source), m.on); err == nil && found != 1 {
		err = fmt.Errorf("%s has %q %d times, not once", m.file, m.on, found)
	}
	return strings.Replace(string(source), m.on, m.off, 1), err
}

func playWithout(m mechanism) (sums totals, err error) {
	source, err := m.edit(".")
	if err != nil {
		return sums, err
	}
	scratch, err := os.MkdirTemp("", "ablate")
	if err != nil {
		return sums, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	edited, overlay := filepath.Join(scratch, "edited.go"), filepath.Join(scratch, "overlay.json")
	replacing, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{filepath.Join(policyFolder, m.file): edited}})
	if err = errors.Join(err, os.WriteFile(edited, []byte(source), 0o600), os.WriteFile(overlay, replacing, 0o600)); err != nil {
		return sums, err
	}
	command := exec.CommandContext(context.Background(), "go", slices.Concat([]string{"run", "-overlay", overlay, ownFolder, "-play", m.kind}, os.Args[1:])...)
	command.Stderr = os.Stderr
	printed, err := command.Output()
	if err != nil {
		return sums, err
	}
	err = json.Unmarshal(printed, &sums)
	return sums, err
}
