package durable

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// selectPage is how many refs Select reads in one query.
const selectPage = 10_000

// RetryAll is [Queue.Retry] for the jobs that f selects, and returns how many it
// retried. Here an empty State means Dead unless f is Retrying, and a zero Limit means
// no limit.
//
// Of each key it retries only the newest job. So it leaves a finished job alone if
// a later one has its key, in whatever state, or if the key is in use.
//
// It commits a thousand jobs at a time. After an error, the count is of those
// that are known to have been retried.
func (q *Queue) RetryAll(ctx context.Context, f Filter) (int, error) {
	return q.applyAll(ctx, ActionRetry, f)
}

// CancelAll cancels the waiting jobs that f selects, and returns how many. It refuses a
// filter that has no condition. Limit, commits and errors are as in [Queue.RetryAll].
//
// Without Limit or After it begins with the newest, so that a job which it is yet to cancel
// does not start because those before it have gone.
func (q *Queue) CancelAll(ctx context.Context, f Filter) (int, error) {
	return q.applyAll(ctx, ActionCancel, f)
}

// DeleteAll deletes the jobs that f selects, but for running ones, and returns how many. It
// refuses a filter that has no condition. Limit, commits and errors are as in [Queue.RetryAll].
func (q *Queue) DeleteAll(ctx context.Context, f Filter) (int, error) {
	return q.applyAll(ctx, ActionDelete, f)
}

func (q *Queue) applyAll(ctx context.Context, action Action, f Filter) (changed int, err error) {
	checked, filter, err := f.forAction(action)
	for most := filter.Limit; err == nil && changed < most; {
		filter.Limit = min(most-changed, store.MaxAmend)
		var refs []Ref
		if refs, err = q.selectPage(ctx, checked, &filter); err != nil {
			break
		}
		var n int
		n, _, err = q.amend(ctx, checked, refs)
		if changed += n; len(refs) < filter.Limit {
			break
		}
	}
	return changed, wrap(string(action)+" jobs", err)
}

// Select returns the jobs that [Queue.RetryAll], [Queue.CancelAll] or [Queue.DeleteAll]
// would change now, in the order in which it would. After a person has confirmed them,
// [Queue.Apply] changes those and no others.
func (q *Queue) Select(ctx context.Context, action Action, f Filter) ([]Ref, error) {
	checked, filter, err := f.forAction(action)
	if err != nil {
		return nil, wrap("select jobs", err)
	}
	var all []Ref
	for most := filter.Limit; ; {
		filter.Limit = min(most-len(all), selectPage)
		refs, err := q.selectPage(ctx, checked, &filter)
		if err != nil {
			return nil, wrap("select jobs", err)
		}
		if all = append(all, refs...); len(refs) < filter.Limit || len(all) == most {
			return all, nil
		}
	}
}

// selectPage reads one page, and moves the filter past it. So a job that has been retried
// and has died again is not selected twice.
func (q *Queue) selectPage(ctx context.Context, action store.Action, filter *store.Filter) ([]Ref, error) {
	stored, err := q.db.Select(ctx, action, *filter)
	if err != nil {
		return nil, err
	}
	refs := make([]Ref, len(stored))
	for i, ref := range stored {
		refs[i], filter.After = Ref{ID: ref.ID, Version: ref.Version, newest: action == store.Retry}, ref.ID
	}
	return refs, nil
}

// Count returns how many jobs [Queue.Select] would.
func (q *Queue) Count(ctx context.Context, action Action, f Filter) (int, error) {
	checked, filter, err := f.forAction(action)
	if err != nil {
		return 0, wrap("count jobs", err)
	}
	n, err := q.db.Count(ctx, checked, filter)
	return min(n, filter.Limit), wrap("count jobs", err)
}

// Retryable returns how many jobs [Queue.RetryAll] would retry now.
func (q *Queue) Retryable(ctx context.Context, f Filter) (int, error) {
	return q.Count(ctx, ActionRetry, f)
}

// forAction returns an action, and f as the filter of the jobs to take it on.
func (f Filter) forAction(a Action) (store.Action, store.Filter, error) {
	action, actionErr := a.checked()
	filter, err := f.checked()
	filter.Limit = cmp.Or(f.Limit, math.MaxInt)
	if action != store.Retry && f.Limit == 0 && f.After == 0 {
		// To remove a job may let a later one start, in an order or after a batch. So the
		// later ones go first, wherever that does not change which jobs are selected.
		filter.Descending = true
	}
	switch {
	case actionErr != nil || err != nil:
		err = cmp.Or(actionErr, err)
	case action == store.Retry && filter.State == "":
		filter.State = store.Dead
	case cmp.Or(filter.Kind, filter.Key, filter.Tenant, filter.Batch, filter.State) == "":
		err = store.Invalidf("the filter is empty, and would %s every job; give a kind, key, tenant, batch or state", a)
	case filter.State == store.Running && action != store.Abort:
		err = store.Invalidf("%w", ErrRunning)
	case filter.State != "" && !slices.Contains(action.States(), filter.State):
		err = store.Invalidf("cannot %s a job that is %s", a, filter.State)
	}
	return action, filter, err
}
