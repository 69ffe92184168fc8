package durable

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// Get returns the job with that ID, or [ErrNotFound].
func (q *Queue) Get(ctx context.Context, id int64) (JobInfo, error) {
	records, err := q.db.List(ctx, store.Filter{After: max(id, 1) - 1, Limit: 1})
	if err == nil && (len(records) == 0 || records[0].ID != id) {
		err = ErrNotFound
	}
	if err != nil {
		return JobInfo{}, wrap(fmt.Sprint("get job ", id), err)
	}
	return infoOf(&records[0]), nil
}

// A Filter selects a page of jobs. Its zero value selects the first 100.
type Filter struct {
	Kind, Key string // empty matches any
	State     State  // empty matches any
	After     int64  // the last ID of the page before
	Limit     int    // 100 if zero
	Tenant    string // empty matches any
	// Descending orders jobs by falling ID, so that After selects lower IDs.
	Descending bool
	// Brief leaves out each job's Payload, Meta and Failures, and all but the first
	// 1 KiB of its Error, so that a page is small whatever the jobs hold.
	Brief bool
}

// checked returns f as a store takes it.
func (f Filter) checked() (store.Filter, error) {
	switch {
	case f.Limit < 0:
		return store.Filter{}, fmt.Errorf("negative limit %d", f.Limit)
	case !slices.Contains([]State{"", Waiting, Running, Done, Dead, Canceled}, f.State):
		return store.Filter{}, fmt.Errorf("unknown state %q", f.State)
	}
	return store.Filter{
		Kind: f.Kind, Key: f.Key, Tenant: f.Tenant, State: string(f.State),
		After: f.After, Limit: f.Limit, Descending: f.Descending, Brief: f.Brief,
	}, cmp.Or(store.CheckText("kind", f.Kind), store.CheckText("key", f.Key), store.CheckText("tenant", f.Tenant))
}

// List returns the jobs that f selects, by rising ID unless f is Descending. A
// filter by key or tenant finds its jobs at once. One by kind alone may read the
// whole table if few jobs match.
func (q *Queue) List(ctx context.Context, f Filter) ([]JobInfo, error) {
	f.Limit = cmp.Or(f.Limit, 100)
	filter, err := f.checked()
	if err != nil {
		return nil, wrap("list", err)
	}
	records, err := q.db.List(ctx, filter)
	if err != nil {
		return nil, wrap("list", err)
	}
	jobs := make([]JobInfo, len(records))
	for i := range records {
		jobs[i] = infoOf(&records[i])
	}
	return jobs, nil
}

// Retry makes a job due now, with all of its attempts ahead of it, whether it
// was waiting or finished. It fails with [ErrNotFound], [ErrRunning] or
// [ErrKeyInUse].
func (q *Queue) Retry(ctx context.Context, id int64) error {
	err := q.amend(ctx, id, store.Retry)
	if err == nil {
		q.listeners.Wake("")
	}
	return wrap(fmt.Sprint("retry job ", id), err)
}

// RetryAll is [Queue.Retry] for the jobs that f selects, and returns how many it
// retried. Here an empty State means Dead, and a zero Limit means no limit.
//
// Of each key it retries only the newest job. So it leaves a finished job alone if
// a later one has its kind and key, in whatever state, or if the key is in use.
//
// It commits a thousand jobs at a time. After an error, the count is of those
// that are known to have been retried.
func (q *Queue) RetryAll(ctx context.Context, f Filter) (int, error) {
	filter, err := f.forRetry()
	if err != nil {
		return 0, wrap("retry jobs", err)
	}
	retried, most := 0, cmp.Or(f.Limit, math.MaxInt)
	for retried < most {
		filter.Limit = min(most-retried, batchSize)
		ids, err := q.db.RetryAll(ctx, filter)
		retried += len(ids)
		q.listeners.Wake(f.Kind)
		if err != nil || len(ids) == 0 {
			return retried, wrap("retry jobs", err)
		}
		// Going on from the last ID passes over the jobs that have failed again.
		filter.After = slices.Max(ids)
		if f.Descending {
			filter.After = slices.Min(ids)
		}
	}
	return retried, nil
}

// Retryable returns how many jobs [Queue.RetryAll] would retry now.
func (q *Queue) Retryable(ctx context.Context, f Filter) (int, error) {
	filter, err := f.forRetry()
	if err != nil {
		return 0, wrap("count retryable jobs", err)
	}
	n, err := q.db.Retryable(ctx, filter)
	if err != nil {
		return 0, wrap("count retryable jobs", err)
	}
	return min(n, cmp.Or(f.Limit, n)), nil
}

func (f Filter) forRetry() (store.Filter, error) {
	if f.State == Running {
		return store.Filter{}, ErrRunning
	}
	f.State = cmp.Or(f.State, Dead)
	return f.checked()
}

// Delete removes a job for good. It fails with [ErrNotFound] or [ErrRunning].
func (q *Queue) Delete(ctx context.Context, id int64) error {
	return wrap(fmt.Sprint("delete job ", id), q.amend(ctx, id, store.Delete))
}

func (q *Queue) amend(ctx context.Context, id int64, action store.Action) error {
	was, err := q.db.Amend(ctx, id, action)
	if err == nil && was == store.Running {
		return ErrRunning
	}
	return err
}

// CancelID is [Queue.Cancel] for the job with that ID, which need not have a
// key. It fails with [ErrNotFound].
func (q *Queue) CancelID(ctx context.Context, id int64) (bool, error) {
	was, err := q.db.Amend(ctx, id, store.Cancel)
	return err == nil && was == store.Waiting, wrap(fmt.Sprint("cancel job ", id), err)
}
