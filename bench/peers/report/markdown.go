package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tocklib/tock/bench/internal/harness"
)

const lossMark = "▼"

var sections = []struct{ name, heading string }{
	{"timers", "Timers"}, {"tasks", "Delayed tasks"}, {"fair", "Fair scheduling"}, {"durable", "Durable jobs"},
}

// markdown returns the results as a table for each section.
func markdown(results harness.Results) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %s.\n\nA ratio is how many times better tock is. %s marks where it loses to a rival. ", results.Machine, lossMark)
	b.WriteString("A figure in italics is tock's own,\non other terms, and is there for scale.\n")
	writeRates(&b, results)

	for _, section := range sections {
		header := "\n### " + section.heading + "\n\n| Workload | Metric | tock | Beside | Ratio |\n|---|---|--:|---|--:|\n"
		for _, w := range results.Workloads {
			title, rows := "**"+w.Name+"**", w.Headlines()
			if w.Size > 0 {
				title += " (" + harness.Count.Format(float64(w.Size)) + ")"
			}
			if g := results.Grid(w.GridName()); len(g) > 0 {
				if w.GridName() == ratesGrid || g[0].Name != w.Name {
					continue
				}
				title, rows = "**"+w.GridName()+"**", g.Summary()
			}
			if w.Section != section.name {
				continue
			}
			title += "<br>" + w.About
			for _, row := range rows {
				fmt.Fprintf(&b, "%s| %s | %s | %s |\n", header, title, row.Label, figures(row))
				header, title = "", ""
			}
		}
	}

	b.WriteString("\n")
	for _, note := range slices.Concat(results.Notes(), roundNotes(results)) {
		fmt.Fprintf(&b, "- %s\n", note)
	}
	return b.String()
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
