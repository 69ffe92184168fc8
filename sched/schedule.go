package sched

import (
	"fmt"
	"time"
)

// A Schedule gives the instants at which a series runs.
type Schedule interface {
	// Next returns the first instant strictly after the given one, or the zero
	// time to end the series. An instant with no monotonic reading is a
	// wall-clock deadline, as for [Group.Schedule]. One series never calls Next
	// concurrently.
	Next(after time.Time) time.Time
}

// Every returns a Schedule with the period d, on the monotonic clock. It panics
// if d is not positive.
func Every(d time.Duration) Schedule {
	require(d > 0, "non-positive period")
	return every(d)
}

type every time.Duration

func (e every) Next(after time.Time) time.Time { return after.Add(time.Duration(e)) }

// maxSteps bounds the walk over instants that have passed.
const maxSteps = 1000

// progress is where a schedule stands at some time.
type progress struct {
	latest time.Time // the latest instant that has passed
	missed uint64    // how many passed before it; a lower bound beyond maxSteps
	next   time.Time // the first that has not passed; zero if there is none
}

// catchUp follows s from an instant that has passed up to now. It steps from
// instant to instant, for the sake of schedules that count from the time they are
// given, and would lose their phase.
func catchUp(s Schedule, passed, now time.Time) (progress, error) {
	p := progress{latest: passed}
	if e, ok := s.(every); ok {
		periods := max(now.Sub(passed), 0) / time.Duration(e)
		p.latest, p.missed = passed.Add(periods*time.Duration(e)), uint64(periods)
	}
	for step := 0; ; step++ {
		after := p.latest
		if step == maxSteps {
			after = now
		}
		switch next := s.Next(after); {
		case !next.IsZero() && !next.After(after):
			return p, fmt.Errorf("sched: schedule does not advance: Next(%v) is %v", after, next)
		case next.IsZero() || next.After(now):
			p.next = next
			return p, nil
		default:
			p.latest = next
			p.missed++
		}
	}
}

func isEvery(s Schedule) bool {
	_, ok := s.(every)
	return ok
}

// nowFor returns the time by the clock that s goes by. It needs no lock.
func (g *Group) nowFor(s Schedule) time.Time {
	if isEvery(s) {
		return time.Now()
	}
	return g.wall.now()
}
