// Package durabletest tests an application's jobs without sleeping, on either store.
//
// Set up the queue as the application does, but do not call Run. [Drain] runs the
// handlers, and [Advance] makes time pass:
//
//	signUp(ctx, q, "ann") // enqueues a welcome, and a reminder in three days
//	durabletest.Drain(t, q)
//	// The welcome has been sent.
//	durabletest.Advance(t, q, 72*time.Hour)
//	durabletest.Drain(t, q)
//	// The reminder has been sent.
package durabletest

import (
	"context"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/testhook"
)

// patience is how long Drain may take. It is a variable for this package's tests.
var patience = time.Minute

// Drain runs the jobs that are due until none is, and returns once their outcomes are
// stored. That includes the jobs that they enqueue or release, and those of repeats. It
// also expires and prunes jobs, as Run would.
//
// It leaves what waits for time to pass: a retry's backoff, a rate and a hold. It also
// leaves paused jobs, and the kinds that q does not handle. A handler's error is no
// failure of the test.
//
// Drain fails the test if the store fails, if Run is going, or if jobs are still
// running or coming due after a minute.
func Drain(t testing.TB, q *durable.Queue) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := testhook.Drain(ctx, q)
	switch {
	case err != nil && ctx.Err() != nil:
		t.Fatalf("durabletest: jobs were still running or coming due after %v; does a handler block, or enqueue without end? (%v)", patience, err)
	case err != nil:
		t.Fatalf("durabletest: drain: %v", err)
	}
}

// Advance makes the store as if d had passed while no worker ran: for jobs, repeats,
// limits, holds and retention. It runs nothing. So a repeat gets one make-up run at the
// next Drain, however many instants d covers. To get each of them, advance and drain in steps.
//
// It moves every stored time back by d, and leaves the clock alone. So time.Now() is still
// the present for a job's due time, and a repeat's Instant is d earlier than its spec says.
// It changes all of the store's jobs: give each test a store of its own.
func Advance(t testing.TB, q *durable.Queue, d time.Duration) {
	t.Helper()
	if err := testhook.Advance(context.Background(), q, d); err != nil {
		t.Fatalf("durabletest: advance: %v", err)
	}
}
