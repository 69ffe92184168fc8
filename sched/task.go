package sched

import (
	"context"
	"time"

	"github.com/tocklib/tock/internal/wheel"
)

// A Task refers to a task of a Group. It is a small value that may be copied,
// dropped, or kept after the task has finished. The zero Task refers to none.
type Task struct {
	g       *Group
	item    wheel.Handle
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
// is pending until it starts, also while it queues for a worker, and again while
// it waits for a retry.
func (t Task) Cancel() bool {
	g := t.g
	if g == nil {
		return false
	}
	g.lock()
	state, ok := t.pending()
	switch {
	case !ok:
		g.shard.Unlock()
	case state != nil:
		g.report(state.cancel(context.Canceled))
	default:
		g.remove(t.item.ID())
		g.pending--
		g.canceled++
		g.report(outcome{})
	}
	return ok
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
	defer g.shard.Unlock()
	state, ok := t.pending()
	if !ok {
		return false
	}
	if state != nil {
		g.leaveWall(&state.berth)
	}
	g.shard.Move(t.item.ID(), now, g.config.Deadline(now, d))
	return true
}

// pending reports whether t is pending, and returns its state unless it is plain.
func (t Task) pending() (*task, bool) {
	t.g.checkParent()
	items, id := &t.g.shard, t.item.ID()
	if !items.Live(t.item) || !items.Filed(id) {
		return nil, false
	}
	if items.Func(id) != nil {
		return nil, true
	}
	state, _ := t.g.jobs.Get(id).(*task)
	return state, true
}
