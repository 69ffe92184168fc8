package tock

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/wheel"
)

// A shardKind is what the timers of a shard do when they fire.
type shardKind uint8

const (
	callsBack shardKind = iota // call a function of the user's, with the lock released
	sends                      // send on a channel, under the lock
	ticks                      // call a Ticker's function, under the lock
)

// A timerShard is a shard whose entries are the Timers themselves. Its methods need
// the lock held, unless they say otherwise.
type timerShard struct {
	engine.Shard[*Timer]
	set     *shardSet
	kind    shardKind
	custom  state // stateCustom, if its timers need that
	anchors anchorTable
	far     map[*Timer]int64 // deadlines that do not fit in a state, except Never

	recent recentTimers
	sweeper
	prefetched uintptr // keeps the compiler from dropping the loads of Prefetch
}

func newTimerShard(set *shardSet, config *engine.Config, kind shardKind) *timerShard {
	s := &timerShard{set: set, kind: kind}
	s.Init(config, s)
	if !config.IsDefault() {
		s.custom = stateCustom
	}
	s.anchors.binding.shard = s
	s.anchors.unfiled = newAnchor(&s.anchors.binding)
	s.recent.anchor = newAnchor(&s.anchors.binding)
	return s
}

// start files a new timer, which no other goroutine can see yet.
func (s *timerShard) start(t *Timer, now int64, d time.Duration) {
	s.sweepForNewTimer()
	if d <= 0 && s.kind == sends {
		t.anchor = unsafe.Pointer(s.anchors.unfiled)
		s.sendAtOnce(t)
		return
	}
	deadline := s.Deadline(now, d)
	if s.holdRecent(t, now, d, deadline) {
		return
	}
	t.state = uint64(s.custom.file(deadline))
	t.anchor = unsafe.Pointer(s.add(t, now, deadline))
}

// stop is Stop for a timer that may be custom, or not filed. It needs no lock.
func (s *timerShard) stop(t *Timer) bool {
	s.Config().CheckBubble(timerName)
	if old := t.tryStop(); old.filed() || s.kind != sends {
		return old.pending()
	}
	// The value may be in the channel, or about to be sent by whoever holds the lock.
	s.Lock()
	defer s.Unlock()
	return t.tryStop().pending() || retract(t.action.channel())
}

// reset is Reset for a timer that is custom, or cannot be postponed. It needs no lock.
func (s *timerShard) reset(t *Timer, now int64, d time.Duration) bool {
	if s.custom != 0 && d > 0 {
		if old, ok := t.tryPostpone(t.load(), s.Config().Deadline(now, d)); ok {
			return old.pending()
		}
	}
	s = s.lockFor(t)
	unreceived := s.kind == sends && retract(t.action.channel())
	var old state
	if d <= 0 && s.kind == sends {
		old = s.unfile(t)
		s.sendAtOnce(t)
	} else {
		old = s.file(t, now, s.Deadline(now, d))
	}
	s.Unlock()
	return old.pending() || unreceived
}

// lockFor locks the shard of t, which was s a moment ago, and returns it.
//
// Timers that are reused for long would stay for ever on the shard where they began,
// however many Ps fight for it. So a caller that has had to wait moves its timer to another
// shard, if nothing in this one refers to it. Channel timers stay, since Stop relies on
// their shard's lock.
func (s *timerShard) lockFor(t *Timer) *timerShard {
	for mayMove := s.kind == callsBack && s.set.spreads; ; s = t.shard() {
		waited := !s.TryLock()
		if waited {
			s.Lock()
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

// sendAtOnce fires an idle timer, so that its channel is ready on return, as in
// package time.
func (s *timerShard) sendAtOnce(t *Timer) {
	s.Lateness.Observe(0)
	offer(t.action.channel(), time.Now())
}

// release lets go of a timer for good, unless it is pending. It needs no lock.
func (s *timerShard) release(t *Timer) bool {
	s.Lock()
	defer s.Unlock()
	if t.load().pending() {
		return false
	}
	s.stopped.Add(s.unfile(t).stops())
	atomic.StoreUint64(&t.state, 0)
	t.storeAnchor(nil) // the stop list may still have it
	return true
}

// file makes a timer pending, with any deadline. It returns the state before.
func (s *timerShard) file(t *Timer, now, deadline int64) state {
	old := t.load()
	for !t.compareAndSwap(old, old.file(deadline)|s.custom) {
		old = t.load()
	}
	switch {
	case !old.filed():
		t.storeAnchor(s.add(t, now, deadline))
		s.sweepForRefiling()
	case !s.isRecent(t) && s.DueAt(t.loadAnchor().page()) <= deadline && deadline < farDeadline:
		s.forgetFar(t) // and it can stay where it is
	default:
		s.remove(t)
		t.storeAnchor(s.add(t, now, deadline))
	}
	return old
}

// unfile makes a timer idle. It returns the state before.
func (s *timerShard) unfile(t *Timer) state {
	old := t.load()
	for !t.compareAndSwap(old, old.unfile()) {
		old = t.load()
	}
	if old.filed() {
		s.remove(t)
	}
	return old
}

// add puts a timer in a page, and returns the anchor that it must be given.
func (s *timerShard) add(t *Timer, now, deadline int64) *anchor {
	if deadline >= farDeadline && deadline != wheel.Never {
		if s.far == nil {
			s.far = map[*Timer]int64{}
		}
		s.far[t] = deadline
	}
	return s.anchors.of(s.Add(now, deadline, t).Page())
}

// remove takes a timer out of its page.
func (s *timerShard) remove(t *Timer) {
	if s.isRecent(t) {
		return
	}
	s.RemoveEach([]*Timer{t}, []wheel.Page{t.loadAnchor().page()})
	s.forgetFar(t)
}

func (s *timerShard) forgetFar(t *Timer) {
	if s.far != nil {
		delete(s.far, t)
		if len(s.far) == 0 {
			s.far = nil // a map does not shrink
		}
	}
}

// deadline returns the deadline of a filed timer that has the given state.
func (s *timerShard) deadline(t *Timer, st state) int64 {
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
func (s *timerShard) isIn(t *Timer, n wheel.Page) bool {
	a := t.loadAnchor()
	return s.owns(a) && a.page() == n && t.load().filed()
}

func (s *timerShard) owns(a *anchor) bool { return a != nil && a.binding() == &s.anchors.binding }

// Deadlines is for the wheel.
func (s *timerShard) Deadlines(n wheel.Page, timers []*Timer, deadlines []int64) {
	for i, t := range timers {
		deadlines[i] = int64(t.load())
	}
	for i, t := range timers {
		if s.isIn(t, n) {
			deadlines[i] = s.deadline(t, state(deadlines[i]))
		} else {
			deadlines[i] = wheel.Gone
		}
	}
}

// Moved gives a timer the anchor of its new page.
func (s *timerShard) Moved(t *Timer, to wheel.Place) { t.storeAnchor(s.anchors.of(to.Page())) }

// Prefetch is for the wheel.
func (s *timerShard) Prefetch(timers []*Timer) {
	var sum uintptr
	for _, t := range timers {
		sum += uintptr(t.load())
	}
	if s.kind == callsBack {
		for _, t := range timers {
			sum += engine.PrefetchFunc(t.action.function())
		}
	}
	s.prefetched = sum
}

// Expire fires a timer that has left its page, unless it was stopped or postponed.
func (s *timerShard) Expire(t *Timer, from wheel.Page, now int64) {
	if !s.isIn(t, from) {
		return
	}
	var old state
	var deadline int64
	for won := false; !won; won = t.compareAndSwap(old, old.unfile()) {
		old = t.load()
		deadline = s.deadline(t, old)
		if old.pending() && deadline > now {
			t.storeAnchor(s.add(t, now, deadline))
			return
		}
	}
	s.forgetFar(t)
	if !old.pending() {
		return
	}
	s.CountFiring(deadline)
	switch s.kind {
	case callsBack:
		s.Call(t.action.function())
	case sends:
		offer(t.action.channel(), time.Now())
	case ticks:
		t.action.function()()
	}
}
