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
// [ErrFull], [ErrStopped], or the error of a Submit that gave up.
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
	state, pending := t.find()
	if !pending {
		t.g.queue.Unlock()
		return false
	}
	t.cancelPending(state)
	return true
}

// Abort is Cancel for a task that is pending. For one that is running, it ends the
// context of the attempt and rules out any retry. It does not wait for the attempt,
// whose result stands: nil counts as done, the context's error as cancelled, and any
// other error as a failure.
//
// Abort reports whether it did either. It does nothing to a task that has ended or
// been aborted, nor to a running one of Delay or DelayJob, which has no context.
func (t Task) Abort() bool {
	if t.g == nil {
		return false
	}
	t.g.lock()
	state, pending := t.find()
	if pending {
		t.cancelPending(state)
		return true
	}
	abortable := state != nil && state.running && !state.aborted
	if abortable {
		state.aborted = true
	}
	t.g.queue.Unlock()
	if abortable {
		if s := state.ownScope(); s.cancel != nil { // nil if f has returned meanwhile
			s.cancel()
		}
	}
	return abortable
}

// Reset makes a pending task run once d has passed, instead of when it was due,
// and reports whether it did so. It does not revive a task that has started or
// been cancelled.
func (t Task) Reset(d time.Duration) bool {
	g := t.g
	if g == nil {
		return false
	}
	now := g.lock()
	defer g.queue.Unlock()
	state, pending := t.find()
	switch {
	case !pending:
	case state != nil:
		state.schedule(now, dueAfter(now, d))
	default:
		g.queue.Move(t.item.ID(), now, clock.Add(now, d))
	}
	return pending
}

// find returns the state of t, which is nil if t is plain or has ended, and reports
// whether t is pending.
func (t Task) find() (state *task, pending bool) {
	g, id := t.g, t.item.ID()
	g.checkParent()
	if !g.queue.Live(t.item) {
		return g.active.stillRunning[t.item], false
	}
	if g.queue.Value(id) != nil {
		return nil, true
	}
	state, _ = g.jobs.Get(id).(*task)
	return state, state == nil || !state.running
}

// cancelPending cancels t, whose state is nil if it is plain, and releases the lock.
func (t Task) cancelPending(state *task) {
	g := t.g
	if state != nil {
		g.report(state.cancel(context.Canceled))
		return
	}
	g.remove(t.item.ID())
	g.pending--
	g.canceled++
	g.report(outcome{})
}

// cancelForContext cancels t if it is pending, because the context of its option
// Context has ended. It takes the lock itself.
func (t Task) cancelForContext() {
	g := t.g
	g.queue.Lock()
	defer g.queue.Unlock()
	if state, pending := t.find(); pending {
		g.reportLater(state.cancel(state.ownContextErr()))
		g.settle()
	}
}
