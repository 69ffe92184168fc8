package harness_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tocklib/tock/bench/internal/harness"
)

var (
	cost = harness.Metric{Name: "cost", Unit: harness.Nanoseconds, Kind: harness.Cost}
	pid  = harness.Metric{Name: "pid", Unit: harness.Count, Kind: harness.Fact}

	sink *[64]byte
)

func contender(name string, value func(*harness.Round) (float64, error)) harness.Contender {
	return harness.Contender{Name: name, Run: func(r *harness.Round) error {
		v, err := value(r)
		r.Report(cost, v)
		if os.Getenv("TURNS") != "" {
			r.Report(pid, float64(os.Getpid()))
		}
		return err
	}}
}

func fixed(name string, v float64, err error) harness.Contender {
	return contender(name, func(*harness.Round) (float64, error) { return v, err })
}

// turn reports how many rounds of any contender came before it.
func turn(*harness.Round) (float64, error) {
	before, err := os.ReadFile(os.Getenv("TURNS"))
	return float64(len(before)), errors.Join(err, os.WriteFile(os.Getenv("TURNS"), append(before, '.'), 0o600))
}

func workloads() []harness.Workload {
	extra := fixed("extra", 1, nil)
	extra.Extra, extra.Reference = true, true
	all := []harness.Workload{
		{Name: "pair/a", Default: true, Contenders: []harness.Contender{
			fixed("tock", 100, nil), fixed("slow", 420, nil), fixed("fast", 80, nil), extra,
		}},
		{Name: "pair/b", Size: 7, Contenders: []harness.Contender{
			contender("tock", func(r *harness.Round) (float64, error) { return float64(r.Size), nil }),
		}},
		{Name: "grid/small/add", About: "toys", Cell: true, Contenders: []harness.Contender{fixed("tock", 10, nil), fixed("rival", 80, nil)}},
		{Name: "grid/small/drop", Cell: true, Contenders: []harness.Contender{fixed("tock", 10, nil), fixed("rival", 20, nil)}},
		{Name: "grid/large/add", Cell: true, Contenders: []harness.Contender{fixed("tock", 200, nil), fixed("rival", 100, nil)}},
		{Name: "loop", Size: 1_000_000, Contenders: []harness.Contender{contender("tock", func(r *harness.Round) (float64, error) {
			batches := 0
			r.TimeBatches(r.Size, func() int {
				batches++
				return r.Size / 10
			})
			return float64(batches), nil
		})}},
		{Name: "turns", Contenders: []harness.Contender{contender("tock", turn), contender("slow", turn)}},
		{Name: "trouble", Contenders: []harness.Contender{
			fixed("tock", 1, nil),
			fixed("absent", 0, harness.Skip("no database")),
			fixed("broken", 0, errors.New("out of cheese")),
			{Name: "crash", Run: func(*harness.Round) error { panic("on fire") }},
		}},
		{Name: "helped", Contenders: []harness.Contender{
			contender("tock", func(r *harness.Round) (float64, error) {
				out, err := r.Helper("length", "four").Output()
				n, _ := strconv.Atoi(string(out))
				return float64(n), err
			}),
			contender("careless", func(r *harness.Round) (float64, error) {
				cmd := r.Helper("linger", os.Getenv("ADDRESS"))
				out, _ := cmd.StdoutPipe()
				if err := cmd.Start(); err != nil {
					return 0, err
				}
				_, err := bufio.NewReader(out).ReadString('\n')
				return 0, err
			}),
		}, Helpers: map[string]func([]string) error{
			"length": func(args []string) error { _, err := fmt.Print(len(args[0])); return err },
			"linger": func(args []string) error {
				conn, err := net.Dial("tcp", args[0])
				if err != nil {
					return err
				}
				fmt.Println("connected")
				_, err = io.ReadAll(conn)
				return err
			},
		}},
		{Name: "allocate", Contenders: []harness.Contender{{Name: "tock", Run: func(r *harness.Round) error {
			r.PerOp(100_000, func() {
				for range 200_000 {
					sink = new([64]byte)
				}
			})
			runtime.KeepAlive(sink)
			return nil
		}}}},
	}
	for i := range all {
		all[i].Section = "toys"
		all[i].Metrics = []harness.Metric{cost, pid, harness.TimePerOp, harness.BytesPerOp, harness.AllocsPerOp}
	}
	return all
}

func TestMain(m *testing.M) {
	harness.Child(workloads())
	os.Exit(m.Run())
}

func command(t *testing.T, wantStatus int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if status := harness.Command(t.Context(), workloads(), args, &out, &errs); status != wantStatus {
		t.Fatalf("%q: exit status %d, want %d\n%s", args, status, wantStatus, &errs)
	}
	return out.String(), errs.String()
}

func results(t *testing.T, args ...string) harness.Results {
	t.Helper()
	path := filepath.Join(t.TempDir(), "results.json")
	command(t, 0, append(args, "-json", path)...)
	r, err := harness.ReadResults(path)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func tocks(t *testing.T, m harness.Metric, args ...string) float64 {
	t.Helper()
	v, ok := results(t, append(args, "-contenders", "tock", "-rounds", "1")...).Workloads[0].Entries[0].Value(m)
	if !ok {
		t.Fatalf("%q: no %s", args, m.Name)
	}
	return v
}

func mustMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, p := range patterns {
		if !regexp.MustCompile(p).MatchString(text) {
			t.Errorf("no %q in:\n%s", p, text)
		}
	}
}

func TestTableAdmitsLossesButNotToTockItself(t *testing.T) {
	stdout, _ := command(t, 0, "-workloads", "pair/a", "-rounds", "1")
	mustMatch(t, stdout, regexp.QuoteMeta(`
workload  metric  tock    beside               ratio
pair/a    cost    100 ns  slow         420 ns  4.2x
                          fast         80 ns   0.8x (tock loses)
                          tock, extra  1 ns    0.01x
`))
}

func TestGridShowsItsMeanAndItsWorstCell(t *testing.T) {
	stdout, _ := command(t, 0, "-workloads", "grid", "-rounds", "1")
	mustMatch(t, stdout, `grid/small/drop +cost +10 ns +rival +20 ns +2x\n`,
		`grid +cost, mean of 3 +27.1 ns +rival +54.3 ns +2x\n +worst: large/add +200 ns +rival +100 ns +0.5x \(tock loses\)`)
}

func TestTimedLoopCoversMuchOfWhatIsPendingHoweverShortItsTime(t *testing.T) {
	const warmUp, timed = 3, 5 // tenths of what is pending
	values, err := harness.Measure(t.Context(), harness.Workload{Name: "loop"}, "tock", harness.Options{LoopTime: 1})
	if batches := values[cost.Name]; err != nil || batches != warmUp+timed {
		t.Errorf("%v batches and the error %v, want %d", batches, err, warmUp+timed)
	}
}

func TestContendersTakeTurnsInProcessesOfTheirOwn(t *testing.T) {
	t.Setenv("TURNS", filepath.Join(t.TempDir(), "turns"))
	if err := os.WriteFile(os.Getenv("TURNS"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r := results(t, "-full", "-workloads", "turns")
	var turns []float64
	pids := map[float64]bool{float64(os.Getpid()): true}
	for _, e := range r.Workloads[0].Entries {
		for _, round := range e.Rounds {
			turns = append(turns, round[cost.Name])
			pids[round[pid.Name]] = true
		}
	}
	if want := []float64{0, 2, 4, 6, 8, 1, 3, 5, 7, 9}; !slices.Equal(turns, want) {
		t.Errorf("turns = %v, want %v", turns, want)
	}
	if len(pids) != 11 {
		t.Errorf("%d processes, want one for the command and 10 for the rounds", len(pids))
	}
}

func TestFlagsPickWhatRuns(t *testing.T) {
	for args, want := range map[string]string{
		"":                                 "pair/a:tock pair/a:slow pair/a:fast",
		"-contenders extra,tock":           "pair/a:tock pair/a:extra",
		"-workloads pair/a":                "pair/a:tock pair/a:slow pair/a:fast pair/a:extra",
		"-workloads pair -contenders tock": "pair/a:tock pair/b:tock",
		"-workloads toys -contenders fast": "pair/a:fast",
		"-full -contenders absent":         "trouble:absent",
	} {
		var got []string
		for _, w := range results(t, strings.Fields(args+" -rounds 1")...).Workloads {
			for _, e := range w.Entries {
				got = append(got, w.Name+":"+e.Contender)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q ran %v, want %s", args, got, want)
		}
	}
}

func TestRoundGetsItsSettings(t *testing.T) {
	for args, want := range map[string]float64{"-workloads pair/b": 7, "-workloads pair/b -size 12": 12} {
		if got := tocks(t, cost, strings.Fields(args)...); got != want {
			t.Errorf("%q: got %v, want %v", args, got, want)
		}
	}
}

func TestPerOpCountsAllocations(t *testing.T) {
	allocs := tocks(t, harness.AllocsPerOp, "-workloads", "allocate")
	bytes := tocks(t, harness.BytesPerOp, "-workloads", "allocate")
	if allocs != 2 || bytes != 128 {
		t.Errorf("%v allocations and %v bytes an operation, want 2 and 128", allocs, bytes)
	}
}

func TestWrongUseNamesTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-sise 5":                            `(?s)not defined: -sise.*-size n`,
		"-size -1":                           `cannot be negative`,
		"pair":                               `unexpected argument "pair".*-workloads`,
		"-workloads pai":                     `unknown workload "pai"`,
		"-workloads turns -contenders fast":  `no contender "fast"`,
		"-workloads turns -cpuprofile p.out": `one workload and one contender`,
	} {
		stdout, stderr := command(t, 2, strings.Fields(args)...)
		mustMatch(t, stderr, want)
		mustMatch(t, stdout, `^$`)
	}
}

func TestListShowsEveryWorkload(t *testing.T) {
	stdout, _ := command(t, 0, "-list")
	mustMatch(t, stdout, `toys +pair/a +tock,slow,fast,extra`, `toys +pair/b +tock`)
}

func TestFailedContenderFailsTheRunButNotTheOthers(t *testing.T) {
	stdout, stderr := command(t, 1, "-workloads", "trouble", "-rounds", "2")
	mustMatch(t, stdout, `cost +1 ns`, "on absent skipped: no database", "on broken failed: out of cheese", "on crash failed")
	mustMatch(t, stderr, "panic: on fire")
}

func TestUnwritableJSONFailsBeforeTheRun(t *testing.T) {
	_, stderr := command(t, 1, "-json", filepath.Join(t.TempDir(), "missing", "r.json"))
	mustMatch(t, stderr, `^bench: open .*r\.json`)
}

func TestInterruptedRunSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stderr strings.Builder
	if status := harness.Command(ctx, workloads(), nil, io.Discard, &stderr); status != 1 {
		t.Errorf("exit status %d, want 1", status)
	}
	mustMatch(t, stderr.String(), "bench: interrupted")
}

func TestCPUProfileIsWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cpu.out")
	command(t, 0, "-workloads", "allocate", "-rounds", "1", "-cpuprofile", path)
	if data, err := os.ReadFile(path); err != nil || !strings.HasPrefix(string(data), "\x1f\x8b") {
		t.Errorf("no gzipped profile: %d bytes, %v", len(data), err)
	}
}

func TestHelperGetsItsArguments(t *testing.T) {
	if got := tocks(t, cost, "-workloads", "helped"); got != 4 {
		t.Errorf("the helper answered %v, want 4", got)
	}
}

func TestHelperEndsWithItsRound(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	t.Setenv("ADDRESS", listener.Addr().String())
	command(t, 0, "-workloads", "helped", "-contenders", "careless", "-rounds", "1")
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil { // it blocks while the helper lives
		t.Error("the helper's connection is still open")
	}
}
