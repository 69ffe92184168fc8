package sched

import (
	"time"
	"weak"

	"github.com/tocklib/tock/internal/engine"
)

const (
	// sweepMask rounds the time at which an idle key is forgotten up to a multiple
	// of 67 ms, so that keys share a timer.
	sweepMask = 1<<26 - 1

	// sweepBatch is the most keys that are forgotten under one hold of the lock.
	sweepBatch = 1024
)

// find returns the state of key, or nil if it has none.
func (l *Limiter[K]) find(key K, hash uint64, now int64) *keyState {
	e := l.keys.find(key, hash)
	if e == nil {
		return nil
	}
	if e.unused() && e.forgetAt() <= now { // The sweep's timing must make no difference.
		l.keys.remove(e)
		return nil
	}
	return &e.keyState
}

func (l *Limiter[K]) create(key K, hash uint64) *keyState {
	e := l.keys.add(key, hash)
	e.limiter, e.owner, e.limit = l, e, &l.limit
	return &e.keyState
}

// forgetWhenIdle forgets an unused key, now or once that changes nothing.
func (e *keyEntry[K]) forgetWhenIdle() {
	l, at := e.limiter, e.forgetAt()
	if at == 0 { // The clock need not be read.
		l.keys.remove(e)
		return
	}
	now := l.g.config.Clock.Now()
	switch {
	case at <= now:
		l.keys.remove(e)
	case at|sweepMask == engine.Never: // The key is held for ever.
	case e.sweepAt == 0 || at|sweepMask < e.sweepAt:
		e.sweepAt = at | sweepMask
		l.addToSweep(e, now)
	}
}

// addToSweep puts e in the sweep at e.sweepAt.
//
// The sweep's timer is not in the group's queue, which must be empty when the group
// is idle. It refers to the Limiter weakly, so that a Limiter and its Group can be
// collected while a key is on hold for a day.
func (l *Limiter[K]) addToSweep(e *keyEntry[K], now int64) {
	at := e.sweepAt
	if l.sweeps == nil {
		l.sweeps = map[int64][]*keyEntry[K]{}
	}
	others := l.sweeps[at]
	l.sweeps[at] = append(others, e)
	if others != nil {
		return
	}
	limiter := weak.Make(l)
	time.AfterFunc(time.Duration(at-now), func() {
		if l := limiter.Value(); l != nil {
			l.sweep(at)
		}
	})
}

// sweep looks at the keys that were idle, and to be forgotten by the given time. It
// takes the lock itself.
func (l *Limiter[K]) sweep(at int64) {
	queue := &l.g.queue
	queue.Lock()
	defer queue.Unlock()
	entries := l.sweeps[at]
	delete(l.sweeps, at)
	if len(l.sweeps) == 0 {
		l.sweeps = nil // A map does not shrink.
	}
	for i, e := range entries {
		if i%sweepBatch == sweepBatch-1 {
			queue.Yield()
		}
		if e.sweepAt != at {
			continue
		}
		e.sweepAt = 0
		if e.unused() {
			e.forgetWhenIdle()
		}
	}
}
