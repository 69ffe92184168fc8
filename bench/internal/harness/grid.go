package harness

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// A Grid is the results of the workloads named "grid/row/column" for one grid.
// Their first metric is a [Cost], and they have one rival.
type Grid struct {
	Name, About string
	Cells       []Cell
}

// A Cell is one workload of a [Grid].
type Cell struct {
	Row, Column string
	Headline
}

// Speedup returns how many times better tock is.
func (c Cell) Speedup() float64 { return c.RivalValue / c.Tock }

// Title returns the name of r's grid if r is a cell, and otherwise its own.
func (r Result) Title() string { return title(r.Name, r.Cell) }

func (w *Workload) title() string { return title(w.Name, w.Cell) }

// groupByTitle puts the cells of each grid in one group, and any other workload
// in a group of its own.
func groupByTitle(workloads []Workload) (groups [][]Workload) {
	for _, w := range workloads {
		if last := len(groups) - 1; last >= 0 && groups[last][0].title() == w.title() {
			groups[last] = append(groups[last], w)
		} else {
			groups = append(groups, []Workload{w})
		}
	}
	return groups
}

func title(name string, isCell bool) string {
	if isCell {
		name, _, _ = strings.Cut(name, "/")
	}
	return name
}

// Grids returns r's grids, and its other workloads. A cell that lacks tock's or
// the rival's figure is among the others.
func (r Results) Grids() (grids []Grid, others []Result) {
	for _, w := range r.Workloads {
		h, ok := w.Headline()
		if !w.Cell || !ok || h.Rival == "" {
			others = append(others, w)
			continue
		}
		name, place, _ := strings.Cut(w.Name, "/")
		row, column, _ := strings.Cut(place, "/")
		i := slices.IndexFunc(grids, func(g Grid) bool { return g.Name == name })
		if i < 0 {
			i = len(grids)
			grids = append(grids, Grid{Name: name, About: w.About})
		}
		grids[i].Cells = append(grids[i].Cells, Cell{row, column, h})
	}
	return grids, others
}

// Mean returns the geometric means of tock's and the rival's figures. Their
// ratio is the geometric mean of the cells' ratios.
func (g Grid) Mean() Headline {
	mean := Headline{Metric: g.Cells[0].Metric, Rival: g.Cells[0].Rival, Tock: 1, RivalValue: 1}
	root := 1 / float64(len(g.Cells))
	for _, c := range g.Cells {
		mean.Tock *= math.Pow(c.Tock, root)
		mean.RivalValue *= math.Pow(c.RivalValue, root)
	}
	return mean
}

// Worst returns the cell in which tock does worst against the rival.
func (g Grid) Worst() Cell {
	return slices.MinFunc(g.Cells, func(a, b Cell) int { return cmp.Compare(a.Speedup(), b.Speedup()) })
}

// Axes returns the names of the rows and of the columns, in order of appearance.
func (g Grid) Axes() (rows, columns []string) {
	for _, c := range g.Cells {
		if !slices.Contains(rows, c.Row) {
			rows = append(rows, c.Row)
		}
		if !slices.Contains(columns, c.Column) {
			columns = append(columns, c.Column)
		}
	}
	return rows, columns
}

// At returns a cell, and whether it was measured.
func (g Grid) At(row, column string) (Cell, bool) {
	i := slices.IndexFunc(g.Cells, func(c Cell) bool { return c.Row == row && c.Column == column })
	if i < 0 {
		return Cell{}, false
	}
	return g.Cells[i], true
}

// write writes g to a tabwriter.
func (g Grid) write(table io.Writer) {
	mean, worst := g.Mean(), g.Worst()
	fmt.Fprintf(table, "%s: %s\n", g.Name, g.About)
	fmt.Fprintf(table, "  geometric mean %s; worst cell %s, at %s/%s\n",
		mean.Comparison().markedRatio(), worst.Comparison().markedRatio(), worst.Row, worst.Column)
	rows, columns := g.Axes()
	fmt.Fprintf(table, "  ratio (tock : %s, %s)\t%s\n", mean.Rival, mean.Metric.Unit, strings.Join(columns, "\t"))
	for _, row := range rows {
		fmt.Fprint(table, "  ", row)
		for _, column := range columns {
			text := "-"
			if c, ok := g.At(row, column); ok {
				text = fmt.Sprintf("%s (%.0f : %.0f)", c.Comparison().Ratio, c.Tock, c.RivalValue)
			}
			fmt.Fprint(table, "\t", text)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table)
}
