package sched

import (
	"container/list"
	"context"
	"time"
)

// missedAfter is the age at which an instant is missed even though the next has
// not come. It is the time within which a jump of the clock is noticed.
const missedAfter = time.Minute

// series is the state of a Series. It is the client of one task, its timer, which never
// runs. That is pending until the series ends: scheduled for the next instant, or
// waiting while the series is paused, planning or out of instants.
type series struct {
	seriesSettings
	f           function
	g           *Group
	timer       *task
	runSettings *settings
	listed      *list.Element // in g.series

	schedule   Schedule
	newSince   time.Time // when schedule took the place of another, if it has not been asked yet
	jitter     time.Duration
	next       time.Time // zero once the schedule has run out
	nextJitter time.Duration

	runs       map[*run]struct{} // those unfinished
	borrower   *run              // the latest to get the room of the timer, unless it has ended
	lastRunEnd int64
	health     health
	status     SeriesStatus // what Status does not work out

	queued    bool    // under QueueOne, a run follows the one that is unfinished
	queuedDue dueTime // the instant that it is for

	planning  bool // the schedule is being asked, with the lock released
	paused    bool
	endReason error
	onDone    func(error) // nil once it has been told
}

// init needs no lock.
func (s *series) init(g *Group, schedule Schedule, f function, o *taskOptions) {
	*s = series{
		f: f, seriesSettings: o.seriesSettings, g: g, runSettings: o.clone(),
		schedule: schedule, jitter: o.jitter, runs: map[*run]struct{}{}, onDone: o.onDone,
	}
	s.runSettings.onDone = nil
	s.timer = o.newTask(timer{s}, s.runSettings)
}

// A timer is a series as the client of its timer task.
type timer struct{ series *series }

func (timer) run(context.Context) error  { panic("sched: the timer of a series was run") }
func (timer) started(*task)              {}
func (timer) finished(*task, verdict)    {}
func (timer) explain(err error) error    { return err }
func (timer) ended(*Group, *task, error) {}

func (s *series) ended() bool { return s.timer.state == absent }

// setNext makes next the next instant, and schedules the timer for it.
func (s *series) setNext(next time.Time, jitter time.Duration) {
	s.next, s.nextJitter = next, jitter
	if !s.ended() && !s.paused && !next.IsZero() {
		s.g.schedule(s.timer, s.g.now(), s.dueAt(next.Add(jitter)))
	}
}

func (s *series) nextHasPassed() bool {
	return !s.next.IsZero() && s.next.Add(s.nextJitter).Before(s.g.nowFor(s.schedule))
}

// dueAt is Group.dueAt, but keeps Every on the monotonic clock in a synctest
// bubble, where no time has a monotonic reading.
func (s *series) dueAt(at time.Time) dueTime {
	if isEvery(s.schedule) {
		return dueTime{at: s.g.config.Clock.Of(at)}
	}
	return s.g.dueAt(at)
}

// plan schedules the timer for the first instant that has not passed, given that s.next
// has passed, or for the first of a new schedule. It returns what has passed.
//
// It releases the lock while it asks the schedule. onWorker says that it was called
// from fire.
func (s *series) plan(onWorker bool) (p progress) {
	var err error
	g, returned := s.g, false
	g.suspend(s.timer)
	s.planning = true
	defer func() {
		if r := recover(); r != nil {
			g.delivering++
			g.deliveredAfterPanic(onWorker)
			defer panic(r)
		}
		s.planning = false
		s.setNext(p.next, drawJitter(s.jitter))
		mark := len(g.outbox)
		if err != nil && !s.ended() {
			s.endReason = err
			g.raise(s.timer.named(err))
		}
		if !returned { // The schedule called Goexit or panicked, which ends it.
			s.endIfFinished()
		}
		g.deliverLater(mark)
		g.settle()
	}()
	p.latest = s.next
	for again := true; again; again = !s.newSince.IsZero() {
		schedule, since, jitter := s.schedule, s.newSince, s.nextJitter
		s.newSince, p.next, err = time.Time{}, time.Time{}, nil
		g.withoutLock(onWorker, func() {
			now := g.nowFor(schedule).Add(-jitter)
			if since.IsZero() {
				p, err = catchUp(schedule, p.latest, now)
				return
			}
			p.next = schedule.Next(since)
			if missed := p.missed + 1; onWorker && !p.next.IsZero() && !p.next.After(now) {
				p, err = catchUp(schedule, p.next, now) // The run that is owed makes up for these too.
				p.missed += missed
			}
		})
	}
	returned = true
	return p
}

// fire acts on an instant that has come. It runs on a worker.
func (s *series) fire() {
	jitter, deadline := s.nextJitter, s.timer.due
	s.g.queue.CountFiring(s.timer.item.ID())
	p := s.plan(true)
	s.g.checkParent()
	if err := s.timer.ownContextErr(); err != nil { // The watch may not have run yet.
		s.stop(err)
	}
	if !s.ended() && !s.paused {
		s.runFor(p, jitter, deadline)
	}
	s.endIfFinished()
}

// runFor applies the rules on overlap and missed instants to those that have passed,
// and makes a run on the calling worker if it can. deadline is when the first of the
// instants was due.
func (s *series) runFor(p progress, jitter time.Duration, deadline int64) {
	s.countSkipped(p.missed)
	now := s.g.now()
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
	case s.timer.link != nil || s.g.usesRanking():
		s.addRun(now, now-int64(age), due)
	case s.timer.hasAttemptsLeft() && !s.hasRoom():
		s.countSkipped(1)
	default:
		t := s.newRun(now)
		t.due, t.wall = due.at, due.wall
		s.g.run(t)
	}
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

// endIfFinished ends a series that has no instant and no run left. Once a series has
// ended and has no run left, it tells its OnDone.
func (s *series) endIfFinished() {
	if len(s.runs) > 0 {
		return
	}
	if !s.ended() && !s.planning && s.next.IsZero() {
		s.end(s.g.dropErr)
	}
	if s.ended() {
		s.g.tell(s.onDone, s.timer.named(s.endReason))
		s.onDone = nil
	}
}

func (s *series) end(why error) {
	if s.endReason == nil {
		s.endReason = why
	}
	s.g.series.Remove(s.listed)
	s.g.suspend(s.timer)
	s.g.leave(s.timer, absent)
}

// stop ends the series and cancels its pending runs, unless that has been done.
func (s *series) stop(why error) {
	if s.ended() {
		return
	}
	mark := len(s.g.outbox)
	s.end(why)
	for r := range s.runs {
		r.disown(why)
	}
	s.endIfFinished()
	s.g.deliverLater(mark)
}
