package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	ratesGrid  = "rates"  // whose cells are named rates/way/firings a second
	chartedWay = "timers" // the way of waiting that the chart shows
	chartFile  = "rates.svg"
)

// A point is one way of waiting at one rate.
type point struct {
	way  string
	rate float64
	rows []harness.Row // CPU and lateness, of tock and at least one rival
}

// ratePoints returns the cells of the grid of rates that are complete.
func ratePoints(results harness.Results) (points []point) {
	for _, w := range results.Grid(ratesGrid) {
		way, digits, _ := strings.Cut(strings.TrimPrefix(w.Name, ratesGrid+"/"), "/")
		rate, err := strconv.ParseFloat(digits, 64)
		rows := w.Headlines()
		if err == nil && len(rows) == 2 && !slices.ContainsFunc(rows, func(r harness.Row) bool { return len(r.Others) == 0 || !(r.Tock > 0) }) {
			points = append(points, point{way, rate, rows})
		}
	}
	return points
}

// chartedPoints returns the points of the chart, by rate.
func chartedPoints(results harness.Results) []point {
	points := slices.DeleteFunc(ratePoints(results), func(p point) bool { return p.way != chartedWay })
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.rate, b.rate) })
	return points
}

// writeRates writes the chart's link, and a table with a line for each way of waiting.
func writeRates(b *strings.Builder, results harness.Results) {
	points := ratePoints(results)
	if len(points) == 0 {
		return
	}
	var ways []string
	var rates []float64
	cells := map[string]map[float64]string{}
	for _, p := range points {
		if cells[p.way] == nil {
			ways, cells[p.way] = append(ways, p.way), map[float64]string{}
		}
		rates = append(rates, p.rate)
		cells[p.way][p.rate] = ratio(p.rows[0], p.rows[0].Others[0]) + "<br>" + ratio(p.rows[1], p.rows[1].Others[0])
	}
	slices.Sort(rates)
	rates = slices.Compact(rates)

	b.WriteString("\n### Rates\n\n")
	if cells[chartedWay] != nil {
		fmt.Fprintf(b, "![CPU and lateness of timers against the rate at which they fire](%s)\n\n", chartFile)
	}
	rows := points[0].rows
	fmt.Fprintf(b, "Each cell has two ratios to `%s`: %s above, and %s below.\n\n| Firings a second |",
		rows[0].Others[0].Contender, rows[0].Label, rows[1].Label)
	for _, rate := range rates {
		fmt.Fprintf(b, " %s |", harness.Count.Format(rate))
	}
	b.WriteString("\n|---|" + strings.Repeat("--:|", len(rates)) + "\n")
	for _, way := range ways {
		fmt.Fprintf(b, "| **%s/%s** |", ratesGrid, way)
		for _, rate := range rates {
			fmt.Fprintf(b, " %s |", cells[way][rate])
		}
		b.WriteString("\n")
	}
}
