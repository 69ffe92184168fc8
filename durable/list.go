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
