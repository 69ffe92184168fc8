package timers

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// A Waiter picks the delays of one timer, task or goroutine, and records its firings. That
// costs every contender the same: one reading of the clock, and no write that is shared.
type Waiter struct {
	due      time.Duration
	least    time.Duration
	spread   load.Picker
	firings  atomic.Int64
	lateness []atomic.Int64 // of its latest firings; nil in most of a crowd
}

// sampled is the most waiters that have their lateness kept. That gives thousands of
// figures, and few cache misses that are the measuring's own.
const sampled = 256

// newWaiters returns n waiters with delays from least to most, which are first due at
// random times within the longest delay.
func newWaiters(n int, least, most time.Duration) []Waiter {
	const kept = 512 // which is more than one waiter fires in a round
	waiters, random, now := make([]Waiter, n), load.Seeded(), load.Now()
	for i := range waiters {
		w := &waiters[i]
		w.due, w.least = now+time.Duration(random.Int64N(int64(most))), least
		w.spread = load.SeededPicker(int((most-least)/time.Microsecond), random.Uint64())
		if i%(1+n/sampled) == 0 {
			w.lateness = make([]atomic.Int64, kept)
		}
	}
	return waiters
}

// First returns the delay until the waiter is first due.
func (w *Waiter) First() time.Duration { return max(w.due-load.Now(), 0) }

// Next records a firing, and returns a random delay.
func (w *Waiter) Next() time.Duration {
	now, d := w.fired(), w.least+time.Duration(w.spread.Next())*time.Microsecond
	w.due = now + d
	return d
}

// NextInPhase records a firing, and returns the delay until the next tick. It drops those
// that it has missed.
func (w *Waiter) NextInPhase() time.Duration {
	now := w.fired()
	for w.due += w.least; w.due <= now; {
		w.due += w.least
	}
	return w.due - now
}

// Ticked records a firing, given the value from a ticker, which is when that was due.
func (w *Waiter) Ticked(due time.Time) {
	w.due = load.At(due)
	w.fired()
}

func (w *Waiter) fired() time.Duration {
	now, n := load.Now(), w.firings.Add(1)
	if w.lateness != nil {
		w.lateness[n%int64(len(w.lateness))].Store(int64(now - w.due))
	}
	return now
}

// measureFirings reports firingMetrics, over a stretch of time in which the waiters go on.
func measureFirings(r *harness.Round, waiters []Waiter) error {
	counts := func() []int64 {
		all := make([]int64, len(waiters))
		for i := range waiters {
			all[i] = waiters[i].firings.Load()
		}
		return all
	}
	r.Begin()
	time.Sleep(r.LoopTime())
	before, used := counts(), harness.Used()
	time.Sleep(4 * r.LoopTime())
	for giveUp := load.Now() + time.Minute; waiters[0].firings.Load() < before[0]+2; time.Sleep(tickPeriod) {
		if load.Now() > giveUp {
			return errors.New("a waiter has stopped firing")
		}
	}
	cpu, after := harness.Used().CPU-used.CPU, counts()

	var firings int64
	var offsets []time.Duration
	for i := range waiters {
		firings += after[i] - before[i]
		kept := int64(len(waiters[i].lateness))
		for n := max(before[i], after[i]-kept) + 1; n < after[i]; n++ {
			offsets = append(offsets, time.Duration(waiters[i].lateness[n%kept].Load()))
		}
	}
	late := load.NewLateness(offsets)
	r.Report(load.CPUPerFiring, float64(cpu)/float64(firings))
	r.Report(load.P99Late, late.Quantile(0.99))
	r.Report(harness.Early, float64(late.Early))
	return nil
}
