package sched

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/retry"
)

// finish acts on the result of an attempt, on its worker.
func (g *Group) finish(t *task, v verdict) {
	g.checkParent()
	g.record(t, v)
	if v.err == nil || v.interrupted {
		g.conclude(t, v)
		return
	}
	g.planRetry(t, &v)
	listener := g.retryListener(t)
	if !v.retry || listener == nil {
		g.conclude(t, v)
		return
	}
	// The task stays running meanwhile, so that its next attempt comes after the call.
	a, err := t.attempt, t.describe(v.err)
	defer func() { // also after Goexit
		if r := recover(); r != nil {
			panic(r)
		}
		g.checkParent()
		g.conclude(t, v)
	}()
	g.queue.Call(func() { listener(a.info(), err) })
}

// record counts an attempt in the failures of the group and of its key.
func (g *Group) record(t *task, v verdict) {
	key := t.changeKey()
	switch {
	case v.err == nil:
		g.health.succeeded()
		if key != nil {
			*key.failuresInARow() = 0
		}
	case !v.interrupted:
		g.health.failed(t, v.err)
		if key != nil {
			*key.failuresInARow() = min(*key.failuresInARow(), math.MaxInt32-1) + 1
		}
	}
}

// planRetry decides whether an attempt that has failed is to be retried, and when.
func (g *Group) planRetry(t *task, v *verdict) {
	failures := t.attemptNumber()
	if key := t.changeKey(); key != nil {
		failures = int(*key.failuresInARow())
		if now := g.now(); v.pause > 0 {
			key.holdBack(now, clock.Add(now, v.pause))
		}
	}
	v.pause = max(v.pause, retry.Backoff(failures, t.first, t.longest))
	v.retry = !v.permanent && t.hasAttemptsLeft() && !t.givenUp()
	if v.retry && t.awaited {
		deadline, ok := t.ownContext().Deadline()
		v.retry = !ok || v.pause < time.Until(deadline)
	}
}

// givenUp reports whether t's caller wants no more of it.
func (t *task) givenUp() bool { return t.marks&aborted != 0 || t.ownContextErr() != nil }

// retryListener returns who is to hear of a failure that t would retry, or nil.
func (g *Group) retryListener(t *task) func(Info, error) {
	switch {
	case t.extra != nil && t.extra.onRetry != nil && g.phase < stopped && t.marks&disowned == 0:
		return t.extra.onRetry
	case !t.ofWorkQueue:
		return nil
	case g.onError != nil:
		return func(_ Info, err error) { g.onError(err) }
	}
	return func(info Info, err error) {
		slog.ErrorContext(g.parent, "sched: a key of a work queue failed", "failures", info.Failures+1, "error", err)
	}
}

// logLastFailure is for the key of a work queue whose group has no error handler.
func (g *Group) logLastFailure(err error) {
	slog.ErrorContext(g.parent, "sched: a key of a work queue failed, and is not retried", "error", err)
}

// conclude ends an attempt, and with it the task, unless that is retried.
func (g *Group) conclude(t *task, v verdict) {
	t.attempt = nil
	if t.link != nil {
		g.attemptEnded(t.link.lane)
	}
	t.client.finished(t, v)
	switch {
	case v.err == nil:
		g.end(t, done, nil)
	case v.interrupted:
		g.end(t, canceled, v.err)
	case !v.retry || t.givenUp():
		g.end(t, failed, v.err)
	default:
		g.retry(t, v)
	}
	g.flush()
}

// retry schedules the next attempt, unless the group or the client has ended
// meanwhile, or a task of the same key is pending and can make it.
func (g *Group) retry(t *task, v verdict) {
	if g.phase >= stopped || t.marks&disowned != 0 {
		g.reportUnretried(t, v.err)
	}
	var heir *task
	if key := t.changeKey(); key != nil {
		heir = key.pendingTask()
	}
	t.lastFailure = &failure{t.attemptNumber(), v.err}
	g.move(t, waiting)
	switch now := g.now(); {
	case g.phase >= stopped:
		g.cancel(t, g.dropErr)
	case t.marks&disowned != 0:
		g.cancel(t, context.Canceled)
	case heir != nil:
		g.retried++
		g.yield(t, heir, now, dueAfter(now, v.pause))
	default:
		g.retried++
		g.schedule(t, now, dueAfter(now, v.pause))
	}
}

// reportUnretried sees that somebody hears of a failure whose retry is about to be dropped.
func (g *Group) reportUnretried(t *task, err error) {
	switch {
	case t.awaited:
	case g.onError == nil && g.phase >= interrupted:
		g.fail(t.describe(err))
	case t.onDone == nil && !t.ofWorkQueue && !t.holdsValues: // Those have ways of their own.
		g.tell(g.onError, t.describe(err))
	}
}
