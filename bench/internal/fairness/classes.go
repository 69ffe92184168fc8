package fairness

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/fair"
)

var (
	heavyShare  = harness.Metric{Name: "share of the heavy class", Unit: harness.Percent, Kind: harness.Fact}
	longestStop = harness.Metric{Name: "longest stop", Unit: harness.Nanoseconds, Kind: harness.Cost}
	timePerTurn = harness.Metric{Name: "time/turn", Unit: harness.Nanoseconds, Kind: harness.Cost}
)

func percent(part, rest int64) float64 { return 100 * float64(part) / float64(max(part+rest, 1)) }

// shares runs a few tasks of weight 3 beside many of weight 1.
func shares(r *harness.Round, run runner) error {
	const window = time.Second
	pace := measurePace()
	r.Begin()
	deadline := time.Now().Add(window)
	heavy := &load{pace: pace, runner: run, length: window, deadline: deadline}
	light := &load{pace: pace, runner: run, length: window, deadline: deadline}
	heavy.add(r.Context(), run.class(3), 4)
	light.add(r.Context(), run.class(1), r.Size)
	err := errors.Join(heavy.wait(), light.wait())
	r.Report(heavyShare, percent(heavy.worked.Load(), light.worked.Load()))
	return err
}

// manyClasses measures a class of weight 100 from when many of weight 1 arrive.
type manyClasses struct {
	length time.Duration // of the one task of each light class
}

func (m manyClasses) run(r *harness.Round, run runner) error {
	const (
		alone  = 50 * time.Millisecond
		window = 2200 * time.Millisecond // on two cores, a turn for each of 2,000
	)
	pace := measurePace()
	r.Begin()
	arrival := time.Now().Add(alone)
	light := &load{pace: pace, runner: run, length: m.length, deadline: arrival.Add(window)}

	var (
		heavy           group
		worked, longest time.Duration
	)
	heavy.start(r.Context(), run.class(100), func(ctx context.Context) error {
		for last := time.Now(); last.Before(light.deadline); {
			pace.work(stepLength)
			if err := run.checkpoint(ctx); err != nil {
				return err
			}
			now := time.Now()
			if now.After(arrival) {
				worked += stepLength
				longest = max(longest, now.Sub(last))
			}
			last = now
		}
		return nil
	})
	time.Sleep(time.Until(arrival))
	for range r.Size {
		light.add(r.Context(), run.class(1), 1)
	}
	err := errors.Join(heavy.wait(), light.wait())
	r.Report(longestStop, float64(longest))
	r.Report(heavyShare, percent(int64(worked), light.worked.Load()))
	return err
}

// nextTask times the passing of one slot among tasks that do nothing else, and that
// are spread over the given number of classes. Zero is a class for each.
func nextTask(name string, classes int) harness.Contender {
	const turns = 300_000
	return harness.Contender{Name: name, Reference: name != harness.Tock, Run: func(r *harness.Round) error {
		s := fair.New(fair.WithSlots(1), fair.WithSlice(1)) // every checkpoint ends a turn
		all := make([]*fair.Class, r.Size)
		if classes > 0 {
			all = make([]*fair.Class, classes)
		}
		for i := range all {
			all[i] = s.NewClass("", 1+i%10)
		}

		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		var (
			tasks group
			taken atomic.Int64 // turns since the last task arrived
			full  atomic.Bool
			start time.Time
			took  time.Duration
		)
		for i := range r.Size {
			tasks.start(ctx, all[i%len(all)].Do, func(ctx context.Context) error {
				for fair.Yield(ctx) == nil {
					if !full.Load() {
						continue
					}
					if taken.Add(1) == turns {
						took = time.Since(start)
						cancel()
					}
				}
				return nil
			})
		}
		for st := s.Stats(); st.Running+st.Pending < r.Size; st = s.Stats() {
			time.Sleep(time.Millisecond)
		}
		r.Begin()
		start = time.Now()
		full.Store(true)
		tasks.wg.Wait() // those that never had a turn return the context's error
		r.Report(timePerTurn, float64(took)/turns)
		return r.Context().Err()
	}}
}
