// Package engine joins a wheel, an alarm and workers into a shard, which fires
// entries when they are due. Timers stand on a [Shard] itself. Timeouts and groups
// stand on a [Queue], which keeps the entries' values and deadlines for them.
//
// A shard has one lock, which also guards whatever its owner keeps about the
// entries. Whenever that lock is free, two things hold: the alarm is set no later
// than the wheel's next event, and if entries are ready, a worker is on its way or
// the watchdog is set. No shard relies on another to wake it.
package engine

import (
	"reflect"
	"sync"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/wheel"
	"github.com/tocklib/tock/internal/workers"
)

// An Owner knows what the entries of a shard refer to. It is called with the lock held.
type Owner[E comparable] interface {
	wheel.Owner[E]

	// Expire is called on a worker for an entry whose key has come, and which has been
	// taken out of the given page. If the entry has been postponed beyond now, Expire
	// adds it again. It runs anything that may block through Call.
	Expire(e E, from wheel.Page, now int64)

	// Cleanup frees what is no longer needed, some time after RequestCleanup. It may
	// release the lock between batches.
	Cleanup()
}

// A Shard holds entries until they are due. Its methods need the lock held, unless
// they say otherwise.
type Shard[E comparable] struct {
	sync.Mutex
	armed int64 // when the alarm rings
	now   int64 // the latest reading by a worker
	wheel wheel.Wheel[E]

	Lateness histogram.Counts // from an entry's rounded deadline to its firing

	config  *Config
	owner   Owner[E]
	alarm   alarm.Alarm
	workers workers.Pool
	cleanup cleanupTimer
}

// Init readies a shard. It needs no lock.
func (s *Shard[E]) Init(config *Config, owner Owner[E]) {
	s.config, s.owner, s.armed = config, owner, wheel.Never
	s.wheel.Init(owner)
	s.alarm.Init(config.alarm, s.ring)
	s.workers.Init(&s.Mutex, (*source[E])(s), workers.Config{
		Clock: config.Clock, Workers: config.Workers, Eager: config.eagerWorkers,
	})
}

// Config returns what the shard was made with. It needs no lock.
func (s *Shard[E]) Config() *Config { return s.config }

// Len returns the number of entries.
func (s *Shard[E]) Len() int { return s.wheel.Len() }

// Add files an entry.
func (s *Shard[E]) Add(now, deadline int64, e E) wheel.Place {
	hadBacklog := s.wheel.Ready()
	at := s.wheel.Add(now, deadline, e)
	if next := s.wheel.Next(); next < s.armed {
		s.arm(next)
	}
	if !hadBacklog && s.wheel.Ready() {
		s.workers.EnsureWorker(now)
	}
	return at
}

// Deadline returns the time d after now, rounded so that neighbours share a wake-up.
// One that would need a wake-up of its own even so is left exact.
func (s *Shard[E]) Deadline(now int64, d time.Duration) int64 {
	if rounded := s.config.Deadline(now, d); rounded >= s.armed {
		return rounded
	}
	return clock.Add(now, d)
}

// DueAt returns a time by which the entries of page n are looked at.
func (s *Shard[E]) DueAt(n wheel.Page) int64 { return s.wheel.DueAt(n) }

// Remove takes out the entry at a place.
func (s *Shard[E]) Remove(at wheel.Place) {
	s.wheel.Remove(at)
	s.shrinkLater()
}

// RemoveEach takes out entries, given the page of each.
func (s *Shard[E]) RemoveEach(entries []E, pages []wheel.Page) {
	s.wheel.RemoveEach(entries, pages)
	s.shrinkLater()
}

// Clear removes every entry, in constant time.
func (s *Shard[E]) Clear() {
	s.wheel.Init(s.owner)
	s.Disarm()
}

// Disarm stops the alarm of a shard that has no entry. Remove leaves the alarm set,
// since a shard that empties usually refills at once.
func (s *Shard[E]) Disarm() {
	if s.armed != wheel.Never {
		s.arm(wheel.Never)
	}
}

// CountFiring notes the firing of an entry that had the given deadline. Only Expire
// may use it.
func (s *Shard[E]) CountFiring(deadline int64) { s.Lateness.Observe(time.Duration(s.now - deadline)) }

// Call runs f with the lock released. Only Expire may use it.
func (s *Shard[E]) Call(f func()) {
	s.Release()
	defer s.Resume()
	f()
}

// Release is the first half of Call, for an owner that defers work of its own.
func (s *Shard[E]) Release() { s.workers.Release(s.now, s.wheel.Ready()) }

// Resume is the second half of Call. It takes the lock.
func (s *Shard[E]) Resume() { s.workers.Resume() }

func (s *Shard[E]) arm(at int64) {
	s.armed = at
	if at == wheel.Never {
		s.alarm.Stop()
	} else {
		s.alarm.Set(at)
	}
}

// ring is the alarm's goroutine. It does one batch of the wheel's work, sets the
// alarm for the next, and goes on to be a worker if one is needed.
func (s *Shard[E]) ring() {
	s.Lock()
	now := s.config.Clock.Now()
	s.wheel.Advance(now)
	s.arm(s.wheel.Next())
	if s.wheel.Ready() {
		s.workers.Join(now)
	} else {
		s.Unlock()
	}
}

// source is a shard as its workers see it.
type source[E comparable] Shard[E]

func (src *source[E]) Ready() bool       { return src.wheel.Ready() }
func (src *source[E]) ReadySince() int64 { return src.wheel.ReadySince() }

func (src *source[E]) RunNext(now int64) (more bool) {
	e, from, cursor := src.wheel.Pop()
	src.now = max(src.now, now, cursor)
	(*Shard[E])(src).shrinkLater()
	src.owner.Expire(e, from, src.now)
	return src.wheel.Ready()
}

// PrefetchFunc reads a word of the closure of f, which among a million is sure to
// miss the cache. The caller must use the result, or the read is compiled away.
func PrefetchFunc(f func()) uintptr { return reflect.ValueOf(f).Pointer() }
