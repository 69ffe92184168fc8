package sched

import "time"

// A run is the client of a task that a series has made for one instant.
type run struct {
	function
	series *series
	task   *task
	since  int64     // when it could first have started
	start  time.Time // of its first attempt; zero until then
}

// newRun returns the task of a new run, which is waiting.
func (s *series) newRun(since int64) *task {
	t := allocateTask(s.timer.link != nil)
	r := &run{function: s.f, series: s, task: t, since: since}
	t.client, t.settings, t.coalescesAt = r, s.runSettings, s.timer.coalescesAt
	s.runs[r] = struct{}{}
	if s.canLend() {
		s.borrower, t.marks = r, borrowing
	}
	var in *lane
	if t.link != nil {
		in, t.link.costs = s.timer.link.lane, s.timer.link.costs
	}
	s.g.enter(t, in)
	return t
}

// needsRoom reports whether r is pending, or may be again.
func (r *run) needsRoom() bool { return r.task.state.pending() || r.task.hasAttemptsLeft() }

// canLend reports whether a new run can have the room of the timer.
func (s *series) canLend() bool { return s.borrower == nil || !s.borrower.needsRoom() }

// hasRoom reports whether there is room for another run. A series takes no more than it
// leaves free, so that one whose runs pile up does not get other tasks refused.
func (s *series) hasRoom() bool {
	if s.canLend() {
		return true
	}
	free := s.g.freeRoom()
	if s.timer.link != nil {
		for _, stand := range s.timer.link.lane.stands {
			free = min(free, stand.key.freeRoom())
		}
	}
	if len(s.runs) <= free {
		return true
	}
	taken := 0
	for r := range s.runs {
		if r.needsRoom() {
			taken++
		}
	}
	return taken <= free
}

// addRun makes a run pending that is already due, unless it is coalesced or there is
// no room. It reports whether the instant will get a run, its own or another task's.
func (s *series) addRun(now, since int64, due dueTime) bool {
	if key := s.timer.changeKey(); key != nil {
		if kept := key.pendingTask(); kept != nil {
			s.g.join(kept, s.runSettings, now, due)
			s.countSkipped(1)
			return true
		}
	}
	if !s.hasRoom() {
		s.countSkipped(1)
		return false
	}
	s.g.schedule(s.newRun(since), now, due)
	return true
}

// disown follows the end of r's series. A run that stands for other tasks too goes on.
func (r *run) disown(why error) {
	switch g, t := r.series.g, r.task; {
	case t.marks&joined != 0 && g.phase < stopped:
		if t.marks&borrowing != 0 && r == r.series.borrower {
			g.amend(t, func() { t.marks &^= borrowing })
			if t.state.started() {
				g.move(t, t.runningState())
			}
		}
	case t.state.pending():
		g.cancel(t, why)
	default:
		t.marks |= disowned
	}
}

func (r *run) finished(t *task, v verdict) {
	if v.err == nil {
		r.series.health.succeeded()
	} else if !v.interrupted {
		r.series.health.failed(t, v.err)
	}
}

func (r *run) started(*task) {
	if status := &r.series.status; r.start.IsZero() {
		r.start = time.Now()
		status.LastStart = r.start
		status.Runs++
		status.Running++
	}
}

func (r *run) ended(g *Group, t *task, err error) {
	s := r.series
	if !r.start.IsZero() {
		s.status.Running--
		s.status.LastDuration, s.status.LastErr = time.Since(r.start), err
	}
	delete(s.runs, r)
	if s.borrower == r {
		s.borrower = nil
	}
	s.lastRunEnd = g.now()
	endsGroup := t.state == failed && g.onError == nil
	if t.state == failed {
		s.status.Failures++
		if r.start.IsZero() { // It had no attempt, as its cost no longer fits.
			s.health.failed(t, err)
		}
	}
	if endsGroup {
		s.endReason = err
	}
	if s.queued && !endsGroup && !s.ended() && g.phase == open {
		s.queued = false
		s.addRun(s.lastRunEnd, s.lastRunEnd, s.queuedDue)
	}
	s.endIfFinished()
}
