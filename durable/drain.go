package durable

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// runUntilIdle is durabletest.Drain. It takes the steps of a worker's loops one after
// another, so that it can tell when none of them has anything left to do.
func (q *Queue) runUntilIdle(ctx context.Context) error {
	var stepErr error
	err := q.work(ctx, true, func(w *worker) { stepErr = w.stepUntilIdle(w.runCtx) })
	return cmp.Or(err, stepErr)
}

func (w *worker) stepUntilIdle(ctx context.Context) error {
	repeats := newRepeatScheduler(w)
	for {
		// Only a job that is held now can make work that the steps below do not see.
		w.mu.Lock()
		busy, pools := w.held > 0, slices.Collect(maps.Values(w.pools))
		w.mu.Unlock()
		for _, step := range []step{w.rescue, repeats.fire, w.sweep} {
			if _, err := step(ctx); err != nil {
				return err
			}
		}
		for _, p := range pools {
			found, err := w.claimOnce(ctx, p)
			if err != nil {
				return err
			}
			busy = busy || found
		}
		if !busy {
			_, err := w.prune(ctx)
			return err
		}
		// A handler may be waiting for a job that it has enqueued, so not all may end.
		await(ctx, w.drained, 5*time.Millisecond)
	}
}

// claimOnce starts what a pool has room for, and reports whether it found a due job.
func (w *worker) claimOnce(ctx context.Context, p *pool) (bool, error) {
	c := w.newClaimer(p) // one that remembers nothing overlooks nothing
	asked := c.request()
	if len(asked.Kinds) == 0 || asked.Limit <= 0 {
		return false, nil
	}
	claim, err := c.claim(ctx, asked.Want)
	if err != nil {
		return false, err
	}
	c.sawClock(claim.Now)
	c.start(asked, claim)
	return len(claim.Jobs) > 0 || claim.More || !claim.Next.IsZero() && !claim.Next.After(claim.Now), nil
}

// advance is durabletest.Advance.
func (q *Queue) advance(ctx context.Context, d time.Duration) error {
	if d < 0 || d > store.MaxDuration {
		return store.Invalidf("%v is outside 0 to 100 years", d)
	}
	d = store.RoundDuration(d)
	if err := q.db.Shift(ctx, d); err != nil {
		return err
	}
	q.storeConfig.Calendar.Advance(d)
	q.listeners.Wake("")
	return nil
}
