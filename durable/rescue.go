package durable

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// longestCrashDelay bounds the random wait of a job that has crashed more than once.
const longestCrashDelay = 15 * time.Second

// rescue puts back the jobs whose leases have run out, of any kind, and wakes
// again when the next one would. Another worker may take a shorter lease meanwhile,
// so it also looks at each poll.
func (w *worker) rescue(ctx context.Context) (time.Duration, error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	orphans, next, err := w.db.Expire(ctx, batchSize)
	if err != nil {
		return 0, err
	}
	next = min(cmp.Or(next, forever), w.heartbeat(), w.poll)
	if len(orphans) == 0 {
		return next, nil
	}

	kinds := make([]string, len(orphans))
	for i, orphan := range orphans {
		kinds[i] = orphan.Kind
	}
	slices.Sort(kinds)
	terms, err := w.db.Terms(ctx, slices.Compact(kinds))
	if err != nil {
		return 0, err
	}
	outcomes := make([]store.Outcome, len(orphans))
	for i, orphan := range orphans {
		outcomes[i] = w.crashed(orphan, cmp.Or(terms[orphan.Kind].MaxCrashes, w.maxCrashes), "")
	}
	verdicts, err := w.db.Finish(ctx, outcomes)
	if err != nil {
		return 0, err
	}
	for i, o := range orphans {
		if verdicts[i] != store.Stored {
			continue
		}
		w.listeners.Wake(o.Kind)
		if len(orphans) == batchSize {
			next = 0
		}
		log := w.logger.With("id", o.ID, "kind", o.Kind, "crashes", o.Crashes+1, "worker", o.Worker)
		if outcomes[i].State == store.Dead {
			log.ErrorContext(ctx, "durable: job lost its worker too often")
		} else {
			log.WarnContext(ctx, "durable: job lost its worker")
		}
	}
	return next, nil
}

// crashed returns the outcome of a run whose lease has gone. The detail is added
// to its error.
func (w *worker) crashed(orphan store.Orphan, maxCrashes int, detail string) store.Outcome {
	crashes := orphan.Crashes + 1
	text := fmt.Sprintf("its worker died or lost touch with the store (crash %d of %d)%s", crashes, maxCrashes, detail)
	o := store.Outcome{
		ID: orphan.ID, Lease: orphan.Lease, Kind: orphan.Kind, Tenant: orphan.Tenant, Batch: orphan.Batch, Repeat: orphan.Repeat,
		State: store.Waiting, Crashes: 1,
		Error: cut(text, maxErrorText), Failures: appendFailure(orphan.Failures, w.storeNow(), orphan.Worker, text),
	}
	switch {
	case crashes >= maxCrashes:
		o.State = store.Dead
	case crashes > 1:
		// A random delay lets most jobs finish before the one that causes the crashes runs again.
		o.Delay = rand.N(min(w.lease, longestCrashDelay))
	}
	return o
}
