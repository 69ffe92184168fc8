package durable

import (
	"context"
	"time"
)

// pruneSize is the most jobs that one call to the store deletes. It is more than one call
// finishes, so that pruning keeps up.
const pruneSize = 4096

// prune deletes the jobs that have been kept long enough.
func (w *worker) prune(ctx context.Context) (time.Duration, error) {
	for {
		began := time.Now()
		n, err := w.pruneOnce(ctx)
		if err != nil || n == 0 {
			return min(max(min(w.keepFinished, w.keepDead), time.Second), time.Minute), err
		}
		if n < pruneSize {
			// It has caught up, or the jobs are large. Leave the store to other work.
			w.rest(ctx, max(time.Since(began), 20*time.Millisecond))
		}
	}
}

func (w *worker) pruneOnce(ctx context.Context) (int, error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	// This worker may keep its kinds for longer than their stored terms say.
	if err := w.storeNewTerms(ctx); err != nil {
		return 0, err
	}
	return w.db.Prune(ctx, w.terms(), pruneSize)
}
