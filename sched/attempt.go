package sched

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/retry"
)

// Info describes an attempt of a task, or of a run of a series.
type Info struct {
	Name    string // from the option [Name]
	Attempt int    // 1 for the first

	// Due is when the attempt was to start, before any wait for its key or a worker.
	// For the first attempt of a series' run it is the instant, without jitter.
	Due time.Time

	// Failures is how many attempts in a row have failed before this one. Under
	// [Limiter.Coalesce] and in a [WorkQueue] they are the key's, and a change that
	// sets Attempt back to 1 leaves them as they are.
	Failures int
}

type infoKey struct{}

// InfoOf describes the attempt that was given ctx, or a context that ctx derives
// from. It reports false if there is none.
func InfoOf(ctx context.Context) (Info, bool) {
	require(ctx != nil, "nil context")
	a, ok := ctx.Value(infoKey{}).(*attempt)
	if !ok {
		return Info{}, false
	}
	return a.info(), true
}

// An attempt is one call of a task's function, and the context of that call. Other
// goroutines read it without the lock and for as long as they like, so only scope
// ever changes. Its methods need no lock.
//
// Any attempt can be interrupted, so each needs a context that ends on its own. But
// context.WithCancel costs more than the rest of a brief task. So an attempt gets
// one, its scope, only when it has a timeout, asks for Done or is interrupted. scope
// changes once, by compare-and-swap: to the attempt's own, or to over.
type attempt struct {
	g        *Group
	extra    *extraSettings
	due      int64
	wall     *time.Time
	number   int32
	failures int32
	scope    atomic.Pointer[scope]
}

// A scope is a context that can be ended for one attempt alone.
type scope struct {
	ctx          context.Context
	interruption atomic.Pointer[error] // why Abort or the group ended ctx, if one did

	// Any of these may be nil.
	shared    context.Context // the group's, if ctx derives from that
	cancel    context.CancelCauseFunc
	stopTimer context.CancelFunc
	stopWatch func() bool
}

// over is the scope of an attempt that has returned without needing one.
var over = func() *scope {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(nil)
	return &scope{ctx: ctx}
}()

// attemptBatch is how many attempts are allocated at a time.
const attemptBatch = 16

func (g *Group) newAttempt(t *task) *attempt {
	var a *attempt
	if t.extra != nil && (!t.ofWorkQueue || t.extra.ctx != nil) { // Its neighbours in a batch would keep extra alive.
		a = new(attempt)
	} else {
		if len(g.attempts) == 0 {
			g.attempts = make([]attempt, attemptBatch)
		}
		a, g.attempts = &g.attempts[0], g.attempts[1:]
	}
	a.g, a.extra, a.due, a.wall = g, t.extra, t.due, t.wall
	a.number = int32(min(t.attemptNumber(), math.MaxInt32))
	a.failures = a.number - 1
	if key := t.changeKey(); key != nil {
		a.failures = *key.failuresInARow()
	}
	return a
}

func (a *attempt) info() Info {
	info := Info{Name: a.extra.taskName(), Attempt: int(a.number), Failures: int(a.failures)}
	if a.wall != nil {
		info.Due = *a.wall
	} else {
		info.Due = a.g.timeOf(a.due)
	}
	return info
}

// base returns the context that the attempt's scope derives from.
func (a *attempt) base() context.Context {
	if a.extra.ownContext() != nil {
		return (*mergedContext)(a)
	}
	return a.g.parent
}

// current returns the context that has the attempt's values and deadline.
func (a *attempt) current() context.Context {
	if s := a.scope.Load(); s != nil && s != over {
		return s.ctx
	}
	return a.base()
}

func (a *attempt) Deadline() (time.Time, bool) { return a.current().Deadline() }
func (a *attempt) Done() <-chan struct{}       { return a.ownScope().ctx.Done() }

func (a *attempt) Err() error {
	if a.scope.Load() == nil && a.g.parent.Err() == nil && a.base().Err() == nil {
		return nil
	}
	return a.ownScope().ctx.Err()
}

func (a *attempt) Value(key any) any {
	if key == (infoKey{}) {
		return a
	}
	return a.current().Value(key)
}

// String keeps fmt from reading the fields that the group's lock guards.
func (a *attempt) String() string { return fmt.Sprintf("sched.Task(%q)", a.extra.taskName()) }

// ownScope returns the attempt's scope, which is made if need be.
func (a *attempt) ownScope() *scope {
	if s := a.scope.Load(); s != nil {
		return s
	}
	return a.setScope(a.newScope())
}

// beginTimeout gives the attempt a scope with a timeout. If its task has no context of
// its own, that derives from the group's shared one, which saves a context with a cause.
func (a *attempt) beginTimeout(shared context.Context, timeout time.Duration) {
	s := &scope{ctx: shared, shared: shared}
	if a.extra.ownContext() != nil {
		s = a.newScope()
	}
	s.ctx, s.stopTimer = context.WithTimeout(s.ctx, timeout)
	a.setScope(s)
}

func (a *attempt) newScope() *scope {
	s, parent := new(scope), a.g.parent
	s.ctx, s.cancel = context.WithCancelCause(a.base())
	if a.extra.ownContext() != nil && a.g.parentCanEnd {
		follow := func() { s.cancel(context.Cause(parent)) }
		s.stopWatch = context.AfterFunc(parent, follow)
		if parent.Err() != nil {
			follow()
		}
	}
	return s
}

// setScope returns s, or the scope that the attempt has got meanwhile.
func (a *attempt) setScope(s *scope) *scope {
	if swapped := a.scope.CompareAndSwap(nil, s); !swapped {
		s.end(nil)
	}
	return a.scope.Load()
}

func (s *scope) end(cause error) {
	if s.stopWatch != nil {
		s.stopWatch()
	}
	if s.cancel != nil {
		s.cancel(cause)
	}
	if s.stopTimer != nil {
		s.stopTimer()
	}
}

// interrupt ends the attempt's context.
func (a *attempt) interrupt(cause error) {
	if s := a.ownScope(); s != over {
		s.interruption.CompareAndSwap(nil, &cause)
		s.end(cause)
	}
}

// A verdict is the result of an attempt. It has all that the group needs to know of
// err, whose methods are the user's and must not be called under the lock.
type verdict struct {
	err         error
	interrupted bool // err only repeats that the attempt's context was canceled
	permanent   bool
	retry       bool          // set by planRetry
	pause       time.Duration // before the retry; until planRetry, the least that err asks for
}

// close ends the context of an attempt that has returned err.
func (a *attempt) close(err error) verdict {
	if swapped := a.scope.CompareAndSwap(nil, over); !swapped {
		a.scope.Load().end(nil)
	}
	if err == nil {
		return verdict{}
	}
	v := verdict{err: err, permanent: retry.IsPermanent(err)}
	v.pause, _ = retry.After(err)

	var causes []error // Some code, net/http for one, returns the cause.
	if cause := a.scope.Load().interruption.Load(); cause != nil {
		causes = append(causes, *cause)
	}
	for _, ctx := range [...]context.Context{a.g.parent, a.extra.ownContext(), a.scope.Load().shared} {
		if ctx != nil && ctx.Err() != nil {
			causes = append(causes, ctx.Err(), context.Cause(ctx))
		}
	}
	v.interrupted = causes != nil && onlyRepeats(err, append(causes, context.Canceled))
	return v
}

// A mergedContext is the own context of an attempt's task, with the values and the
// deadline of the group's added.
type mergedContext attempt

func (c *mergedContext) Done() <-chan struct{} { return c.extra.ctx.Done() }
func (c *mergedContext) Err() error            { return c.extra.ctx.Err() }

func (c *mergedContext) Value(key any) any {
	if v := c.extra.ctx.Value(key); v != nil {
		return v
	}
	return c.g.parent.Value(key)
}

func (c *mergedContext) Deadline() (time.Time, bool) {
	own, hasOwn := c.extra.ctx.Deadline()
	if group, ok := c.g.parent.Deadline(); ok && (!hasOwn || group.Before(own)) {
		return group, true
	}
	return own, hasOwn
}
