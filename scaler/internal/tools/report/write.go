package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
	"github.com/weirscale/weir/scaler/internal/ui/plot"
)

const none = "-"

var columns = []string{"NAMESPACE", "NAME", "MESSAGES", "ON TIME", "LATE", "UNKNOWN", "POD-HOURS", "WORK", "FIXED AT PEAK", "DATA FOR"}

// Cells is the report's row, under columns.
func (r *Report) Cells() []string {
	share := func(part, of float64) string {
		if of == 0 {
			return none
		}
		return simulate.Percent(part / of)
	}
	m, messages, work := r.Messages, none, none
	if m.All() > 0 {
		messages = fmt.Sprintf("%.0f", m.All())
	}
	if busy, known := r.BusyHours.Get(); known {
		work = share(busy, r.PodHours)
	}
	return []string{
		r.Namespace, r.Name, messages, share(m.OnTime, m.All()), share(m.Late, m.All()), share(m.Unknown, m.All()),
		fmt.Sprintf("%.1f", r.PodHours), work, fmt.Sprintf("%.1f", r.FixedFleetHours), share(r.CoveredHours, r.To.Sub(r.From).Hours()),
	}
}

func (p Period) String() string {
	return p.From.UTC().Format(time.DateTime) + " to " + p.To.UTC().Format(time.DateTime) + " UTC"
}

// Remarks is what the row cannot say, a sentence each.
func (r *Report) Remarks() (remarks []string) {
	switch s := r.Simulated; {
	case s == nil:
	case s.Problem != "":
		remarks = append(remarks, "This was a dry run, so the figures are those of the scaler in charge. Weir cannot be simulated: "+s.Problem+".")
	default:
		remarks = append(remarks, fmt.Sprintf("For %.1f hours this was a dry run, and the scaler in charge took %.1f pod-hours. "+
			"Simulated, not measured: Weir would have taken %.1f, with %s on time.", s.Hours, s.RealPodHours, s.PodHours, simulate.Percent(s.OnTimeShare)))
	}
	for _, worst := range r.Worst {
		reasons := "no condition was false"
		if len(worst.Reasons) > 0 {
			reasons = strings.Join(worst.Reasons, ", ")
		}
		remarks = append(remarks, fmt.Sprintf("%.0f late from %s: %s.", worst.Late, worst.Period, reasons))
	}
	for i, gap := range r.Gaps {
		if i == worstPeriods {
			return append(remarks, fmt.Sprintf("Later gaps: %d. The JSON lists them.", len(r.Gaps)-i))
		}
		remarks = append(remarks, fmt.Sprintf("No data from %s.", gap))
	}
	return remarks
}

// WriteTable writes the reports for people, with tabs between columns.
func WriteTable(table io.Writer, reports []Report) {
	fmt.Fprintf(table, "From %s.\n\n%s\n", reports[0].Period, strings.Join(columns, "\t"))
	for _, r := range reports {
		fmt.Fprintln(table, strings.Join(r.Cells(), "\t"))
	}
	for _, r := range reports {
		if remarks := r.Remarks(); len(remarks) > 0 {
			fmt.Fprintf(table, "\n%s/%s\n  %s\n", r.Namespace, r.Name, strings.Join(remarks, "\n  "))
		}
	}
}

//go:embed report.html
var pageText string

var page = template.Must(template.New("report").Parse(pageText))

// WriteHTML writes one page that needs no other file.
func WriteHTML(w io.Writer, reports []Report) error {
	return page.Execute(w, struct {
		Columns []string
		Reports []Report
	}{columns, reports})
}

// Plots draws the pods and the messages over time.
func (r *Report) Plots() (template.HTML, error) {
	const mostPoints = 900
	run := len(r.podSeconds)/mostPoints + 1
	line := func(name string, colour int, values []float64) plot.Line {
		perSecond := plot.Peaks(values, run)
		for i := range perSecond {
			perSecond[i] /= r.step.Seconds()
		}
		return plot.Line{Name: name, Colour: plot.Colours[colour], Values: perSecond}
	}
	chart := func(title string, lines ...plot.Line) plot.Chart {
		from := float64(r.From.Unix())
		return plot.Chart{Title: title, From: from, To: float64(r.To.Unix()), Start: from, Step: float64(run) * r.step.Seconds(), Lines: lines}
	}
	pods := chart("Pods (shaded where there is no data)", line("Pods", 0, r.podSeconds), line("Pods at work, and messages on time", 1, r.busySeconds))
	messages := chart("Messages started a second", line("Messages that were late", 2, r.late), line("", 1, r.onTime), line("Messages of unknown wait", 3, r.unknown))
	var svg strings.Builder
	err := plot.Write(&svg, r.Name, append(pods.Lines, messages.Lines[0], messages.Lines[2]), pods, messages)
	return template.HTML(svg.String()), err //nolint:gosec // The plotter escapes what it is given.
}
