package main

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// A chart is a file in the docs, and the way to draw it.
type chart struct {
	file, workload string
	// draw returns SVG, or nil if the results lack what it needs.
	draw func(results harness.Results, workload string) ([]byte, error)
}

var charts = []chart{
	{"serve.svg", "serve", drawGrid},
	{"storm.svg", "storm", stormChart.draw},
	{"fair.svg", "mixed", fairChart.draw},
}

// A timeChart plots a time, on a logarithmic scale, for each contender of a workload.
type timeChart struct {
	title, xLabel, yLabel string
	// points returns a contender's points, given its value of any metric.
	points func(value func(metric string) (float64, bool)) plotter.XYs
	// xTicks returns the ticks for points that reach from lo to hi. The axis
	// spans the ticks.
	xTicks func(lo, hi float64) []plot.Tick
}

// A curve is one contender's points.
type curve struct {
	name   string
	points plotter.XYs
}

var stormChart = timeChart{
	title:  "Lateness while a million timers fire each second",
	xLabel: "Percentile", yLabel: "Lateness (lower is better)",
	points: func(value func(string) (float64, bool)) (points plotter.XYs) {
		for i, p := range load.Percentiles {
			if y, ok := value(p.Metric.Name); ok {
				points = append(points, plotter.XY{X: float64(i), Y: y})
			}
		}
		return points
	},
	xTicks: func(_, _ float64) (ticks []plot.Tick) {
		for i, p := range load.Percentiles {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: strings.TrimSuffix(p.Metric.Name, " lateness")})
		}
		return ticks
	},
}

var fairChart = timeChart{
	title:  "Delay of waking tasks while every core computes",
	xLabel: "Throughput of the CPU tasks (higher is better)", yLabel: "p99 delay (lower is better)",
	points: func(value func(string) (float64, bool)) plotter.XYs {
		x, hasX := value("throughput")
		y, hasY := value("p99 delay")
		if !hasX || !hasY {
			return nil
		}
		return plotter.XYs{{X: x, Y: y}}
	},
	xTicks: func(lo, hi float64) (ticks []plot.Tick) {
		for x := 10 * math.Floor(min(lo, 90)/10); x < max(hi, 100)+10; x += 10 {
			ticks = append(ticks, plot.Tick{Value: x, Label: harness.Percent.Format(x)})
		}
		return ticks
	},
}

func (c timeChart) curves(r harness.Result) []curve {
	var curves []curve
	for _, e := range r.Entries {
		points := c.points(func(name string) (float64, bool) {
			i := slices.IndexFunc(r.Metrics, func(m harness.Metric) bool { return m.Name == name })
			if i < 0 {
				return 0, false
			}
			return e.Value(r.Metrics[i])
		})
		if len(points) > 0 {
			curves = append(curves, curve{e.Contender, points})
		}
	}
	return curves
}
