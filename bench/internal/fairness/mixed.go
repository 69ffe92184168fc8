package fairness

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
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
	p99Delay    = harness.Metric{Name: "p99 delay", Unit: harness.Nanoseconds, Kind: harness.Cost}
	medianDelay = harness.Metric{Name: "median delay", Unit: harness.Nanoseconds, Kind: harness.Cost, Detail: true}

	worstP99Delay = harness.Metric{Name: "p99, worst round", Unit: harness.Nanoseconds, Kind: harness.Worst}
	// overUnmanaged is the managed waiters' p99 over that of unmanaged ones in the same round.
	overUnmanaged = harness.Metric{Name: "p99 over unmanaged, worst round", Unit: harness.Times, Kind: harness.Worst}

	mixedMetrics     = []harness.Metric{p99Delay, medianDelay, throughput, harness.Early}
	mixedWaitMetrics = []harness.Metric{p99Delay, worstP99Delay, overUnmanaged, medianDelay, throughput, harness.Early}
)

// A waitFunc waits for the next of a waiter's delays, and returns when that was due.
type waitFunc func(context.Context) (due time.Time, err error)

// A waitKind makes the waitFunc of one waiter. What it starts ends with ctx.
type waitKind func(ctx context.Context, run runner, delay func() time.Duration) waitFunc

// ownSleep waits in the contender's own way of sleeping.
func ownSleep(_ context.Context, run runner, delay func() time.Duration) waitFunc {
	return func(ctx context.Context) (time.Time, error) {
		d := delay()
		due := time.Now().Add(d)
		return due, run.sleep(ctx, d)
	}
}

// timeSleep waits in time.Sleep.
func timeSleep(_ context.Context, run runner, delay func() time.Duration) waitFunc {
	return func(ctx context.Context) (time.Time, error) {
		d := delay()
		due := time.Now().Add(d)
		return due, run.wait(ctx, func() error { time.Sleep(d); return nil })
	}
}

// fedChannel waits on a channel, to which an unmanaged goroutine sends after each sleep.
func fedChannel(ctx context.Context, run runner, delay func() time.Duration) waitFunc {
	dues := make(chan time.Time)
	go func() {
		for {
			d := delay()
			due := time.Now().Add(d)
			time.Sleep(d)
			select {
			case dues <- due:
			case <-ctx.Done():
				return
			}
		}
	}()
	return func(ctx context.Context) (due time.Time, err error) {
		err = run.wait(ctx, func() error { due = <-dues; return nil })
		return due, err
	}
}

// fedPipe is fedChannel with a pipe, for which the runtime must poll as for a socket.
func fedPipe(ctx context.Context, run runner, delay func() time.Duration) waitFunc {
	r, w, err := os.Pipe()
	if err != nil {
		return func(context.Context) (time.Time, error) { return time.Time{}, err }
	}
	origin := time.Now()
	go func() {
		defer r.Close()
		defer w.Close()
		for buf := make([]byte, 8); ctx.Err() == nil; {
			d := delay()
			binary.NativeEndian.PutUint64(buf, uint64(time.Since(origin)+d))
			time.Sleep(d)
			if _, err := w.Write(buf); err != nil {
				return // the reader then fails too
			}
		}
	}()
	buf := make([]byte, 8)
	return func(ctx context.Context) (time.Time, error) {
		err := run.wait(ctx, func() error { _, err := io.ReadFull(r, buf); return err })
		return origin.Add(time.Duration(binary.NativeEndian.Uint64(buf))), err
	}
}

// mixed measures how late waiting tasks are back at work, beside CPU tasks.
type mixed struct {
	kind     waitKind
	allocate bool
	limit    time.Duration
	// unmanaged adds half as many waiters again, which are plain goroutines and do no
	// work. They meet the same noise as the others, so the two can be compared.
	unmanaged bool
}

func (m mixed) run(r *harness.Round, run runner) error {
	l := newLoad(run)
	l.allocate = m.allocate
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r.Begin()

	var tasks, probes waiterSet
	tasks.start(ctx, run, m.kind, waiters, func() {
		l.pace.work(burst)
		l.worked.Add(int64(burst))
	})
	if m.unmanaged {
		probes.start(ctx, newRunner(plain), m.kind, waiters/2, func() {})
	}
	err := l.run(r, m.limit)
	tasks.over.Store(true)
	probes.over.Store(true)
	if err := errors.Join(err, tasks.wait(), probes.wait()); err != nil {
		return err
	}

	delays := tasks.sortedDelays()
	early, _ := slices.BinarySearch(delays, 0)
	p99 := float64(harness.Quantile(delays, 0.99))
	r.Report(p99Delay, p99)
	r.Report(medianDelay, float64(harness.Quantile(delays, 0.5)))
	l.reportThroughput(r)
	r.Report(harness.Early, float64(early))
	if m.unmanaged {
		r.Report(worstP99Delay, p99)
		r.Report(overUnmanaged, p99/float64(max(harness.Quantile(probes.sortedDelays(), 0.99), 1)))
	}
	return nil
}

// A waiterSet is a group of tasks that wait for 1-10 ms and work, by turns.
type waiterSet struct {
	group
	over   atomic.Bool
	delays [][]time.Duration // of each waiter
}

// start starts n waiters, and returns once all have begun.
func (s *waiterSet) start(ctx context.Context, run runner, kind waitKind, n int, work func()) {
	var begun sync.WaitGroup
	begun.Add(n)
	s.delays = make([][]time.Duration, n)
	for i := range n {
		random := rand.New(rand.NewPCG(uint64(n), uint64(i)))
		wait := kind(ctx, run, func() time.Duration {
			return time.Millisecond + time.Duration(random.Int64N(int64(9*time.Millisecond)))
		})
		s.delays[i] = make([]time.Duration, 0, 1024)
		s.group.start(ctx, run.serve, func(ctx context.Context) error {
			begun.Done()
			for {
				due, err := wait(ctx)
				if err != nil {
					return err
				}
				s.delays[i] = append(s.delays[i], time.Since(due))
				if s.over.Load() {
					return nil
				}
				work()
			}
		})
	}
	begun.Wait()
}

func (s *waiterSet) sortedDelays() []time.Duration {
	all := slices.Concat(s.delays...)
	slices.Sort(all)
	return all
}
