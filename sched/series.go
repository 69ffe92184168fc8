package sched

import (
	"context"
	"iter"
	"slices"
	"time"
)

// A Series is a recurring task. Its methods are safe for concurrent use, also
// from its own runs.
type Series struct{ state series }

// Repeat runs f at each instant of s, until the schedule, the series or the group
// ends. It does not drift, and never runs twice for one instant. Timeout, Retry,
// Jitter, Priority and keys apply to each run, and a run's error is an error of the group:
// with a handler, the series carries on.
//
// Repeat never blocks. If the group refuses the series, as it may a task, the
// Series has already ended. Repeat panics if s or f is nil.
func (g *Group) Repeat(s Schedule, f func(context.Context) error, opts ...TaskOption) *Series {
	require(s != nil, "nil Schedule")
	require(f != nil, "nil function")
	g.mustExist()
	o := g.parseOptions(opts)
	defer o.recycle()
	handle := new(Series)
	r := &handle.state
	r.init(g, s, f, o)
	first, jitter := g.nowFor(s), time.Duration(0)
	if !r.immediately {
		first, jitter = s.Next(first), drawJitter(o.jitter)
	}

	now := g.lock()
	defer g.unlock()
	if why := g.accept(r.timer, o, now); why != nil {
		g.refuse(why, &o.settings, true)
		return handle
	}
	r.listed = g.series.PushBack(handle)
	g.watchContext(r.timer)
	r.setNext(first, jitter)
	r.endIfFinished()
	return handle
}

// AllSeries yields the group's series that have not ended, oldest first, as they
// are when the loop begins. The loop may use the group and the series.
func (g *Group) AllSeries() iter.Seq[*Series] {
	g.mustExist()
	return func(yield func(*Series) bool) {
		g.lock()
		all := g.liveSeries()
		g.unlock()
		slices.Values(all)(yield)
	}
}

func (g *Group) liveSeries() []*Series {
	all := make([]*Series, 0, g.series.Len())
	for e := g.series.Front(); e != nil; e = e.Next() {
		all = append(all, e.Value.(*Series))
	}
	return all
}

// lock takes the group's lock, and returns the series' state and the time.
func (s *Series) lock() (*series, int64) {
	require(s != nil, "nil Series")
	return &s.state, s.state.g.lock()
}

// Stop ends the series, and cancels a run that waits for a retry or for its keys. A
// run in progress is left to finish; Stop does not wait for it.
func (s *Series) Stop() {
	r, _ := s.lock()
	defer r.g.unlock()
	r.stop(context.Canceled)
}

// Pause keeps the schedule from starting runs until Resume, and cancels a run that
// has yet to start. One that has started goes on, with its retries.
func (s *Series) Pause() {
	r, _ := s.lock()
	defer r.g.unlock()
	if r.ended() || r.paused {
		return
	}
	r.paused, r.queued = true, false
	r.g.suspend(r.timer)
	for run := range r.runs {
		if run.start.IsZero() && run.task.marks&joined == 0 {
			r.g.drop(run.task, context.Canceled)
		}
	}
}

// Resume ends a pause. The series goes on in its old phase, and does not make up
// for the instants that passed meanwhile.
func (s *Series) Resume() {
	r, _ := s.lock()
	defer r.g.unlock()
	if r.ended() || !r.paused {
		return
	}
	r.paused = false
	switch {
	case r.planning || r.next.IsZero():
	case r.nextHasPassed():
		rescheduled := !r.newSince.IsZero()
		r.plan(false)
		if rescheduled && !r.ended() && r.nextHasPassed() {
			r.plan(false)
		}
		r.endIfFinished()
	default:
		r.setNext(r.next, r.nextJitter)
	}
}

// RunNow makes a run due now, without jitter, and leaves the schedule as it is. It
// works on a paused series too. If the last run has not finished, the series'
// [Overlap] decides: under Skip there is no run, and under QueueOne one follows.
//
// RunNow does not wait. It reports whether a run is to come, which is never so once
// the series has ended.
func (s *Series) RunNow() bool {
	r, now := s.lock()
	defer r.g.unlock()
	switch unfinished := len(r.runs) > 0; {
	case r.ended() || unfinished && r.overlap == Skip:
		return false
	case unfinished && r.overlap == QueueOne:
		r.queue(dueAfter(now, 0))
	default:
		return r.addRun(now, now, dueAfter(now, 0))
	}
	return true
}

// Reschedule makes the series follow another schedule, from its first instant after
// now. An instant of the old one that has passed still gets its run, though that may
// be waiting out its jitter or for a worker. All else stays too: the options, a pause,
// the figures in Status, and a run that has not finished, so the [Overlap] rule holds
// across the change. An [Every] of the period that the series has keeps its phase. So
// a configuration can be reloaded at any time without losing a run.
//
// A series that has ended stays so. Reschedule panics if to is nil.
func (s *Series) Reschedule(to Schedule) {
	require(to != nil, "nil Schedule")
	r, _ := s.lock()
	defer r.g.unlock()
	if r.ended() || isEvery(to) && to == r.schedule {
		return
	}
	since := r.g.nowFor(to) // read first, so that no instant falls between the two schedules
	owed := !r.paused && !r.next.IsZero() && !r.next.After(r.g.nowFor(r.schedule))
	r.schedule, r.newSince = to, since
	if !r.planning && !owed { // Otherwise a call of plan is under way or to come.
		r.plan(false)
		r.endIfFinished()
	}
}

// Next returns the next instant of the series, before jitter, or the zero time if
// it is paused or has none.
func (s *Series) Next() time.Time { return s.Status().Next }

// SeriesStatus describes a Series at one instant. A run includes its retries.
type SeriesStatus struct {
	Name    string    // from the option [Name]
	Next    time.Time // as from [Series.Next]
	Paused  bool
	Running int // runs that have started and not finished; above 1 only under [Allow]

	Runs     uint64 // that have started
	Failures uint64 // runs whose last attempt failed

	// Skipped counts the instants that got no run of their own, because the last run
	// had not finished, they were missed or coalesced, or there was no room. Those that
	// pass during a pause do not count. Instants are counted when a worker gets to them,
	// so not while every worker of the group is busy.
	Skipped  uint64
	LastSkip time.Time // when Skipped last rose

	LastStart    time.Time     // of the latest run to start, which may be in progress
	LastDuration time.Duration // of the latest run to finish
	LastErr      error         // of the latest run to finish; nil if it succeeded

	FailuresInARow uint64  // attempts that have failed since one succeeded
	LastFailure    Failure // kept after a success

	RunningSince time.Time     // the start of the oldest run that has not finished; zero if none
	Overdue      time.Duration // the longest that an instant has now waited for its run to start
}

// Status returns the series' present state and figures, also after it has ended.
func (s *Series) Status() SeriesStatus {
	r, now := s.lock()
	defer r.g.unlock()
	status := r.status
	status.FailuresInARow, status.LastFailure = r.health.failuresInARow, r.health.lastFailure
	if r.timer.state == scheduled {
		status.Overdue = time.Duration(max(now-r.timer.due, 0))
	}
	for run := range r.runs {
		if run.start.IsZero() {
			status.Overdue = max(status.Overdue, time.Duration(now-run.since))
		} else if status.RunningSince.IsZero() || run.start.Before(status.RunningSince) {
			status.RunningSince = run.start
		}
	}
	status.Name, status.Paused = r.timer.name(), r.paused && !r.ended()
	if !r.ended() && !r.paused {
		status.Next = r.next
	}
	return status
}
