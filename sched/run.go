package sched

import (
	"context"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/retry"
)

// A task is the state of one that returns an error, has options or has a
// wall-clock deadline, or of a run of a series.
//
// It is also the context of its attempt, which other goroutines read without the
// lock and for as long as they like. So settings, due, wall and lastFailure do not
// change once it has started, and a retry is a new task that takes over the item.
type task struct {
	g *Group
	f func(context.Context) error
	*settings
	wheelEntry // the item is live until the task ends, but not filed while it runs

	due         int64    // before rounding
	link        *keyLink // nil unless it has a key
	lastFailure *failure // nil for a first attempt
	scope       atomic.Pointer[scope]

	running bool
	aborted bool
}

// A failure is the result of an attempt that was to be retried.
type failure struct {
	attempt int
	err     error
}

// newTask needs no lock.
func newTask(g *Group, f func(context.Context) error, s *settings, keyed bool) *task {
	if !keyed {
		return &task{g: g, f: f, settings: s}
	}
	both := &struct {
		task task
		link keyLink
	}{task: task{g: g, f: f, settings: s}}
	both.task.link = &both.link
	return &both.task
}

// attempt returns the number of t's attempt, counting from 1.
func (t *task) attempt() int {
	if t.lastFailure == nil {
		return 1
	}
	return t.lastFailure.attempt + 1
}

func (t *task) hasAttemptsLeft() bool { return t.attempt() < t.attempts }

// keepsRoom reports whether t counts against WithMaxPending while it runs.
func (t *task) keepsRoom() bool { return t.hasAttemptsLeft() && t.series == nil }

// schedule makes a pending task due at the given time, wherever it was before.
func (t *task) schedule(now int64, due dueTime) {
	t.g.unwatchWall(&t.wheelEntry)
	t.due, t.wall = due.at, due.wall
	if t.link != nil {
		if held := t.link.key.place(t, now); held {
			return
		}
	}
	t.g.fileDue(t, now, due)
}

// bringForward is schedule, if that makes t due sooner.
func (t *task) bringForward(now int64, due dueTime) {
	if t.due > max(now, due.at) {
		t.schedule(now, due)
	}
}

// Execute starts an attempt that is due, unless its key holds it back.
func (t *task) Execute() {
	g := t.g
	if early := g.refileIfEarly(t); early {
		return
	}
	g.unwatchWall(&t.wheelEntry)
	if err := t.ownContextErr(); err != nil { // The watch may not have run yet.
		g.reportLater(t.cancel(err))
		g.settle()
		return
	}
	if t.link != nil {
		if started := t.link.key.tryStart(t, g.config.Clock.Now()); !started {
			return
		}
	}
	g.pending--
	t.run()
}

// run calls f on the calling worker.
func (t *task) run() {
	g := t.g
	g.running++
	t.running = true
	if t.keepsRoom() {
		g.reserved++
	}
	if t.series != nil && t.lastFailure == nil {
		t.series.runStarted(t)
	}
	t.scope.Store(g.sharedScope())
	g.admitSubmitters()
	g.queue.Call(func() {
		var err error
		defer func() { // also after Goexit
			if r := recover(); r != nil {
				err = g.recovered(r)
			}
			t.closeScope()
			t.finish(err)
		}()
		if t.timeout > 0 || t.ownContext() != nil {
			t.ownScope()
		}
		if t.link != nil {
			t.link.key.bucket.confirmStart(g.config.Clock)
		}
		err = t.f((*taskContext)(t))
	})
}

// recovered turns the panic in progress into an error, or lets it go on. Without
// WithRecover it is caught only to tell it from Goexit: the task must stay
// running, or Wait could return and main exit before the crash. It needs no lock.
func (g *Group) recovered(r any) error {
	if !g.config.recovers {
		panic(r)
	}
	return &PanicError{Value: r, Stack: debug.Stack()}
}

// finish acts on the result of an attempt. It takes the lock itself, and does not
// hold it while it looks into err, whose methods are the user's.
func (t *task) finish(err error) {
	g := t.g
	retryable := err != nil && t.hasAttemptsLeft() && !retry.IsPermanent(err)
	var pause time.Duration
	if retryable {
		least, _ := retry.After(err)
		pause = max(least, retry.Backoff(t.attempt(), t.first, t.longest))
	}
	g.queue.Lock()
	g.checkParent()
	interrupted := err != nil && t.interrupted(err)
	g.running--
	t.running = false
	if t.keepsRoom() {
		g.reserved--
	}
	if t.link != nil {
		t.link.key.attemptEnded(g)
	}
	var o outcome
	switch {
	case err == nil:
		g.done++
		o = t.conclude(nil, false)
	case interrupted:
		g.canceled++
		o = t.conclude(err, false)
	case retryable && !t.aborted && t.ownContextErr() == nil:
		o = t.retry(err, pause)
	default:
		g.failed++
		o = t.conclude(err, true)
	}
	o.onWorker = true
	g.report(o)
}

// interrupted reports whether the error of an attempt only repeats that its context
// was cancelled. Some code, net/http for one, returns the cause. It releases the
// lock while it looks into err.
func (t *task) interrupted(err error) bool {
	g := t.g
	ownErr := t.ownContextErr()
	if g.contextErr == nil && ownErr == nil && !t.aborted {
		return false
	}
	causes := []error{context.Canceled}
	if g.contextErr != nil {
		causes = append(causes, g.contextErr, g.cause, context.Cause(g.parent))
	}
	if ownErr != nil {
		causes = append(causes, ownErr, context.Cause(t.ownContext()))
	}
	g.queue.Unlock()
	defer g.queue.Lock()
	return onlyRepeats(err, causes)
}

// retry schedules the next attempt, unless the group or the series has ended
// meanwhile, or the attempt is coalesced with a task that is pending.
func (t *task) retry(err error, pause time.Duration) outcome {
	g := t.g
	if g.contextErr != nil && g.config.onError == nil {
		g.fail(t.named(err)) // No attempt will follow, and Wait is the only way to hear of err.
	}
	next := t.nextAttempt(err)
	g.pending++
	if g.dropReason != nil {
		return next.cancel(g.dropReason)
	}
	if t.series != nil && t.series.ended {
		return next.cancel(context.Canceled)
	}
	now := g.config.Clock.Now()
	due := dueAfter(now, pause)
	if t.link != nil && t.link.coalesces {
		if kept := t.link.key.firstPending(); kept != nil {
			kept.bringForward(now, due)
			return next.cancel(ErrCoalesced)
		}
	}
	g.retried++
	next.schedule(now, due)
	return outcome{}
}

// nextAttempt returns a task that takes the place of t, which has failed with err.
func (t *task) nextAttempt(err error) *task {
	g := t.g
	next := &task{g: g, f: t.f, settings: t.settings, link: t.link, lastFailure: &failure{t.attempt(), err}}
	if g.queue.Live(t.item) {
		next.item = t.item
		g.jobs.Delete(t.item.ID())
		g.jobs.Put(t.item.ID(), next)
	}
	if s := t.series; s != nil {
		s.runs[next] = s.runs[t]
		delete(s.runs, t)
	}
	return next
}

func (t *task) drop(why error) outcome {
	if t.running {
		return outcome{}
	}
	return t.cancel(why)
}

// cancel ends a pending task.
func (t *task) cancel(why error) outcome {
	t.g.pending--
	t.g.canceled++
	if t.lastFailure != nil {
		why = &endedBetweenAttempts{why, t.lastFailure.err}
	}
	return t.conclude(why, false)
}

// conclude ends t with the given result. If failed, that is an error of the group.
func (t *task) conclude(err error, failed bool) outcome {
	g, s := t.g, t.series
	g.untrack(&t.wheelEntry)
	if t.link != nil {
		t.leaveKey()
	}
	o := outcome{err: t.named(err)}
	if s == nil {
		o.onDone = t.onDone
		t.unwatchContext()
	} else {
		s.runEnded(t, err, failed)
	}
	if failed {
		g.recordError(&o)
	}
	if s != nil {
		s.startQueuedRun()
		o.ended = s.endIfFinished()
	}
	return o
}
