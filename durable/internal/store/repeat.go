package store

import (
	"bytes"
	"cmp"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/cronspec"
)

// A Repeat is a job that is enqueued on a schedule.
type Repeat struct {
	Name, Spec string
	Job        Job // without Due or Once
	Next       time.Time
	// Moved is the store's clock when Next was last set. It is zero if an earlier
	// format set it.
	Moved   time.Time
	Problem []byte // why a worker could not fire it; nil if it could

	// The last outcome.
	LastID       int64     // its job; zero if there is none
	LastFinished time.Time // when it was stored
	LastError    []byte
	Failures     int // in a row
}

// A NewRepeat is a call of Repeat that has passed [CheckRepeat].
type NewRepeat struct {
	Name, Spec string
	Job        Job
	// Refusal is why the spec would be refused if it were not stored already. It is
	// set for a spec that only an earlier release accepted.
	Refusal error

	schedule cronspec.Schedule
	calendar *Calendar
}

// CheckRepeat returns a repeat as it is to be stored, or what is wrong with it.
func CheckRepeat[J ~UserJob](name, spec string, job J, config Config) (NewRepeat, error) {
	switch job := UserJob(job); {
	case !job.Due.IsZero():
		return NewRepeat{}, Invalidf("the job has a due time, which is for the spec to set")
	case job.Once:
		return NewRepeat{}, Invalidf("the job is marked Once, and would not repeat")
	}
	checked, err := Check([]J{job}, config)
	if err = cmp.Or(CheckName("name", name), CheckText("spec", spec), err); err != nil {
		return NewRepeat{}, err
	}
	schedule, refusal, err := cronspec.ParseStored(spec)
	if err != nil {
		return NewRepeat{}, Invalidf("%w", err)
	}
	return NewRepeat{name, spec, checked[0], refusal, schedule, config.Calendar}, nil
}

// Replace returns the repeat to store in place of old, which is nil if there is none,
// and whether it differs. It reads and sets all but the last outcome.
//
// A run that is owed stays owed, whatever the new spec. An unchanged spec keeps its
// next run.
func (n NewRepeat) Replace(old *Repeat, now time.Time) (r Repeat, changed bool, err error) {
	r = Repeat{Name: n.Name, Spec: n.Spec, Job: n.Job}
	switch {
	case old != nil && old.Spec == n.Spec:
		r.Next, r.Moved, r.Problem = old.Next, old.Moved, old.Problem
		return r, !sameJob(old.Job, n.Job), nil
	case n.Refusal != nil:
		return Repeat{}, false, Invalidf("%w", n.Refusal)
	case old != nil && !old.Next.After(now):
		r.Next, r.Moved = old.Next, old.Moved
	default:
		r.Next, r.Moved = n.calendar.Next(n.schedule, now), now
	}
	return r, true, nil
}

func sameJob(a, b Job) bool {
	return a.Kind == b.Kind && a.Key == b.Key && a.Tenant == b.Tenant && a.Batch == b.Batch && a.After == b.After &&
		a.MaxAttempts == b.MaxAttempts && a.ExpireAfter == b.ExpireAfter && bytes.Equal(a.Payload, b.Payload) && bytes.Equal(a.Meta, b.Meta)
}

// A Calendar finds the instants of schedules on a store's clock. After a test has
// shifted the store's times, the calendar is that far ahead of the clock.
type Calendar struct{ ahead atomic.Int64 }

// Advance puts the calendar further ahead.
func (c *Calendar) Advance(d time.Duration) { c.ahead.Add(int64(d)) }

// Next returns a schedule's first instant after t as a store keeps it, or [Latest] if
// the schedule has run out.
func (c *Calendar) Next(schedule cronspec.Schedule, t time.Time) time.Time {
	ahead := time.Duration(c.ahead.Load())
	next := schedule.Next(t.Add(ahead))
	if next.IsZero() || next.After(Latest) {
		return Latest
	}
	return RoundUp(next.Add(-ahead))
}

// A RepeatCursor is a position in the order in which repeats come due.
type RepeatCursor struct {
	Next time.Time
	Name string
}

// An Upcoming is what a worker needs to know of a repeat to fire it.
type Upcoming struct {
	Name, Spec  string
	Next        time.Time
	Kind        string
	ExpireAfter time.Duration
}

// A Firing moves a repeat on, and sets its Moved to now. It is refused if the repeat is
// gone, or its Spec or Next is no longer as in Upcoming.
//
// The repeat's job is enqueued once for each of Instants, with that as its due
// time and with Record.Repeat set. That follows the rules of [Backend.Enqueue],
// but for two. The job's Instant is always the instant. Overwriting a waiting job of
// the same repeat keeps that job's attempts, crashes, error and failures.
type Firing struct {
	Upcoming
	Instants []time.Time // rising, and not in the future; there may be none
	MoveTo   time.Time   // the repeat's new Next
	Problem  []byte      // the repeat's new Problem
}
