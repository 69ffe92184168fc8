package durable

import (
	"context"
	"math"
	"time"

	"github.com/tocklib/tock/internal/retry"
)

const (
	forever    time.Duration = math.MaxInt64
	batchSize                = 1000    // the most jobs in one call to the store
	batchBytes               = 4 << 20 // the bytes after which one call to the store takes no more jobs
)

// A signal wakes one loop. One sent while the loop is busy is kept, so none is
// lost between the loop's look at the state and its sleep.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// clear drops a wake-up that is waiting.
func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// await waits up to d for c, and reports whether it came.
func await(ctx context.Context, c <-chan struct{}, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-c:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// waitForBatch waits a moment for enough to be true, looking again at each change.
// Short jobs that were claimed together end together, and without this the
// first of them would get a commit to itself.
func waitForBatch(ctx context.Context, change signal, enough func() bool) {
	for until := time.Now().Add(time.Millisecond); !enough() && await(ctx, change, time.Until(until)); {
		if time.Until(until) <= 0 {
			return
		}
	}
}

// A step does a loop's duty once. It returns when to do it again, counted from
// when it began: the store reads its clock early in a call, and a pause that
// began after the commit would be late by as much.
type step func(context.Context) (time.Duration, error)

// loop calls step, waits for the time that it returned or for wake, and repeats until
// ctx ends.
func (w *worker) loop(ctx context.Context, duty string, wake signal, step step) {
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		pause, err := step(ctx)
		if err != nil {
			failures++
			w.backOff(ctx, duty, failures, err)
			continue
		}
		failures = 0
		if pause -= time.Since(began); pause > 0 {
			await(ctx, wake, pause)
		}
	}
}

// backOff pauses after a failure of the store. It logs ever fewer of them, so
// that an outage does not flood the log.
func (w *worker) backOff(ctx context.Context, duty string, failures int, err error) {
	if ctx.Err() == nil && failures&(failures-1) == 0 {
		w.logger.ErrorContext(ctx, "durable: cannot "+duty, "error", err, "failures", failures)
	}
	await(ctx, nil, retry.Backoff(failures, 10*time.Millisecond, min(w.lease/8, time.Second)))
}

// bounded returns the context for a step's calls to the store, so that a
// connection that has silently died is given up.
func (w *worker) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(w.lease, 10*time.Second))
}

// rest keeps a loop from its next step for d, whatever wakes it.
func (w *worker) rest(ctx context.Context, d time.Duration) {
	if !w.stepped {
		await(ctx, nil, d)
	}
}
