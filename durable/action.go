package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// An Action is a change to a job that an operator may ask for.
type Action string

// The actions.
const (
	ActionRetry  Action = "retry"  // as [Queue.Retry]
	ActionCancel Action = "cancel" // as [Queue.CancelID]
	ActionAbort  Action = "abort"  // as [Queue.Abort]
	ActionDelete Action = "delete" // as [Queue.Delete]
)

var storeActions = map[Action]store.Action{
	ActionRetry: store.Retry, ActionCancel: store.Cancel, ActionAbort: store.Abort, ActionDelete: store.Delete,
}

func (a Action) checked() (store.Action, error) {
	action, ok := storeActions[a]
	if !ok {
		return 0, store.Invalidf("unknown action %.40q; the actions are retry, cancel, abort and delete", string(a))
	}
	return action, nil
}

// A Ref names a job as it was seen.
type Ref struct {
	ID int64
	// Version is the job's [JobInfo].Version at that time. Zero matches any.
	Version int64

	newest bool // it was selected for a retry, as the newest job of its key
}

// Apply takes an action on those of some jobs that have not changed since they were seen,
// and returns how many those were. The store checks each Version as it acts, so a button
// that is pressed twice acts once.
//
// With one ref, the error says why nothing was done: [ErrChanged], [ErrNotFound],
// [ErrRunning], [ErrFinished] or [ErrKeyInUse]. With several, such jobs are skipped.
//
// It commits a thousand jobs at a time. After an error, the count is of those that are
// known to have been changed.
func (q *Queue) Apply(ctx context.Context, action Action, refs ...Ref) (int, error) {
	checked, err := action.checked()
	if err != nil {
		return 0, wrap("apply", err)
	}
	n, refusal, err := q.amend(ctx, checked, refs)
	if len(refs) == 1 {
		return n, wrap(fmt.Sprint(action, " job ", refs[0].ID), cmp.Or(err, refusal))
	}
	return n, wrap(string(action)+" jobs", err)
}

// amend returns how many jobs it has changed, and why it skipped the last that it did skip.
func (q *Queue) amend(ctx context.Context, action store.Action, refs []Ref) (changed int, refusal, err error) {
	distinct, seen := make([]store.Ref, 0, len(refs)), make(map[int64]bool, len(refs))
	for _, ref := range refs {
		if !seen[ref.ID] {
			distinct, seen[ref.ID] = append(distinct, store.Ref{ID: ref.ID, Version: ref.Version, Newest: ref.newest && action == store.Retry}), true
		}
	}
	for some := range slices.Chunk(distinct, store.MaxAmend) {
		answers, err := q.db.Amend(ctx, action, some)
		q.listeners.Wake("")
		if err != nil {
			return changed, nil, err
		}
		for _, answer := range answers {
			if answer == nil {
				changed++
			} else {
				refusal = answer
			}
		}
	}
	return changed, refusal, nil
}

// Retry makes a job due now, with all of its attempts ahead of it, whether it was waiting
// or finished. One that is due already keeps its place. It no longer expires, but still
// waits for the batch that it is After. Retry fails with [ErrNotFound], [ErrRunning] or
// [ErrKeyInUse].
func (q *Queue) Retry(ctx context.Context, id int64) error {
	_, err := q.Apply(ctx, ActionRetry, Ref{ID: id})
	return err
}

// Delete removes a job for good. It fails with [ErrNotFound] or [ErrRunning].
func (q *Queue) Delete(ctx context.Context, id int64) error {
	_, err := q.Apply(ctx, ActionDelete, Ref{ID: id})
	return err
}

// CancelID is [Queue.Cancel] for the job with that ID, which need not have a
// key. It fails with [ErrNotFound].
func (q *Queue) CancelID(ctx context.Context, id int64) (bool, error) {
	n, err := q.Apply(ctx, ActionCancel, Ref{ID: id})
	if errors.Is(err, ErrRunning) || errors.Is(err, ErrFinished) {
		return false, nil
	}
	return n > 0, err
}
