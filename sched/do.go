package sched

import (
	"context"
	"errors"
)

var errGoexit = errors.New("sched: the function of Do called runtime.Goexit")

// Do runs f in g, under its limits and with the given options, and returns the result
// of the last attempt. The error is the caller's alone: it does not go to the error
// handler or cancel the group. If the group refuses the task, Do returns why at once.
//
// f's context has the values and the deadline of ctx, and ends with it. Do then returns
// ctx's error without waiting for f. It does not wait for a retry that would come after
// ctx's deadline either, but returns the error of the attempt that failed.
//
// A task that calls Do on its own group holds a worker while it waits. Do panics if ctx,
// g or f is nil, or an option is Context or Coalesce or is only for a series.
func Do[T any](ctx context.Context, g *Group, f func(context.Context) (T, error), opts ...TaskOption) (T, error) {
	require(ctx != nil, "nil context")
	require(f != nil, "nil function")
	o := g.newOptions(opts)
	o.requireSingle("Do")
	require(o.ownContext() == nil, "Do takes its context as an argument, not as the option Context")
	o.needExtra().ctx, o.awaited = ctx, true

	c := &call[T]{f: f, done: make(chan struct{})}
	o.copyTo(&c.settings, &c.extra)
	t := o.newTask(c, &c.settings)
	var zero T
	if why := g.begin(t, o); why != nil {
		return zero, why
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		if ended := g.abandon(t); !ended {
			return zero, ctx.Err()
		}
	}
	return c.result, c.err
}

// begin adds the task of a call of Do, or returns why not. It takes the lock itself.
func (g *Group) begin(t *task, o *taskOptions) (why error) {
	defer o.recycle()
	why = t.ownContextErr()
	now := g.lock()
	defer g.unlock()
	if why == nil {
		why = g.accept(t, o, now)
	}
	if why != nil {
		g.refuse(why, t.settings, false)
		return why
	}
	g.schedule(t, now, dueAfter(now, drawJitter(o.jitter)))
	return nil
}

// abandon cancels the task of a call of Do whose context has ended, unless it is
// running. It reports whether the task has then ended. It takes the lock itself.
func (g *Group) abandon(t *task) (ended bool) {
	g.lock()
	defer g.unlock()
	if t.state.pending() {
		g.cancel(t, t.ownContextErr())
	}
	return !t.state.started()
}

// A call is a call of Do, and the client of its task.
type call[T any] struct {
	f      func(context.Context) (T, error)
	result T
	err    error
	done   chan struct{} // closed when the task has ended

	settings settings
	extra    extraSettings
}

func (c *call[T]) run(ctx context.Context) (err error) {
	c.result, c.err = *new(T), errGoexit // in case f does not return
	c.result, err = c.f(ctx)
	c.err = nil
	return err
}

func (*call[T]) started(*task)           {}
func (*call[T]) finished(*task, verdict) {}
func (*call[T]) explain(err error) error { return err }

func (c *call[T]) ended(_ *Group, t *task, err error) {
	if err != nil {
		c.err = t.named(err)
	}
	close(c.done)
}
