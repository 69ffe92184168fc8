package sched

import (
	"context"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// A Job is a task that is a value.
type Job interface{ Execute() }

// Delay runs f once d has passed. It never blocks and does not allocate. It
// panics if f is nil.
func (g *Group) Delay(d time.Duration, f func()) Task {
	require(f != nil, "nil function")
	now := g.lock()
	defer g.unlock()
	return g.addPlain(now, clock.Add(now, d), f, nil)
}

// DelayJob is Delay for a Job, which spares the caller a closure. It panics if
// job is nil.
func (g *Group) DelayJob(d time.Duration, job Job) Task {
	require(job != nil, "nil Job")
	now := g.lock()
	defer g.unlock()
	return g.addPlain(now, clock.Add(now, d), nil, job)
}

// Schedule runs f at the given time. It never blocks. It panics if f is nil.
//
// A time with a monotonic reading, such as time.Now().Add(d), is unaffected by
// changes of the wall clock. Any other is a wall-clock deadline: f does not run
// before the wall clock shows it, and a jump of that clock or a resume from
// suspend is noticed within a minute.
func (g *Group) Schedule(at time.Time, f func()) Task {
	require(f != nil, "nil function")
	if !clock.Monotonic(at) {
		return g.GoAt(at, func(context.Context) error { f(); return nil })
	}
	now := g.lock()
	defer g.unlock()
	return g.addPlain(now, max(now, g.config.Clock.Of(at)), f, nil)
}

// addPlain accepts or refuses f or job. A plain task is scheduled until it runs.
func (g *Group) addPlain(now, deadline int64, f func(), job Job) Task {
	if why := g.admit(); why != nil {
		return g.refuse(why, &noSettings, true)
	}
	g.counts.move(1, absent, scheduled)
	h := g.queue.Add(now, deadline, f)
	if f == nil {
		g.jobs.Put(h.ID(), job)
	}
	return Task{g: g, item: h}
}

// removePlain frees the item of a plain task.
func (g *Group) removePlain(id engine.ID) {
	if f := g.queue.Remove(id); f == nil {
		g.jobs.Delete(id)
	}
}

// firePlain calls f, the function of a plain task, on the calling worker, unless
// another task may have to go first.
func (g *Group) firePlain(id engine.ID, f func()) {
	if g.mustRank() {
		g.rankPlain(id, f)
		return
	}
	g.queue.CountFiring(id)
	g.removePlain(id)
	g.counts.move(1, scheduled, running)
	if g.submitters.any() {
		g.settle()
	}
	g.queue.Release()
	defer func() { // also after Goexit
		if r := recover(); r != nil {
			err := g.recovered(r)
			g.queue.Resume()
			g.finish(&task{client: plainFunction(f), settings: &plainSettings, state: running}, verdict{err: err})
			return
		}
		g.queue.Resume()
		g.finishPlain()
	}()
	f()
}

// finishPlain counts a running plain task as done.
func (g *Group) finishPlain() {
	g.health.succeeded()
	if g.counts.in[scheduled] > 0 { // The group cannot be idle.
		g.counts.move(1, running, done)
		return
	}
	g.checkParent()
	g.counts.move(1, running, done)
	g.settle()
}
