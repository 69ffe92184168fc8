package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tocklib/tock/cron"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/internal/cronspec"
	"github.com/tocklib/tock/sched"
)

// Repeat enqueues job at each instant of a cron spec (see [cron.Parse]; in UTC
// unless it names a zone), once however many workers there are. Job.Due must be
// zero; in each run it is the instant.
//
// The repeat is stored under name until [Queue.Unrepeat]. Calling Repeat again
// replaces it, and keeps its next run if the spec is unchanged, so every
// process may call it as it starts.
//
// Instants that pass while no worker handles the kind get one make-up run. Runs
// may overlap unless job has a key. With a key, an instant's job replaces one that
// still waits and takes over its failed attempts, so that a repeat which always
// fails ends in a dead job.
func (q *Queue) Repeat(ctx context.Context, name, spec string, job Job) error {
	return wrap(fmt.Sprintf("repeat %q", name), q.repeat(ctx, name, spec, job))
}

func (q *Queue) repeat(ctx context.Context, name, spec string, job Job) error {
	if !job.Due.IsZero() {
		return errors.New("the job has a due time, which is for the spec to set")
	}
	if job.Once {
		return errors.New("the job is marked Once, and would not repeat")
	}
	checked, err := store.Check([]Job{job}, q.limits)
	if err = cmp.Or(store.CheckName("name", name), store.CheckText("spec", spec), err); err != nil {
		return err
	}
	schedule, err := q.parseSpec(ctx, name, spec)
	if err != nil {
		return err
	}
	now, err := q.db.Now(ctx)
	if err != nil {
		return err
	}
	defer q.listeners.Wake("")
	return q.db.PutRepeat(ctx, store.Repeat{Name: name, Spec: spec, Job: checked[0], Next: nextInstant(schedule, now)})
}

// parseSpec is [cron.Parse], but for a spec that only an earlier release accepted
// and that is already stored under name. To refuse that would stop a program that
// calls Repeat as it starts.
func (q *Queue) parseSpec(ctx context.Context, name, spec string) (sched.Schedule, error) {
	schedule, refusal := cron.Parse(spec, nil)
	if refusal == nil {
		return schedule, nil
	}
	schedule, warning, err := cronspec.ParseStored(spec)
	if err != nil {
		return nil, refusal
	}
	stored, err := q.db.Repeats(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(stored, func(r store.Repeat) bool { return r.Name == name && r.Spec == spec }) {
		return nil, refusal
	}
	q.warnOfSpec(ctx, name, warning)
	return schedule, nil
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

// nextInstant returns a schedule's first instant after t as a store keeps it, or
// [store.Latest] if the schedule has run out.
func nextInstant(schedule sched.Schedule, t time.Time) time.Time {
	next := schedule.Next(t)
	if next.IsZero() || next.After(store.Latest) {
		return store.Latest
	}
	return store.RoundUp(next)
}

// Unrepeat removes the repeat of that name, if there is one. A job that it has
// already enqueued stays.
func (q *Queue) Unrepeat(ctx context.Context, name string) error {
	err := store.CheckName("name", name)
	if err == nil {
		err = q.db.DeleteRepeat(ctx, name)
	}
	return wrap(fmt.Sprintf("unrepeat %q", name), err)
}

// RepeatInfo is a stored repeat.
type RepeatInfo struct {
	Name, Spec string
	Job        Job
	Next       time.Time // in UTC; at the end of the year 9999 if the spec has no more instants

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
	stored, err := q.db.Repeats(ctx)
	if err != nil {
		return nil, wrap("list repeats", err)
	}
	repeats := make([]RepeatInfo, len(stored))
	for i, r := range stored {
		repeats[i] = RepeatInfo{
			Name: r.Name, Spec: r.Spec, Job: Job(r.Job.User()), Next: r.Next, Error: string(r.Problem),
			LastID: r.LastID, LastFinished: r.LastFinished, LastError: string(r.LastError), Failures: r.Failures,
		}
	}
	return repeats, nil
}
