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
)

// wallClock keeps wall-clock deadlines on a wheel that knows only monotonic time.
// Each is filed by the two clocks' present difference. If the wall clock is then
// set back, the item comes due too soon and is filed again. If it jumps ahead, one
// periodic check for the whole group notices, and files them all again.
type wallClock struct {
	now     func() time.Time
	canJump bool // false in a synctest bubble, where there is only one clock

	watched int         // deadlines
	origin  time.Time   // the earliest wall time of monotonic zero that one was filed by
	check   *time.Timer // set while any is watched
}

// A wallDeadline is one job's deadline by the wall clock.
type wallDeadline struct {
	at      time.Time
	watched bool // the job is filed under it, and must follow a jump of the clock
}

func (e *wheelEntry) watchesWall() bool { return e.wall != nil && e.wall.watched }

// fileOnWall files job under its wall-clock deadline.
func (g *Group) fileOnWall(job tracked) {
	w, deadline := &g.wall, job.entry().wall
	wall := w.now().Round(0)
	now := g.config.Clock.Now() // read second, so as to err late
	if origin := wall.Add(-time.Duration(now)); w.watched == 0 || origin.Before(w.origin) {
		w.origin = origin
	}
	if !deadline.watched {
		deadline.watched = true
		w.watched++
		if w.watched == 1 && w.canJump {
			w.check = time.AfterFunc(wallCheck, g.checkWall)
		}
	}
	g.file(job, now, clock.Add(now, deadline.at.Sub(wall)))
}

// unwatchWall keeps e from following the wall clock, if it did.
func (g *Group) unwatchWall(e *wheelEntry) {
	if !e.watchesWall() {
		return
	}
	e.wall.watched = false
	w := &g.wall
	w.watched--
	if w.watched == 0 && w.check != nil {
		w.check.Stop()
		w.check = nil
	}
}

// refileIfEarly files job again and reports true if it came due before its wall time.
func (g *Group) refileIfEarly(job tracked) bool {
	if e := job.entry(); !e.watchesWall() || !g.wall.now().Before(e.wall.at) {
		return false
	}
	g.fileOnWall(job)
	return true
}

// checkWall is the periodic check. It takes the lock itself.
func (g *Group) checkWall() {
	g.queue.Lock()
	defer g.queue.Unlock()
	w := &g.wall
	if w.check == nil {
		return
	}
	w.check.Reset(wallCheck)
	origin := w.now().Round(0).Add(-time.Duration(g.config.Clock.Now()))
	if origin.Sub(w.origin) < wallTolerance {
		return
	}
	w.origin = origin
	var jobs []tracked
	for job := range g.trackedJobs {
		if e := job.entry(); e.watchesWall() && g.queue.Filed(e.item.ID()) {
			jobs = append(jobs, job)
		}
	}
	// Those that the jump has passed are all due now, and keep the order of filing.
	slices.SortStableFunc(jobs, func(a, b tracked) int { return a.entry().wall.at.Compare(b.entry().wall.at) })
	for _, job := range jobs {
		g.fileOnWall(job)
	}
}
