package fairness

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/fair"
)

// The rivals.
const (
	plain     = "plain"     // goroutines and nothing else
	gosched   = "gosched"   // runtime.Gosched at each checkpoint
	semaphore = "semaphore" // CPU tasks on all cores but one
)

// A runner is one contender's means of running tasks.
type runner struct {
	compute    doFunc // runs a task that computes
	serve      doFunc // runs a task that mostly waits
	checkpoint func(context.Context) error
	sleep      func(context.Context, time.Duration) error
	wait       func(context.Context, func() error) error
}

type doFunc = func(context.Context, func(context.Context) error) error

// contenders returns tock and the named rivals, each doing run.
func contenders(run func(*harness.Round, runner) error, rivals ...string) []harness.Contender {
	var all []harness.Contender
	for _, name := range slices.Concat([]string{harness.Tock}, rivals) {
		all = append(all, harness.Contender{Name: name, Run: func(r *harness.Round) error { return run(r, newRunner(name)) }})
	}
	return all
}

func newRunner(name string) runner {
	call := func(ctx context.Context, f func(context.Context) error) error { return f(ctx) }
	run := runner{
		compute:    call,
		serve:      call,
		checkpoint: func(context.Context) error { return nil },
		sleep:      func(_ context.Context, d time.Duration) error { time.Sleep(d); return nil },
		wait:       func(_ context.Context, f func() error) error { return f() },
	}
	switch name {
	case harness.Tock:
		s := fair.New()
		return runner{compute: s.Do, serve: s.Do, checkpoint: fair.Yield, sleep: fair.Sleep, wait: fair.Wait}
	case gosched:
		run.checkpoint = func(context.Context) error { runtime.Gosched(); return nil }
	case semaphore:
		slots := make(chan struct{}, max(runtime.GOMAXPROCS(0)-1, 1))
		run.compute = func(ctx context.Context, f func(context.Context) error) error {
			slots <- struct{}{}
			defer func() { <-slots }()
			return f(ctx)
		}
	}
	return run
}
