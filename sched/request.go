package sched

import (
	"context"
	"time"
)

// Go runs f once d has passed. It never blocks. The context that f is given has
// the values of the group's, and ends when the group is cancelled or the task is
// aborted. It must not be used after f returns, when it may end too. Go panics if
// f is nil.
func (g *Group) Go(d time.Duration, f func(context.Context) error, opts ...TaskOption) Task {
	r := g.newRequest(f, opts)
	now := g.lock()
	r.add(now, dueAfter(now, d))
	r.reply(true)
	return r.result
}

// GoAt is Go for a time, which it reads as [Group.Schedule] does.
func (g *Group) GoAt(at time.Time, f func(context.Context) error, opts ...TaskOption) Task {
	r := g.newRequest(f, opts)
	now := g.lock()
	r.add(now, g.dueAt(at))
	r.reply(true)
	return r.result
}

// TrySubmit is Go, but a refusal is the caller's alone: TrySubmit returns
// [ErrFull] or [ErrStopped], the error handler is not told, and the group carries
// on. It never blocks.
func (g *Group) TrySubmit(d time.Duration, f func(context.Context) error, opts ...TaskOption) (Task, error) {
	r := g.newRequest(f, opts)
	now := g.lock()
	r.add(now, dueAfter(now, d))
	r.reply(false)
	return r.result, r.refusal
}

// Submit is Go, but waits while the group is full. d counts from the call. Callers
// get room in the order in which they came.
//
// If ctx ends first, or already has, Submit returns its error; if the group ends
// first, [ErrStopped]. The task then never runs, and the error is the caller's
// alone: it does not go to the error handler or cancel the group. ctx has no
// bearing on a task that has been accepted; the option [Context] has.
func (g *Group) Submit(ctx context.Context, d time.Duration, f func(context.Context) error, opts ...TaskOption) (Task, error) {
	require(ctx != nil, "nil context")
	r := g.newRequest(f, opts)
	r.refusal = ctx.Err()
	now := g.lock()
	if r.refusal == nil {
		due := dueAfter(now, d)
		r.add(now, due)
		if isFull(r.refusal) {
			r = g.waitForRoom(ctx, r, due)
		}
	}
	r.reply(false)
	return r.result, r.refusal
}

// A request is a call of Go, GoAt, TrySubmit or Submit, until it returns.
type request struct {
	g       *Group
	f       func(context.Context) error
	options *taskOptions
	task    *task

	result    Task
	refusal   error
	coalesced bool // result is the task that its key already had
}

// newRequest needs no lock.
func (g *Group) newRequest(f func(context.Context) error, opts []TaskOption) request {
	require(f != nil, "nil function")
	r := request{g: g, f: f, options: g.parseOptions(opts)}
	require(!r.options.forSeries, "Immediately, OnOverlap and SkipMissed are only for Repeat")
	if !r.options.coalesce { // Allocate outside the lock, unless the task may not be needed.
		r.makeTask()
	}
	return r
}

func (r *request) makeTask() {
	r.task = newTask(r.g, r.f, r.options.keepSettings(), r.options.key != nil)
}

// add accepts the task, coalesces it or sets r.refusal.
func (r *request) add(now int64, due dueTime) {
	g, o := r.g, r.options
	if o.jitter > 0 {
		due = g.addJitter(now, due, o.drawJitter())
	}
	var key *keyState
	if o.key != nil {
		key = o.key.find(now)
	}
	if o.coalesce && key != nil {
		g.checkParent()
		if kept := key.firstPending(); kept != nil && !g.closed {
			kept.bringForward(now, due)
			g.coalesced++
			r.result, r.refusal, r.coalesced = Task{g: g, item: kept.item}, nil, true
			return
		}
	}
	r.refusal = g.admit()
	if r.refusal != nil {
		return
	}
	if r.task == nil {
		r.makeTask()
	}
	t := r.task
	if o.key != nil {
		if key == nil {
			key = o.key.create()
		}
		t.joinKey(key, o.coalesce)
	}
	t.schedule(now, due)
	r.result = Task{g: g, item: t.item}
	if t.extra != nil {
		t.watchContext(r.result.cancelForContext)
	}
}

// reply releases the lock, and tells OnDone if the task was not accepted.
// fullIsError makes ErrFull an error of the group.
func (r *request) reply(fullIsError bool) {
	g, o := r.g, r.options
	switch {
	case r.refusal != nil:
		r.result = g.refuse(r.refusal, &o.settings, fullIsError)
	case r.coalesced && o.onDone != nil:
		g.report(outcome{err: o.named(ErrCoalesced), onDone: o.onDone})
	default:
		g.queue.Unlock()
	}
	o.recycle()
}
