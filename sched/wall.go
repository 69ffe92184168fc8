package sched

import (
	"slices"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

const (
	// wallCheck is how often a group with wall-clock deadlines looks for a jump.
	wallCheck = 50 * time.Second

	// wallTolerance is the least jump ahead that is acted on.
	wallTolerance = 20 * time.Millisecond

	// wallNoise is the most that two readings of the clocks' difference are taken to vary.
	wallNoise = 100 * time.Microsecond
)

// A dueTime says when a task is due.
type dueTime struct {
	at   int64      // on the group's clock; if wall is set, as the two clocks stand now
	wall *time.Time // nil unless it is a wall-clock deadline
}

func dueAfter(now int64, d time.Duration) dueTime { return dueTime{at: clock.Add(now, d)} }

// dueAt takes a time with no monotonic reading for a wall-clock deadline.
func (g *Group) dueAt(at time.Time) dueTime {
	if clock.Monotonic(at) {
		return dueTime{at: g.config.Clock.Of(at)}
	}
	left := at.Sub(g.wall.now())
	return dueTime{at: clock.Add(g.now(), left), wall: new(at)}
}

// addJitter returns the time that is jitter after due or, if that has passed, after now.
func (g *Group) addJitter(now int64, due dueTime, jitter time.Duration) dueTime {
	if due.wall != nil && due.wall.After(g.wall.now()) {
		return g.dueAt(due.wall.Add(jitter))
	}
	return dueAfter(max(now, due.at), jitter)
}

// timeOf converts a time of the group's clock. It needs no lock.
func (g *Group) timeOf(at int64) time.Time {
	now := time.Now()
	return now.Add(time.Duration(at - g.config.Clock.Of(now)))
}

// wallClock keeps wall-clock deadlines on a wheel that knows only monotonic time.
// Each is filed by the two clocks' present difference. If the wall clock is then
// set back, the task comes due too soon and is scheduled again. If it jumps ahead,
// one periodic check for the whole group notices, and schedules them all again.
type wallClock struct {
	now     func() time.Time
	canJump bool // false in a synctest bubble, where there is only one clock

	watched int         // scheduled tasks that have such a deadline
	origin  time.Time   // the earliest wall time of monotonic zero that one was filed by
	check   *time.Timer // set while any is watched
}

// readOrigin returns the wall time of monotonic zero, and the monotonic time.
func (g *Group) readOrigin() (time.Time, int64) {
	wall := g.wall.now().Round(0)
	now := g.now() // read second, so as to err late
	return wall.Add(-time.Duration(now)), now
}

// fromWall returns when a wall-clock deadline is due, which is now at the earliest.
func (g *Group) fromWall(at time.Time) int64 {
	w := &g.wall
	origin, now := g.readOrigin()
	if w.watched == 0 || origin.Before(w.origin) {
		w.origin = origin
	} else if origin.Sub(w.origin) < wallNoise { // Equal deadlines must stay equal.
		origin = w.origin
	}
	return max(now, int64(at.Sub(origin)))
}

// watchWall adds n to the tasks that must follow a jump of the clock.
func (g *Group) watchWall(n int) {
	w := &g.wall
	w.watched += n
	if w.watched > 0 && w.check == nil && w.canJump {
		w.check = time.AfterFunc(wallCheck, g.checkWall)
	} else if w.watched == 0 && w.check != nil {
		w.check.Stop()
		w.check = nil
	}
}

// early reports whether t is scheduled for a wall time that has not come.
func (g *Group) early(t *task) bool {
	return t.wall != nil && t.state == scheduled && g.wall.now().Before(*t.wall)
}

// checkWall is the periodic check. It takes the lock itself.
func (g *Group) checkWall() {
	g.queue.Lock()
	defer g.unlock()
	w := &g.wall
	if w.check == nil {
		return
	}
	w.check.Reset(wallCheck)
	origin, now := g.readOrigin()
	if origin.Sub(w.origin) < wallTolerance {
		return
	}
	w.origin = origin
	var tasks []*task
	for t := range g.tasks.All() {
		if t.state == scheduled && t.wall != nil {
			tasks = append(tasks, t)
		}
	}
	// Those that the jump has passed are all due now, and keep the order of filing.
	slices.SortStableFunc(tasks, func(a, b *task) int { return a.wall.Compare(*b.wall) })
	for _, t := range tasks {
		g.schedule(t, now, dueTime{wall: t.wall})
	}
}
