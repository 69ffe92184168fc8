package sched

import (
	"context"
	"time"

	"github.com/tocklib/tock/internal/engine"
)

// A task is one that is not plain: it returns an error, has options or has a
// wall-clock deadline. It has an item of the group's queue from when it is accepted
// until it ends. The item is filed only while the task needs a worker at some time.
type task struct {
	client client
	*settings
	item engine.Handle

	due  int64
	wall *time.Time // nil unless due stands for this time of the wall clock
	link *link      // nil unless it has a key

	attempt     *attempt // nil unless it is running
	lastFailure *failure // nil until an attempt has failed

	stopWatch func() bool // nil unless it has a context of its own
	place     heapPlace   // among the later tasks of its lane
	state     state

	aborted   bool
	disowned  bool // its client has ended, and wants no further attempt
	coalesces bool
}

// A failure is the result of an attempt that was to be retried.
type failure struct {
	attempts int // that the task has used up
	err      error
}

// A client is what a task works for. The group runs, retries and ends the tasks of all
// clients alike.
type client interface {
	// run makes one attempt. It is called without the lock.
	run(ctx context.Context) error
	// started tells of the start of an attempt.
	started(t *task)
	// ended tells that t has ended, in the state that it now has. The group does not
	// touch t again.
	ended(t *task, err error)
}

// A function is the client of a task that works for nothing but its caller.
type function func(context.Context) error

func (f function) run(ctx context.Context) error { return f(ctx) }
func (function) started(*task)                   {}
func (function) ended(*task, error)              {}

// newTask needs no lock.
func newTask(c client, s *settings, keyed bool) *task {
	if !keyed {
		return &task{client: c, settings: s}
	}
	both := &struct {
		task task
		link link
	}{task: task{client: c, settings: s}}
	both.task.link = &both.link
	return &both.task
}

// attemptNumber returns the number of t's present or next attempt, counting from 1.
func (t *task) attemptNumber() int {
	if t.lastFailure == nil {
		return 1
	}
	return t.lastFailure.attempts + 1
}

func (t *task) hasAttemptsLeft() bool { return t.attemptNumber() < t.attempts }

// queuesInLane reports whether t has a key to wait for. The timer of a series only
// keeps the key for its runs.
func (t *task) queuesInLane() bool {
	_, isTimer := t.client.(timer)
	return t.link != nil && !isTimer
}

// enter makes a new task pending, with no deadline yet. in is nil unless it has a key.
func (g *Group) enter(t *task, in *lane) {
	if in != nil {
		t.link.lane = in
		in.acquire()
	}
	t.item = g.queue.AddParked(nil)
	g.tasks.Put(t.item.ID(), t)
	g.move(t, waiting)
}

// schedule makes a pending task due at the given time, wherever it was before.
func (g *Group) schedule(t *task, now int64, due dueTime) {
	g.suspend(t)
	if due.wall != nil {
		due.at = g.fromWall(*due.wall)
	}
	t.due, t.wall = due.at, due.wall
	if t.queuesInLane() {
		g.joinLane(t, now)
		return
	}
	g.move(t, scheduled)
	g.file(t, now, t.due)
}

// bringForward is schedule, if that makes t due sooner.
func (g *Group) bringForward(t *task, now int64, due dueTime) {
	if t.due > max(now, due.at) {
		g.schedule(t, now, due)
	}
}

// suspend takes away the deadline of a pending task.
func (g *Group) suspend(t *task) {
	if t.state == waiting {
		return
	}
	g.park(t)
	if t.queuesInLane() {
		g.leaveLane(t)
	}
	g.move(t, waiting)
}

// file has a worker take up t at the given time.
func (g *Group) file(t *task, now, at int64) { g.queue.Move(t.item.ID(), now, max(now, at)) }

// park undoes file.
func (g *Group) park(t *task) { g.queue.Park(t.item.ID()) }

// cancel ends a pending task.
func (g *Group) cancel(t *task, why error) {
	if t.lastFailure != nil {
		why = &endedBetweenAttempts{why, t.lastFailure.err}
	}
	g.suspend(t)
	g.end(t, canceled, why)
}

// drop is cancel for when the caller is not the one to tell of it.
func (g *Group) drop(t *task, why error) {
	if c, ok := t.client.(timer); ok {
		c.series.stop(why)
		return
	}
	mark := len(g.outbox)
	g.cancel(t, why)
	g.deliverLater(mark)
}

// end gives a task that is waiting or running its outcome.
func (g *Group) end(t *task, outcome state, err error) {
	g.leave(t, outcome)
	named := t.named(err)
	if outcome == failed {
		g.tell(g.onError, named)
	}
	g.tell(t.onDone, named)
	t.client.ended(t, err)
	if outcome == failed && g.onError == nil {
		g.fail(named)
	}
}

// leave undoes enter, for a task that is waiting or running.
func (g *Group) leave(t *task, to state) {
	g.move(t, to)
	if t.stopWatch != nil {
		t.stopWatch()
	}
	if g.queue.Live(t.item) {
		g.queue.Remove(t.item.ID())
		g.tasks.Delete(t.item.ID())
	} else {
		delete(g.active.stillRunning, t.item)
	}
	if t.link != nil {
		t.link.lane.release()
	}
}
