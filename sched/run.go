package sched

import (
	"context"
	"runtime/debug"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/retry"
)

// fire acts on an item that is due. It runs on a worker.
func (g *Group) fire(id engine.ID) {
	g.checkParent()
	if g.phase >= stopped { // The item has just been dropped with the rest.
		g.flush()
		return
	}
	if f := g.queue.Value(id); f != nil {
		g.runPlain(id, f)
	} else if t := g.tasks.Get(id); t != nil {
		g.takeUp(t)
		g.flush()
	} else {
		g.runPlain(id, g.jobs.Get(id).Execute)
	}
}

// takeUp starts a task whose item has fired, unless something holds it back.
func (g *Group) takeUp(t *task) {
	if g.early(t) {
		g.schedule(t, g.now(), dueTime{wall: t.wall})
		return
	}
	if err := t.ownContextErr(); err != nil { // The watch may not have run yet.
		g.drop(t, err)
		return
	}
	if c, ok := t.client.(timer); ok {
		c.series.fire()
	} else if t.link == nil || g.tryStart(t) {
		g.run(t)
	}
}

// run makes an attempt of t on the calling worker.
func (g *Group) run(t *task) {
	if _, ofSeries := t.client.(*run); t.hasAttemptsLeft() && !ofSeries {
		g.move(t, retained)
	} else {
		g.move(t, running)
	}
	a := g.newAttempt(t)
	t.attempt = a
	t.client.started(t)
	g.settle()
	g.queue.Release()

	// Until Resume, nobody else changes t's client, settings or link.
	var err error
	defer func() { // also after Goexit
		if r := recover(); r != nil {
			err = g.recovered(r)
		}
		v := a.close(err)
		g.queue.Resume()
		g.finish(t, v)
	}()
	if t.timeout > 0 {
		a.ownScope(t.timeout)
	}
	if t.link != nil {
		t.link.lane.confirmStart(g.config.Clock)
	}
	err = t.client.run(a)
}

// recovered turns the panic in progress into an error, or lets it go on. Without
// WithRecover it is caught only to tell it from Goexit: the task must stay
// running, or Wait could return and main exit before the crash. It is called
// between a worker's Release and Resume.
func (g *Group) recovered(r any) error {
	if !g.recovers {
		g.queue.Resume()
		panic(r)
	}
	return &PanicError{Value: r, Stack: debug.Stack()}
}

// finish acts on the result of an attempt, on its worker.
func (g *Group) finish(t *task, v verdict) {
	g.checkParent()
	t.attempt = nil
	if t.link != nil {
		g.attemptEnded(t.link.lane)
	}
	switch {
	case v.err == nil:
		g.end(t, done, nil)
	case v.interrupted:
		g.end(t, canceled, v.err)
	case v.permanent || !t.hasAttemptsLeft() || t.aborted || t.ownContextErr() != nil:
		g.end(t, failed, v.err)
	default:
		g.retry(t, v)
	}
	g.flush()
}

// retry schedules the next attempt, unless the group or the client has ended
// meanwhile, or the attempt is coalesced with a task that is pending.
func (g *Group) retry(t *task, v verdict) {
	if g.phase >= interrupted && g.onError == nil {
		g.fail(t.named(v.err)) // No attempt will follow, and Wait is the only way to hear of it.
	}
	now := g.now()
	due := dueAfter(now, max(v.after, retry.Backoff(t.attemptNumber(), t.first, t.longest)))
	t.lastFailure = &failure{t.attemptNumber(), v.err}
	g.move(t, waiting)
	var kept *task
	if t.coalesces {
		kept = t.link.lane.firstPending()
	}
	switch {
	case g.phase >= stopped:
		g.cancel(t, g.dropErr)
	case t.disowned:
		g.cancel(t, context.Canceled)
	case kept != nil:
		g.bringForward(kept, now, due)
		g.cancel(t, ErrCoalesced)
	default:
		g.retried++
		g.schedule(t, now, due)
	}
}
