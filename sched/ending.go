package sched

import (
	"context"
	"errors"

	"github.com/tocklib/tock/internal/wheel"
)

// busy is what a group holds only while it has work.
type busy struct {
	unwatch func() bool     // ends the watch on the parent context
	ctx     context.Context // for tasks; made on first use
	cancel  context.CancelCauseFunc
	over    chan struct{} // closed when the group is idle; made by the first to wait
}

// Wait returns when nothing is pending or running, and every error handler and
// OnDone has returned. Tasks may schedule more tasks meanwhile. A series is
// pending until it ends, even while paused.
//
// Wait returns whichever came first of the first error of a task (if there is no
// error handler), the error of the group's context, and that of a Shutdown that
// gave up; otherwise nil. Any number of goroutines may wait, and a group that has
// only run dry can be used again. A task that waits for its own group never
// returns.
func (g *Group) Wait() error {
	g.lock()
	defer g.shard.Unlock()
	g.awaitIdle(nil)
	return g.err
}

// Stop drops the tasks that are pending, ends every series and refuses new tasks.
// Running tasks are left to finish, without retries. Stop does not block: use
// Wait for that.
func (g *Group) Stop() {
	g.lock()
	defer g.shard.Unlock()
	g.checkParent()
	g.drop(ErrStopped)
}

// Shutdown refuses new tasks, ends every series, and waits while the tasks that
// were accepted run, at their times and with their retries. It returns what Wait
// does. If ctx ends first, Shutdown cancels the group and returns ctx.Err() at
// once; Wait then waits for the tasks that are still running.
func (g *Group) Shutdown(ctx context.Context) error {
	require(ctx != nil, "nil context")
	g.lock()
	defer g.shard.Unlock()
	g.checkParent()
	g.closed = true
	for job := range g.trackedJobs {
		if s, ok := job.(*series); ok {
			g.reportLater(s.drop(ErrStopped))
		}
	}
	g.settle()
	if !g.awaitIdle(ctx.Done()) {
		g.abort(ctx.Err(), context.Canceled)
		return ctx.Err()
	}
	return g.err
}

// awaitIdle reports whether the group was idle before giveUp was closed. It
// releases the lock while it waits.
func (g *Group) awaitIdle(giveUp <-chan struct{}) bool {
	if g.checkParent(); g.idle() {
		return true
	}
	if g.busy.over == nil {
		g.busy.over = make(chan struct{})
	}
	over := g.busy.over
	g.shard.Unlock()
	select {
	case <-over:
	case <-giveUp:
	}
	g.shard.Lock()
	return g.busy.over != over
}

func (g *Group) idle() bool { return g.pending|g.running|g.reporting == 0 }

// settle draws the consequences of there being less work than before.
func (g *Group) settle() {
	if g.offerRoom(); g.idle() {
		g.rest()
	}
}

// rest lets go of all that an idle group must not hold.
func (g *Group) rest() {
	g.shard.Disarm()
	g.jobs.Shrink()
	if g.busy.unwatch != nil {
		g.busy.unwatch()
	}
	if g.busy.cancel != nil {
		g.busy.cancel(nil)
	}
	if g.busy.over != nil {
		close(g.busy.over)
	}
	g.busy = busy{}
}

func (g *Group) watchParent() {
	g.busy.unwatch = context.AfterFunc(g.parent, func() {
		g.shard.Lock()
		defer g.shard.Unlock()
		g.checkParent()
	})
}

// checkParent cancels the group if its context has ended. The watch alone would
// come too late: it runs on a goroutine of its own. A group that was closed and
// has finished keeps its result.
func (g *Group) checkParent() {
	if g.ends {
		g.askParent()
	}
}

func (g *Group) askParent() {
	if err := g.parent.Err(); err != nil && (!g.closed || !g.idle()) {
		g.abort(err, err)
	}
}

// taskContext returns the context for an attempt that starts now.
func (g *Group) taskContext() context.Context {
	if g.busy.ctx == nil {
		g.busy.ctx, g.busy.cancel = context.WithCancelCause(g.parent)
	}
	return g.busy.ctx
}

// abort cancels the group, unless that has been done. Wait will return cause,
// and the tasks that are dropped are told why.
func (g *Group) abort(cause, why error) {
	if g.aborted != nil {
		return
	}
	g.aborted, g.err = why, cause
	if g.busy.cancel != nil && g.parent.Err() == nil {
		g.busy.cancel(cause)
	}
	g.drop(why)
}

// interrupted reports whether the error of a task that has just run only repeats
// that its context was cancelled. Some code, net/http for one, returns the cause.
// It releases the lock while it looks, since an aborted group stays as it is.
func (g *Group) interrupted(err error) bool {
	if g.aborted == nil {
		return false
	}
	g.shard.Unlock()
	is := errors.Is(err, g.aborted) || errors.Is(err, g.err) || errors.Is(err, context.Cause(g.parent))
	g.shard.Lock()
	return is
}

// drop closes the group and drops all that is pending. Plain tasks go in constant
// time, however many there are.
func (g *Group) drop(why error) {
	g.closed = true
	if g.dropped == nil {
		g.dropped = why
	}
	for job := range g.trackedJobs {
		g.reportLater(job.drop(why))
	}
	g.canceled += uint64(g.pending)
	g.pending, g.tracked, g.jobs = 0, 0, wheel.Column[Job]{}
	g.shard.Clear()
	g.settle()
}
