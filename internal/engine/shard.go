// Package engine joins a wheel, an alarm and workers into a shard, which fires
// items when they are due. Timers, timeouts and groups all stand on it.
//
// A shard has one lock, which also guards whatever its owner keeps about the
// items. Whenever that lock is free, two things hold: the alarm is set no later
// than the wheel's next event, and if items are ready, the workers have been
// summoned. No shard relies on another to wake it.
package engine

import (
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/wheel"
	"github.com/tocklib/tock/internal/workers"
)

const (
	// batch is the most pages that are cascaded under one hold of the lock:
	// about 4,000 items, or some tens of microseconds.
	batch = 320

	// rest is the pause between batches cascaded ahead of time. It is the
	// default tick's rounding, so that a busy shard needs no wake-up for them.
	rest = 1 << 19

	// tidyStops is how many times between two rings a shard that has emptied
	// stops its alarm. Beyond that it evidently refills at once, and one
	// needless ring is cheaper than setting the alarm for every item.
	tidyStops = 8

	// linger is how soon that ring comes. Until then the alarm keeps an empty
	// shard, and its owner, from being collected.
	linger = time.Second
)

// A Shard holds items until they are due. All methods but Init, Lock and
// Resume need the lock held.
type Shard[T any] struct {
	sync.Mutex
	armed   int64 // when the alarm rings
	emptied int   // times since the alarm last rang

	long     time.Duration // beyond this a delay is rounded by the whole tick
	longMask int64         // which is done with this

	// Items may be read and parked directly. Whatever files or removes one goes
	// through the shard.
	Items wheel.Wheel[T]

	Stopped  uint64           // by Stop, and whatever the owner adds
	Lateness histogram.Counts // from an item's rounded deadline to its firing

	config    *Config
	fire      func(wheel.ID)
	now       int64 // the latest reading by a worker
	restUntil int64
	alarm     alarm.Alarm
	workers   workers.Pool
}

// Init readies a shard. fire is called on a worker, with the lock held, for each
// item that is due. It must remove the item or file it again, now or later, and
// run anything that may block through Call.
func (s *Shard[T]) Init(config *Config, fire func(wheel.ID)) {
	s.config, s.fire, s.armed = config, fire, wheel.Never
	s.long, s.longMask = math.MaxInt64, mask(config.Tick)
	if config.Clock == clock.Real && config.Tick < math.MaxInt64>>slackShift {
		s.long = config.Tick << slackShift
	}
	s.Items.Init()
	s.alarm.Init(config.Clock, s.ring)
	s.workers.Init(&s.Mutex, (*source[T])(s), config.Clock, config.Workers)
}

// TouchFunc is the Touch of a wheel of functions. It reads the closure of f, which
// among a million is as sure to miss the cache as the node.
func TouchFunc(f func()) uintptr { return reflect.ValueOf(f).Pointer() }

// Config returns what the shard was made with. It needs no lock.
func (s *Shard[T]) Config() *Config { return s.config }

// Add files a new item.
func (s *Shard[T]) Add(now, deadline int64, v T) wheel.Handle {
	summoned := s.Items.Ready() // if so, a stream of due items need not attend for each
	h := s.Items.Add(now, deadline, v, false)
	if s.wakeAt() < s.armed || !summoned && s.Items.Ready() {
		s.attend(now)
	}
	return h
}

// Start is Add for an item that is due d from now, and whose handle has a single
// holder, so that TryPostpone may serve it. [wheel.Wheel.Redate] has the rules.
func (s *Shard[T]) Start(now int64, d time.Duration, v T) wheel.Handle {
	deadline := s.longDeadline(now, d)
	if d <= s.long || deadline < now {
		deadline = s.config.Deadline(now, d)
	}
	h := s.Items.Add(now, deadline, v, true)
	if s.neglected() {
		s.attend(now)
	}
	return h
}

// longDeadline is a quicker Config.Deadline for a delay beyond s.long. If it
// overflows, it is before now.
func (s *Shard[T]) longDeadline(now int64, d time.Duration) int64 {
	return (now + int64(d) + s.longMask) &^ s.longMask
}

// TryPostpone makes the item of a dated handle due d after a reading of the real
// clock, if that can be done without looking at the item. It takes the lock
// itself, and reads the handle under it.
//
// Among a million timers the caller has just missed the cache on its way here. A
// processor runs on past a miss only while few instructions depend on it, so each
// one added to this path costs far more than its own time.
func (s *Shard[T]) TryPostpone(h *wheel.Handle, now int64, d time.Duration) bool {
	if d <= s.long {
		return false
	}
	deadline := s.longDeadline(now, d) // refused below if it overflows
	s.Lock()
	done := s.Items.TryPostpone(*h, deadline)
	s.Unlock()
	return done
}

// Move files a live item under a new deadline, in its due order.
func (s *Shard[T]) Move(id wheel.ID, now, deadline int64) {
	s.Items.Move(id, now, deadline)
	s.attend(now)
}

// Postpone is a quicker Move for owners that promise no order.
func (s *Shard[T]) Postpone(id wheel.ID, now, deadline int64) {
	s.Items.Postpone(id, now, deadline)
	if s.neglected() {
		s.attend(now)
	}
}

// Remove frees a live item and returns its value.
func (s *Shard[T]) Remove(id wheel.ID) T {
	v := s.Items.Remove(id)
	if s.untidy() {
		s.tidy()
	}
	return v
}

// Stop removes the item of h and counts it as stopped, if it is live.
func (s *Shard[T]) Stop(h wheel.Handle) bool {
	if !s.Items.Cancel(h) {
		return false
	}
	s.Stopped++
	if s.untidy() {
		s.tidy()
	}
	return true
}

// untidy is apart from tidy so that it can be inlined.
func (s *Shard[T]) untidy() bool { return s.emptied < tidyStops && s.Items.Len() == 0 }

func (s *Shard[T]) tidy() {
	s.emptied++
	s.Disarm()
}

// Clear removes every item, in constant time.
func (s *Shard[T]) Clear() {
	s.Items.Init()
	s.Disarm()
}

// Disarm stops the alarm of a shard that has no item filed.
func (s *Shard[T]) Disarm() {
	if s.armed != wheel.Never {
		s.arm(wheel.Never)
	}
}

// Call runs f with the lock released. Only fire may use it.
func (s *Shard[T]) Call(f func()) {
	s.Release()
	defer s.Resume()
	f()
}

// Release is the first half of Call, for an owner that defers work of its own.
func (s *Shard[T]) Release() { s.workers.Release(s.now, s.Items.Ready()) }

// Resume is the second half of Call. It takes the lock.
func (s *Shard[T]) Resume() { s.workers.Resume() }

// neglected is a quick test of whether attend may have something to do.
func (s *Shard[T]) neglected() bool { return s.wakeAt() < s.armed || s.Items.Ready() }

// attend restores the shard's two invariants after something was filed.
func (s *Shard[T]) attend(now int64) {
	if at := s.wakeAt(); at < s.armed {
		if s.emptied >= tidyStops {
			at = min(at, clock.Add(now, linger))
		}
		s.arm(at)
	}
	if s.Items.Ready() {
		s.workers.Summon(now)
	}
}

func (s *Shard[T]) wakeAt() int64 {
	return min(s.Items.Next(), max(s.Items.NextPrepare(), s.restUntil))
}

func (s *Shard[T]) arm(at int64) {
	if s.armed = at; at == wheel.Never {
		s.alarm.Stop()
	} else {
		s.alarm.Set(at)
	}
}

// ring is the alarm's goroutine. It goes on to be a worker if one is needed.
func (s *Shard[T]) ring() {
	s.Lock()
	s.emptied = 0
	now := s.config.Clock.Now()
	s.turn(now)
	if s.Items.Ready() {
		s.workers.Join(now)
	} else {
		s.Unlock()
	}
}

// turn does one batch of the wheel's work, and sets the alarm for the next: at
// once, if the batch was not enough.
func (s *Shard[T]) turn(now int64) {
	s.Items.Advance(now, batch)
	if max(s.Items.NextPrepare(), s.restUntil) <= now {
		s.Items.Prepare(batch)
		s.restUntil = now | (rest - 1) + 1
	}
	s.arm(s.wakeAt())
}

// source is a shard as its workers see it.
type source[T any] Shard[T]

func (src *source[T]) Backlog() (since int64, ok bool) {
	if !src.Items.Ready() {
		return 0, false
	}
	return src.Items.ReadySince(), true
}

// Drain fires ready items in runs, and reads the clock between runs. Reading it
// costs as much as firing, so runs grow while callbacks are brief.
func (src *source[T]) Drain(now int64) {
	s := (*Shard[T])(src)
	for run := 1; ; {
		s.now = max(s.now, now)
		fired := 0
		for fired < run {
			if !s.Items.Ready() {
				return
			}
			if id, deadline, due := s.Items.Pop(); due {
				s.Lateness.Observe(time.Duration(s.now - deadline))
				s.fire(id)
			} else {
				s.attend(s.now)
			}
			fired++
		}
		if !s.Items.Ready() {
			return
		}
		from := now
		s.Unlock() // for others' sake: not every fire releases the lock
		now = s.config.Clock.Now()
		s.Lock()
		switch quick, surplus := s.workers.Paced(fired, from, now); {
		case surplus:
			return
		case quick:
			run = min(2*run, workers.BriskRun)
		default:
			run = 1
		}
	}
}
