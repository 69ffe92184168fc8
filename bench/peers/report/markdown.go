package main

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tocklib/tock/bench/internal/harness"
)

const lossMark = "▼"

// sections name the workloads, families and grids that the page shows, in its order.
// The others are for those who change the code, who read them in a terminal.
var sections = []struct{ heading, names string }{
	{"Timers", `media-server serve serve-parallel serve-delays embedded connections deadline start-stop channel
		keyed-reset keyed-churn memory storm storm-cold some-block short-sleep busy-owner`},
	{"Delayed tasks", "admission work-queue delay-1m park-1m task-storm dispatch"},
	{"Fair scheduling", "ping mixed checkpoint"},
	{"Durable jobs", "on-time burn-down enqueue tenant-limits fan-in"},
}

// markdown returns the results as a table for each section.
func markdown(results harness.Results) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %s.\n\nA ratio is how many times better tock is. %s marks where it loses to a rival. ", results.Machine, lossMark)
	b.WriteString("A figure in italics is tock's own,\non other terms, and is there for scale.\n")
	writeRates(&b, results)

	for _, section := range sections {
		header := "\n### " + section.heading + "\n\n| Workload | Metric | tock | Beside | Ratio |\n|---|---|--:|---|--:|\n"
		for name := range strings.FieldsSeq(section.names) {
			for title, rows := range entries(results, name) {
				for _, row := range rows {
					fmt.Fprintf(&b, "%s| %s | %s | %s |\n", header, title, row.Label, figures(row))
					header, title = "", ""
				}
			}
		}
	}

	b.WriteString("\n")
	for _, note := range slices.Concat(results.Notes(), roundNotes(results)) {
		fmt.Fprintf(&b, "- %s\n", note)
	}
	return b.String()
}

// entries yields the title and the rows of a grid, or of each workload of a family.
func entries(results harness.Results, name string) iter.Seq2[string, []harness.Row] {
	return func(yield func(string, []harness.Row) bool) {
		if g := results.Grid(name); len(g) > 0 {
			yield("**"+name+"**<br>"+g[0].About, g.Summary())
			return
		}
		for _, w := range results.Workloads {
			title := "**" + w.Name + "**"
			if w.Size > 0 {
				title += " (" + harness.Count.Format(float64(w.Size)) + ")"
			}
			if strings.HasPrefix(w.Name+"/", name+"/") && !yield(title+"<br>"+w.About, w.Headlines()) {
				return
			}
		}
	}
}

// figures returns the last three columns of a row, with a line for each other
// contender. A line has no space at which to wrap, or the columns would drift.
func figures(row harness.Row) string {
	var others, ratios []string
	for _, f := range row.Others {
		other := f.Label() + ": " + row.Metric.Unit.Format(f.Value)
		if f.Reference {
			other = "*" + other + "*"
		}
		others, ratios = append(others, other), append(ratios, ratio(row, f))
	}
	columns := []string{row.Metric.Unit.Format(row.Tock), strings.Join(others, "<br>"), strings.Join(ratios, "<br>")}
	for i, text := range columns {
		columns[i] = strings.ReplaceAll(text, " ", "\u00a0")
	}
	return strings.Join(columns, " | ")
}

func ratio(row harness.Row, f harness.Figure) string {
	text, loses := row.Verdict(f)
	switch {
	case loses:
		return "**" + text + "\u00a0" + lossMark + "**"
	case f.Reference && text != "":
		return "*" + text + "*"
	}
	return text
}

// roundNotes names the workloads and grids that were measured less thoroughly
// than the method says.
func roundNotes(results harness.Results) []string {
	tooFew := func(e harness.Entry) bool { return e.Absent == "" && len(e.Rounds) < harness.FullRounds }
	var names []string
	for _, w := range results.Workloads {
		if !w.Full || slices.ContainsFunc(w.Entries, tooFew) {
			names = append(names, cmp.Or(w.GridName(), w.Name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"Not from a full run of five rounds: " + strings.Join(slices.Compact(names), ", ") + "."}
}
