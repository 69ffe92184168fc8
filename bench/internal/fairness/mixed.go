package fairness

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	waiters     = 64
	burst       = 20 * time.Microsecond // of a waiter
	crowdWindow = 2 * time.Second
)

var (
	p99Delay     = harness.Metric{Name: "p99 delay", Unit: harness.Nanoseconds, Kind: harness.Cost}
	mixedMetrics = []harness.Metric{p99Delay, throughput, harness.Early}
)

// mixed measures how late waiting tasks are back at work, beside CPU tasks.
type mixed struct {
	inWait bool // they wait in time.Sleep, not in the contender's own way of sleeping
	limit  time.Duration
}

func (m mixed) run(r *harness.Round, run runner) error {
	l := newLoad(run)
	sleep := run.sleep
	if m.inWait {
		sleep = func(ctx context.Context, d time.Duration) error {
			return run.wait(ctx, func() error { time.Sleep(d); return nil })
		}
	}
	r.Begin()

	var (
		tasks    group
		begun    sync.WaitGroup
		over     atomic.Bool
		byWaiter [waiters][]time.Duration
	)
	begun.Add(waiters)
	for i := range byWaiter {
		random := rand.New(rand.NewPCG(waiters, uint64(i)))
		byWaiter[i] = make([]time.Duration, 0, 1024)
		tasks.start(r.Context(), run.serve, func(ctx context.Context) error {
			begun.Done()
			for {
				d := time.Millisecond + time.Duration(random.Int64N(int64(9*time.Millisecond)))
				due := time.Now().Add(d)
				err := sleep(ctx, d)
				byWaiter[i] = append(byWaiter[i], time.Since(due))
				if err != nil || over.Load() {
					return err
				}
				l.pace.work(burst)
				l.worked.Add(int64(burst))
			}
		})
	}
	begun.Wait()
	err := l.run(r, m.limit)
	over.Store(true)
	if err := errors.Join(err, tasks.wait()); err != nil {
		return err
	}

	delays := slices.Concat(byWaiter[:]...)
	slices.Sort(delays)
	early, _ := slices.BinarySearch(delays, 0)
	r.Report(p99Delay, float64(harness.Quantile(delays, 0.99)))
	l.reportThroughput(r)
	r.Report(harness.Early, float64(early))
	return nil
}
