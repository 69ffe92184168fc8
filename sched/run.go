package sched

import (
	"context"
	"runtime/debug"

	"github.com/tocklib/tock/internal/engine"
)

// fire acts on an item that is due. It runs on a worker.
func (g *Group) fire(id engine.ID) {
	g.checkParent()
	if g.phase >= stopped { // The item has just been dropped with the rest.
		g.flush()
		return
	}
	if f := g.queue.Value(id); f != nil {
		g.firePlain(id, f)
	} else if t := g.tasks.Get(id); t != nil {
		g.fireTask(t)
		g.flush()
	} else if g.isUsher(id) {
		g.usherIn()
		g.flush()
	} else {
		g.firePlain(id, g.jobs.Get(id).Execute)
	}
}

// fireTask starts a task whose item has fired, unless something comes first.
func (g *Group) fireTask(t *task) {
	if !g.stillDue(t) {
		return
	}
	if c, ok := t.client.(timer); ok {
		c.series.fire()
		return
	}
	if t.link != nil && t.state == scheduled {
		g.holdDue(t.link.lane)
	}
	switch {
	case t.link != nil && t.link.lane.first != t:
	case g.mustRank():
		g.rank(t)
	default:
		g.start(t)
	}
}

// stillDue reports whether a task that has come due is to go on. If not, it has been
// postponed because the wall clock was set back, or canceled because its context ended.
func (g *Group) stillDue(t *task) bool {
	if g.early(t) {
		g.schedule(t, g.now(), dueTime{wall: t.wall})
		return false
	}
	err := t.ownContextErr() // The watch may not have run yet.
	if err != nil {
		g.drop(t, err)
	}
	return err == nil
}

// start runs t on the calling worker, if its keys allow that.
func (g *Group) start(t *task) {
	if t.link == nil || g.tryStart(t) {
		g.queue.CountFiring(t.item.ID())
		g.run(t)
	}
}

// run makes an attempt of t on the calling worker.
func (g *Group) run(t *task) {
	g.move(t, t.runningState())
	a := g.newAttempt(t)
	t.attempt = a
	t.client.started(t)
	var shared context.Context
	if t.timeout > 0 {
		shared = g.sharedContext()
	}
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
		a.beginTimeout(shared, t.timeout)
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
