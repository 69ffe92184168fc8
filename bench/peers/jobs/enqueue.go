package jobs

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	callers     = 64
	enqueueTime = time.Second
	forever     = time.Duration(math.MaxInt64)
)

// enqueueFrom has that many goroutines each enqueue one due job after another.
func enqueueFrom(goroutines int) func(trial) error {
	return func(t trial) error {
		q, err := t.open(t.Context(), t.address, settings{})
		if err != nil {
			return err
		}
		defer q.close()
		enqueueOne := func(int) error { return q.enqueue(t.Context(), []time.Time{{}}) }

		// The first calls make the connections and prepare the statements.
		warmUp, err := callConcurrently(goroutines, 4*goroutines, forever, enqueueOne)
		if err != nil {
			return err
		}
		t.Begin()
		start := time.Now()
		calls, err := callConcurrently(goroutines, t.Size, enqueueTime, enqueueOne)
		if err != nil {
			return err
		}
		t.Report(jobsEnqueued, float64(calls)/time.Since(start).Seconds())
		stored, _, err := q.count(t.Context())
		t.Report(harness.Lost, float64(warmUp+calls-stored))
		return err
	}
}

// callConcurrently calls f with each number below n, from that many goroutines,
// until the time is up. It returns how many calls it made.
func callConcurrently(goroutines, n int, limit time.Duration, f func(i int) error) (int, error) {
	var (
		group sync.WaitGroup
		next  atomic.Int64
	)
	errs, start := make([]error, goroutines), time.Now()
	for g := range goroutines {
		group.Go(func() {
			for errs[g] == nil && time.Since(start) < limit {
				i := int(next.Add(1)) - 1
				if i >= n {
					return
				}
				errs[g] = f(i)
			}
		})
	}
	group.Wait()
	return min(int(next.Load()), n), errors.Join(errs...)
}
