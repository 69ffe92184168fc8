package tasks

import (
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

	// idleCPU has no ratio: without polling, all that it shows is the cost of measuring.
	idleCPU = harness.Metric{Name: "idle CPU a second", Unit: harness.Nanoseconds, Kind: harness.Fact}
)

// The workloads that use [Library.Open].
const (
	Delay = "delay-1m"
	Park  = "park-1m"
	Storm = "task-storm"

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
			Name: Park, About: "what tasks cost while they wait, and how late 1,000 more are",
			Size: load.Million, Default: true, QuickRounds: 1,
			Metrics: slices.Concat(metrics{bytesPerTask, load.MedianLate, goroutines, idleCPU}, load.Faults),
		},
		Can: opensFor(Park), Run: park, Extra: []string{"sleepers", "sleeping-workers", "polled-heap"},
	}, {
		Workload: workload{
			Name: Storm, About: "tasks scheduled in random order come due at a million a second",
			Size: load.Million, QuickRounds: 1, Metrics: load.StormMetrics(),
		},
		Can: opensFor(Storm), Run: storm,
	}, {
		Workload: workload{
			Name: someBlock, About: "200,000 tasks a second, in random order; one in 50 sleeps for 50 ms",
			Size: load.SomeBlockSize, Metrics: load.SomeBlockMetrics(),
		},
		Can: opensFor(someBlock), Run: fireSomeBlock,
	}, {
		Workload: workload{
			Name: "dispatch", About: "empty tasks due now, on 64 workers",
			Size: load.Million, Metrics: slices.Concat(perOp, metrics{harness.Lost}),
		},
		Can: func(l Library) bool { return l.Dispatch != nil }, Run: dispatch,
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

func fireSomeBlock(r *harness.Round, l Library) error {
	load.SomeBlock(r, l.Open(r.Context(), r.Size).Delay, l.Pace, false)
	return nil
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
