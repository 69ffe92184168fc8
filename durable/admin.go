package durable

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// Retry makes a job due now, with all of its attempts ahead of it, whether it
// was waiting or finished. One that is due already keeps its place. It fails
// with [ErrNotFound], [ErrRunning] or [ErrKeyInUse].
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
