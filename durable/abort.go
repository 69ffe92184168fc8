package durable

import (
	"context"
	"errors"
	"maps"
	"time"
)

// Abort cancels a job that is waiting or running, in whichever process, and
// reports whether it was either. It fails with [ErrNotFound].
//
// A running job's context ends with the cause [ErrAborted]. Abort does not wait
// for the handler. The job is canceled when the handler returns, unless it returns
// nil, which still means that the job is done.
//
// A handler that ignores its context is given the grace period and 4 s. Then its
// job is canceled, and its worker, its key and its place under a limit go to other
// jobs, although its goroutine carries on.
func (q *Queue) Abort(ctx context.Context, id int64) (bool, error) {
	n, err := q.Apply(ctx, ActionAbort, Ref{ID: id})
	if errors.Is(err, ErrFinished) {
		return false, nil
	}
	return n > 0, err
}

// findAborted ends the contexts of the runs whose jobs have been aborted.
func (w *worker) findAborted(ctx context.Context) (time.Duration, error) {
	// The answer is about these runs alone. A job that is claimed later may have been
	// aborted and retried in between.
	w.mu.Lock()
	runs := maps.Clone(w.runs)
	w.mu.Unlock()
	pause := min(w.pollInterval(), w.heartbeat())
	if len(runs) == 0 {
		return pause, nil
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	ids, err := w.db.Aborted(ctx)
	if err != nil {
		return 0, err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		if r := runs[id]; r != nil && !r.ended && r.abandon == nil {
			r.cancel(ErrAborted)
			r.abandon = time.AfterFunc(min(w.grace, forever-windDown)+windDown, func() { w.end(r, nil) })
		}
	}
	return pause, nil
}
