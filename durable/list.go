package durable

import (
	"cmp"
	"context"
	"fmt"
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
	// Brief leaves out each job's Payload, Meta, Failures and Result, and all but the
	// first 1 KiB of its Error, so that a page is small whatever the jobs hold.
	Brief bool
	Batch string // selects the members of batches with that name; empty matches any
	// Retrying selects the waiting jobs that have failed an attempt.
	Retrying bool
}

// Validate returns why every call would refuse f, or nil. The error is [ErrInvalid].
func (f Filter) Validate() error {
	switch {
	case f.Limit < 0:
		return store.Invalidf("negative limit %d", f.Limit)
	case f.State != "" && !slices.Contains(states, f.State):
		return unknownState(string(f.State))
	case f.Retrying && f.State != "" && f.State != Waiting:
		return store.Invalidf("a job that is retrying is waiting, and cannot be %s", f.State)
	}
	return cmp.Or(store.CheckLabel("kind", f.Kind), store.CheckText("key", f.Key),
		store.CheckLabel("tenant", f.Tenant), store.CheckLabel("batch", f.Batch))
}

// checked returns f as a store takes it.
func (f Filter) checked() (store.Filter, error) {
	filter := store.Filter{
		Kind: f.Kind, Key: f.Key, Tenant: f.Tenant, Batch: f.Batch, State: string(f.State), Retrying: f.Retrying,
		After: f.After, Limit: f.Limit, Descending: f.Descending, Brief: f.Brief,
	}
	if f.Retrying {
		filter.State = store.Waiting
	}
	return filter, f.Validate()
}

// List returns the jobs that f selects, by rising ID unless f is Descending. A
// filter by key, tenant or batch finds its jobs at once. One by kind alone may read
// the whole table if few jobs match.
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
