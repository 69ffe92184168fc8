package main

import (
	"bytes"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	width, height = 620, 330
	margin        = 14
	legendWidth   = 120
)

// A chart brings its own background, so it reads the same on light and dark pages.
var (
	backgroundColor = color.RGBA{0xf6, 0xf8, 0xfa, 0xff}
	textColor       = color.RGBA{0x1f, 0x23, 0x28, 0xff}
	gridColor       = color.RGBA{0xd5, 0xda, 0xe0, 0xff}
)

// markStyles are for the contenders in turn, tock first. The colours are Okabe and
// Ito's, which stay apart under colour blindness; the shapes differ as well.
var markStyles = []draw.GlyphStyle{
	{Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, Radius: 5, Shape: draw.CircleGlyph{}},
	{Color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, Radius: 4, Shape: draw.BoxGlyph{}},
	{Color: color.RGBA{0x00, 0x9e, 0x73, 0xff}, Radius: 5, Shape: draw.PyramidGlyph{}},
	{Color: color.RGBA{0xcc, 0x79, 0xa7, 0xff}, Radius: 4, Shape: draw.CircleGlyph{}},
	{Color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}, Radius: 5, Shape: draw.PyramidGlyph{}},
	{Color: color.RGBA{0x00, 0x00, 0x00, 0xff}, Radius: 5, Shape: draw.CrossGlyph{}},
}

func (c timeChart) draw(results harness.Results, workload string) ([]byte, error) {
	curves := c.curves(find(results, workload))
	if len(curves) == 0 {
		return nil, nil
	}
	p, legend := newPlot(c.title, c.xLabel, c.yLabel)
	for i, curve := range curves {
		line, marks, err := plotter.NewLinePoints(logY(curve.points))
		if err != nil {
			return nil, err
		}
		marks.GlyphStyle = markStyles[i%len(markStyles)]
		line.Color, line.Width = marks.Color, 1.5
		if curve.name == harness.Tock {
			line.Width = 3
		}
		p.Add(line, marks)
		legend.Add(curve.name, marks)
	}
	setAxis(&p.X, c.xTicks(p.X.Min, p.X.Max))
	setAxis(&p.Y, timeTicks(p.Y.Min, p.Y.Max))
	return render(p, legend)
}

// drawGrid draws each cell's ratio as a bar, with a group of bars for each row.
func drawGrid(results harness.Results, name string) ([]byte, error) {
	grids, _ := results.Grids()
	i := slices.IndexFunc(grids, func(g harness.Grid) bool { return g.Name == name })
	if i < 0 {
		return nil, nil
	}
	g := grids[i]
	rows, columns := g.Axes()
	rival := g.Mean().Rival
	p, legend := newPlot("Speed against package "+rival+", with timers in flight",
		"Timers pending, and the order in which they are picked", "Times as fast (higher is better)")

	const barWidth = 20
	for k, column := range columns {
		ratios := make(plotter.Values, len(rows))
		for i, row := range rows {
			if cell, ok := g.At(row, column); ok {
				ratios[i] = cell.Speedup()
			}
		}
		bars, err := plotter.NewBarChart(ratios, barWidth)
		if err != nil {
			return nil, err
		}
		bars.Color, bars.LineStyle.Color = markStyles[k%len(markStyles)].Color, backgroundColor
		bars.Offset = barWidth * (vg.Length(k) - vg.Length(len(columns)-1)/2)
		p.Add(bars)
		legend.Add(column, bars)
	}
	even := plotter.NewFunction(func(float64) float64 { return 1 })
	even.Color, even.Width, even.Dashes = textColor, 1.25, []vg.Length{5, 3}
	p.Add(even)
	legend.Add(rival, even)

	var rowTicks, ratioTicks []plot.Tick
	for i, row := range rows {
		rowTicks = append(rowTicks, plot.Tick{Value: float64(i), Label: row})
	}
	step := math.Ceil(p.Y.Max / 8)
	for ratio := 0.0; ratio < max(p.Y.Max, 1)+step; ratio += step {
		ratioTicks = append(ratioTicks, plot.Tick{Value: ratio, Label: harness.Times.Format(ratio)})
	}
	setAxis(&p.X, rowTicks)
	setAxis(&p.Y, ratioTicks)
	p.X.Min, p.X.Max = p.X.Min-0.5, p.X.Max+0.5
	return render(p, legend)
}

func newPlot(title, xLabel, yLabel string) (*plot.Plot, *plot.Legend) {
	p := plot.New()
	p.BackgroundColor = backgroundColor
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, xLabel, yLabel
	p.Title.Padding = margin
	setFont(&p.Title.TextStyle, 15)
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = gridColor, gridColor
	grid.Horizontal.Width, grid.Vertical.Width = 0.75, 0.75
	p.Add(grid)

	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.Padding = true, true, 7
	setFont(&legend.TextStyle, 12)
	return p, &legend
}

// render returns p as SVG, with the legend to its right.
func render(p *plot.Plot, legend *plot.Legend) ([]byte, error) {
	svg := vgsvg.New(width, height)
	canvas := draw.New(svg)
	canvas.SetColor(backgroundColor)
	canvas.Fill(canvas.Path())
	p.Draw(draw.Crop(canvas, margin, -legendWidth, margin, -margin))
	legend.Draw(draw.Crop(canvas, width-legendWidth+8, 0, 0, -3*margin))

	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return nil, err
	}
	// Few readers have the font that the text was measured in. These are as wide.
	return bytes.ReplaceAll(out.Bytes(), []byte("Liberation Sans"), []byte("Liberation Sans,Arial,Helvetica,sans-serif")), nil
}

func setFont(style *text.Style, size vg.Length) {
	style.Color = textColor
	style.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func setAxis(axis *plot.Axis, ticks []plot.Tick) {
	axis.Tick.Marker = plot.ConstantTicks(ticks)
	axis.Min, axis.Max = ticks[0].Value, ticks[len(ticks)-1].Value
	axis.Color, axis.Tick.Color, axis.Label.Padding = backgroundColor, backgroundColor, 8
	setFont(&axis.Label.TextStyle, 12)
	setFont(&axis.Tick.Label, 11)
}

// logY stands in for [plot.LogScale], which leaves a wide gap under the title.
func logY(points plotter.XYs) (logs plotter.XYs) {
	for _, p := range points {
		logs = append(logs, plotter.XY{X: p.X, Y: math.Log10(max(p.Y, 1))})
	}
	return logs
}

// timeTicks returns round times that enclose lo and hi, all as logarithms: powers
// of ten, or over a short range their doubles and fives as well.
func timeTicks(lo, hi float64) []plot.Tick {
	steps := []float64{1}
	if hi-lo < 2.3 {
		steps = []float64{1, 2, 5}
	}
	var ticks []plot.Tick
	for power := int(lo); ; power++ {
		for _, step := range steps {
			ns := step * math.Pow10(power)
			tick := plot.Tick{Value: math.Log10(ns), Label: harness.Nanoseconds.Format(ns)}
			if tick.Value <= lo {
				ticks = ticks[:0]
			}
			ticks = append(ticks, tick)
			if tick.Value > hi {
				return ticks
			}
		}
	}
}
