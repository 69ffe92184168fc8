package fair

import (
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/cpuyield"
)

// This file holds the rules that a running task goes by: when it reads the clock, when
// its turn ends and when it lets the runtime in. They are told the time, and take no lock.

const (
	// Yield reads the clock about once in checkInterval, and at least once in
	// longestStride calls.
	checkInterval = 10 * time.Microsecond
	longestStride = 64

	// In a synctest bubble the clock stands still while anything computes, so
	// there a turn also ends after this many checks that saw no time pass.
	frozenChecks = 256

	// frequentPausesFor is how long tasks pause frequently after one has come back from a
	// Wait that blocked: at least this long, and at most twice.
	frequentPausesFor = 10 * time.Millisecond
)

// nextStride returns how many calls of Yield should pass from one reading of the clock
// to the next, given that the last calls took elapsed.
func nextStride(calls int32, elapsed time.Duration) int32 {
	next := min(2*calls, longestStride)
	if budget := time.Duration(calls) * checkInterval; time.Duration(next)*elapsed > budget {
		return int32(max(budget/elapsed, 1))
	}
	return next
}

// turnOver reports whether the task must go through the queue to carry on.
func (a *allocator) turnOver(t *task, now time.Duration) bool {
	return max(now-t.began.load(), 0) >= t.turn.load() || a.displaced(t, now) || t.frozen.Load() >= frozenChecks
}

// displaced reports whether the task must give way to one that started without a free slot.
func (a *allocator) displaced(t *task, now time.Duration) bool {
	return now >= a.overcommit.deadline.load() && !t.brief.Load()
}

// A pauseRate says how often running tasks let the runtime in.
//
// The scheduler cannot see what a task in Wait is waiting for. Its timer, its input, or
// the goroutine that feeds its channel is noticed only at another task's pause, so its
// delay is the gap between pauses. Shorter gaps cost throughput, so they are used only
// while such waits keep ending.
type pauseRate struct {
	frequentUntil atomicTime
	procs         atomic.Int32 // GOMAXPROCS
}

// noteWait notes that a Wait has ended, after waited.
func (r *pauseRate) noteWait(now, waited time.Duration) {
	// The second test keeps writes rare, since every checkpoint reads this.
	if waited >= briefTurn && r.frequentUntil.load() < now+frequentPausesFor {
		r.frequentUntil.store(now + 2*frequentPausesFor)
	}
}

func (r *pauseRate) at(now time.Duration) cpuyield.Rate {
	if now < r.frequentUntil.load() {
		return cpuyield.Frequent(int(r.procs.Load()))
	}
	return cpuyield.Normal()
}
