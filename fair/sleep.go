package fair

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/cpuyield"
)

const (
	// longestListedSleep keeps deadlines far from overflow. A longer sleep has a
	// timer of its own.
	longestListedSleep = 24 * time.Hour

	// backstop is how long the timer leaves sleepers to the checkpoints.
	backstop = time.Millisecond

	never = time.Duration(math.MaxInt64)
)

// timers is this package's own wheel, so that the default one counts only the user's.
var timers = tock.NewWheel()

// Sleep pauses for at least d without holding a slot. If ctx ends first, it
// returns ctx.Err() at once. If d is not positive, it is [Yield].
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return Yield(ctx)
	}
	t := taskOf(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	if t == nil || !t.scheduled() || d > longestListedSleep {
		return Wait(ctx, func() error { return timers.SleepContext(ctx, d) })
	}

	sleepers := &t.s.sleepers
	e := t.sleeper.Swap(nil)
	if e == nil {
		e = &sleeper{owner: make(chan struct{}, 1)}
	}
	sleepers.add(e, d)
	return t.wait(ctx, func() error {
		select {
		case <-e.owner:
			t.sleeper.Store(e)
			return nil
		case <-ctx.Done():
			sleepers.remove(e)
			return ctx.Err()
		}
	}, willBlock)
}

// A sleeper is keyed by its deadline, and gets one value when that has passed.
type sleeper = entry[chan struct{}]

// sleepers holds the tasks that are in Sleep, so that any checkpoint can wake them.
//
// A timer for each would not do: a timer belongs to one P, and busy Ps do not run
// each other's. Whenever the collector, the kernel or a long step held up that P,
// its sleepers would be late though every other P was passing checkpoints. There
// is one timer, which is punctual when a P may be idle and otherwise a backstop.
type sleepers struct {
	first  atomicTime  // the earliest deadline; written under mu
	polled atomic.Bool // every P has a task on it

	_ [64]byte // both are read at every checkpoint

	mu    sync.Mutex // may be taken under Scheduler.mu
	queue queue[chan struct{}]
	timer interface{ Stop() bool } // nil unless armed
	armed time.Duration
}

func (s *sleepers) add(e *sleeper, d time.Duration) {
	now := cpuyield.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.push(e, int64(now+d))
	s.update(now)
}

func (s *sleepers) remove(e *sleeper) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue.holds(e) {
		s.queue.remove(e)
		s.update(cpuyield.Now())
	}
}

// setPolled says whether checkpoints can be relied on.
func (s *sleepers) setPolled(polled bool, now time.Duration) {
	s.polled.Store(polled)
	if !polled {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.update(now)
	}
}

// wakeDue wakes the sleepers that are due, and reports whether there were any.
func (s *sleepers) wakeDue(now time.Duration) bool {
	if now < s.first.load() || !s.mu.TryLock() {
		return false
	}
	defer s.mu.Unlock()
	return s.wake(now)
}

func (s *sleepers) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disarm()
	s.wake(cpuyield.Now())
}

func (s *sleepers) wake(now time.Duration) (woke bool) {
	for s.earliest() <= now {
		s.queue.pop() <- struct{}{}
		woke = true
	}
	s.update(now)
	return woke
}

func (s *sleepers) earliest() time.Duration {
	if s.queue.empty() {
		return never
	}
	return time.Duration(s.queue.headKey())
}

// update brings first and the timer into line with the queue. A timer that is too
// early is left to fire, which costs less than moving it for each sleeper.
func (s *sleepers) update(now time.Duration) {
	due := s.earliest()
	if due != s.first.load() {
		s.first.store(due)
	}
	if due == never {
		s.disarm()
		return
	}
	polled := s.polled.Load()
	if polled {
		due += backstop
	}
	if s.timer != nil && s.armed <= due {
		return
	}
	s.disarm()
	s.armed = due
	if polled {
		s.timer = time.AfterFunc(due-now, s.fire) // less punctual, but needs no system call
	} else {
		s.timer = timers.AfterFunc(due-now, s.fire)
	}
}

func (s *sleepers) disarm() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}
