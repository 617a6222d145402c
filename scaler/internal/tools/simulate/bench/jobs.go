package main

import (
	"fmt"
	"log"
	"slices"

	"github.com/weirscale/weir/scaler/internal/tools/simulate/jobworlds"
)

// printJobs prints the table of docs/jobs.md.
func printJobs(firstSeed uint64, count int, verbose bool) {
	header("Reading", "Jobs a message: all, worst world", "Worlds within the limit", "Messages on time", "Worlds with none late", "Most late: median world, worst")
	for _, kind := range jobworlds.Kinds {
		var all jobworlds.Outcome
		var thrifty, punctual int
		var mostJobs float64
		var latest []float64
		for i := range count {
			w := jobworlds.Draw(kind, firstSeed+uint64(i))
			got := must(jobworlds.Play(w))
			if verbose || got.Left+got.JobsInPause > 0 {
				log.Printf("%.2f %+v %s", got.JobsPerMessage(), got, w)
			}
			all.Add(got)
			mostJobs, latest = max(mostJobs, got.JobsPerMessage()), append(latest, got.Latest)
			if got.JobsPerMessage() <= kind.MostJobs() {
				thrifty++
			}
			if got.Late == 0 {
				punctual++
			}
		}
		slices.Sort(latest)
		row(kind.Name, fmt.Sprintf("%.2f, %.2f", all.JobsPerMessage(), mostJobs), fmt.Sprint(thrifty),
			fmt.Sprintf("%.1f%%", 100-100*all.LateShare()), fmt.Sprint(punctual),
			fmt.Sprintf("%.0f s, %.0f s", latest[count/2], latest[count-1]))
	}
}
