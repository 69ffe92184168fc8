package sched

import (
	"context"
	"fmt"
	"time"
)

// Info describes an attempt of a task, or of a run of a series.
type Info struct {
	Name    string // from the option [Name]
	Attempt int    // 1 for the first

	// Due is when the attempt was to start, before any wait for its key or a worker.
	// For the first attempt of a series' run it is the instant, without jitter.
	Due time.Time
}

type infoKey struct{}

// InfoOf describes the attempt that was given ctx, or a context that ctx derives
// from. It reports false if there is none.
func InfoOf(ctx context.Context) (Info, bool) {
	require(ctx != nil, "nil context")
	t, ok := ctx.Value(infoKey{}).(*task)
	if !ok {
		return Info{}, false
	}
	info := Info{Name: t.name(), Attempt: t.attempt()}
	if t.wall != nil {
		info.Due = t.wall.at
	} else {
		now := time.Now()
		info.Due = now.Add(time.Duration(t.due - t.g.config.Clock.Of(now)))
	}
	return info, true
}

// A taskContext is a task in its role as the context of its attempt.
//
// Any attempt can be aborted, so each needs a context that ends on its own. But
// context.WithCancel costs more than the rest of a brief task. So an attempt starts
// out in its group's shared scope, and gets one of its own only when it asks for
// Done or is aborted. task.scope changes once, by compare-and-swap:
//
//	shared → its own, by ownScope
//	shared → shared.closed, by closeScope, when f has returned
//
// Its methods take no lock.
type taskContext task

// A scope is the context that a taskContext stands for.
type scope struct {
	ctx    context.Context
	cancel context.CancelFunc // nil unless the scope is one attempt's own
	closed *scope             // nil unless the scope is the shared one; has the same ctx
}

func (c *taskContext) Deadline() (time.Time, bool) { return c.scope.Load().ctx.Deadline() }
func (c *taskContext) Done() <-chan struct{}       { return (*task)(c).ownScope().ctx.Done() }
func (c *taskContext) Err() error                  { return c.scope.Load().ctx.Err() }

func (c *taskContext) Value(key any) any {
	if key == (infoKey{}) {
		return (*task)(c)
	}
	return c.scope.Load().ctx.Value(key)
}

// String keeps fmt from reading the fields that the group's lock guards.
func (c *taskContext) String() string { return fmt.Sprintf("sched.Task(%q)", c.name()) }

// sharedScope returns the scope in which attempts start.
func (g *Group) sharedScope() *scope {
	if g.active.scope == nil {
		ctx, cancel := context.WithCancelCause(g.parent)
		both := &[2]scope{{ctx: ctx}, {ctx: ctx}}
		both[0].closed = &both[1]
		g.active.scope, g.active.cancel = &both[0], cancel
	}
	return g.active.scope
}

// ownScope moves an attempt that is in the shared scope to one of its own. It
// returns the scope that the attempt is then in. It needs no lock.
func (t *task) ownScope() *scope {
	shared := t.scope.Load()
	if shared.closed == nil {
		return shared
	}
	own := t.newScope(shared.ctx)
	if swapped := t.scope.CompareAndSwap(shared, own); !swapped {
		own.cancel()
	}
	return t.scope.Load()
}

// closeScope frees what the context of a finished attempt holds. It needs no lock.
func (t *task) closeScope() {
	if s := t.scope.Load(); s.closed != nil {
		t.scope.CompareAndSwap(s, s.closed)
	}
	if s := t.scope.Load(); s.cancel != nil {
		s.cancel()
	}
}

// newScope returns a scope that ends with groupCtx, and as the options Timeout
// and Context say.
func (s *settings) newScope(groupCtx context.Context) *scope {
	own := s.ownContext()
	if own == nil {
		return withTimeout(groupCtx, s.timeout)
	}
	both, cancelBoth := context.WithCancelCause(mergedContext{own, groupCtx})
	stopWatch := context.AfterFunc(groupCtx, func() { cancelBoth(context.Cause(groupCtx)) })
	inner := withTimeout(both, s.timeout)
	return &scope{ctx: inner.ctx, cancel: func() {
		stopWatch()
		inner.cancel()
		cancelBoth(nil)
	}}
}

// withTimeout takes zero for no timeout.
func withTimeout(parent context.Context, timeout time.Duration) *scope {
	var s scope
	if timeout > 0 {
		s.ctx, s.cancel = context.WithTimeout(parent, timeout)
	} else {
		s.ctx, s.cancel = context.WithCancel(parent)
	}
	return &s
}

// A mergedContext is a task's own context, with the values and the deadline of
// its group's added.
type mergedContext struct {
	context.Context
	group context.Context
}

func (c mergedContext) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.group.Value(key)
}

func (c mergedContext) Deadline() (time.Time, bool) {
	own, hasOwn := c.Context.Deadline()
	if group, ok := c.group.Deadline(); ok && (!hasOwn || group.Before(own)) {
		return group, true
	}
	return own, hasOwn
}
