package sched

import (
	"time"
	"weak"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/rate"
)

// sweepMask rounds the time at which an idle key is forgotten up to a multiple
// of 67 ms, so that keys share a timer.
const sweepMask = 1<<26 - 1

// forgetAt returns the time from which an unused key is the same as a new one.
func (k *keyState) forgetAt() int64 {
	return max(k.holdUntil, k.spacedUntil(engine.Never), k.limit.rate().FullAt(k.bucket))
}

// forgetStarts makes a key that could have been forgotten like a new one.
func (k *keyState) forgetStarts() {
	k.bucket = rate.Bucket{}
	k.lastStart.Store(0)
}

// forgetWhenIdle forgets an unused key, now or once that changes nothing.
func (k *keyState) forgetWhenIdle() {
	l, at := k.limiter, k.forgetAt()
	var now int64
	if at > 0 { // Otherwise the clock need not be read.
		now = l.g.now()
	}
	switch {
	case at <= now:
		k.forget()
	case at|sweepMask == engine.Never: // The key is held for ever.
	case k.sweepAt <= now || at|sweepMask < k.sweepAt:
		k.sweepAt = at | sweepMask
		l.addToSweep(k, now)
	}
}

func (k *keyState) forget() {
	l, inSweep := k.limiter, k.sweepAt != 0
	l.table.remove(k.slot)
	*k = keyState{}
	if !inSweep {
		l.spareKeys.put(k)
	}
}

// addToSweep puts k in the sweep at k.sweepAt.
//
// The sweep's timer is not in the group's queue, which must be empty when the group
// is idle. It refers to the Limiter weakly, so that a Limiter and its Group can be
// collected while a key is on hold for a day.
func (l *limiter) addToSweep(k *keyState, now int64) {
	at := k.sweepAt
	if l.sweeps == nil {
		l.sweeps = map[int64][]*keyState{}
	}
	others := l.sweeps[at]
	l.sweeps[at] = append(others, k)
	if others != nil {
		return
	}
	self := weak.Make(l)
	time.AfterFunc(time.Duration(at-now), func() {
		if l := self.Value(); l != nil {
			l.sweep(at)
		}
	})
}

// sweep looks at the keys that were idle, and to be forgotten by the given time. It
// takes the lock itself.
func (l *limiter) sweep(at int64) {
	queue := &l.g.queue
	queue.Lock()
	defer queue.Unlock()
	keys := l.sweeps[at]
	delete(l.sweeps, at)
	if len(l.sweeps) == 0 {
		l.sweeps = nil // A map does not shrink.
	}
	for i, k := range keys {
		if i%lockedBatch == lockedBatch-1 {
			queue.Yield()
		}
		if k.sweepAt == at && k.unused() {
			k.forgetWhenIdle()
		}
	}
}
