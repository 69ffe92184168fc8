package tock

import "sync/atomic"

// A state is the one word of a Timer that Stop, Reset, the sweep and firing all
// change by compare-and-swap. Whoever wins decides the timer's outcome.
//
// A timer is in one of three conditions:
//
//	idle      in no page of the wheel
//	pending   filed in a page, and will fire
//	stopped   still filed, but will not fire
//
// These are all the transitions. Only the first two are made without the shard's lock.
//
//	stop      pending            → stopped   and counts one more stop
//	postpone  pending or stopped → pending   with a deadline that is no earlier
//	file      any                → pending   with any deadline, moving it if it must
//	unfile    pending or stopped → idle      on firing, or when a stopped one comes due
//	sweep     stopped            → idle      and any other stays; the count goes to the shard
//
// They keep three rules.
//
//  1. While the lock is free, a timer is in a page, or among the shard's recentTimers,
//     exactly if its state says filed.
//  2. It is filed under a key no later than its deadline. So postponing need not tell
//     the wheel, which finds the new deadline when the old one comes.
//  3. If it counts any stop, it is on the shard's stop list, or the Stop that counted
//     the first is about to put it there. So it is swept soon, and listed only once
//     however often it is stopped meanwhile.
type state uint64

const (
	statePending state = 1 << 0
	stateFiled   state = 1 << 1

	// stateCustom marks a timer that cannot be reset without looking at its binding:
	// it has a tick of its own or a bubble's clock, or no shard.
	stateCustom state = 1 << 2

	oneStop  state = 1 << 3
	maxStops       = 7
	allStops       = maxStops * oneStop

	deadlineShift = 6

	// farDeadline, after some nine years, stands for every deadline from there on.
	// The shard keeps the real one.
	farDeadline = 1<<(64-deadlineShift) - 1
)

func (s state) pending() bool   { return s&statePending != 0 }
func (s state) filed() bool     { return s&stateFiled != 0 }
func (s state) custom() bool    { return s&stateCustom != 0 }
func (s state) deadline() int64 { return int64(s >> deadlineShift) }

// stops returns how often the timer has been stopped since the shard was last told.
func (s state) stops() uint64 { return uint64(s & allStops / oneStop) }

// stop is for a pending timer. If the count is full it begins again at one, and the
// caller must tell the shard of maxStops stops.
func (s state) stop() state {
	if s.stops() == maxStops {
		s &^= allStops
	}
	return s&^statePending + oneStop
}

// postpone reports false if the timer must be filed instead.
func (s state) postpone(deadline int64) (state, bool) {
	return s.withDeadline(deadline), s.filed() && s.deadline() <= deadline && deadline < farDeadline
}

func (s state) file(deadline int64) state {
	return s.withDeadline(min(deadline, farDeadline)) | stateFiled
}

func (s state) withDeadline(deadline int64) state {
	return s&(1<<deadlineShift-1) | statePending | state(deadline)<<deadlineShift
}

func (s state) unfile() state { return s & (stateCustom | allStops) }

func (s state) sweep() state {
	if !s.pending() {
		s = s.unfile()
	}
	return s &^ allStops
}

func (t *Timer) load() state { return state(atomic.LoadUint64(&t.state)) }

func (t *Timer) compareAndSwap(old, next state) bool {
	return atomic.CompareAndSwapUint64(&t.state, uint64(old), uint64(next))
}

// tryStop stops a pending timer. It needs no lock. It returns the state before.
func (t *Timer) tryStop() state {
	for {
		old := t.load()
		if !old.pending() {
			return old
		}
		if t.compareAndSwap(old, old.stop()) {
			if n := old.stops(); n == 0 || n == maxStops {
				t.shard().noteStop(t, n)
			}
			return old
		}
	}
}

// tryPostpone gives a timer whose state was old a new deadline, unless that needs the
// lock. It returns the state before.
func (t *Timer) tryPostpone(old state, deadline int64) (state, bool) {
	for {
		next, ok := old.postpone(deadline)
		if !ok || next == old || t.compareAndSwap(old, next) {
			return old, ok
		}
		old = t.load()
	}
}
