package sched

import (
	"container/list"
	"context"
	"time"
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
	settings
	seriesSettings
	wheelEntry
	listed *list.Element // in g.series

	key       *keyState // nil unless it has one
	coalesces bool

	next       time.Time // zero once the schedule has run out
	nextJitter time.Duration
	runs       map[*task]time.Time // those unfinished, and when they started, if they have
	lastRunEnd int64
	status     SeriesStatus // but for Name, Next and Paused

	queued    bool    // under QueueOne, a run follows the one that is unfinished
	queuedDue dueTime // the instant that it is for

	planning    bool // the schedule is being asked, with the lock released
	rescheduled bool // the schedule is new, and has not been asked
	paused      bool
	ended       bool
	endReason   error
	endReported bool // the call of OnDone has been arranged
}

// setNext makes next the next instant, and files the series for it.
func (s *series) setNext(next time.Time, jitter time.Duration) {
	s.next, s.nextJitter = next, jitter
	switch now := s.g.config.Clock.Now(); {
	case s.ended:
	case s.paused || next.IsZero():
		s.park(now)
	default:
		s.g.fileDue(s, now, s.dueAt(next.Add(jitter)))
	}
}

// dueAt is Group.dueAt, but keeps Every on the monotonic clock in a synctest
// bubble, where no time has a monotonic reading.
func (s *series) dueAt(at time.Time) dueTime {
	if isEvery(s.schedule) {
		return dueTime{at: s.g.config.Clock.Of(at)}
	}
	return s.g.dueAt(at)
}

func (s *series) park(now int64) {
	s.g.unwatchWall(&s.wheelEntry)
	s.g.park(s, now)
}

// plan files the series for the first instant that has not passed, given that s.next
// has passed or the schedule is new. It returns what has passed, which is nothing if
// the schedule is new, and the outcome of a schedule that misbehaved.
//
// It releases the lock while it asks the schedule. onWorker says that it was called
// from Execute.
func (s *series) plan(onWorker bool) (p progress, o outcome) {
	g, returned := s.g, false
	s.planning = true
	defer func() {
		if r := recover(); r != nil {
			g.reporting++
			g.endReportAfterPanic(onWorker)
			defer panic(r)
		}
		s.planning = false
		s.setNext(p.next, s.drawJitter())
		if o.err != nil && !s.ended {
			s.endReason, o.err = o.err, s.named(o.err)
			g.recordError(&o)
		}
		if !returned { // The schedule called Goexit or panicked, which ends it.
			g.reportLater(outcome{ended: s.endIfFinished()})
			g.settle()
		}
	}()
	for first := true; first || s.rescheduled; first = false {
		schedule, isNew, passed, jitter := s.schedule, s.rescheduled, s.next, s.nextJitter
		s.rescheduled, p, o.err = false, progress{}, nil
		g.unlocked(onWorker, func() {
			if now := g.nowFor(schedule); isNew {
				p.next = schedule.Next(now)
			} else {
				p, o.err = catchUp(schedule, passed, now.Add(-jitter))
			}
		})
	}
	returned = true
	return p, o
}

// unlocked calls f with the lock released. A worker must do that through the queue,
// which finds another worker in case f blocks.
func (g *Group) unlocked(onWorker bool, f func()) {
	if onWorker {
		g.queue.Call(f)
		return
	}
	g.queue.Unlock()
	defer g.queue.Lock()
	f()
}

// Execute acts on an instant that has come.
func (s *series) Execute() {
	g := s.g
	if early := g.refileIfEarly(s); early {
		return
	}
	jitter, deadline := s.nextJitter, g.queue.Deadline(s.item.ID())
	p, o := s.plan(true)
	g.reportLater(o)
	g.checkParent()
	if err := s.ownContextErr(); err != nil { // The watch may not have run yet.
		g.reportLater(s.drop(err))
	}
	if !s.ended && !s.paused && !p.latest.IsZero() {
		if t := s.runFor(p, jitter, deadline); t != nil {
			t.run()
			return
		}
	}
	g.reportLater(outcome{ended: s.endIfFinished()})
	g.settle()
}

// runFor applies the rules on overlap and missed instants to those that have passed.
// It returns the run that the calling worker is to start, if any. deadline is the one
// that the first of the instants was filed under.
func (s *series) runFor(p progress, jitter time.Duration, deadline int64) *task {
	s.countSkipped(p.missed)
	now := s.g.config.Clock.Now()
	age := s.g.nowFor(s.schedule).Sub(p.latest.Add(jitter))
	missed := p.missed > 0 || age > missedAfter
	// With no worker to spare, an overlap is seen only after the run has ended.
	overran := deadline < s.lastRunEnd && now-int64(age) < s.lastRunEnd
	unfinished := len(s.runs) > 0
	switch due := s.dueAt(p.latest); {
	case s.overlap == Skip && (unfinished || overran), s.overlap == QueueOne && s.queued:
		s.countSkipped(1)
	case s.overlap == QueueOne && unfinished:
		s.queue(due)
	case s.skipMissed && missed && (s.overlap != QueueOne || !overran):
		s.countSkipped(1)
	case s.key != nil:
		s.addRun(now, due)
	default:
		t := s.newRun()
		t.due, t.wall = due.at, due.wall
		return t
	}
	return nil
}

func (s *series) countSkipped(n uint64) {
	if n > 0 {
		s.g.skipped += n
		s.status.Skipped += n
		s.status.LastSkip = time.Now()
	}
}

// queue has a run follow the one that is unfinished, unless one already does.
func (s *series) queue(due dueTime) {
	if !s.queued {
		s.queued, s.queuedDue = true, due
	}
}

func (s *series) newRun() *task {
	t := newTask(s.g, s.f, &s.settings, s.key != nil)
	if s.key != nil {
		t.joinKey(s.key, s.coalesces)
	}
	s.runs[t] = time.Time{}
	return t
}

// addRun makes a run pending that is already due, unless it is coalesced.
func (s *series) addRun(now int64, due dueTime) {
	if s.coalesces {
		if kept := s.key.firstPending(); kept != nil {
			kept.bringForward(now, due)
			s.countSkipped(1)
			return
		}
	}
	s.g.pending++
	s.newRun().schedule(now, due)
}

func (s *series) runStarted(t *task) {
	now := time.Now()
	s.runs[t], s.status.LastStart = now, now
	s.status.Runs++
	s.status.Running++
}

// runEnded records the result of a run. If failed, that is an error of the group.
func (s *series) runEnded(t *task, err error, failed bool) {
	if started := s.runs[t]; !started.IsZero() {
		s.status.Running--
		s.status.LastDuration, s.status.LastErr = time.Since(started), err
	}
	delete(s.runs, t)
	s.lastRunEnd = s.g.config.Clock.Now()
	if failed {
		s.status.Failures++
		if s.g.config.onError == nil {
			s.endReason = err
		}
	}
}

// startQueuedRun follows runEnded.
func (s *series) startQueuedRun() {
	if s.queued && !s.ended && !s.g.closed {
		s.queued = false
		s.addRun(s.lastRunEnd, s.queuedDue)
	}
}

// endIfFinished ends a series that has no instant and no run left. It returns s if
// its OnDone is now to be called, which is so once.
func (s *series) endIfFinished() *series {
	if len(s.runs) > 0 {
		return nil
	}
	if !s.ended && !s.planning && s.next.IsZero() {
		s.end(s.g.dropReason)
	}
	if !s.ended || s.endReported || s.onDone == nil {
		return nil
	}
	s.endReported = true
	return s
}

func (s *series) end(why error) {
	s.ended = true
	if s.endReason == nil {
		s.endReason = why
	}
	s.g.untrack(&s.wheelEntry)
	s.g.series.Remove(s.listed)
	s.g.pending--
	s.unwatchContext()
	if s.key != nil {
		s.key.release()
		s.key = nil
	}
}

// drop ends the series and cancels its pending runs, unless that has been done.
func (s *series) drop(why error) outcome {
	if s.ended {
		return outcome{}
	}
	s.end(why)
	for t := range s.runs {
		s.g.reportLater(t.drop(why))
	}
	return outcome{ended: s.endIfFinished()}
}

// stop drops the series, and releases the lock.
func (s *series) stop(why error) {
	s.g.checkParent()
	s.g.reportLater(s.drop(why))
	s.g.report(outcome{})
}
