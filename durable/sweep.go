package durable

import (
	"cmp"
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// longestSweepPause is how late a job may be shown as expired if it was enqueued since
// the last sweep. No claim takes it in the meantime.
const longestSweepPause = 2 * time.Second

// sweep cancels the jobs that have expired, and releases the blocked jobs that the end
// of their batches has not.
func (w *worker) sweep(ctx context.Context) (time.Duration, error) {
	for {
		began := time.Now()
		swept, err := w.sweepOnce(ctx)
		if err != nil {
			return 0, err
		}
		if swept.Expired > 0 {
			w.logger.WarnContext(ctx, "durable: jobs expired before they could start", "jobs", swept.Expired)
		}
		if swept.Expired < batchSize {
			// A sweep may look at every blocked job, and there may be many wake-ups.
			w.rest(ctx, min(10*time.Since(began), longestSweepPause))
			return min(cmp.Or(swept.Next, forever), w.pollInterval(), longestSweepPause), nil
		}
	}
}

func (w *worker) sweepOnce(ctx context.Context) (store.Swept, error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	return w.db.Sweep(ctx, batchSize)
}
