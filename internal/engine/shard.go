// Package engine joins a wheel, an alarm and workers into a shard, which fires
// entries when they are due. Timers stand on a [Shard] itself. Timeouts and groups
// stand on a [Queue], which keeps the entries' values and deadlines for them.
//
// A shard has one lock, which also guards whatever its owner keeps about the
// entries. Whenever that lock is free, two things hold: the alarm is set no later
// than the wheel's next event, and if entries are ready, a worker is on its way or
// will be looked for within about a millisecond.
//
// Deadlines are exact. It is the alarm that waits for company, when it has some.
package engine

import (
	"errors"
	"iter"
	"reflect"
	"sync"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/wheel"
	"github.com/tocklib/tock/internal/workers"
)

// LongAgo lets a deadline wait a whole tick, if it is given as the time from which the delay counts.
const LongAgo = -1 << 62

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
	armed      int64       // the earliest time at which the alarm rings; Never if it is stopped
	armedSlack alarm.Slack // how long it may wait after that, to share a wake-up
	now        int64       // the latest time that is known to have come
	slack      slackKeeper
	wheel      wheel.Wheel[E]
	removed    []wheel.Place // of entries that the wheel still has

	config   *Config
	owner    Owner[E]
	lateness *histogram.Counts // from an entry's deadline to its firing
	alarm    alarm.Alarm
	workers  workers.Pool
	cleanup  cleanupTimer
	onRing   func() // nil unless the owner has set it
}

// Init readies a shard, which will count its firings in lateness. It needs no lock.
func (s *Shard[E]) Init(config *Config, owner Owner[E], lateness *histogram.Counts) {
	s.config, s.owner, s.lateness, s.armed = config, owner, lateness, Never
	s.slack.usual = config.slack()
	s.wheel.Init(owner)
	s.alarm.Init(config.Clock, s.ring)
	s.workers.Init(&s.Mutex, (*source[E])(s), config.Clock, config.Workers)
}

// Config returns what the shard was made with. It needs no lock.
func (s *Shard[E]) Config() *Config { return s.config }

// Now returns the latest time that the shard knows to have come.
func (s *Shard[E]) Now() int64 { return s.now }

// Len returns the number of entries.
func (s *Shard[E]) Len() int { return s.wheel.Len() - len(s.removed) }

// IsShort reports whether an entry with the given delay may wait less than a tick, and
// so must be made known through Add or Hasten. It needs no lock.
func (s *Shard[E]) IsShort(delay time.Duration) bool { return s.slack.isShort(int64(delay)) }

// Add files an entry whose delay counts from since, a time that has come. If that is
// LongAgo and ArmedBy(deadline), it reads no clock and sets no timer.
func (s *Shard[E]) Add(since, deadline int64, e E) (at wheel.Place) {
	hadBacklog := s.wheel.Ready()
	s.now = max(s.now, since)
	if deadline <= since && !s.RingsBy(since) {
		at = s.wheel.AddReady(e) // ahead only of entries that are waiting for company
	} else {
		at = s.wheel.Add(since, deadline, e)
		s.Hasten(since, deadline)
	}
	if !hadBacklog && s.wheel.Ready() {
		s.workers.EnsureWorker(s.now)
	}
	return at
}

// Hasten makes sure that the alarm is early enough for an entry that is filed under
// its deadline or before it.
func (s *Shard[E]) Hasten(since, deadline int64) {
	if since == LongAgo && s.ArmedBy(deadline) {
		return
	}
	next := s.wheel.Next()
	if deadline < Never/2 && s.slack.isShort(deadline-since) {
		s.slack.note(deadline, deadline-since)
		if slack := s.slack.from(next); !s.RingsBy(slack.After(next)) {
			s.arm(next, slack)
		}
	}
	if next < s.armed {
		s.arm(next, s.slack.from(next))
	}
}

// ArmedBy reports whether the alarm is set for the given time or before.
func (s *Shard[E]) ArmedBy(at int64) bool { return s.armed <= at }

// RingsBy reports whether the alarm will have rung by the given time, even if it waits to
// share a wake-up.
func (s *Shard[E]) RingsBy(at int64) bool { return s.armedSlack.After(s.armed) <= at }

// DueAt returns a time by which the entries of page n are looked at.
func (s *Shard[E]) DueAt(n wheel.Page) int64 { return s.wheel.DueAt(n) }

// Holds reports whether e is in page n.
func (s *Shard[E]) Holds(n wheel.Page, e E) bool { return s.wheel.Holds(n, e) }

// All yields every entry with its place.
func (s *Shard[E]) All() iter.Seq2[E, wheel.Place] { return s.wheel.All }

// Overdue returns how long the first entry that waits for a worker has been due. It asks
// deadline about each in turn, until one is due by now.
func (s *Shard[E]) Overdue(now int64, deadline func(E) int64) time.Duration {
	for e := range s.wheel.EachReady {
		if at := deadline(e); at <= now {
			return time.Duration(now - at)
		}
	}
	return 0
}

// Remove takes out the entry at a place, which was filed under the given deadline.
//
// Nothing happens before the next ring to an entry that is not due. So those are taken out
// several at a time, and the cache misses on their pages overlap.
func (s *Shard[E]) Remove(at wheel.Place, deadline int64) {
	const batch = 16
	if deadline <= s.now {
		s.wheel.Remove(at)
		s.shrinkLater()
	} else if s.removed = append(s.removed, at); len(s.removed) == batch {
		s.finishRemoving()
	}
}

func (s *Shard[E]) finishRemoving() {
	if len(s.removed) > 0 {
		s.wheel.RemoveAll(s.removed)
		s.removed = s.removed[:0]
		s.shrinkLater()
	}
}

// RemoveEach takes out entries, given the page of each.
func (s *Shard[E]) RemoveEach(entries []E, pages []wheel.Page) {
	s.wheel.RemoveEach(entries, pages)
	s.shrinkLater()
}

// Clear removes every entry, in constant time.
func (s *Shard[E]) Clear() {
	s.wheel.Init(s.owner)
	s.removed = nil
	s.Disarm()
}

// Disarm stops the alarm of a shard that has no entry. Remove leaves the alarm set,
// since a shard that empties usually refills at once.
func (s *Shard[E]) Disarm() {
	s.finishRemoving()
	if s.armed != Never {
		s.arm(Never, 0)
	}
}

// Verify returns an error if the alarm is set too late.
func (s *Shard[E]) Verify() error {
	for _, at := range s.wheel.All {
		if key := s.wheel.DueAt(at.Page()); key != 0 && key < s.armed {
			return errors.New("the alarm is set for a time after an entry's key")
		}
	}
	return nil
}

// CountFiring notes the firing of an entry that had the given deadline. Only Expire
// may use it.
func (s *Shard[E]) CountFiring(deadline int64) { s.lateness.Observe(time.Duration(s.now - deadline)) }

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

func (s *Shard[E]) arm(at int64, slack alarm.Slack) {
	s.armed, s.armedSlack = at, slack
	if at == Never {
		s.alarm.Stop()
	} else {
		s.alarm.Set(at, slack)
	}
}

// ring is the alarm's goroutine. It does one batch of the wheel's work, sets the
// alarm for the next, and goes on to be a worker if one is needed.
func (s *Shard[E]) ring() {
	s.Lock()
	if s.onRing != nil {
		s.onRing()
	}
	s.now = s.config.Clock.Now()
	s.advance()
	s.workers.Join(s.now)
}

// advance makes ready what the alarm has rung for. What has come due in the moments since
// then stays for the next wake-up, which saves sorting its slot.
func (s *Shard[E]) advance() {
	s.finishRemoving()
	until := s.armedSlack.Before(s.now)
	if s.armed <= s.now {
		until = max(until, s.armed)
	}
	s.wheel.Advance(until)
	if next := s.wheel.Next(); next > until {
		s.arm(next, s.slack.from(next))
	} else {
		s.arm(next, 0) // One batch was not enough.
	}
}

// source is a shard as its workers see it.
type source[E comparable] Shard[E]

func (src *source[E]) Ready() bool           { return src.wheel.Ready() }
func (src *source[E]) JoinsBy(at int64) bool { return (*Shard[E])(src).RingsBy(at) }

func (src *source[E]) RunNext(now int64) (more bool) {
	e, from := src.wheel.Pop()
	src.now = max(src.now, now)
	(*Shard[E])(src).shrinkLater()
	src.owner.Expire(e, from, src.now)
	return src.wheel.Ready()
}

// PrefetchFunc reads a word of the closure of f, which among a million is sure to
// miss the cache. The caller must use the result, or the read is compiled away.
func PrefetchFunc(f func()) uintptr { return reflect.ValueOf(f).Pointer() }
