package sched

import (
	"context"
	"errors"
	"slices"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// A phase is where a group is in its life. It only ever rises.
type phase uint8

const (
	open        phase = iota
	draining          // new tasks are refused
	stopped           // pending tasks and retries are dropped too
	interrupted       // the contexts of running tasks have ended too
	hasFailed         // the result includes the error of a task too
)

// activeState is what a group holds only while it has work.
type activeState struct {
	idle    chan struct{} // closed when the group is idle; made by the first to wait
	watches table[<-chan struct{}, watch]

	// stillRunning has the tasks that were running when the queue was cleared.
	stillRunning map[engine.Handle]*task
}

// Wait returns when nothing is pending or running, and every error handler and
// OnDone has returned. Tasks may schedule more tasks meanwhile. A series is
// pending until it ends, even while paused.
//
// Wait returns whichever came first of the first error of a task (if there is no
// error handler), the error of the group's context, and that of a Shutdown that
// gave up; otherwise nil. If the first task to fail does so after one of the other
// two, its error is joined to theirs. So is each batch that nobody else was told
// of; see [Batcher].
//
// Any number of goroutines may wait, and a group that has only run dry can be used
// again. A task that waits for its own group never returns.
func (g *Group) Wait() error {
	_, result := g.awaitIdle(nil)
	return result
}

// Stop drops the tasks that are pending, ends every series and refuses new tasks.
// Running tasks are left to finish, without retries. Stop does not block: use
// Wait for that.
func (g *Group) Stop() {
	g.lock()
	defer g.unlock()
	g.dropAll(ErrStopped)
}

// Shutdown refuses new tasks, ends every series, and waits while the tasks that
// were accepted run, at their times, under their limits and with their retries. It
// returns what Wait does. If ctx ends first, Shutdown cancels the group and returns
// ctx.Err() at once; Wait then waits for the tasks that are still running.
func (g *Group) Shutdown(ctx context.Context) error {
	require(ctx != nil, "nil context")
	g.drain()
	if finished, result := g.awaitIdle(ctx.Done()); finished {
		return result
	}
	g.lock()
	defer g.unlock()
	if g.idle() {
		return g.outcome()
	}
	g.interrupt(ctx.Err(), context.Canceled)
	return ctx.Err()
}

// drain begins a Shutdown. It takes the lock itself.
func (g *Group) drain() {
	now := g.lock()
	defer g.unlock()
	g.phase = max(g.phase, draining)
	g.submitters.checkAllKeys()
	for t := range g.tasks.All() {
		if t.holdsValues && t.state.pending() && t.lastFailure == nil {
			g.bringForward(t, now, dueAfter(now, 0))
		}
	}
	for _, s := range g.liveSeries() {
		s.state.stop(ErrStopped)
	}
}

// awaitIdle waits until the group is idle, and returns its result, unless giveUp is
// closed first. It takes the lock itself.
func (g *Group) awaitIdle(giveUp <-chan struct{}) (finished bool, result error) {
	g.lock()
	if g.idle() {
		g.parentWatch.end()
	} else if g.active.idle == nil {
		g.active.idle = make(chan struct{})
	}
	idle, result := g.active.idle, g.outcome()
	g.unlock()
	if idle == nil {
		return true, result
	}
	select {
	case <-idle:
	case <-giveUp:
		return false, nil
	}
	g.queue.Lock()
	defer g.queue.Unlock()
	return true, g.outcome()
}

// outcome returns what Wait does.
func (g *Group) outcome() error {
	if len(g.unflushed) == 0 {
		return g.result
	}
	if g.result == nil {
		return &manyErrors{slices.Clone(g.unflushed)}
	}
	return &manyErrors{append([]error{g.result}, g.unflushed...)}
}

func (g *Group) idle() bool {
	return g.counts.pending()|g.counts.running()|g.delivering|len(g.outbox) == 0
}

// becomeIdle wakes Wait, and frees all that an idle group must not hold.
func (g *Group) becomeIdle() {
	g.queue.Disarm()
	g.jobs.Shrink()
	g.tasks.Shrink()
	if g.active.idle != nil {
		close(g.active.idle)
	}
	if g.active.idle != nil || g.phase != open || g.config.Clock != clock.Real {
		g.parentWatch.end()
	} else {
		g.endParentWatchSoon()
	}
	g.active = activeState{}
}

// interrupt drops what is pending and ends the contexts of what is running, unless
// that has been done. Wait will return cause. The tasks that are dropped get dropErr.
func (g *Group) interrupt(cause, dropErr error) {
	if g.phase >= interrupted {
		return
	}
	g.dropAll(dropErr)
	g.phase, g.result = interrupted, cause
	if g.parent.Err() != nil { // They have ended with it, and have its cause.
		return
	}
	if g.parentWatch.shared != nil {
		g.parentWatch.cancelShared(cause)
	}
	for _, t := range g.active.stillRunning {
		if t.attempt != nil {
			t.attempt.interrupt(cause)
		}
	}
}

// fail makes err part of what Wait returns, and interrupts the group, unless a task
// has failed before.
func (g *Group) fail(err error) {
	switch g.phase {
	case hasFailed:
	case interrupted:
		g.result = errors.Join(g.result, err)
	default:
		g.interrupt(err, context.Canceled)
	}
	g.phase = hasFailed
}

// dropAll closes the group and drops all that is pending, unless that has been done.
// Plain tasks go in constant time, however many there are.
func (g *Group) dropAll(why error) {
	if g.phase >= stopped {
		return
	}
	g.closeInbox()
	g.phase, g.dropErr = stopped, why
	g.submitters.checkAllKeys()
	g.active.stillRunning = map[engine.Handle]*task{}
	for t := range g.tasks.All() {
		if t.state.started() {
			g.active.stillRunning[t.item] = t
		} else {
			g.drop(t, why)
		}
	}
	g.counts.move(g.counts.in[scheduled], scheduled, canceled)
	g.jobs, g.tasks = engine.Column[Job]{}, engine.Column[*task]{}
	g.queue.Clear()
}
