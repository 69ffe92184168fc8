package timers

import (
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/epoch"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/wheel"
)

// A shard is an engine's shard of entries. Its methods need the lock held, unless they
// say otherwise.
type shard struct {
	engine.Shard[*Timer]
	set     *shardSet
	custom  state // that of its Wheel
	anchors anchorTable
	far     map[*Timer]int64 // deadlines that do not fit in a state, except Never

	recent recent
	sweeper
	lateness   histogram.Counts
	prefetched uintptr // keeps the compiler from dropping the loads of Prefetch
}

func newShard(w *Wheel) *shard {
	s := &shard{set: &w.shards, custom: w.custom}
	s.Init(&w.config, s, &s.lateness)
	s.anchors.binding = binding{wheel: w, shard: s}
	s.anchors.unfiled = newAnchor(&s.anchors.binding)
	s.recent.anchor = newAnchor(&s.anchors.binding)
	return s
}

// exact returns a deadline as the shard's entries keep it. It needs no lock.
func (s *shard) exact(now, deadline int64) int64 {
	if s.custom != 0 {
		return deadline
	}
	return epoch.ExactFrom(now, deadline)
}

// start files a new entry, which no other goroutine can see yet.
func (s *shard) start(t *Timer, now, deadline int64) {
	s.sweepForNewTimer()
	deadline = s.exact(now, deadline)
	if s.holdRecent(t, now, deadline) {
		return
	}
	t.state = uint64(s.custom.file(deadline))
	t.anchor = unsafe.Pointer(s.add(t, now, deadline))
}

// reset is Reset for an entry that is custom, or needs the lock. It needs no lock.
func (s *shard) reset(t *Timer, now, deadline int64) bool {
	if s.custom != 0 && deadline > now && !s.IsShort(time.Duration(deadline-now)) {
		if old, ok := t.tryReset(t.load(), deadline); ok {
			return old.pending()
		}
	}
	s = s.lockFor(t)
	defer s.Unlock()
	deadline = s.exact(now, deadline)
	return s.file(t, now, deadline).pending()
}

// fileStamp is Reset for a caller that has not read the clock, and so may be in a bubble. It
// reports false if t has no shard, or the alarm would have to be set. It needs no lock.
func (t *Timer) fileStamp(stamp int64) (old state, ok bool) {
	s := t.binding("Reset").shard
	if s == nil {
		return 0, false
	}
	s = s.lockFor(t)
	defer s.Unlock()
	if !s.ArmedBy(stamp) {
		return 0, false
	}
	return s.file(t, engine.LongAgo, stamp), true
}

// lockFor locks the shard of t, which was s a moment ago, and returns it.
//
// Entries that are reused for long would stay for ever on the shard where they began,
// however many Ps fight for it. So a caller that has had to wait moves its entry to another
// shard, if nothing in this one refers to it.
func (s *shard) lockFor(t *Timer) *shard {
	for mayMove := s.set.spreads; ; s = t.shard() {
		waited := !s.tryLock()
		if waited {
			s.lock()
		}
		if s.owns(t.loadAnchor()) {
			if st := t.load(); !waited || !mayMove || st.filed() || st.stops() > 0 {
				return s
			}
			t.storeAnchor(s.set.other(s).anchors.unfiled)
			mayMove = false
		}
		s.Unlock()
	}
}

// file makes an entry pending, with any deadline. It returns the state before.
func (s *shard) file(t *Timer, since, deadline int64) state {
	s.fileIfRecent(t)
	if t.load().filed() && !s.Holds(t.loadAnchor().page(), t) {
		panic(copied)
	}
	old := t.change(func(st state) state { return st.file(deadline) })
	if !old.filed() {
		t.storeAnchor(s.add(t, since, deadline))
		s.sweepForRefiling()
		return old
	}
	s.keepBy(t, since, deadline)
	if deadline < farDeadline {
		// A deadline that has moved earlier once is likely to do so again.
		a := t.loadAnchor()
		a.setKey(s.DueAt(a.page()))
		t.change(func(st state) state { return st | stateKeyed })
	}
	return old
}

// keepBy moves a filed entry that is not keyed, unless its page is looked at by the deadline.
func (s *shard) keepBy(t *Timer, since, deadline int64) {
	s.forgetFar(t)
	if n := t.loadAnchor().page(); s.DueAt(n) <= deadline && deadline < farDeadline {
		s.Hasten(since, deadline)
	} else {
		s.RemoveEach([]*Timer{t}, []wheel.Page{n})
		t.storeAnchor(s.add(t, since, deadline))
	}
}

// refile mends rule 2 after an advance that may have broken it. It needs no lock.
func (s *shard) refile(t *Timer) {
	s = s.lockFor(t)
	defer s.Unlock()
	if st := t.change(unkey); st.filed() && s.isIn(t, t.loadAnchor().page()) {
		s.keepBy(t, engine.LongAgo, s.deadline(t, st))
	}
}

func unkey(st state) state { return st &^ stateKeyed }

// release lets go of an entry for good, unless it is pending. It needs no lock.
func (s *shard) release(t *Timer) bool {
	s.lock()
	defer s.Unlock()
	s.fileIfRecent(t)
	old := t.load()
	if old.pending() {
		return false
	}
	if old.filed() {
		s.RemoveEach([]*Timer{t}, []wheel.Page{t.loadAnchor().page()})
		s.forgetFar(t)
	}
	s.stopped.Add(old.stops())
	t.storeAnchor(s.anchors.binding.wheel.unstarted) // the stop list may still have it
	t.store(s.custom)
	return true
}

// add puts an entry in a page, and returns the anchor that it must be given.
func (s *shard) add(t *Timer, since, deadline int64) *anchor {
	if deadline >= farDeadline && deadline != wheel.Never {
		if s.far == nil {
			s.far = map[*Timer]int64{}
		}
		s.far[t] = deadline
	}
	return s.anchors.of(s.Add(since, deadline, t).Page())
}

func (s *shard) forgetFar(t *Timer) {
	if s.far != nil {
		delete(s.far, t)
		if len(s.far) == 0 {
			s.far = nil // a map does not shrink
		}
	}
}

// deadline returns the deadline of a filed entry that has the given state.
func (s *shard) deadline(t *Timer, st state) int64 {
	if st.deadline() < farDeadline {
		return st.deadline()
	}
	if deadline, ok := s.far[t]; ok {
		return deadline
	}
	return wheel.Never
}

// isIn reports whether t knows itself to be in page n. If its user has overwritten
// it, the page's pointer is stale, and is dropped.
func (s *shard) isIn(t *Timer, n wheel.Page) bool {
	a := t.loadAnchor()
	return s.owns(a) && a.page() == n && t.load().filed()
}

func (s *shard) owns(a *anchor) bool { return a != nil && a.binding() == &s.anchors.binding }

// overdue returns how long the first callback that waits for a worker has been due.
func (s *shard) overdue() time.Duration {
	now, current := clock.ReadSurely()
	if current != s.Config().Clock {
		return 0
	}
	return s.Overdue(now, func(t *Timer) int64 {
		if st := t.load(); st.pending() {
			return s.settled(s.deadline(t, st), now)
		}
		return wheel.Never
	})
}
