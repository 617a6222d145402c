package simulate

import (
	"fmt"
	"io"

	"github.com/weirscale/weir/scaler/internal/ui/plot"
)

// WritePlot draws arrivals, replicas and waits over time, as SVG.
func (c Comparison) WritePlot(w io.Writer) error {
	chart := func(title string, value func(Sample) float64) plot.Chart {
		chart := plot.Chart{Title: title, Elapsed: true}
		for i, e := range c.Entries {
			line := plot.Line{
				Name:   fmt.Sprintf("%s: %s on time, cost %.2f, %d pod starts", e.Label, Percent(e.OnTimeShare), e.Cost, e.PodStarts),
				Colour: plot.Colours[i%len(plot.Colours)],
			}
			for _, sample := range e.Timeline {
				line.Values = append(line.Values, value(sample))
				chart.To = max(chart.To, float64(sample.Second))
			}
			chart.Lines = append(chart.Lines, line)
		}
		first := c.Entries[0].Timeline
		chart.Step = float64(first[len(first)-1].Second) / float64(len(first))
		return chart
	}
	arrivals := chart("Arrivals a second", func(s Sample) float64 { return s.ArrivalsPerSecond })
	arrivals.Lines = []plot.Line{{Values: arrivals.Lines[0].Values, Filled: true}}
	replicas := chart("Replicas", func(s Sample) float64 { return float64(s.Replicas) })
	waits := chart("Longest wait in seconds (dashed: the target; cut off at the top)", func(s Sample) float64 { return s.WaitSeconds })
	waits.Lines = append(waits.Lines, plot.Line{Level: c.TargetWaitSeconds, Dashed: true})
	waits.Ceiling = 3 * c.TargetWaitSeconds
	return plot.Write(w, "Arrivals, replicas and waits under each scaler", replicas.Lines, arrivals, replicas, waits)
}
