package main

import (
	"bytes"
	"image/color"
	"math"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/tocklib/tock/bench/internal/harness"
)

const width, height, margin = 680, 280, 14

// The chart brings its own background, so it reads the same on light and dark pages.
var (
	backgroundColor = color.RGBA{0xf6, 0xf8, 0xfa, 0xff}
	gridColor       = color.RGBA{0xd5, 0xda, 0xe0, 0xff}

	// These colours of Okabe and Ito's stay apart under colour blindness.
	tockMark  = draw.GlyphStyle{Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, Radius: 3.5, Shape: draw.CircleGlyph{}}
	rivalMark = draw.GlyphStyle{Color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, Radius: 3.5, Shape: draw.BoxGlyph{}}
)

// writeChart draws each of the points' two metrics against the rate, side by side.
func writeChart(path string, points []point) error {
	svg := vgsvg.New(width, height)
	canvas := draw.New(svg)
	canvas.SetColor(backgroundColor)
	canvas.Fill(canvas.Path())
	tiles := draw.Tiles{Rows: 1, Cols: 2, PadX: 2 * margin, PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: margin}
	for metric := range tiles.Cols {
		p, err := panel(points, metric)
		if err != nil {
			return err
		}
		p.Draw(tiles.At(canvas, metric, 0))
	}
	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return err
	}
	// Few readers have the font that the text was measured in. These are as wide.
	fonts := []byte("Liberation Sans,Arial,Helvetica,sans-serif")
	return os.WriteFile(path, bytes.ReplaceAll(out.Bytes(), []byte("Liberation Sans"), fonts), 0o666)
}

// panel plots one metric. Its values are logarithms, since [plot.LogScale] leaves a
// wide gap under the title.
func panel(points []point, metric int) (*plot.Plot, error) {
	first := points[0].rows[metric]
	p := plot.New()
	p.BackgroundColor = backgroundColor
	p.Title.Text, p.Title.Padding, p.X.Label.Text = first.Label+" (lower is better)", margin, "Firings a second"
	p.Legend.Top, p.Legend.Left, p.Legend.Padding = true, metric == 1, 4
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = gridColor, gridColor
	p.Add(grid)

	var tock, rival plotter.XYs
	for _, pt := range points {
		x, row := math.Log10(pt.rate), pt.rows[metric]
		tock = append(tock, plotter.XY{X: x, Y: math.Log10(row.Tock)})
		rival = append(rival, plotter.XY{X: x, Y: math.Log10(row.Others[0].Value)})
	}
	for _, curve := range []struct {
		name   string
		points plotter.XYs
		mark   draw.GlyphStyle
	}{{harness.Tock, tock, tockMark}, {first.Others[0].Contender, rival, rivalMark}} {
		line, marks, err := plotter.NewLinePoints(curve.points)
		if err != nil {
			return nil, err
		}
		marks.GlyphStyle, line.Color, line.Width = curve.mark, curve.mark.Color, 2
		p.Add(line, marks)
		p.Legend.Add(curve.name, marks)
	}
	setAxis(&p.X, harness.Count)
	setAxis(&p.Y, first.Metric.Unit)
	for _, style := range []*text.Style{&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label} {
		style.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: vg.Points(12)}
	}
	return p, nil
}

// setAxis widens an axis of logarithms to powers of ten, and labels those.
func setAxis(axis *plot.Axis, unit harness.Unit) {
	axis.Min = math.Floor(axis.Min)
	axis.Max = max(math.Ceil(axis.Max), axis.Min+1)
	var ticks plot.ConstantTicks
	for power := axis.Min; power <= axis.Max; power++ {
		ticks = append(ticks, plot.Tick{Value: power, Label: unit.Format(math.Pow(10, power))})
	}
	axis.Tick.Marker, axis.Color, axis.Tick.Color = ticks, backgroundColor, backgroundColor
}
