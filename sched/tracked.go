package sched

import (
	"time"

	"github.com/tocklib/tock/internal/wheel"
)

// A tracked job is a task or series with state of its own, which must hear of
// what happens to it. Its Execute is called with the lock held and its item live.
type tracked interface {
	Job
	at() *berth
	// drop ends the job if it is pending, and returns what is to be reported.
	drop(why error) outcome
}

// A berth is a tracked job's place in the shard.
type berth struct {
	item     wheel.Handle
	wallTime *time.Time // the deadline, if it is by the wall clock
}

func (b *berth) at() *berth { return b }

// file gives job a deadline, and an item if it has none.
func (g *Group) file(job tracked, now, deadline int64) {
	b := job.at()
	if g.shard.Live(b.item) {
		g.shard.Move(b.item.ID(), now, deadline)
		return
	}
	b.item = g.shard.Add(now, deadline, nil)
	g.jobs.Put(b.item.ID(), job)
	g.tracked++
}

// untrack gives up a berth, if that has not been done.
func (g *Group) untrack(b *berth) {
	g.leaveWall(b)
	if g.shard.Live(b.item) {
		g.remove(b.item.ID())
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
