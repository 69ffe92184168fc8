package durable

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// Any worker prunes and rescues the jobs of any kind. So each stores its retention and its
// limit on crashes with the kinds that it handles, and the most lenient of a kind's terms hold.
//
// Terms lapse when their worker stops or falls silent, but still hold until others replace
// them. A worker that starts replaces lapsed terms at once, as after a change of settings.
// One that is running waits until they are stale, as their worker may only be restarting.
const (
	termsRenewal = time.Minute
	termsValid   = 3 * termsRenewal
	termsStale   = 10 * time.Minute
)

func (c *config) terms() store.Terms {
	return store.Terms{
		KeepFinished: store.RoundDuration(c.keepFinished), KeepDead: store.RoundDuration(c.keepDead),
		MaxCrashes: min(c.maxCrashes, math.MaxInt32),
	}
}

// storeNewTerms stores the terms of the handled kinds that have none from this worker.
func (w *worker) storeNewTerms(ctx context.Context) error {
	w.mu.Lock()
	handled, stored := w.handled, w.termsStored
	w.mu.Unlock()
	if len(handled) == len(stored) { // kinds are only ever added
		return nil
	}
	added := slices.DeleteFunc(slices.Clone(handled), func(kind string) bool {
		_, found := slices.BinarySearch(stored, kind)
		return found
	})
	if err := w.db.PutTerms(ctx, added, w.terms(), termsValid, 0); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.termsStored = handled
	return nil
}

// renewTerms keeps this worker's terms from lapsing.
func (w *worker) renewTerms(ctx context.Context) (time.Duration, error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	return termsRenewal, w.putTermsAgain(ctx, termsValid)
}

// lapseTerms lets this worker's terms lapse now. If that fails, they soon do by themselves.
func (w *worker) lapseTerms(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = w.putTermsAgain(ctx, 0)
}

func (w *worker) putTermsAgain(ctx context.Context, valid time.Duration) error {
	w.mu.Lock()
	kinds := w.termsStored
	w.mu.Unlock()
	if len(kinds) == 0 {
		return nil
	}
	return w.db.PutTerms(ctx, kinds, w.terms(), valid, termsStale)
}
