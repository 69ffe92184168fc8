package harness

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A Row is one metric of one workload, as tables show it.
type Row struct {
	Metric string
	Tock   string // empty if tock did not report it
	Rivals []Comparison
}

// A Comparison is a rival's figure, and how tock's stands against it.
type Comparison struct {
	Rival, Value string
	// Ratio is how many times better tock is: "4.2x", or "0.8x" when it loses.
	// Where a zero leaves no ratio, it is "better", "same" or "worse". It is
	// empty for figures that do not compare.
	Ratio string
	Loses bool
}

func (c Comparison) markedRatio() string {
	if c.Loses {
		return c.Ratio + " (tock loses)"
	}
	return c.Ratio
}

// Rows returns r's rows. A [Fault] has one only if some contender had it.
func (r Result) Rows() []Row {
	var rows []Row
	for _, m := range r.Metrics {
		if m.Detail {
			continue
		}
		row := Row{Metric: m.Name}
		tock, compared := r.entry(Tock).Value(m)
		show := false
		for _, e := range r.Entries {
			v, ok := e.Value(m)
			if !ok {
				continue
			}
			show = show || m.Kind != Fault || v != 0
			if e.Contender == Tock {
				row.Tock = m.Unit.Format(v)
				continue
			}
			c := Comparison{Rival: e.Contender, Value: m.Unit.Format(v)}
			if compared {
				c.Ratio, c.Loses = m.Kind.ratio(tock, v)
			}
			row.Rivals = append(row.Rivals, c)
		}
		if show {
			rows = append(rows, row)
		}
	}
	return rows
}

func (r Result) entry(contender string) Entry {
	for _, e := range r.Entries {
		if e.Contender == contender {
			return e
		}
	}
	return Entry{}
}

func (k Kind) ratio(tock, rival float64) (text string, loses bool) {
	over, under := rival, tock
	switch k {
	case Fact:
		return "", false
	case Gain:
		over, under = tock, rival
	}
	switch {
	case over == under:
		return "same", false
	case over > 0 && under > 0:
		// A loss too small to show in two digits is a draw.
		return number(over/under, 2) + "x", over/under < 0.995
	case over > under:
		return "better", false
	default:
		return "worse", true
	}
}

// Notes returns what a table's rows leave unsaid: which contenders are absent
// and why, and which faults were looked for and never seen.
func (r Results) Notes() []string {
	var notes, faults []string
	seen := map[string]bool{}
	for _, w := range r.Workloads {
		for _, e := range w.Entries {
			if e.Absent != "" {
				notes = append(notes, fmt.Sprintf("%s on %s %s", w.Name, e.Contender, e.Absent))
			}
			for _, m := range w.Metrics {
				if v, ok := e.Value(m); ok && m.Kind == Fault {
					if _, listed := seen[m.Name]; !listed {
						faults = append(faults, m.Name)
					}
					seen[m.Name] = seen[m.Name] || v != 0
				}
			}
		}
	}
	var clean []string
	for _, name := range faults {
		if !seen[name] {
			clean = append(clean, name)
		}
	}
	if len(clean) > 0 {
		notes = append(notes, "Nothing was "+strings.Join(clean, " or ")+" in any round.")
	}
	return notes
}

func (r Results) writeTable(out io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%v\n\n", r.Machine)
	grids, others := r.Grids()
	for _, g := range grids {
		g.write(table)
	}
	if len(others) > 0 {
		fmt.Fprintln(table, "workload\tsize\tmetric\ttock\trival\t\tratio")
		writeRows(table, others)
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, "The ratio is how many times better tock is, by the median of the rounds.")
	for _, note := range r.Notes() {
		fmt.Fprintln(table, note)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(out, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func writeRows(table io.Writer, workloads []Result) {
	for _, w := range workloads {
		workload := w.Name + "\t" + FormatSize(w.Size)
		for _, row := range w.Rows() {
			metric := row.Metric + "\t" + cmp.Or(row.Tock, "-")
			if len(row.Rivals) == 0 {
				row.Rivals = []Comparison{{}}
			}
			for _, c := range row.Rivals {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", workload, metric, c.Rival, c.Value, c.markedRatio())
				workload, metric = "\t", "\t"
			}
		}
	}
}
