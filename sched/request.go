package sched

import (
	"context"
	"time"
)

// Go runs f once d has passed. It never blocks. The context that f is given has
// the values of the group's, and ends when the group is canceled or the task is
// aborted. It must not be used after f returns, when it may end too. Go panics if
// f is nil.
func (g *Group) Go(d time.Duration, f func(context.Context) error, opts ...TaskOption) Task {
	r := g.newRequest(f, opts)
	now := g.lock()
	defer g.unlock()
	r.add(now, dueAfter(now, d))
	return r.reply(true)
}

// GoAt is Go for a time, which it reads as [Group.Schedule] does.
func (g *Group) GoAt(at time.Time, f func(context.Context) error, opts ...TaskOption) Task {
	r := g.newRequest(f, opts)
	now := g.lock()
	defer g.unlock()
	r.add(now, g.dueAt(at))
	return r.reply(true)
}

// TrySubmit is Go, but a refusal is the caller's alone: TrySubmit returns
// [ErrFull], [ErrTooCostly] or [ErrStopped], the error handler is not told, and the
// group carries on. It never blocks.
func (g *Group) TrySubmit(d time.Duration, f func(context.Context) error, opts ...TaskOption) (Task, error) {
	r := g.newRequest(f, opts)
	now := g.lock()
	defer g.unlock()
	r.add(now, dueAfter(now, d))
	return r.reply(false), r.refusal
}

// Submit is Go, but waits while the group or one of the task's keys is full. d
// counts from the call. Callers get room in the order in which they came.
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
	defer g.unlock()
	if r.refusal == nil {
		due := dueAfter(now, d)
		r.add(now, due)
		if isFull(r.refusal) {
			r = g.waitForRoom(ctx, r, now, due)
		}
	}
	return r.reply(false), r.refusal
}

// A request is a call of Go, GoAt, TrySubmit or Submit, until it returns.
type request struct {
	g       *Group
	f       function
	options *taskOptions

	result    Task
	refusal   error
	coalesced bool // result is the task that its key already had
}

// newRequest needs no lock.
func (g *Group) newRequest(f function, opts []TaskOption) request {
	require(f != nil, "nil function")
	r := request{g: g, f: f, options: g.parseOptions(opts)}
	r.options.requireNoSeries()
	return r
}

// add accepts the task, coalesces it or sets r.refusal.
func (r *request) add(now int64, due dueTime) {
	g, o := r.g, r.options
	if o.jitter > 0 {
		due = g.addJitter(now, due, drawJitter(o.jitter))
	}
	if o.coalescesAt > 0 && g.phase == open && o.ownContextErr() == nil {
		k := o.claims[o.coalescesAt-1].ref.acquire(now)
		defer k.release() // not before the new task has it, or a new key would be made twice
		if kept := k.pendingTask(); kept != nil {
			g.coalesced++
			g.join(kept, &o.settings, now, due)
			r.result, r.refusal, r.coalesced = Task{g: g, item: kept.item}, nil, true
			return
		}
	}
	t := g.spareTask(o, r.f, o.keepSettings())
	if r.refusal = g.accept(t, o, now); r.refusal == nil {
		g.watchContext(t)
		g.schedule(t, now, due)
		r.result = Task{g: g, item: t.item}
	}
}

// reply returns the caller's Task, and tells OnDone if the task was not accepted.
// isError makes a refusal an error of the group, unless that has ended.
func (r *request) reply(isError bool) Task {
	g, o := r.g, r.options
	if r.refusal != nil {
		r.result = g.refuse(r.refusal, &o.settings, isError)
	} else if r.coalesced {
		g.tellCoalesced(o)
	}
	o.recycle()
	return r.result
}
