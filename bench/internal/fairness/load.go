package fairness

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	taskLength  = 50 * time.Millisecond
	stepLength  = 15 * time.Microsecond // between checkpoints
	sampleEvery = 32                    // steps, of which one is timed
)

// throughput is the work that was done, out of what all cores could have done. The
// work of waiters counts too: a contender that serves them more often has that much
// less time for its CPU tasks.
var throughput = harness.Metric{Name: "throughput", Unit: harness.Percent, Kind: harness.Gain}

// A pace is how many rounds of spin this machine does in a nanosecond. Work is
// counted, not timed, so that a task which loses the CPU does not progress.
type pace float64

func measurePace() pace {
	const rounds = 20_000
	best := time.Duration(math.MaxInt64)
	for n := 0; n < 500 || best == math.MaxInt64; n++ {
		batch, start := 1+n/500*1000, time.Now() // longer if the clock is too coarse
		spin(rounds * batch)
		if d := time.Since(start) / time.Duration(batch); d > 0 {
			best = min(best, d)
		}
	}
	return rounds / pace(best)
}

// work computes for d, if it has a core to itself.
func (p pace) work(d time.Duration) { spin(int(float64(p) * float64(d))) }

//go:noinline
func spin(rounds int) {
	x := uint64(1)
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	runtime.KeepAlive(x)
}

// A group runs tasks, each on a goroutine, and collects their errors.
type group struct {
	wg  sync.WaitGroup
	mu  sync.Mutex
	err error
}

func (g *group) start(ctx context.Context, do doFunc, f func(context.Context) error) {
	g.wg.Go(func() {
		if err := do(ctx, f); err != nil {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.err = errors.Join(g.err, err)
		}
	})
}

func (g *group) wait() error {
	g.wg.Wait()
	return g.err
}

// A load is a set of CPU tasks.
type load struct {
	pace     pace
	runner   runner
	deadline time.Time // at which they give up; zero for none

	group
	worked    atomic.Int64  // nanoseconds of work done, by CPU tasks once they end
	took      time.Duration // by run
	elsewhere time.Duration // CPU time of another process that counts as work

	sampled, samples atomic.Int64 // the length and number of the steps that were timed
}

func (l *load) task(ctx context.Context) error {
	var steps int64
	defer func() { l.worked.Add(steps * int64(stepLength)) }()
	for ; steps < int64(taskLength/stepLength); steps++ {
		// Tasks watch the clock themselves: under some rivals a timer would be seconds late.
		if !l.deadline.IsZero() && time.Until(l.deadline) <= 0 {
			break
		}
		if steps%sampleEvery == 0 {
			l.timedStep()
		} else {
			l.pace.work(stepLength)
		}
		if err := l.runner.checkpoint(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timedStep does a step of work and notes how long it took, unless it was interrupted.
func (l *load) timedStep() {
	start := time.Now()
	l.pace.work(stepLength)
	if took := time.Since(start); took > stepLength/2 && took < 2*stepLength {
		l.sampled.Add(int64(took))
		l.samples.Add(1)
	}
}

// run runs the round's CPU tasks, for at most limit unless that is zero.
func (l *load) run(r *harness.Round, limit time.Duration) error {
	start := time.Now()
	if limit > 0 {
		l.deadline = start.Add(limit)
	}
	for range r.Size {
		l.start(r.Context(), l.runner.compute, l.task)
	}
	err := l.wait()
	l.took = time.Since(start)
	return err
}

// reportThroughput reports the work that has been counted, after run. The speed of a
// shared machine drifts by more than contenders differ, so work is valued at the speed
// that the timed steps showed.
func (l *load) reportThroughput(r *harness.Round) {
	worked := float64(l.worked.Load())
	if n := l.samples.Load(); n > 0 {
		worked *= float64(l.sampled.Load()) / float64(n) / float64(stepLength)
	}
	cores := min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	r.Report(throughput, 100*(worked+float64(l.elsewhere))/float64(l.took)/float64(cores))
}

func newLoad(run runner) *load { return &load{pace: measurePace(), runner: run} }
