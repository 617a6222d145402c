package plot

import (
	"bufio"
	"fmt"
	"html"
	"io"
)

// The layout of a document, in pixels.
const (
	documentWidth = 960
	leftMargin    = 60
	rightMargin   = 24
	chartHeight   = 150
	chartGap      = 56
	legendRow     = 20
)

// Colours are from the Okabe-Ito palette, which colour-blind readers can tell apart.
var Colours = []string{"#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00"}

// Write writes an SVG document: the names and colours of legend, and then the charts one below the other.
func Write(w io.Writer, title string, legend []Line, charts ...Chart) error {
	top := legendRow*len(legend) + chartGap
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222">`+"\n",
		documentWidth, top+len(charts)*(chartHeight+chartGap))
	fmt.Fprintf(out, `<title>%s</title><rect width="100%%" height="100%%" fill="#fff"/>`+"\n", html.EscapeString(title))
	for i, line := range legend {
		y := legendRow * (i + 1)
		fmt.Fprintf(out, `<rect x="%d" y="%d" width="20" height="4" fill="%s"/><text x="%d" y="%d">%s</text>`+"\n",
			leftMargin, y-6, html.EscapeString(line.Colour), leftMargin+28, y, html.EscapeString(line.Name))
	}
	for i, chart := range charts {
		y := top + i*(chartHeight+chartGap)
		fmt.Fprintf(out, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", leftMargin, y-12, html.EscapeString(chart.Title))
		fmt.Fprintf(out, `<svg x="%d" y="%d" width="%d" height="%d" overflow="visible">%s</svg>`+"\n", leftMargin, y, documentWidth-leftMargin-rightMargin, chartHeight, chart.SVG())
	}
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}
