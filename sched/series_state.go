package sched

import (
	"cmp"
	"context"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// missedAfter is the age at which an instant is missed even though the next has
// not come. It is the time within which a jump of the clock is noticed.
const missedAfter = time.Minute

// series is the state of a Series. Until it ends it has an item, which is filed
// for the next instant unless the series is paused, planning or out of instants.
type series struct {
	g        *Group
	schedule Schedule
	f        func(context.Context) error
	taskOptions
	berth

	next       time.Time // zero once the schedule has run out
	nextJitter time.Duration
	runs       map[*task]struct{} // pending or running
	lastRunEnd int64

	planning bool // the schedule is being asked, with the lock released
	paused   bool
	queued   bool // under QueueOne, a run is owed
	ended    bool
	why      error // it ended
	told     bool  // OnDone has been arranged
}

// now returns the time by the clock that the schedule goes by. It needs no lock.
func (s *series) now() time.Time {
	if s.periodic() {
		return time.Now()
	}
	return s.g.wall.now()
}

func (s *series) periodic() bool {
	_, ok := s.schedule.(every)
	return ok
}

// aim makes next the next instant.
func (s *series) aim(next time.Time, jitter time.Duration) {
	g := s.g
	s.next, s.nextJitter = next, jitter
	switch at := next.Add(jitter); {
	case s.ended:
	case s.paused || next.IsZero():
		s.park()
	case clock.Monotonic(at) || s.periodic():
		g.leaveWall(&s.berth)
		now, deadline := g.config.Clock.Now(), g.config.Clock.Of(at)
		g.file(s, now, g.config.Deadline(now, time.Duration(deadline-now)))
	default:
		g.fileOnWall(s, at)
	}
}

func (s *series) park() {
	s.g.leaveWall(&s.berth)
	s.g.shard.Park(s.item.ID())
}

// plan aims at the first instant that has not passed, given that s.next has. It
// asks the schedule inside unlocked. It returns the latest instant that has
// passed, and the outcome of a schedule that misbehaved.
func (s *series) plan(unlocked func(func())) (latest time.Time, o outcome) {
	passed, jitter := s.next, s.nextJitter
	var next time.Time
	s.planning = true
	returned := false
	defer func() {
		s.planning = false
		s.aim(next, s.drawJitter())
		if o.err != nil && !s.ended {
			s.why = o.err
			s.g.blame(&o)
		}
		if !returned { // the schedule called Goexit or panicked, and has no more to say
			s.g.reportLater(outcome{ended: s.wrapUp()})
			s.g.settle()
		}
	}()
	unlocked(func() { latest, next, o.err = catchUp(s.schedule, passed, s.now().Add(-jitter)) })
	returned = true
	return latest, o
}

// Execute acts on an instant that has come.
func (s *series) Execute() {
	g := s.g
	if g.putOff(s) {
		return
	}
	instant, jitter, deadline := s.next, s.nextJitter, g.shard.Deadline(s.item.ID())
	latest, o := s.plan(g.shard.Call)
	g.reportLater(o)
	g.checkParent()

	age := s.now().Sub(latest.Add(jitter))
	missed := !latest.Equal(instant) || age > missedAfter
	// With no worker to spare, an overlap is seen only after the run has ended.
	overran := deadline < s.lastRunEnd && g.config.Clock.Now()-int64(age) < s.lastRunEnd
	switch busy := len(s.runs) > 0; {
	case s.ended || s.paused:
	case s.overlap == Skip && (busy || overran):
	case s.overlap == QueueOne && busy:
		s.queued = true
	case s.skipMissed && missed && (s.overlap != QueueOne || !overran):
	default:
		s.newRun().attempt()
		return
	}
	g.reportLater(outcome{ended: s.wrapUp()})
	g.settle()
}

func (s *series) newRun() *task {
	t := &task{g: s.g, f: s.f, taskOptions: &s.taskOptions, series: s}
	s.runs[t] = struct{}{}
	return t
}

// runEnded starts the run that is owed, if any, and returns what wrapUp does.
func (s *series) runEnded(t *task) *series {
	g := s.g
	delete(s.runs, t)
	s.lastRunEnd = g.config.Clock.Now()
	if s.queued && !s.ended {
		s.queued = false
		g.pending++
		g.file(s.newRun(), s.lastRunEnd, s.lastRunEnd)
	}
	return s.wrapUp()
}

// wrapUp ends a series that has nothing left to do. It returns s if its OnDone
// is now to be called, which is once.
func (s *series) wrapUp() *series {
	if len(s.runs) > 0 {
		return nil
	}
	if !s.ended && s.next.IsZero() {
		s.retire(s.g.dropped)
	}
	if !s.ended || s.told || s.onDone == nil {
		return nil
	}
	s.told = true
	return s
}

func (s *series) retire(why error) {
	s.ended, s.why = true, cmp.Or(s.why, why)
	s.g.untrack(&s.berth)
	s.g.pending--
}

// drop ends the series and cancels its pending runs, unless that has been done.
func (s *series) drop(why error) outcome {
	if s.ended {
		return outcome{}
	}
	s.retire(why)
	for t := range s.runs {
		s.g.reportLater(t.drop(why))
	}
	return outcome{ended: s.wrapUp()}
}
