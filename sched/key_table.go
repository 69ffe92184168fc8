package sched

import (
	"maps"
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

// A keyEntry is the state of a key, with what is needed to forget it.
type keyEntry[K comparable] struct {
	keyState
	limiter *Limiter[K]
	key     K
	sweepAt int64 // of the sweep that will look at it; zero if none will
}

// find returns the state of key, or nil if it has none.
func (l *Limiter[K]) find(key K, now int64) *keyState {
	e := l.keys.entries[key]
	if e == nil {
		return nil
	}
	if e.unused() && e.forgetAt() <= now { // The sweep's timing must make no difference.
		e.forget()
		return nil
	}
	return &e.keyState
}

func (l *Limiter[K]) create(key K) *keyState {
	e := &keyEntry[K]{limiter: l, key: key}
	e.owner, e.limit = e, &l.limit
	l.keys.set(key, e)
	return &e.keyState
}

func (e *keyEntry[K]) forget() {
	e.sweepAt = 0
	e.limiter.keys.delete(e.key)
}

// forgetWhenIdle forgets an unused key, now or once that changes nothing.
func (e *keyEntry[K]) forgetWhenIdle() {
	l, at := e.limiter, e.forgetAt()
	if at == 0 { // The clock need not be read.
		e.forget()
		return
	}
	now := l.g.config.Clock.Now()
	switch at = max(at, now); {
	case at == now:
		e.forget()
	case at|sweepMask == engine.Never:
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
	others := l.sweeps.entries[at]
	l.sweeps.set(at, append(others, e))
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
	entries := l.sweeps.entries[at]
	l.sweeps.delete(at)
	for i, e := range entries {
		if i%sweepBatch == sweepBatch-1 {
			queue.Unlock()
			queue.Lock() //nolint:staticcheck // lets others in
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

// A shrinkingMap is a map that gives its memory back as it empties, which Go's does
// not. Its zero value is empty.
type shrinkingMap[K comparable, V any] struct {
	entries map[K]V
	peak    int // the most entries since the map was made
}

func (m *shrinkingMap[K, V]) set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

// delete copies what is left to a new map once that is an eighth of the peak. A
// small map is not worth the trouble.
func (m *shrinkingMap[K, V]) delete(key K) {
	delete(m.entries, key)
	if n := len(m.entries); m.peak > 1024 && n < m.peak/8 {
		smaller := make(map[K]V, n)
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, n
	}
}
