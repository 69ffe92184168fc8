package fair

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/internal/cpuyield"
)

// The watchdog takes slots back from tasks that have stopped calling Yield. It
// runs only while tasks are queued.
//
// A silent task is either blocked or computing. Taking the slot of the first
// kind is pure gain; taking that of the second oversubscribes the CPU. The
// runtime will not say which a goroutine is, but it counts those that can run: if
// they are fewer than the holders, some holders are blocked. Unmanaged goroutines
// can hide that, so after longestSilence the slot is taken regardless.
const (
	watchInterval  = time.Millisecond
	longestSilence = 50 * time.Millisecond

	// noYieldMarker is a countdown that sends the next Yield to its checkpoint, and is
	// still there at the next round only if there was none.
	noYieldMarker = math.MinInt32 / 2
)

// startWatchdog arms the watchdog for one round. It is called with s.mu held.
func (s *Scheduler) startWatchdog() {
	if s.watchdog == nil {
		s.watchdog = time.AfterFunc(watchInterval, s.watchdogRound)
	}
}

// stopWatchdog calls off a round that has not begun, so that an idle scheduler leaves
// no timer: one left in a synctest bubble would never fire. It is called with s.mu
// held.
func (s *Scheduler) stopWatchdog() {
	if s.watchdog != nil && s.watchdog.Stop() {
		s.watchdog = nil
	}
}

// watchdogRound is the function of the watchdog's timer.
func (s *Scheduler) watchdogRound() {
	now := s.lock()
	defer s.mu.Unlock()
	s.watchdog = nil
	if !s.anyQueued() {
		return
	}
	if silent := s.silent(now); len(silent) > 0 {
		runnable := 0 // a bubble's clock moves only when all are blocked
		if !s.fakeClock {
			runnable = cpuyield.Active() - 1 // without this goroutine
		}
		s.reclaim(silent, runnable, now)
	}
	s.dispatch(now)
}

// reclaim takes slots from silent holders, given how many goroutines in the process are
// running or ready to.
func (a *allocator) reclaim(silent []*task, runnable int, now time.Duration) {
	blocked := len(a.holders) - runnable
	for i, t := range silent {
		if t.waits.Load() > 0 {
			a.move(t, waiting, now) // sooner than its release could
		} else if i < blocked || now-t.silence >= longestSilence {
			a.move(t, slotless, now)
			a.counters.stalls++
			t.class.counters.stalls++
		}
	}
}

// silent returns the holders that have not called Yield since the last round,
// the longest silent first.
func (a *allocator) silent(now time.Duration) []*task {
	var silent []*task
	for _, t := range a.holders {
		if t.countdown.Swap(noYieldMarker) == noYieldMarker && t.yielding.Load() == 0 {
			silent = append(silent, t)
		} else {
			t.silence = now
		}
	}
	slices.SortFunc(silent, func(a, b *task) int { return cmp.Compare(a.silence, b.silence) })
	return silent
}
