package sched

import (
	"context"
	"errors"

	"github.com/tocklib/tock/internal/engine"
)

// activeState is what a group holds only while it has work.
type activeState struct {
	stopWatch func() bool // ends the watch on the parent context
	scope     *scope      // has the tasks' context; made on first use
	cancel    context.CancelCauseFunc
	idle      chan struct{} // closed when the group is idle; made by the first to wait

	// stillRunning has the tasks that were running when the queue was cleared,
	// so that Abort can find them.
	stillRunning map[engine.Handle]*task
}

// Wait returns when nothing is pending or running, and every error handler and
// OnDone has returned. Tasks may schedule more tasks meanwhile. A series is
// pending until it ends, even while paused.
//
// Wait returns whichever came first of the first error of a task (if there is no
// error handler), the error of the group's context, and that of a Shutdown that
// gave up; otherwise nil. If the first task to fail does so after one of the other
// two, its error is joined to theirs.
//
// Any number of goroutines may wait, and a group that has only run dry can be used
// again. A task that waits for its own group never returns.
func (g *Group) Wait() error {
	g.lock()
	defer g.queue.Unlock()
	g.awaitIdle(nil)
	return g.result
}

// Stop drops the tasks that are pending, ends every series and refuses new tasks.
// Running tasks are left to finish, without retries. Stop does not block: use
// Wait for that.
func (g *Group) Stop() {
	g.lock()
	defer g.queue.Unlock()
	g.checkParent()
	g.drop(ErrStopped)
}

// Shutdown refuses new tasks, ends every series, and waits while the tasks that
// were accepted run, at their times, under their limits and with their retries. It
// returns what Wait does. If ctx ends first, Shutdown cancels the group and returns
// ctx.Err() at once; Wait then waits for the tasks that are still running.
func (g *Group) Shutdown(ctx context.Context) error {
	require(ctx != nil, "nil context")
	g.lock()
	defer g.queue.Unlock()
	g.checkParent()
	g.closed = true
	for _, s := range g.liveSeries() {
		g.reportLater(s.state.drop(ErrStopped))
	}
	g.settle()
	if finished := g.awaitIdle(ctx.Done()); !finished {
		g.cancel(ctx.Err(), context.Canceled)
		return ctx.Err()
	}
	return g.result
}

// awaitIdle reports whether the group was idle before giveUp was closed. It
// releases the lock while it waits.
func (g *Group) awaitIdle(giveUp <-chan struct{}) bool {
	g.checkParent()
	if g.idle() {
		return true
	}
	if g.active.idle == nil {
		g.active.idle = make(chan struct{})
	}
	idle := g.active.idle
	g.queue.Unlock()
	select {
	case <-idle:
	case <-giveUp:
	}
	g.queue.Lock()
	return g.active.idle != idle
}

func (g *Group) idle() bool { return g.pending|g.running|g.reporting == 0 }

// settle admits blocked Submit calls and, if the group is idle, wakes Wait. It
// must follow whatever leaves the group with less work.
func (g *Group) settle() {
	g.admitSubmitters()
	if g.idle() {
		g.becomeIdle()
	}
}

// becomeIdle wakes Wait, and frees all that an idle group must not hold.
func (g *Group) becomeIdle() {
	g.queue.Disarm()
	g.jobs.Shrink()
	if g.active.stopWatch != nil {
		g.active.stopWatch()
	}
	if g.active.cancel != nil {
		g.active.cancel(nil)
	}
	if g.active.idle != nil {
		close(g.active.idle)
	}
	g.active = activeState{}
}

func (g *Group) watchParent() {
	g.active.stopWatch = context.AfterFunc(g.parent, func() {
		g.queue.Lock()
		defer g.queue.Unlock()
		g.checkParent()
	})
}

// checkParent cancels the group if its context has ended. The watch alone would
// come too late: it runs on a goroutine of its own. A group that was closed and
// has finished keeps its result.
func (g *Group) checkParent() {
	if g.parentCanEnd {
		g.cancelIfParentEnded() // apart, so that the test above inlines
	}
}

func (g *Group) cancelIfParentEnded() {
	if err := g.parent.Err(); err != nil && (!g.closed || !g.idle()) {
		g.cancel(err, err)
	}
}

// cancel ends the tasks' context and drops what is pending, unless that has been
// done. Wait will return cause. The tasks that are dropped get contextErr.
func (g *Group) cancel(cause, contextErr error) {
	if g.contextErr != nil {
		return
	}
	g.contextErr, g.cause, g.result = contextErr, cause, cause
	if g.active.cancel != nil && g.parent.Err() == nil {
		g.active.cancel(cause)
	}
	g.drop(contextErr)
}

// fail makes err part of what Wait returns, and cancels the group, unless a task
// has failed before.
func (g *Group) fail(err error) {
	if g.hasFailure {
		return
	}
	g.hasFailure = true
	if g.contextErr != nil {
		g.result = errors.Join(g.cause, err)
		return
	}
	g.reporting++ // Wait must not return before the caller has reported err.
	g.cancel(err, context.Canceled)
	g.reporting--
}

// drop closes the group and drops all that is pending. Plain tasks go in constant
// time, however many there are.
func (g *Group) drop(why error) {
	g.closed = true
	if g.dropReason == nil {
		g.dropReason = why
	}
	for job := range g.trackedJobs {
		if t, ok := job.(*task); ok && t.running {
			g.rememberRunning(t)
			continue
		}
		g.reportLater(job.drop(why))
	}
	g.canceled += uint64(g.pending)
	g.pending, g.tracked, g.jobs = 0, 0, engine.Column[Job]{}
	g.queue.Clear()
	g.settle()
}

func (g *Group) rememberRunning(t *task) {
	if g.active.stillRunning == nil {
		g.active.stillRunning = map[engine.Handle]*task{}
	}
	g.active.stillRunning[t.item] = t
}
