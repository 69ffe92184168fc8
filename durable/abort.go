package durable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// Abort cancels a job that is waiting or running, in whichever process, and
// reports whether it was either. It fails with [ErrNotFound].
//
// A running job's context ends with the cause [ErrAborted]. Abort does not wait
// for the handler. The job is canceled when the handler returns, unless it returns
// nil, which still means that the job is done.
//
// A handler that ignores its context is given the grace period and 5 s. Then its
// job is canceled, and its worker, its key and its place under a limit go to other
// jobs, although its goroutine carries on.
func (q *Queue) Abort(ctx context.Context, id int64) (bool, error) {
	was, err := q.db.Amend(ctx, id, store.Abort)
	if err != nil {
		return false, wrap(fmt.Sprint("abort job ", id), err)
	}
	if was == store.Running {
		q.listeners.Wake("")
	}
	return store.Abort.AppliesTo(was), nil
}

// findAborted ends the contexts of the runs whose jobs have been aborted.
func (w *worker) findAborted(ctx context.Context) (time.Duration, error) {
	// The answer is about these runs alone. A job that is claimed later may have been
	// aborted and retried in between.
	w.mu.Lock()
	runs := maps.Clone(w.runs)
	w.mu.Unlock()
	pause := min(w.poll, w.heartbeat())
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

// endAborted makes o the outcome of an aborted run.
func (w *worker) endAborted(o *store.Outcome, r *run, said *report) {
	text := ErrAborted.Error()
	switch {
	case said == nil:
		text += ", and no handler returned a result"
	case said.text != text && said.text != context.Canceled.Error():
		text += ": " + said.text
	}
	o.State = store.Canceled
	w.keepError(o, r, text)
	w.logger.WarnContext(w.jobsCtx, "durable: job was aborted", "id", r.job.ID, "kind", r.job.Kind, "error", errors.New(text))
}
