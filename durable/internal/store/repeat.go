package store

import "time"

// A Repeat is a job that is enqueued on a schedule.
type Repeat struct {
	Name, Spec string
	Job        Job // without Due or Once
	Next       time.Time

	// PutRepeat ignores the rest.
	Problem      []byte    // why a worker could not fire it; nil if it could
	LastID       int64     // the job of the last outcome; zero if there is none
	LastFinished time.Time // when that outcome was stored
	LastError    []byte
	Failures     int // in a row
}

// Fields is like [Record.Fields], for these columns:
//
//	name, spec, next_at, kind, key, payload, max_attempts, tenant, meta,
//	problem, last_id, last_finished_at, last_error, failures
func (r *Repeat) Fields(instant func(*time.Time) any) []any {
	return []any{
		&r.Name, &r.Spec, instant(&r.Next), &r.Job.Kind, &r.Job.Key, &r.Job.Payload, &r.Job.MaxAttempts, &r.Job.Tenant, &r.Job.Meta,
		&r.Problem, &r.LastID, instant(&r.LastFinished), &r.LastError, &r.Failures,
	}
}

// A RepeatCursor is a position in the order in which repeats come due.
type RepeatCursor struct {
	Next time.Time
	Name string
}

// An Upcoming is what a worker needs to know of a repeat to fire it.
type Upcoming struct {
	Name, Spec string
	Next       time.Time
	Kind       string
}

// A Firing moves a repeat on. It is refused if the repeat is gone, or its Spec or
// Next is no longer as in Upcoming.
//
// The repeat's job is enqueued once for each of Instants, with that as its due
// time and with Record.Repeat set. That follows the rules of [Backend.Enqueue],
// but for one: overwriting a waiting job of the same repeat keeps that job's
// attempts, crashes, error and failures.
type Firing struct {
	Upcoming
	Instants []time.Time // rising, and not in the future; there may be none
	MoveTo   time.Time   // the repeat's new Next
	Problem  []byte      // the repeat's new Problem
}
