package store

import (
	"math"
	"time"
)

// A Kind is what is stored of one kind of job.
type Kind struct {
	Name string
	Census
	Retrying     int       // of those waiting, the ones with Attempts above zero
	FirstStarted time.Time // the earliest start among its running jobs, if any
	Paused       bool
	Limit        Limit
}

// A Limit bounds the jobs of a kind, over all workers. A zero field sets no bound.
//
// A rate needs one stored time, called full: when the kind will have saved up
// its whole burst. Any time in the past, such as the zero time, means that it has.
type Limit struct {
	Running int           // jobs at once
	Every   time.Duration // one start is earned this often; in whole microseconds
	Burst   int           // starts that can be saved up; zero means 1
}

// ClockSlack is how far a clock may step back before the times that were stored
// by it are taken to be wrong.
const ClockSlack = time.Minute

// Window is how long it takes to earn a whole burst.
func (l Limit) Window() time.Duration { return l.Every * time.Duration(max(l.Burst, 1)) }

// Allow returns how many jobs may start now, beside those that are running.
func (l Limit) Allow(running int, full, now time.Time) int {
	n := math.MaxInt32
	if l.Running > 0 {
		n = l.Running - running
	}
	if l.Every > 0 {
		n = min(n, int((l.Window()-l.untilFull(full, now))/l.Every))
	}
	return max(n, 0)
}

// Spend returns the full time after n jobs have started.
func (l Limit) Spend(n int, full, now time.Time) time.Time {
	return now.Add(l.untilFull(full, now) + l.Every*time.Duration(n))
}

// NextStart returns when the rate allows a start, which is now at the earliest.
func (l Limit) NextStart(full, now time.Time) time.Time {
	if l.Every == 0 {
		return now
	}
	return now.Add(max(l.untilFull(full, now)-l.Window()+l.Every, 0))
}

func (l Limit) untilFull(full, now time.Time) time.Duration {
	d := full.Sub(now)
	if d < 0 || d > l.Window()+ClockSlack {
		return 0
	}
	return d
}
