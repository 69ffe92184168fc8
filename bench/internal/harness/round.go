package harness

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// A Round is one turn of one contender. Its methods are for the goroutine that
// runs [Contender.Run].
type Round struct {
	// Size is how much to do: the number of timers, tasks or jobs.
	Size int
	// Full is set in a full run, when a workload may take longer to be steadier.
	Full bool

	loopTime time.Duration
	ctx      context.Context
	workload *Workload
	profile  *bytes.Buffer // nil unless a CPU profile is taken
	values   Values
}

// Values are one round's figures, by the name of the metric.
type Values map[string]float64

// Context returns a context that ends with the round.
func (r *Round) Context() context.Context { return r.ctx }

// LoopTime returns about how long a round that times a loop goes on.
func (r *Round) LoopTime() time.Duration { return r.loopTime }

// Report records the round's value of m, in m's unit. A contender need not
// report every metric. Report panics if m is not one of the workload's or v is
// not finite.
func (r *Round) Report(m Metric, v float64) {
	if !slices.ContainsFunc(r.workload.Metrics, func(have Metric) bool { return have.Name == m.Name }) {
		panic(fmt.Sprintf("harness: workload %s has no metric %q", r.workload.Name, m.Name))
	}
	if math.IsNaN(v) || math.IsInf(v, 0) {
		panic(fmt.Sprintf("harness: workload %s reported %v for %q", r.workload.Name, v, m.Name))
	}
	r.values[m.Name] = v
}

// Begin marks the end of the round's set-up: it collects the garbage and drops
// what a CPU profile has seen so far. Calling it is optional.
func (r *Round) Begin() {
	runtime.GC()
	if r.profile != nil {
		pprof.StopCPUProfile()
		r.profile.Reset()
		_ = pprof.StartCPUProfile(r.profile) // fails only if one is being taken
	}
}

// PerOp calls [Round.Begin], then times f, which does ops operations, and
// reports [TimePerOp], [BytesPerOp] and [AllocsPerOp].
func (r *Round) PerOp(ops int, f func()) {
	r.PerCountedOp(func() int {
		f()
		return ops
	})
}

// PerCountedOp is [Round.PerOp] for a function that returns how many it did.
func (r *Round) PerCountedOp(f func() (ops int)) {
	r.Begin()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	ops := f()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)

	// Rounding keeps a stray allocation from turning "none" into a vast ratio.
	n := float64(ops)
	r.Report(TimePerOp, float64(elapsed)/n)
	r.Report(BytesPerOp, math.Round(float64(after.TotalAlloc-before.TotalAlloc)/n))
	r.Report(AllocsPerOp, math.Round(float64(after.Mallocs-before.Mallocs)/n*100)/100)
}

// Helper returns a command, not yet started, that runs the function of that
// name in [Workload.Helpers] in a new process. Its standard error is the
// round's, and its standard input and output are the caller's to connect. The
// process is killed when the round ends. Helper panics if the name is unknown.
func (r *Round) Helper(name string, args ...string) *exec.Cmd {
	if r.workload.Helpers[name] == nil {
		panic(fmt.Sprintf("harness: workload %s has no helper %q", r.workload.Name, name))
	}
	cmd := request{Workload: r.workload.Name, Helper: name, Args: args}.command(r.ctx)
	cmd.Stderr = os.Stderr
	return cmd
}

// A SkipError says why a contender cannot run here.
type SkipError struct{ Reason string }

func (e *SkipError) Error() string { return "skipped: " + e.Reason }

// Skip returns the error for a contender that cannot run here, such as one that
// needs a database. The table gives the reason, and the run does not fail.
func Skip(reason string) error { return &SkipError{reason} }
