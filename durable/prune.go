package durable

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// prune deletes the jobs that had been kept long enough when it began.
func (w *worker) prune(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	keep := map[string]time.Duration{store.Done: w.keepFinished, store.Canceled: w.keepFinished, store.Dead: w.keepDead}
	for len(keep) > 0 {
		for state, age := range keep {
			asked := time.Now()
			n, err := w.pruneBatch(ctx, state, max(age+asked.Sub(began), age)) // max, in case of overflow
			if err != nil {
				return 0, err
			}
			if n == 0 {
				delete(keep, state)
				continue
			}
			await(ctx, nil, time.Since(asked)) // leave the store as much time for jobs
		}
	}
	return min(max(min(w.keepFinished, w.keepDead), time.Second), time.Minute), nil
}

func (w *worker) pruneBatch(ctx context.Context, state string, age time.Duration) (int, error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	return w.db.Prune(ctx, state, age, batchSize)
}
