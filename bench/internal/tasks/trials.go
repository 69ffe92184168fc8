package tasks

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

type (
	trial    = load.Trial[Library]
	workload = harness.Workload
	metrics  = []harness.Metric
)

var (
	perOp = metrics{harness.TimePerOp, harness.BytesPerOp, harness.AllocsPerOp}

	bytesPerTask = harness.Metric{Name: "bytes/task", Unit: harness.Bytes, Kind: harness.Cost}
	goroutines   = harness.Metric{Name: "goroutines", Unit: harness.Count, Kind: harness.Cost}
	untilWait    = harness.Metric{Name: "until Wait returns", Unit: harness.Nanoseconds, Kind: harness.Cost}

	// idleCPU has no ratio: without polling, all that it shows is the cost of measuring.
	idleCPU = harness.Metric{Name: "idle CPU a second", Unit: harness.Nanoseconds, Kind: harness.Fact}
)

// The workloads that use [Library.Open].
const (
	Delay  = "delay-1m"
	Park   = "park-1m"
	Storm  = "task-storm"
	Cancel = "cancel-1m"

	someBlock = "task-some-block"
)

func opensFor(name string) func(Library) bool {
	return func(l Library) bool { return l.Open != nil && (l.Only == nil || slices.Contains(l.Only, name)) }
}

func trials() []trial {
	all := []trial{{
		Workload: workload{
			Name: Delay, About: "schedule tasks due in 100-160 s",
			Size: load.Million, Default: true, QuickRounds: 1, Metrics: perOp,
		},
		Can: opensFor(Delay), Run: delay,
	}, {
		Workload: workload{
			Name: "jobs", About: "an operation schedules three jobs, at 5, 1 and 3 s",
			Size: 100_000, Metrics: perOp,
		},
		Can: func(l Library) bool { return l.Jobs != nil }, Run: jobs,
	}, {
		Workload: workload{
			Name: Park, About: "what tasks cost while they wait, and how late 1,000 more are",
			Size: load.Million, Default: true, QuickRounds: 1,
			Metrics: slices.Concat(metrics{bytesPerTask, goroutines, idleCPU, load.MedianLate}, load.Faults),
		},
		Can: opensFor(Park), Run: park, Extra: []string{"sleepers", "sleeping-workers", "polled-heap"},
	}, {
		Workload: workload{
			Name: Storm, About: "tasks scheduled in random order come due at a million a second",
			Size: load.Million, Default: true, QuickRounds: 1, Metrics: load.StormMetrics(),
		},
		Can: opensFor(Storm), Run: storm,
	}, {
		Workload: workload{
			Name: someBlock + "/in-order", About: "200,000 tasks a second; one in 50 sleeps for 50 ms",
			Size: load.SomeBlockSize, Metrics: load.SomeBlockMetrics(),
		},
		Can: opensFor(someBlock), Run: fireSomeBlock(true),
	}, {
		Workload: workload{
			Name: someBlock + "/random", About: "the same, scheduled in random order",
			Size: load.SomeBlockSize, Metrics: load.SomeBlockMetrics(),
		},
		Can: opensFor(someBlock), Run: fireSomeBlock(false),
	}, {
		Workload: workload{
			Name: "dispatch", About: "empty tasks due now, on 64 workers",
			Size: load.Million, Metrics: slices.Concat(perOp, metrics{harness.Lost}),
		},
		Can: func(l Library) bool { return l.Dispatch != nil }, Run: dispatch,
	}, {
		Workload: workload{
			Name: Cancel, About: "cancel the context of pending tasks",
			Size: load.Million, Metrics: metrics{untilWait},
		},
		Can: opensFor(Cancel), Run: cancelAll,
	}}
	for i := range all {
		all[i].Section = "tasks"
	}
	return all
}

func delay(r *harness.Round, l Library) error {
	delays := load.FarDelays(r.Size)
	g := l.Open(r.Context(), r.Size)
	r.PerOp(r.Size, func() { g.DelayAll(delays) })
	return nil
}

func jobs(r *harness.Round, l Library) error {
	loop := l.Jobs(r.Context(), []*Job{{5 * time.Second}, {time.Second}, {3 * time.Second}})
	r.PerOp(r.Size, func() { loop(r.Size) })
	return nil
}

func park(r *harness.Round, l Library) error {
	delays := load.FarDelays(r.Size)
	memoryBefore, goroutinesBefore := harness.LiveMemory(), runtime.NumGoroutine()
	g := l.Open(r.Context(), r.Size)
	g.DelayAll(delays)
	r.Report(bytesPerTask, float64(harness.LiveMemory()-memoryBefore)/float64(r.Size))
	r.Report(goroutines, float64(runtime.NumGoroutine()-goroutinesBefore))

	const rest = 250 * time.Millisecond
	before := harness.Used()
	time.Sleep(rest)
	r.Report(idleCPU, float64(harness.Used().CPU-before.CPU)/rest.Seconds())

	// These get a group of their own. Behind the parked tasks, sleeping workers
	// would not come to them for minutes.
	probes := load.Volley{Count: min(r.Size, 1000), Span: 100 * time.Millisecond, Pace: l.Pace}
	o := probes.Fire(r, l.Open(r.Context(), probes.Count).Delay)
	r.Report(load.MedianLate, o.Quantile(0.5))
	o.ReportFaults(r)
	runtime.KeepAlive(g)
	runtime.KeepAlive(delays)
	return nil
}

func storm(r *harness.Round, l Library) error {
	load.Storm(r, l.Open(r.Context(), r.Size).Delay, l.Pace)
	return nil
}

func fireSomeBlock(inOrder bool) func(*harness.Round, Library) error {
	return func(r *harness.Round, l Library) error {
		load.SomeBlock(r, l.Open(r.Context(), r.Size).Delay, l.Pace, inOrder)
		return nil
	}
}

func dispatch(r *harness.Round, l Library) error {
	loop, err := l.Dispatch(r.Context())
	if err != nil {
		return err
	}
	var ran int
	r.PerOp(r.Size, func() { ran, err = loop(r.Size) })
	r.Report(harness.Lost, float64(r.Size-ran))
	return err
}

func cancelAll(r *harness.Round, l Library) error {
	ctx, cancel := context.WithCancel(r.Context())
	g := l.Open(ctx, r.Size)
	g.DelayAll(load.FarDelays(r.Size))
	r.Begin()
	start := load.Now()
	cancel()
	g.Wait()
	r.Report(untilWait, float64(load.Now()-start))
	return nil
}
