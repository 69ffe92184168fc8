package durable

import (
	"context"
	"fmt"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// Repeat enqueues job at each instant of a cron spec (see [cron.Parse]; in UTC
// unless it names a zone), once however many workers there are. Job.Due must be
// zero. Each run has its instant in [JobInfo].Instant.
//
// The repeat is stored under name until [Queue.Unrepeat]. Calling Repeat again
// replaces it, and changes nothing if it is the same, so every process may call it
// as it starts. A run that is overdue is kept, even if the spec is new.
//
// Instants that pass while no worker handles the kind get one make-up run, unless
// Job.ExpireAfter has passed for all of them. Runs may overlap unless job has a
// key. With a key, an instant's job replaces one that still waits and takes over
// its failed attempts, so that a repeat which always fails ends in a dead job.
//
// [cron.Parse]: https://pkg.go.dev/github.com/tocklib/tock/cron#Parse
func (q *Queue) Repeat(ctx context.Context, name, spec string, job Job) error {
	changed := false
	r, err := store.CheckRepeat(name, spec, job, q.storeConfig)
	if err == nil {
		changed, err = q.db.PutRepeat(ctx, r)
	}
	if err != nil {
		return wrap(fmt.Sprintf("repeat %.100q", name), err)
	}
	if changed {
		q.listeners.Wake("")
	}
	if r.Refusal != nil {
		q.warnOfSpec(ctx, name, r.Refusal)
	}
	return nil
}

// warnOfSpec logs, once for each repeat, why its spec would now be refused.
func (q *Queue) warnOfSpec(ctx context.Context, name string, warning error) {
	q.mu.Lock()
	warned := q.warned[name]
	q.warned[name] = true
	q.mu.Unlock()
	if !warned {
		q.logger.WarnContext(ctx, "durable: repeat runs as it always has, but its spec is probably misread", "name", name, "error", warning)
	}
}

// Unrepeat removes the repeat of that name, if there is one. A job that it has
// already enqueued stays.
func (q *Queue) Unrepeat(ctx context.Context, name string) error {
	err := store.CheckName("name", name)
	if err == nil {
		err = q.db.DeleteRepeat(ctx, name)
	}
	return wrap(fmt.Sprintf("unrepeat %.100q", name), err)
}

// RepeatInfo is a stored repeat.
type RepeatInfo struct {
	Name, Spec string
	Job        Job
	Next       time.Time // in UTC; at the end of the year 9999 if the spec has no more instants
	// Overdue is how long ago Next came, by the database's clock. A running worker that
	// handles the job's kind keeps it within moments of zero.
	Overdue time.Duration

	// Error is why a worker could not enqueue the job, such as a time zone that its
	// machine lacks. It is empty again once one could.
	Error string

	// These are of the latest run that succeeded, failed or crashed, and are zero
	// before the first.
	LastID       int64 // its job, which may since have been deleted
	LastFinished time.Time
	LastError    string // up to 1 KiB; empty if it succeeded
	// Failures counts the runs that have failed or crashed since one succeeded.
	Failures int
}

// Repeats returns the store's repeats, by name.
func (q *Queue) Repeats(ctx context.Context) ([]RepeatInfo, error) {
	// With the clock read first, a repeat that fires in between is not taken for overdue.
	now, err := q.db.Now(ctx)
	if err != nil {
		return nil, wrap("list repeats", err)
	}
	stored, err := q.db.Repeats(ctx)
	if err != nil {
		return nil, wrap("list repeats", err)
	}
	repeats := make([]RepeatInfo, len(stored))
	for i, r := range stored {
		repeats[i] = RepeatInfo{
			Name: r.Name, Spec: r.Spec, Job: Job(r.Job.User()), Next: r.Next, Overdue: age(r.Next, now), Error: string(r.Problem),
			LastID: r.LastID, LastFinished: r.LastFinished, LastError: string(r.LastError), Failures: r.Failures,
		}
	}
	return repeats, nil
}
