package fair

import (
	"context"
	"time"

	"github.com/tocklib/tock/internal/cpuyield"
)

// Yield is a checkpoint. It lets waiting goroutines run, and if the task's turn
// is over, blocks until its next. Nearly every call just counts and returns, in a
// few nanoseconds, so call it freely: others wait for as long as the gap between
// two calls, and 10 to 50 µs is a good one.
//
// Yield returns ctx.Err(). Once ctx has ended it does not block, and the task
// should return.
func Yield(ctx context.Context) error {
	t, ok := ctx.(*task)
	if ok {
		ctx = t.Context
	} else if t = taskOf(ctx); t == nil {
		return ctx.Err()
	}
	if t.countdown.Add(-1) < 0 {
		t.checkpoint(ctx, cpuyield.Now())
	}
	return ctx.Err()
}

// checkpoint is the slow path of Yield.
func (t *task) checkpoint(ctx context.Context, now time.Duration) {
	elapsed := now - t.checked.load()
	t.checked.store(now)

	calls := t.stride.Load() + 1
	next := nextStride(calls, elapsed)
	if next != calls {
		t.stride.Store(next - 1)
	}
	t.countdown.Store(next - 1)

	if elapsed == 0 && t.s.fakeClock {
		t.frozen.Add(1)
	}
	if t.scheduled() && t.s.turnOver(t, now) {
		t.s.requeue(ctx, t)
	} else {
		t.pauseIfDue(now)
	}
}

// resume starts the task's turn. The clock runs from here, not from the grant,
// so that a task which is slow to get a P still gets its turn.
func (t *task) resume(now time.Duration) {
	t.began.store(now)
	t.checked.store(now)
	if t.express.Load() && !cpuyield.Overdue(now) {
		t.paused.store(now)
		return
	}
	// Tasks that hand a slot from one to the next never let the P look for other
	// work, so those too short to reach a Yield must pause here. Time spent queued
	// is not running time, so at most one interval between pauses is counted of it.
	t.paused.store(max(t.paused.load(), now-t.s.pauseRate.at(now).Pause))
	t.pauseIfDue(now)
}

// pauseIfDue lets the rest of the process run, if it is time to and there is no other
// P to run it.
func (t *task) pauseIfDue(now time.Duration) {
	s := t.s
	wokeSleepers := s.sleepers.wakeDue(now)
	ran, rate := now-t.paused.load(), s.pauseRate.at(now)
	if ran < rate.Pause && !wokeSleepers {
		return
	}
	if s.fakeClock || !s.fillsCPU.Load() && !cpuyield.Saturated(now) {
		t.paused.store(now)
		return
	}

	t.yielding.Add(1)
	began := t.began.load()
	after := cpuyield.Pause(now, ran, rate)
	if wokeSleepers && after-now < cpuyield.EmptyPause {
		after = cpuyield.Pause(after, 0, rate)
	}
	t.yielding.Add(-1)
	// That time was not the task's. Goroutines that share it and pause together
	// must take it off only once, or the turn might never end.
	t.began.ns.CompareAndSwap(int64(began), int64(began+after-now))
	t.checked.store(after)
	t.paused.store(after)
}
