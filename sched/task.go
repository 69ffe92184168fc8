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

	place       heapPlace // among the later tasks of its lane, or in the ranking
	state       state
	marks       marks
	coalescesAt uint8 // the number, from 1, of the stand whose key was given to Coalesce; zero if none
}

// marks are facts about a task that hold beside its state.
type marks uint8

const (
	aborted   marks = 1 << iota
	disowned        // its client has ended, and wants no further attempt
	watched         // it is canceled when its own context ends
	ranked          // it is in the ranking
	joined          // it stands for a task that had other settings
	borrowing       // it is a run that has the room of its series
)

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
	// finished tells of the end of an attempt.
	finished(t *task, v verdict)
	// explain adds to an error what the user needs to tell whose it is.
	explain(err error) error
	// ended tells that t has ended, in the state that it now has. The group does not
	// touch t again.
	ended(g *Group, t *task, err error)
}

// A function is the client of a task that works for nothing but its caller.
type function func(context.Context) error

func (f function) run(ctx context.Context) error  { return f(ctx) }
func (function) started(*task)                    {}
func (function) finished(*task, verdict)          {}
func (function) explain(err error) error          { return err }
func (function) ended(g *Group, t *task, _ error) { g.recycle(t) }

// allocateTask needs no lock.
func allocateTask(keyed bool) *task {
	if !keyed {
		return new(task)
	}
	both := new(struct {
		task task
		link link
	})
	both.task.link = &both.link
	return &both.task
}

// newTask returns a task for the keys of o. It needs no lock.
func (o *taskOptions) newTask(c client, s *settings) *task {
	return o.fill(allocateTask(len(o.claims) > 0), c, s)
}

// spareTask is newTask for a client that keeps no task after its end, and recycles it.
func (g *Group) spareTask(o *taskOptions, c client, s *settings) *task {
	if t := g.spareTasks[min(len(o.claims), 1)].take(); t != nil {
		return o.fill(t, c, s)
	}
	return o.newTask(c, s)
}

func (o *taskOptions) fill(t *task, c client, s *settings) *task {
	t.client, t.settings, t.coalescesAt = c, s, o.coalescesAt
	for i, claim := range o.claims {
		if claim.cost != 1 && t.link.costs == nil {
			t.link.costs = &[maxKeys]int{1, 1, 1, 1, 1, 1, 1, 1}
		}
		if t.link.costs != nil {
			t.link.costs[i] = claim.cost
		}
	}
	return t
}

func (g *Group) recycle(t *task) {
	*t = task{link: t.link}
	if t.link == nil {
		g.spareTasks[0].put(t)
		return
	}
	t.link.lane = nil
	g.spareTasks[1].put(t)
}

// describe returns an error of t as the user is to get it.
func (t *task) describe(err error) error {
	if err == nil {
		return nil
	}
	return t.named(t.client.explain(err))
}

// runningState returns the state for t to be in while it runs.
func (t *task) runningState() state {
	if t.hasAttemptsLeft() && t.marks&borrowing == 0 {
		return retained
	}
	return running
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

// setDue is schedule, but a task that is waiting stays so. Its client schedules it for
// that time later.
func (g *Group) setDue(t *task, now int64, due dueTime) {
	if t.state == waiting {
		t.due = due.at
	} else {
		g.schedule(t, now, due)
	}
}

// bringForward is setDue, if that makes t due sooner.
func (g *Group) bringForward(t *task, now int64, due dueTime) {
	if t.due > max(now, due.at) {
		g.setDue(t, now, due)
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

// file has a worker take up t at the given time. Its delay counts from since, which is
// the present or earlier.
func (g *Group) file(t *task, since, at int64) {
	g.unrank(t)
	g.queue.Move(t.item.ID(), since, max(since, at))
}

// park undoes file.
func (g *Group) park(t *task) {
	g.unrank(t)
	g.queue.Park(t.item.ID())
}

// waitsForWorker reports whether t is filed for a time that has come.
func (g *Group) waitsForWorker(t *task, now int64) bool {
	id := t.item.ID()
	return t.marks&ranked != 0 || g.queue.Filed(id) && g.queue.Deadline(id) <= now
}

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
	described := t.describe(err)
	isError := outcome == failed && !t.awaited
	mustBeHeard := isError || t.holdsValues && err != nil && t.onDone == nil
	endsGroup := isError && g.onError == nil && g.phase != hasFailed && !t.ofWorkQueue
	switch {
	case mustBeHeard && g.onError != nil:
		g.tell(g.onError, described)
	case mustBeHeard && t.holdsValues && !endsGroup:
		g.unflushed = append(g.unflushed, described)
	case mustBeHeard && t.ofWorkQueue:
		g.tell(g.logLastFailure, described)
	}
	g.tell(t.onDone, described)
	t.client.ended(g, t, err)
	if endsGroup {
		g.fail(described)
	}
}

// leave undoes enter, for a task that is waiting or running.
func (g *Group) leave(t *task, to state) {
	g.move(t, to)
	g.unwatchContext(t)
	if g.queue.Live(t.item) {
		g.queue.Remove(t.item.ID())
		g.tasks.Delete(t.item.ID())
	} else {
		delete(g.active.stillRunning, t.item)
	}
	if t.link != nil {
		g.releaseLane(t.link.lane)
	}
}
