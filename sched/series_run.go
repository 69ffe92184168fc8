package sched

import "time"

// A run is the client of a task that a series has made for one instant.
type run struct {
	function
	series *series
	task   *task
	start  time.Time // of its first attempt; zero until then
}

// newRun returns the task of a new run, which is waiting.
func (s *series) newRun() *task {
	r := &run{function: s.f, series: s}
	r.task = newTask(r, &s.runSettings, s.timer.link != nil)
	r.task.coalesces = s.timer.coalesces
	s.runs[r] = struct{}{}
	var in *lane
	if s.timer.link != nil {
		in = s.timer.link.lane
	}
	s.g.enter(r.task, in)
	return r.task
}

// addRun makes a run pending that is already due, unless it is coalesced.
func (s *series) addRun(now int64, due dueTime) {
	if s.timer.coalesces {
		if kept := s.timer.link.lane.firstPending(); kept != nil {
			s.g.bringForward(kept, now, due)
			s.countSkipped(1)
			return
		}
	}
	s.g.schedule(s.newRun(), now, due)
}

func (r *run) started(*task) {
	if status := &r.series.status; r.start.IsZero() {
		r.start = time.Now()
		status.LastStart = r.start
		status.Runs++
		status.Running++
	}
}

func (r *run) ended(t *task, err error) {
	s, g := r.series, r.series.g
	if !r.start.IsZero() {
		s.status.Running--
		s.status.LastDuration, s.status.LastErr = time.Since(r.start), err
	}
	delete(s.runs, r)
	s.lastRunEnd = g.now()
	endsGroup := t.state == failed && g.onError == nil
	if t.state == failed {
		s.status.Failures++
	}
	if endsGroup {
		s.endReason = err
	}
	if s.queued && !endsGroup && !s.ended() && g.phase == open {
		s.queued = false
		s.addRun(s.lastRunEnd, s.queuedDue)
	}
	s.endIfFinished()
}
