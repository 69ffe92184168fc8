package sched

import (
	"slices"
	"time"
)

const (
	// wallCheck is how often a group with wall-clock deadlines looks for a jump.
	wallCheck = 50 * time.Second

	// wallTolerance is the least jump ahead that is acted on.
	wallTolerance = 20 * time.Millisecond
)

// wallClock keeps wall-clock deadlines on a wheel that knows only monotonic time.
// Each is filed by the two clocks' present difference. If the wall clock is then
// set back, the item comes due too soon and is put off. If it jumps ahead, one
// periodic check for the whole group notices, and files them all anew.
type wallClock struct {
	now   func() time.Time
	jumps bool // false in a bubble, where there is only one clock

	deadlines int
	origin    time.Time   // the earliest wall time of monotonic zero that one was filed by
	check     *time.Timer // set while there are deadlines
}

// fileOnWall gives job a wall-clock deadline.
func (g *Group) fileOnWall(job tracked, at time.Time) {
	w, b := &g.wall, job.at()
	wall := w.now().Round(0)
	now := g.config.Clock.Now() // read second, so as to err late
	if origin := wall.Add(-time.Duration(now)); w.deadlines == 0 || origin.Before(w.origin) {
		w.origin = origin
	}
	if b.wallTime == nil {
		if w.deadlines++; w.deadlines == 1 && w.jumps {
			w.check = time.AfterFunc(wallCheck, g.checkWall)
		}
	}
	b.wallTime = &at
	g.file(job, now, g.config.Deadline(now, at.Sub(wall)))
}

// leaveWall forgets a wall-clock deadline, if b has one.
func (g *Group) leaveWall(b *berth) {
	if b.wallTime == nil {
		return
	}
	b.wallTime = nil
	w := &g.wall
	if w.deadlines--; w.deadlines == 0 && w.check != nil {
		w.check.Stop()
		w.check = nil
	}
}

// putOff files job anew and reports true if it came due before its wall time.
func (g *Group) putOff(job tracked) bool {
	at := job.at().wallTime
	if at == nil || !g.wall.now().Before(*at) {
		return false
	}
	g.fileOnWall(job, *at)
	return true
}

// checkWall is the periodic check. It takes the lock itself.
func (g *Group) checkWall() {
	g.shard.Lock()
	defer g.shard.Unlock()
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
		if b := job.at(); b.wallTime != nil && g.shard.Filed(b.item.ID()) {
			jobs = append(jobs, job)
		}
	}
	// Those that the jump has passed are all due now, so their order is this one.
	slices.SortStableFunc(jobs, func(a, b tracked) int { return a.at().wallTime.Compare(*b.at().wallTime) })
	for _, job := range jobs {
		g.fileOnWall(job, *job.at().wallTime)
	}
}
