package sched

import (
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A dueTime says when a task or series is due, before rounding.
type dueTime struct {
	at   int64         // on the group's clock; if wall is set, as the two clocks stand now
	wall *wallDeadline // nil unless it is a wall-clock deadline
}

func dueAfter(now int64, d time.Duration) dueTime { return dueTime{at: clock.Add(now, d)} }

// dueAt takes a time with no monotonic reading for a wall-clock deadline.
func (g *Group) dueAt(at time.Time) dueTime {
	if clock.Monotonic(at) {
		return dueTime{at: g.config.Clock.Of(at)}
	}
	left := at.Sub(g.wall.now())
	return dueTime{at: clock.Add(g.config.Clock.Now(), left), wall: &wallDeadline{at: at}}
}

// addJitter returns the time that is jitter after due or, if that has passed, after now.
func (g *Group) addJitter(now int64, due dueTime, jitter time.Duration) dueTime {
	if due.wall != nil && due.wall.at.After(g.wall.now()) {
		return g.dueAt(due.wall.at.Add(jitter))
	}
	return dueAfter(max(now, due.at), jitter)
}

// fileDue files job for the given time.
func (g *Group) fileDue(job tracked, now int64, due dueTime) {
	e := job.entry()
	g.unwatchWall(e)
	e.wall = due.wall
	if e.wall != nil {
		g.fileOnWall(job)
		return
	}
	g.file(job, now, g.round(now, due.at))
}
