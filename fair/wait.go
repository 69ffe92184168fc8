package fair

import "context"

// Wait gives up the task's slot while f blocks, and gets one again before it
// returns f's error. Use it around anything that may block: I/O, a channel, a
// lock. If f does not block, Wait is a checkpoint and little more.
//
// Wait always calls f, which must watch ctx itself if it is to end early. If ctx
// has ended, Wait does not queue for a slot afterwards. It panics if f is nil.
func Wait(ctx context.Context, f func() error) error {
	if f == nil {
		panic("fair: nil function")
	}
	t := taskOf(ctx)
	if t == nil {
		return f()
	}
	return t.wait(ctx, f, mayBlock)
}

// A blockHint is what is known of the function that a task waits for.
type blockHint bool

const (
	mayBlock  blockHint = false
	willBlock blockHint = true
)

func (t *task) wait(ctx context.Context, f func() error, hint blockHint) error {
	s := t.s
	s.beginWait(t, hint)
	returned := false
	defer func() { s.endWait(ctx, t, hint, returned) }()
	err := f()
	returned = true
	return err
}

// beginWait frees the task's slot, or sees to it that it will be.
//
// Most reads and writes do not block, and to change tasks at each would cost a
// stream a third of its speed. So if anybody is queued, the task keeps its slot and
// starts a goroutine to release it. The runtime runs that goroutine next on this P,
// which is just when the task blocks, if it does. A bubble goes without this, so
// that its order of events does not depend on a race.
func (s *Scheduler) beginWait(t *task, hint blockHint) {
	now := s.lock()
	defer s.mu.Unlock()
	t.waits.Add(1)
	switch {
	case t.state == outside || t.state == waiting:
	case s.keepsSlotInWait(t, hint) && !s.fakeClock:
		if !t.releasing {
			t.releasing = true
			go s.release(t)
		}
	default:
		s.move(t, waiting, now)
		s.dispatch(now)
	}
}

// keepsSlotInWait reports whether the task should hold on to its slot until it blocks.
func (a *allocator) keepsSlotInWait(t *task, hint blockHint) bool {
	return t.state == running && hint == mayBlock && a.anyQueued()
}

// release frees the slot of a task that holds one inside Wait.
func (s *Scheduler) release(t *task) {
	now := s.lock()
	defer s.mu.Unlock()
	t.releasing = false
	if t.state == running && t.waits.Load() > 0 {
		s.move(t, waiting, now)
		s.dispatch(now)
	}
}

// endWait undoes beginWait. It waits for a slot only if the task is to carry on:
// one that is unwinding should not stand in line to do so.
func (s *Scheduler) endWait(ctx context.Context, t *task, hint blockHint, returned bool) {
	carryOn := returned && ctx.Err() == nil
	now := s.lock()
	if t.waits.Add(-1) == 0 && t.state == waiting {
		if hint == mayBlock {
			s.pauseRate.noteWait(now, now-t.since)
		}
		if carryOn {
			s.acquire(ctx, t, now)
			return
		}
		s.move(t, slotless, now)
	}
	s.mu.Unlock()
	if carryOn {
		t.checkpoint(ctx, now)
	}
}
