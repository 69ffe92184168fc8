package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	beginMarker = "<!-- results: begin -->"
	endMarker   = "<!-- results: end -->"
	lossMark    = "▼"
)

var headings = map[string]string{
	"timers": "Timers", "tasks": "Delayed tasks", "fair": "Fair scheduling", "durable": "Durable jobs",
}

// rewrite replaces what is between the markers in the file.
func rewrite(path, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	head, rest, _ := strings.Cut(string(page), beginMarker)
	_, tail, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("%s needs the line %s, and later the line %s", path, beginMarker, endMarker)
	}
	return os.WriteFile(path, []byte(head+beginMarker+"\n"+text+endMarker+tail), 0o666)
}

// markdown returns the results as a table for each section, with a line for each
// workload or grid.
func markdown(results harness.Results) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %v.\n\n", results.Machine)
	fmt.Fprintf(&b, "A ratio is how many times better tock is than the best rival. %s marks where tock loses.\n", lossMark)

	for _, section := range sections(results) {
		fmt.Fprintf(&b, "\n### %s\n\n", cmp.Or(headings[section.name], section.name))
		b.WriteString("| Workload | Metric | tock | Best rival | Ratio |\n|---|---|--:|---|--:|\n")
		grids, others := section.results.Grids()
		for _, g := range grids {
			writeGrid(&b, g)
		}
		for _, w := range others {
			writeWorkload(&b, w)
		}
	}

	b.WriteString("\n")
	for _, note := range slices.Concat(faultNotes(results), results.Notes(), roundNotes(results)) {
		fmt.Fprintf(&b, "- %s\n", note)
	}
	return b.String()
}

type section struct {
	name    string
	results harness.Results
}

// sections groups the workloads by section, in order of first appearance.
func sections(results harness.Results) (all []section) {
	for _, w := range results.Workloads {
		i := slices.IndexFunc(all, func(s section) bool { return s.name == w.Section })
		if i < 0 {
			i, all = len(all), append(all, section{name: w.Section})
		}
		all[i].results.Workloads = append(all[i].results.Workloads, w)
	}
	return all
}

// writeGrid writes one line that has the mean above the worst cell.
func writeGrid(b *strings.Builder, g harness.Grid) {
	mean, worst := g.Mean(), g.Worst()
	top := columns(fmt.Sprintf("%s, mean of %d", mean.Metric.Name, len(g.Cells)), mean)
	bottom := columns("worst: "+worst.Row+"/"+worst.Column, worst.Headline)
	fmt.Fprintf(b, "| **%s**<br>%s |", g.Name, g.About)
	for i := range top {
		fmt.Fprintf(b, " %s<br>%s |", top[i], bottom[i])
	}
	b.WriteString("\n")
}

// writeWorkload writes nothing if tock has no figure. A note then says why.
func writeWorkload(b *strings.Builder, w harness.Result) {
	h, ok := w.Headline()
	if !ok {
		return
	}
	size := ""
	if w.Size > 0 {
		size = " (" + harness.FormatSize(w.Size) + ")"
	}
	fmt.Fprintf(b, "| **%s**%s<br>%s | %s |\n", w.Name, size, w.About, strings.Join(columns(h.Metric.Name, h), " | "))
}

// columns returns the metric, tock's figure, the rival's and the ratio. They
// have no spaces at which to wrap, or the two halves of a grid's line would drift.
func columns(metric string, h harness.Headline) []string {
	c := h.Comparison()
	rival := ""
	if c.Rival != "" {
		rival = c.Rival + ": " + c.Value
	}
	if c.Loses {
		c.Ratio = "**" + c.Ratio + " " + lossMark + "**"
	}
	texts := []string{metric, h.Metric.Unit.Format(h.Tock), rival, c.Ratio}
	for i, text := range texts {
		texts[i] = strings.ReplaceAll(text, " ", "\u00a0")
	}
	return texts
}

// faultNotes says who had which fault where, since the tables do not.
func faultNotes(results harness.Results) (notes []string) {
	var kinds []string
	places := map[string][]string{}
	for _, w := range results.Workloads {
		for _, e := range w.Entries {
			for _, m := range w.Metrics {
				if v, _ := e.Value(m); m.Kind != harness.Fault || v == 0 {
					continue
				}
				kind := fmt.Sprintf("%s had some %s", e.Contender, m.Name)
				if places[kind] == nil {
					kinds = append(kinds, kind)
				}
				places[kind] = append(places[kind], w.Name)
			}
		}
	}
	for _, kind := range kinds {
		notes = append(notes, kind+" in "+strings.Join(places[kind], ", ")+".")
	}
	return notes
}

// roundNotes names the workloads and grids that were measured less thoroughly
// than the method says.
func roundNotes(results harness.Results) []string {
	var names []string
	for _, w := range results.Workloads {
		if !w.Full || slices.ContainsFunc(w.Entries, tooFewRounds) {
			names = append(names, w.Title())
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"Not from a full run of five rounds: " + strings.Join(slices.Compact(names), ", ") + "."}
}

func tooFewRounds(e harness.Entry) bool { return e.Absent == "" && len(e.Rounds) < 5 }
