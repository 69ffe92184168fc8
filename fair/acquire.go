package fair

import (
	"context"
	"time"

	"github.com/tocklib/tock/internal/cpuyield"
)

// admit gets a new task its first slot, or says why not.
func (s *Scheduler) admit(t *task) error {
	if err := t.Err(); err != nil {
		return err
	}
	now := s.lock()
	if t.class.counters.tasks[queued] >= s.config.maxQueued {
		s.mu.Unlock()
		return ErrFull
	}
	s.acquire(t.Context, t, now)
	return t.Err()
}

// requeue ends the task's turn, if it is over, and waits for the next.
func (s *Scheduler) requeue(ctx context.Context, t *task) {
	ended := ctx.Err() != nil
	now := s.lock()
	if !t.scheduled() || !s.turnOver(t, now) {
		s.mu.Unlock() // most often, another holder was quicker to give way
		return
	}
	if t.state == running {
		s.move(t, slotless, now)
	}
	if ended {
		s.dispatch(now)
		s.mu.Unlock()
		t.pauseIfDue(now)
		return
	}
	s.acquire(ctx, t, now)
}

// finish ends the task, in whatever state it is.
func (s *Scheduler) finish(t *task, result outcome) {
	now := s.lock()
	defer s.mu.Unlock()
	s.move(t, outside, now)
	s.counters.outcomes[result]++
	t.class.counters.outcomes[result]++
	s.dispatch(now)
}

// acquire queues the task and blocks until it leaves the queue or ctx ends. It is
// called with s.mu held, and releases it.
func (s *Scheduler) acquire(ctx context.Context, t *task, now time.Duration) {
	for {
		if t.state != queued { // else a goroutine that shares the task got here first
			s.move(t, queued, now)
			s.dispatch(now)
		}
		if t.state != queued {
			s.mu.Unlock()
			break
		}
		if !s.park(ctx, t, now) {
			return
		}
		if now = cpuyield.Now(); !s.displaced(t, now) {
			break
		}
		// An urgent task has started before this goroutine woke, most likely the
		// one that gave up the slot for a Wait which did not block.
		if now = s.lock(); t.state != running || !t.scheduled() || !s.displaced(t, now) {
			s.mu.Unlock()
			break
		}
	}
	t.resume(now)
}

// park releases s.mu and blocks. It reports whether the task left the queue before
// ctx ended.
func (s *Scheduler) park(ctx context.Context, t *task, now time.Duration) bool {
	if t.wakeup == nil {
		t.wakeup = make(chan struct{})
	}
	wakeup := t.wakeup
	t.parked++
	t.yielding.Add(1)
	defer t.yielding.Add(-1)
	s.mu.Unlock()

	// While a burst of new tasks has the Ps, these are the only checkpoints.
	s.sleepers.wakeDue(now)

	select {
	case <-wakeup:
		return true
	case <-ctx.Done():
		s.abandon(t, wakeup)
		return false
	}
}

// abandon notes that a parked goroutine has left because its context ended. The
// last to go takes the task out of the queue.
func (s *Scheduler) abandon(t *task, wakeup chan struct{}) {
	now := s.lock()
	defer s.mu.Unlock()
	if t.wakeup != wakeup {
		return // the task left the queue meanwhile
	}
	if t.parked--; t.parked == 0 {
		s.move(t, slotless, now)
		s.dispatch(now)
	}
}
