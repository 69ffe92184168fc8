package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

const page = "before\n" + beginMarker + "\nstale\n" + endMarker + "\nafter\n"

func entry(contender string, v float64) harness.Entry {
	values := harness.Values{load.CPUPerFiring.Name: v, load.P99Late.Name: 1000, load.MedianLate.Name: 1}
	return harness.Entry{Contender: contender, Rounds: slices.Repeat([]harness.Values{values}, 5)}
}

func made(name string, tock, rival float64) harness.Result {
	return harness.Result{
		Name: name, About: "work", Full: true, Cell: strings.Count(name, "/") == 2,
		Metrics: []harness.Metric{load.CPUPerFiring, load.P99Late, load.MedianLate},
		Entries: []harness.Entry{entry("tock", tock), entry("time", rival)},
	}
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func file(t *testing.T, machine string, workloads ...harness.Result) string {
	t.Helper()
	data, err := json.Marshal(harness.Results{Machine: machine, Workloads: workloads})
	if err != nil {
		t.Fatal(err)
	}
	return write(t, "results.json", string(data))
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\u00a0", " ")
}

func TestPartsMergeIntoThePageAndTheChart(t *testing.T) {
	strained := made("fan-in/sqlite", 50, 40)
	strained.Full, strained.Entries[1].Contender, strained.Entries[1].Reference = false, "at-ease", true
	docs := filepath.Dir(write(t, "performance.md", page))
	if err := report(docs, []string{
		file(t, "Z80", strained, made("storm", 1, 777), made("storm-unlisted", 1, 2), made("serve/1k/reset", 10, 80), made("serve/1m/reset", 40, 20)),
		file(t, "Z80", made("storm", 10, 42), made("rates/timers/1000000", 10, 30), made("rates/timers/100", 20, 10), made("rates/keys/100", 1, 2)),
	}); err != nil {
		t.Fatal(err)
	}
	got := read(t, docs, "performance.md")
	rest := got
	for _, want := range []string{
		"before\n" + beginMarker + "\nMeasured on Z80", "(rates.svg)",
		"| 100 | 1,000,000 |\n", "| **rates/timers** | **0.5x ▼**<br>1x | 3x<br>1x |\n| **rates/keys** | 2x<br>1x |  |\n",
		"### Timers", `| **serve**<br>work | CPU/firing, mean of 2 | 20 ns | time: 40 ns | 2x |
|  | worst: 1m/reset | 40 ns | time: 20 ns | **0.5x ▼** |
| **storm**<br>work | CPU/firing | 10 ns | time: 42 ns | 4.2x |
|  | p99 lateness | 1 µs | time: 1 µs | 1x |

### Durable jobs`,
		"| 50 ns | *tock, at-ease: 40 ns* | *0.8x* |", "Not from a full run of five rounds: fan-in/sqlite.\n" + endMarker + "\nafter\n",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("no %q at its place in:\n%s", want, got)
		}
	}
	for _, want := range []string{">CPU/firing (", ">p99 lateness (", ">tock<", ">time<", ">100<", ">1,000,000<", ">10 ns<"} {
		if !strings.Contains(read(t, docs, chartFile), want) {
			t.Errorf("the chart has no %q", want)
		}
	}
}

func TestBadInputNamesTheCauseAndChangesNothing(t *testing.T) {
	good := file(t, "Z80", made("storm", 1, 2))
	const reversed = endMarker + "\n" + beginMarker + "\n"
	for want, files := range map[string][]string{
		"cut.json: unexpected":    {write(t, "cut.json", `{"machine":`)},
		"not a file of benchmark": {write(t, "other.json", `{}`)},
		"no finished workload":    {file(t, "Z80")},
		"is from 6502":            {good, file(t, "6502")},
		"needs the line":          {good},
	} {
		docs := filepath.Dir(write(t, "performance.md", reversed))
		if err := report(docs, files); err == nil || !strings.Contains(err.Error(), want) || read(t, docs, "performance.md") != reversed {
			t.Errorf("got %v, want an error that says %q and no change", err, want)
		}
	}
}
