package sched

import (
	"context"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// A Task refers to a task of a Group. It is a small value that may be copied,
// dropped, or kept after the task has finished. The zero Task refers to none.
type Task struct {
	g       *Group
	item    engine.Handle
	refusal *error
}

// Refused returns why the group did not accept the task, or nil if it did:
// [ErrFull], [ErrStopped], [ErrTooCostly], or the error of a Submit that gave up.
func (t Task) Refused() error {
	if t.refusal == nil {
		return nil
	}
	return *t.refusal
}

// Cancel keeps a pending task from running, and reports whether it did so. A task
// is pending until it starts, also while it waits for its key or a worker, and
// again while it waits for a retry.
func (t Task) Cancel() bool {
	if t.g == nil {
		return false
	}
	t.g.lock()
	defer t.g.unlock()
	state, pending := t.g.find(t.item)
	if pending {
		t.cancelPending(state)
	}
	return pending
}

// Abort is Cancel for a task that is pending. For one that is running, it ends the
// context of the attempt and rules out any retry. It does not wait for the attempt,
// whose result stands: nil counts as done, the context's error as canceled, and any
// other error as a failure.
//
// Abort reports whether it did either. It does nothing to a task that has ended or
// been aborted, nor to a running one of Delay or DelayJob, which has no context.
func (t Task) Abort() bool {
	if t.g == nil {
		return false
	}
	t.g.lock()
	defer t.g.unlock()
	switch state, pending := t.g.find(t.item); {
	case pending:
		t.cancelPending(state)
	case state == nil || state.hasNoContext || state.marks&aborted != 0:
		return false
	default:
		state.marks |= aborted
		state.attempt.interrupt(context.Canceled)
	}
	return true
}

// Reset makes a pending task run once d has passed, instead of when it was due,
// and reports whether it did so. It does not revive a task that has started or
// been canceled.
func (t Task) Reset(d time.Duration) bool {
	g := t.g
	if g == nil {
		return false
	}
	now := g.lock()
	defer g.unlock()
	state, pending := g.find(t.item)
	switch {
	case !pending:
	case state != nil:
		g.schedule(state, now, dueAfter(now, d))
	default:
		g.queue.Move(t.item.ID(), now, clock.Add(now, d))
	}
	return pending
}

// find returns the task of an item, which is nil if it is plain or has ended, and
// reports whether it is pending.
func (g *Group) find(item engine.Handle) (t *task, pending bool) {
	if !g.queue.Live(item) {
		return g.active.stillRunning[item], false
	}
	if g.queue.Value(item.ID()) == nil {
		t = g.tasks.Get(item.ID())
	}
	return t, t == nil || t.state.pending()
}

// cancelPending cancels t, whose state is nil if it is plain.
func (t Task) cancelPending(state *task) {
	if state != nil {
		t.g.cancel(state, context.Canceled)
		return
	}
	t.g.removePlain(t.item.ID())
	t.g.counts.move(1, scheduled, canceled)
}
