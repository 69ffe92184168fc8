package sched

import "github.com/tocklib/tock/internal/engine"

// A tracked job is a task or series with state of its own, which must be told if
// it is dropped. Its Execute is called with the lock held and its item live.
type tracked interface {
	Job
	entry() *wheelEntry
	// drop ends the job if it is pending, and returns what is to be reported.
	drop(why error) outcome
}

// A wheelEntry is a tracked job's place in the group's queue.
type wheelEntry struct {
	item engine.Handle
	wall *wallDeadline // nil unless the deadline is by the wall clock
}

func (e *wheelEntry) entry() *wheelEntry { return e }

// file gives job a deadline, and an item if it has none.
func (g *Group) file(job tracked, now, deadline int64) {
	e := job.entry()
	if g.queue.Live(e.item) {
		g.queue.Move(e.item.ID(), now, deadline)
		return
	}
	e.item = g.queue.Add(now, deadline, nil)
	g.jobs.Put(e.item.ID(), job)
	g.tracked++
}

// park keeps job from coming due until it is filed. It gives it an item if it has
// none, so that it can be found.
func (g *Group) park(job tracked, now int64) {
	e := job.entry()
	if !g.queue.Live(e.item) {
		g.file(job, now, engine.Never)
	}
	g.queue.Park(e.item.ID())
}

// untrack frees the item of a job, if it has one.
func (g *Group) untrack(e *wheelEntry) {
	g.unwatchWall(e)
	if g.queue.Live(e.item) {
		g.remove(e.item.ID())
		g.tracked--
	}
}

// trackedJobs yields the tracked jobs. The loop may untrack any of them.
func (g *Group) trackedJobs(yield func(tracked) bool) {
	if g.tracked == 0 {
		return
	}
	for job := range g.jobs.All() {
		if t, ok := job.(tracked); ok && !yield(t) {
			return
		}
	}
}
