package harness

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// A Row is one metric of one workload, as tables show it.
type Row struct {
	Label  string // the metric's name, and for a grid which figure this is
	Metric Metric
	Tock   float64 // NaN if tock has no figure
	Others []Figure
}

// A Figure is the value of a contender other than tock.
type Figure struct {
	Contender string
	Reference bool
	Value     float64
}

// Ratio returns how many times better tock's figure is than f. It is NaN if they
// do not compare.
func (r Row) Ratio(f Figure) float64 {
	switch {
	case r.Metric.Kind == Fact || r.Metric.Kind == Fault || r.Tock <= 0 || f.Value <= 0:
		return math.NaN()
	case r.Metric.Kind == Gain:
		return r.Tock / f.Value
	}
	return f.Value / r.Tock
}

// Verdict returns the ratio for people, and whether it is a loss. One that is too
// small to show is a draw, and tock cannot lose to itself.
func (r Row) Verdict(f Figure) (ratio string, loses bool) {
	x := r.Ratio(f)
	if math.IsNaN(x) {
		return "", false
	}
	return number(x, 2) + "x", x < 0.995 && !f.Reference
}

// Rows returns a row for each metric that was reported. A [Fault] has one only if
// some contender had it.
func (r Result) Rows() (rows []Row) {
	for _, m := range r.Metrics {
		row, show := Row{Label: m.Name, Metric: m, Tock: math.NaN()}, false
		for _, e := range r.Entries {
			v, ok := e.Value(m)
			show = show || ok && (m.Kind != Fault || v != 0)
			if ok && e.Contender == Tock {
				row.Tock = v
			} else if ok {
				row.Others = append(row.Others, Figure{e.Contender, e.Reference, v})
			}
		}
		if show {
			rows = append(rows, row)
		}
	}
	return rows
}

// Headlines returns the rows that the docs show: the first few, leaving out faults
// and what an operation allocates.
func (r Result) Headlines() []Row {
	rows := slices.DeleteFunc(r.Rows(), func(row Row) bool {
		return row.Metric.Kind == Fault || row.Metric == BytesPerOp || row.Metric == AllocsPerOp
	})
	return rows[:min(len(rows), cmp.Or(r.Shown, 2))]
}

// A Grid is the results of the workloads named "grid/row/column" for one grid.
type Grid []Result

// GridName returns the name of r's grid, or the empty string if r is not a cell.
func (r Result) GridName() string {
	if !r.Cell {
		return ""
	}
	name, _, _ := strings.Cut(r.Name, "/")
	return name
}

// Grid returns the cells of a grid.
func (r Results) Grid(name string) Grid {
	return slices.DeleteFunc(slices.Clone(r.Workloads), func(w Result) bool { return name == "" || w.GridName() != name })
}

// Summary returns the geometric mean of the cells' first metric, for tock and its
// first rival, and the cell in which tock does worst. It is empty if no cell has both.
func (g Grid) Summary() []Row {
	var cells []Row
	for _, w := range g {
		if rows := w.Rows(); len(rows) > 0 && len(rows[0].Others) > 0 && rows[0].Ratio(rows[0].Others[0]) > 0 {
			rows[0].Label, rows[0].Others = "worst: "+strings.TrimPrefix(w.Name, w.GridName()+"/"), rows[0].Others[:1]
			cells = append(cells, rows[0])
		}
	}
	if len(cells) == 0 {
		return nil
	}
	tock, rival := 1.0, cells[0].Others[0]
	rival.Value = 1
	for _, c := range cells {
		tock *= math.Pow(c.Tock, 1/float64(len(cells)))
		rival.Value *= math.Pow(c.Others[0].Value, 1/float64(len(cells)))
	}
	m := cells[0].Metric
	return []Row{
		{fmt.Sprintf("%s, mean of %d", m.Name, len(cells)), m, tock, []Figure{rival}},
		slices.MinFunc(cells, func(a, b Row) int { return cmp.Compare(a.Ratio(a.Others[0]), b.Ratio(b.Others[0])) }),
	}
}

// Notes returns which contenders are absent and why, and which had faults.
func (r Results) Notes() (notes []string) {
	for _, w := range r.Workloads {
		for _, e := range w.Entries {
			if e.Absent != "" {
				notes = append(notes, fmt.Sprintf("%s on %s %s", w.Name, e.Contender, e.Absent))
			}
			for _, m := range w.Metrics {
				if v, _ := e.Value(m); m.Kind == Fault && v != 0 {
					notes = append(notes, fmt.Sprintf("%s on %s: %s %s.", w.Name, e.Contender, m.Unit.Format(v), m.Name))
				}
			}
		}
	}
	return notes
}

func (r Results) writeTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n\nworkload\tmetric\ttock\tbeside\t\tratio\n", r.Machine)
	for _, w := range r.Workloads {
		rows := w.Rows()
		if w.Cell { // there are many, so each gets only what the docs would show
			rows = w.Headlines()
		}
		writeRows(table, w.Name, rows)
		if g := r.Grid(w.GridName()); len(g) > 1 && g[len(g)-1].Name == w.Name {
			writeRows(table, w.GridName(), g.Summary())
		}
	}
	fmt.Fprintln(table, "\nThe ratio is how many times better tock is, by the median of the rounds.")
	for _, note := range r.Notes() {
		fmt.Fprintln(table, note)
	}
	return table.Flush()
}

func writeRows(table io.Writer, name string, rows []Row) {
	for _, row := range rows {
		left := name + "\t" + row.Label + "\t" + row.Metric.Unit.Format(row.Tock)
		if len(row.Others) == 0 {
			fmt.Fprintf(table, "%s\t\t\t\n", left)
		}
		for _, f := range row.Others {
			ratio, loses := row.Verdict(f)
			if loses {
				ratio += " (tock loses)"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", left, f.Label(), row.Metric.Unit.Format(f.Value), ratio)
			left = "\t\t"
		}
		name = ""
	}
}

// Label names the contender, in a way that tells a variant of tock from a rival.
func (f Figure) Label() string {
	if f.Reference {
		return Tock + ", " + f.Contender
	}
	return f.Contender
}
