package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/suite"
)

const page = "before\n" + beginMarker + "\nstale\n" + endMarker + "\nafter\n"

// made returns a result of a real workload with no faults, in which every other
// metric has one value for tock and another for a rival.
func made(t *testing.T, name string, tock, rival float64) harness.Result {
	t.Helper()
	all := suite.Workloads()
	i := slices.IndexFunc(all, func(w harness.Workload) bool { return w.Name == name })
	if i < 0 {
		t.Fatalf("no workload %s", name)
	}
	w := all[i]
	entry := func(contender string, v float64) harness.Entry {
		values := harness.Values{}
		for _, m := range w.Metrics {
			if m.Kind != harness.Fault {
				values[m.Name] = v
			}
		}
		return harness.Entry{Contender: contender, Rounds: slices.Repeat([]harness.Values{values}, 5)}
	}
	return harness.Result{
		Name: w.Name, Section: w.Section, Full: true, Cell: w.Cell, Metrics: w.Metrics,
		Entries: []harness.Entry{entry("tock", tock), entry("rival", rival)},
	}
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\u00a0", " ")
}

func file(t *testing.T, cpu string, workloads ...harness.Result) string {
	t.Helper()
	data, err := json.Marshal(harness.Results{Machine: harness.Machine{CPU: cpu, Go: "go1"}, Workloads: workloads})
	if err != nil {
		t.Fatal(err)
	}
	return write(t, t.TempDir(), "results.json", string(data))
}

// run reports on files into a new directory that has the page.
func run(t *testing.T, page string, wantStatus int, files ...string) (docs, stderr string) {
	t.Helper()
	docs = t.TempDir()
	write(t, docs, "performance.md", page)
	var log strings.Builder
	if status := command(append([]string{"-docs", docs}, files...), &log); status != wantStatus {
		t.Fatalf("exit status %d, want %d\n%s", status, wantStatus, &log)
	}
	return docs, log.String()
}

func TestPartsMergeIntoTheTableBetweenTheMarkers(t *testing.T) {
	quick := made(t, "task-storm", 50, 40)
	quick.Full = false
	parts := []string{file(t, "Z80", quick, made(t, "memory", 1, 777)), file(t, "Z80", made(t, "memory", 10, 42))}
	docs, _ := run(t, page, 0, parts...)
	got := read(t, docs, "performance.md")

	rest := got
	for _, want := range []string{
		"before\n" + beginMarker, "Z80",
		"### Timers", "| 10 B | rival: 42 B | 4.2x |",
		"### Delayed tasks", "| 50 ns | rival: 40 ns | **0.8x ▼** |",
		"Not from a full run of five rounds: task-storm.", endMarker + "\nafter\n",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("no %q at its place in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "stale") || strings.Contains(got, "777") {
		t.Errorf("old figures remain:\n%s", got)
	}
	if again, _ := run(t, got, 0, parts...); read(t, again, "performance.md") != got {
		t.Error("a second run changed the page")
	}
}

func TestEachWorkloadAndGridHasOneLine(t *testing.T) {
	storm := made(t, "storm", 10, 80)
	storm.Entries = append(storm.Entries,
		harness.Entry{Contender: "better", Rounds: []harness.Values{{storm.Metrics[0].Name: 30, "early": 2}}},
		harness.Entry{Contender: "no-rival", Reference: true, Rounds: []harness.Values{{storm.Metrics[0].Name: 1}}})
	docs, _ := run(t, page, 0, file(t, "Z80", storm,
		made(t, "serve/1k-random/reset", 10, 80), made(t, "serve/1m-random/reset", 40, 20)))
	got := read(t, docs, "performance.md")
	for _, want := range []string{
		"| time/op, mean of 2<br>worst: 1m-random/reset | 20 ns<br>40 ns | rival: 40 ns<br>rival: 20 ns | 2x<br>**0.5x ▼** |",
		"| CPU/firing | 10 ns | better: 30 ns | 3x |",
		"- better had some early in storm.",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	if lines := strings.Count(got, "\n| **"); lines != 2 {
		t.Errorf("%d lines of figures, want 2:\n%s", lines, got)
	}
}

func TestEachChartIsDrawnFromItsWorkloadAlone(t *testing.T) {
	for _, c := range []struct {
		file, workload string
		tock           float64
		texts          []string
	}{
		{"serve.svg", "serve/1k-random/reset", 30, []string{"1k-random", "reset", "rival", "3x"}},
		{"storm.svg", "storm", 0, []string{stormChart.title, "tock", "rival", "100 ns"}},
		{"fair.svg", "mixed", 0, []string{fairChart.title, "tock", "rival", "100 ns"}},
	} {
		docs, _ := run(t, page, 0, file(t, "Z80", made(t, c.workload, c.tock, 90)))
		if svgs, _ := filepath.Glob(filepath.Join(docs, "*.svg")); len(svgs) != 1 {
			t.Fatalf("%s gave the charts %v", c.workload, svgs)
		}
		var svg struct {
			Text []string `xml:"g>text"`
		}
		if err := xml.Unmarshal([]byte(read(t, docs, c.file)), &svg); err != nil {
			t.Fatal(err)
		}
		for _, want := range c.texts {
			if !slices.Contains(svg.Text, want) {
				t.Errorf("%s has no %q among %q", c.file, want, svg.Text)
			}
		}
	}
}

func TestBadInputNamesTheCauseAndChangesNothing(t *testing.T) {
	good := file(t, "Z80", made(t, "memory", 1, 2))
	for want, c := range map[string]struct {
		page   string
		files  []string
		status int
	}{
		"usage: report":           {page, nil, 2},
		"missing.json":            {page, []string{filepath.Join(t.TempDir(), "missing.json")}, 1},
		"cut.json: unexpected":    {page, []string{write(t, t.TempDir(), "cut.json", `{"machine":`)}, 1},
		"not a file of benchmark": {page, []string{write(t, t.TempDir(), "other.json", `{}`)}, 1},
		"no finished workload":    {page, []string{file(t, "Z80")}, 1},
		"is from 6502":            {page, []string{good, file(t, "6502")}, 1},
		"needs the line":          {endMarker + "\n" + beginMarker + "\n", []string{good}, 1},
	} {
		docs, stderr := run(t, c.page, c.status, c.files...)
		if !strings.Contains(stderr, want) {
			t.Errorf("no %q in %q", want, stderr)
		}
		if read(t, docs, "performance.md") != c.page {
			t.Errorf("%s: the page changed", want)
		}
	}
}
