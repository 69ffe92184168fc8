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

	// probe is a countdown that sends the next Yield to its checkpoint, and is
	// still there at the next round only if there was none.
	probe = math.MinInt32 / 2
)

// startWatchdog arms the watchdog for one round. It is called with s.mu held.
func (s *Scheduler) startWatchdog() {
	if s.watchdog == nil {
		s.watchdog = time.AfterFunc(watchInterval, s.reclaimSlots)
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

func (s *Scheduler) reclaimSlots() {
	now := s.lock()
	defer s.mu.Unlock()
	s.watchdog = nil
	if !s.anyQueued() {
		return
	}
	if silent := s.silent(now); len(silent) > 0 {
		blocked := len(silent) // a bubble's clock moves only when all are
		if !s.fakeClock {
			blocked = len(s.holders) - (cpuyield.Active() - 1)
		}
		for i, t := range silent {
			if t.waits.Load() > 0 {
				s.move(t, waiting, now) // sooner than its release could
			} else if i < blocked || now-t.silence >= longestSilence {
				s.move(t, slotless, now)
				s.counters.stalls++
				t.class.counters.stalls++
			}
		}
	}
	s.dispatch(now)
}

// silent returns the holders that have not called Yield since the last round,
// the longest silent first.
func (s *Scheduler) silent(now time.Duration) []*task {
	var silent []*task
	for _, t := range s.holders {
		if t.countdown.Swap(probe) == probe && t.yielding.Load() == 0 {
			silent = append(silent, t)
		} else {
			t.silence = now
		}
	}
	slices.SortFunc(silent, func(a, b *task) int { return cmp.Compare(a.silence, b.silence) })
	return silent
}
