package fair_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/internal/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const (
	ms = time.Millisecond
	us = time.Microsecond
)

var policies = []fair.Policy{fair.Fair, fair.FIFO, fair.Waitness}

type doer interface {
	Do(context.Context, func(context.Context) error) error
}

// A sim runs tasks in a synctest bubble, where computing is played by sleeping
// with the slot held, so that every figure is the same on every machine.
type sim struct {
	*fair.Scheduler
	t      *testing.T
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// simulate calls f in a bubble, then ends its tasks and checks that none left
// anything behind.
func simulate(t *testing.T, f func(*testing.T, *sim), opts ...fair.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &sim{Scheduler: fair.New(opts...), t: t}
		s.ctx, s.cancel = context.WithCancel(t.Context())
		f(t, s)
		s.stop()
		wantIdle(t, s.Scheduler)
	})
}

// start starts a task, and returns once it is running or queued.
func (s *sim) start(d doer, f func(context.Context) error) {
	s.wg.Go(func() {
		if err := d.Do(s.ctx, f); err != nil && s.ctx.Err() == nil {
			s.t.Errorf("Do: %v", err)
		}
	})
	synctest.Wait()
}

func (s *sim) stop() {
	s.cancel()
	s.wg.Wait()
}

const step = 50 * us

// compute plays d of work, with a checkpoint after each step.
func compute(ctx context.Context, d time.Duration) error {
	for ; d > 0; d -= step {
		time.Sleep(min(d, step))
		if err := fair.Yield(ctx); err != nil {
			return err
		}
	}
	return nil
}

// repeat returns a task that calls f until it fails or the context ends.
func repeat(f func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for ctx.Err() == nil {
			if err := f(ctx); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
}

// A meter measures the tasks that it is the body of. Read it after sim.stop.
type meter struct {
	mu      sync.Mutex
	worked  time.Duration
	longest time.Duration // that a task was held up in one call
}

func (m *meter) add(worked, heldUp time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.worked += worked
	m.longest = max(m.longest, heldUp)
}

// hog computes for ever.
func (m *meter) hog(ctx context.Context) error {
	return repeat(func(ctx context.Context) error {
		start := time.Now()
		err := compute(ctx, step)
		m.add(step, time.Since(start)-step)
		return err
	})(ctx)
}

// waiter sleeps and computes by turns, for ever.
func (m *meter) waiter(sleep, burst time.Duration) func(context.Context) error {
	return repeat(func(ctx context.Context) error {
		start := time.Now()
		if err := fair.Sleep(ctx, sleep); err != nil {
			return err
		}
		m.add(burst, time.Since(start)-sleep)
		return compute(ctx, burst)
	})
}

func forever(ctx context.Context) error { return new(meter).hog(ctx) }

func nothing(context.Context) error { return nil }

func wantIdle(t *testing.T, s *fair.Scheduler) {
	t.Helper()
	if st := s.Stats(); st.Running != 0 || st.Pending != 0 || st.Waiting != 0 || st.Slotless != 0 || st.Overdue != 0 {
		t.Errorf("left over: %+v", st)
	}
}

func eachPolicy(t *testing.T, f func(*testing.T, fair.Option)) {
	for _, p := range policies {
		t.Run(p.String(), func(t *testing.T) { f(t, fair.WithPolicy(p)) })
	}
}

func setProcs(t *testing.T, n int) {
	if runtime.GOARCH == "wasm" && n > 1 {
		t.Skip("wasm has one P")
	}
	old := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(old) })
}

// spin computes for d on the real clock.
func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}

// eventually waits on the real clock until cond holds.
func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !cond(); time.Sleep(ms) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
