package tockweb

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// The size of a chart's SVG in its own units. The browser stretches it to fit.
const chartWidth, chartHeight = 600, 100

// A chart is lines over time, ready for its template.
type chart struct {
	Title, Unit string
	Lines       []line
	Ticks       []string // of the vertical axis: evenly spaced, from the top
	From, To    time.Time
	Strips      []strip
	Empty       string // why there is nothing to see, if so
}

// Current reports whether the chart reaches the present, as near as sampling allows.
func (c chart) Current() bool { return time.Since(c.To) <= 2*sampleSpacing }

type line struct {
	Label, Latest string
	Path, Area    string
	Bursts        string // a path of the parts that are so short that dashes would hide them
}

// A strip is one step of a chart, with the text for a pointer that rests on it.
type strip struct {
	X, Width int
	Text     string
}

// A curve is what a line is drawn from. Its value is NaN where the line has a gap.
type curve struct {
	label string
	value func(interval) float64
}

// An axis places values between 0 at the bottom of a chart and 1 at the top.
type axis struct {
	ticks []float64 // from the bottom
	place func(float64) float64
}

// A scale makes the axis for the given values, and writes them.
type scale struct {
	axis   func(least, most float64) axis
	format func(float64) string
}

var (
	countScale    = scale{func(_, most float64) axis { return linearAxis(max(most, 4)) }, formatNumber}
	rateScale     = scale{func(_, most float64) axis { return linearAxis(max(most, 1)) }, formatNumber}
	latenessScale = scale{logAxis, formatLateness}
	lagScale      = scale{func(_, most float64) axis { return lagAxis(most) }, formatSeconds}
)

// linearAxis runs from zero past most, in at most four round steps.
func linearAxis(most float64) axis {
	step := math.Pow10(int(math.Floor(math.Log10(most / 4))))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if 4*multiple*step >= most {
			step *= multiple
			break
		}
	}
	steps := math.Ceil(most / step)
	a := axis{place: func(v float64) float64 { return v / (steps * step) }}
	for i := range int(steps) + 1 {
		a.ticks = append(a.ticks, float64(i)*step)
	}
	return a
}

// lagAxis is a linearAxis of seconds, with steps that are round in minutes or hours
// where those are what its ticks are written in.
func lagAxis(most float64) axis {
	unit := 1.0
	for _, larger := range []float64{60, 3600, 86400} {
		if most > 2*larger {
			unit = larger
		}
	}
	a := linearAxis(max(most/unit, 1))
	return axis{
		ticks: mapped(a.ticks, func(tick float64) float64 { return tick * unit }),
		place: func(v float64) float64 { return a.place(v / unit) },
	}
}

// logAxis covers least to most, in seconds, with at least two powers of ten. It
// begins no lower than a microsecond, which is all that a histogram resolves.
func logAxis(least, most float64) axis {
	bottom := math.Floor(math.Log10(max(least, 1e-6)))
	top := max(math.Ceil(math.Log10(most)), bottom+2)
	a := axis{place: func(v float64) float64 { return max(math.Log10(v)-bottom, 0) / (top - bottom) }}
	for power := int(bottom); power <= int(top); power++ {
		a.ticks = append(a.ticks, math.Pow10(power))
	}
	return a
}

func gaugeChart(t timeline, title, unit string, s scale, gauges ...measure) chart {
	var curves []curve
	for _, m := range gauges {
		curves = append(curves, curve{m.label, func(i interval) float64 { return m.of(i.to) }})
	}
	return drawChart(t, title, unit, s, curves)
}

func rateChart(t timeline, title, unit string, counters ...measure) chart {
	var curves []curve
	for _, m := range counters {
		curves = append(curves, curve{m.label, func(i interval) float64 { return i.rate(m) }})
	}
	return drawChart(t, title, unit, rateScale, curves)
}

func latenessChart(t timeline, meaning string) chart {
	var curves []curve
	for _, percent := range []float64{50, 90, 99} {
		curves = append(curves, curve{fmt.Sprint("p", percent), func(i interval) float64 { return i.lateness(percent / 100) }})
	}
	return drawChart(t, "Lateness", meaning, latenessScale, curves)
}

func drawChart(t timeline, title, unit string, s scale, curves []curve) chart {
	c, steps := chart{Title: title, Unit: unit}, t.steps()
	if len(steps) == 0 {
		c.Empty = "The chart fills while this page is open."
		return c
	}
	c.From, c.To = steps[0].from.at, steps[len(steps)-1].to.at
	x := func(s *sample) float64 { return chartWidth * s.at.Sub(c.From).Seconds() / c.To.Sub(c.From).Seconds() }

	values := make([][]float64, len(curves))
	for n, curve := range curves {
		for _, step := range steps {
			values[n] = append(values[n], curve.value(step))
		}
	}
	known := slices.DeleteFunc(slices.Concat(values...), math.IsNaN)
	if len(known) == 0 {
		c.Empty = "Nothing has started in this time."
		return c
	}
	axis := s.axis(slices.Min(known), slices.Max(known))
	for _, tick := range slices.Backward(axis.ticks) {
		c.Ticks = append(c.Ticks, s.format(tick))
	}

	for n, curve := range curves {
		levels := make([]level, len(steps))
		for i, step := range steps {
			levels[i] = level{x(step.from), x(step.to), chartHeight * (1 - axis.place(values[n][i]))}
		}
		l := trace(levels)
		l.Label, l.Latest = curve.label, s.format(values[n][len(steps)-1])
		c.Lines = append(c.Lines, l)
	}
	for i, step := range steps {
		text := step.to.at.UTC().Format("15:04:05 MST")
		for n, curve := range curves {
			text += fmt.Sprintf("\n%s: %s", curve.label, s.format(values[n][i]))
		}
		left, right := int(x(step.from)), int(x(step.to))
		c.Strips = append(c.Strips, strip{left, right - left, text})
	}
	return c
}

// steps returns the intervals between samples, without those in which nobody looked.
func (t timeline) steps() (steps []interval) {
	for i := 1; i < len(t.samples); i++ {
		if step := (interval{t.samples[i-1], t.samples[i]}); step.length() <= longestStep {
			steps = append(steps, step)
		}
	}
	return steps
}

// A level is the height of a line during one step. It is NaN where there is no value.
type level struct{ left, right, y float64 }

// trace returns the SVG paths of a line through the middles of levels. The line breaks
// where one has no value, or does not begin where the one before it ends.
func trace(levels []level) line {
	var path, area, bursts strings.Builder
	for len(levels) > 0 {
		if math.IsNaN(levels[0].y) {
			levels = levels[1:]
			continue
		}
		n := 1
		for n < len(levels) && !math.IsNaN(levels[n].y) && levels[n].left == levels[n-1].right {
			n++
		}
		start, end := levels[0], levels[n-1]
		through := fmt.Appendf(nil, "%.1f %.1f", start.left, start.y)
		for _, l := range levels[:n] {
			through = fmt.Appendf(through, "L%.1f %.1f", (l.left+l.right)/2, l.y)
		}
		through = fmt.Appendf(through, "L%.1f %.1f", end.right, end.y)
		if n <= 2 {
			fmt.Fprintf(&bursts, "M%s", through)
		} else {
			fmt.Fprintf(&path, "M%s", through)
		}
		fmt.Fprintf(&area, "M%.1f %dL%sV%[2]dZ", start.left, chartHeight, through)
		levels = levels[n:]
	}
	return line{Path: path.String(), Area: area.String(), Bursts: bursts.String()}
}
