package timers

import "sync/atomic"

// A state is the word of a Timer that decides its outcome.
type state uint64

const (
	statePending state = 1 << 0
	stateFiled   state = 1 << 1
	stateKeyed   state = 1 << 2

	// stateCustom marks a Timer that cannot be reset without looking at its binding: it
	// has a tick of its own or a bubble's clock, or is no entry. Its deadline is no stamp.
	stateCustom state = 1 << 3

	oneStop  state = 1 << 4
	maxStops       = 7
	allStops       = maxStops * oneStop

	deadlineShift = 7
	allFlags      = 1<<deadlineShift - 1

	// farDeadline, after four and a half years, stands for every deadline from there on.
	// The shard keeps the real one.
	farDeadline = 1<<(64-deadlineShift) - 1
)

func (s state) pending() bool   { return s&statePending != 0 }
func (s state) filed() bool     { return s&stateFiled != 0 }
func (s state) keyed() bool     { return s&stateKeyed != 0 }
func (s state) custom() bool    { return s&stateCustom != 0 }
func (s state) deadline() int64 { return int64(s >> deadlineShift) }

// stops returns how often the entry has been stopped since the shard was last told.
func (s state) stops() uint64 { return uint64(s & allStops / oneStop) }

// stop is for a pending entry. If the count is full it begins again at one, and the
// caller must tell the shard of maxStops stops.
func (s state) stop() state {
	if s.stops() == maxStops {
		s &^= allStops
	}
	return s&^statePending + oneStop
}

func (s state) mayPostpone(deadline int64) bool {
	return s.filed() && s.deadline() <= deadline && deadline < farDeadline
}

func (s state) withDeadline(deadline int64) state {
	return s&allFlags | statePending | state(deadline)<<deadlineShift
}

func (s state) file(deadline int64) state {
	return s.withDeadline(min(deadline, farDeadline))&^stateKeyed | stateFiled
}

func (s state) unfile() state { return s & (stateCustom | allStops) }

func (s state) sweep() state {
	if !s.pending() {
		s = s.unfile()
	}
	return s &^ allStops
}

func (t *Timer) load() state {
	stepAtState(t)
	return state(atomic.LoadUint64(&t.state))
}

func (t *Timer) store(s state) { atomic.StoreUint64(&t.state, uint64(s)) }

func (t *Timer) compareAndSwap(old, next state) bool {
	stepAtState(t)
	return atomic.CompareAndSwapUint64(&t.state, uint64(old), uint64(next))
}

// change makes a transition that cannot be refused. It returns the state before.
func (t *Timer) change(transition func(state) state) state {
	for {
		old := t.load()
		if next := transition(old); next == old || t.compareAndSwap(old, next) {
			return old
		}
	}
}

// tryStop stops an entry whose state was old, if it is pending. It reports whether it was.
func (t *Timer) tryStop(old state) bool {
	for ; old.pending(); old = t.load() {
		if t.compareAndSwap(old, old.stop()) {
			if n := old.stops(); n == 0 || n == maxStops {
				t.shard().noteStop(t, n)
			}
			return true
		}
	}
	return false
}

// tryReset postpones or advances an entry whose state was old, unless that needs the lock.
// It returns the state before.
func (t *Timer) tryReset(old state, deadline int64) (_ state, ok bool) {
	for ; ; old = t.load() {
		switch next := old.withDeadline(deadline); {
		case old.mayPostpone(deadline):
			if next == old || t.compareAndSwap(old, next) {
				return old, true
			}
		case old.keyed() && deadline < farDeadline && t.loadAnchor().key() <= deadline:
			if t.compareAndSwap(old, next) {
				// The entry may have moved and come back to the same state, under a later key.
				if t.loadAnchor().key() > deadline {
					t.shard().refile(t)
				}
				return old, true
			}
		default:
			return old, false
		}
	}
}
