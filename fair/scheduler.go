package fair

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/cpuyield"
)

// ErrFull is returned by Do when its class has as many tasks queued as
// [WithMaxQueued] allows.
var ErrFull = errors.New("fair: queue is full")

// A Scheduler shares the CPU among tasks. Make one with [New]; a process
// normally needs only one. It is safe for concurrent use. While idle it has no
// goroutine and uses no CPU, and it needs no closing.
type Scheduler struct {
	config    config
	class     *Class // of Scheduler.Do
	fakeClock bool   // made in a synctest bubble

	fillsCPU  atomic.Bool // there is a holder for every P; written under mu
	pauseRate pauseRate
	sleepers  sleepers

	allocator

	mu       sync.Mutex
	procs    int           // GOMAXPROCS
	resized  time.Duration // when slots and procs were last brought up to date
	watchdog *time.Timer   // nil unless armed
}

// resizeInterval is how stale the scheduler's idea of GOMAXPROCS may be.
const resizeInterval = time.Millisecond

// New returns a scheduler.
//
// One that is made in a synctest bubble runs on the bubble's clock. Used across
// a bubble's boundary, in either direction, Do calls its function unscheduled.
func New(opts ...Option) *Scheduler {
	s := &Scheduler{
		config:    config{slice: defaultSlice, maxQueued: math.MaxInt},
		fakeClock: inBubble(),
	}
	for _, opt := range opts {
		if opt == nil {
			panic("fair: nil Option")
		}
		opt(&s.config)
	}
	now := cpuyield.Now()
	s.init(s.config.order, s.config.slice, now)
	s.class = newClass(s, "", 1, now)
	s.sleepers.first.store(never)
	s.resize(now)
	return s
}

// Do waits for a slot, calls f on the caller's goroutine and returns its error.
// The context that f receives identifies the task to [Yield] and [Wait]. The slot
// is given back however f ends, also by a panic or [runtime.Goexit].
//
// If ctx ends before f starts, Do returns ctx.Err() at once; if the queue is full,
// [ErrFull]. In both cases f never runs. Called from a task, of any scheduler, Do
// calls f as a part of that task; called inside a [Wait], it starts a new one.
//
// The tasks started here form one class, of weight 1. Do panics if f is nil.
func (s *Scheduler) Do(ctx context.Context, f func(context.Context) error) error {
	s.check()
	return s.class.Do(ctx, f)
}

// Stats returns a snapshot of the scheduler, all classes together.
func (s *Scheduler) Stats() Stats {
	s.check()
	return s.stats(&s.counters)
}

func (s *Scheduler) check() {
	if s == nil || s.class == nil {
		panic("fair: uninitialized Scheduler; use New")
	}
}

// lock takes s.mu and returns the time, which therefore never goes back from one
// holder of the lock to the next.
func (s *Scheduler) lock() time.Duration {
	s.mu.Lock()
	return cpuyield.Now()
}

// dispatch hands out slots, and brings the timers into line with the result. It is
// called with s.mu held.
func (s *Scheduler) dispatch(now time.Duration) {
	if now-s.resized >= resizeInterval {
		s.resize(now)
	}
	s.fill(now)
	if s.anyQueued() {
		s.startWatchdog()
	} else if len(s.holders) == 0 {
		s.stopWatchdog()
	}
	if fills := len(s.holders) >= s.procs; fills != s.fillsCPU.Load() {
		s.fillsCPU.Store(fills)
		s.sleepers.setPolled(fills && !s.fakeClock, now)
	}
}

// resize follows GOMAXPROCS.
func (s *Scheduler) resize(now time.Duration) {
	s.resized, s.procs = now, runtime.GOMAXPROCS(0)
	if procs := int32(s.procs); procs != s.pauseRate.procs.Load() {
		s.pauseRate.procs.Store(procs)
	}
	switch {
	case s.config.fixedSlots > 0:
		s.setSlots(s.config.fixedSlots)
	case s.fakeClock:
		s.setSlots(s.procs)
	default:
		s.setSlots(cpuyield.Procs())
	}
}

// onOtherClock reports whether the caller lives by another clock than the scheduler.
func (s *Scheduler) onOtherClock() bool { return inBubble() != s.fakeClock }

func inBubble() bool { return clock.Current() == clock.Fake }
