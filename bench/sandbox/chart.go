//go:build linux

package main

import (
	"fmt"
	"html"
	"os"
	"strings"

	"github.com/glovebox/glovebox/bench/internal/measure"
)

const (
	svgTemplate = `<svg xmlns="http://www.w3.org/2000/svg" width="620" height="%d" font-family="sans-serif" ` +
		`font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`
	titleTemplate = `<text x="12" y="%d" font-weight="bold">%s</text>` + "\n"
	barTemplate   = `<text x="24" y="%d">%s</text><rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/>` +
		`<text x="%.0f" y="%d">%s jobs/s</text>` + "\n"
)

var chartBars = []struct{ executorName, color string }{
	{"glovebox", "#1a7f64"}, {"go-judge", "#8a8f98"}, {"bare", "#c9ccd1"},
}

// chartGroup is the throughput of one workload, in jobs per second.
type chartGroup struct {
	workloadName    string
	ratesByExecutor map[string]measure.RoundValues
}

// writeChart writes an SVG bar chart to path. The bars of each group are scaled to its highest rate.
func writeChart(path string, groups []chartGroup) error {
	const (
		lineHeight  = 22
		labelWidth  = 100
		maxBarWidth = 420
	)
	var body strings.Builder
	y := 0
	for _, group := range groups {
		y += lineHeight + 8
		fmt.Fprintf(&body, titleTemplate, y, html.EscapeString(strings.ReplaceAll(group.workloadName, "`", "")))
		var maxRate float64
		for _, rates := range group.ratesByExecutor {
			maxRate = max(maxRate, rates.ComputeMedian())
		}
		for _, bar := range chartBars {
			y += lineHeight
			rate := group.ratesByExecutor[bar.executorName].ComputeMedian()
			width := maxBarWidth * rate / maxRate
			fmt.Fprintf(&body, barTemplate,
				y, bar.executorName, labelWidth, y-13, width, bar.color, labelWidth+width+6, y, measure.FormatTwoDigits(rate))
		}
	}
	return os.WriteFile(path, fmt.Appendf(nil, svgTemplate, y+lineHeight, body.String()), 0o644)
}
