package durable

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// rescue puts back the jobs whose leases have run out, of any kind, and wakes
// again when the next one would.
func (w *worker) rescue(ctx context.Context) (time.Duration, error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	orphans, next, err := w.db.Expire(ctx, batchSize)
	if err != nil {
		return 0, err
	}
	if next == 0 || next > w.heartbeat() {
		next = w.heartbeat()
	}
	if len(orphans) == 0 {
		return next, nil
	}

	outcomes := make([]store.Outcome, len(orphans))
	for i, orphan := range orphans {
		outcomes[i] = w.crashed(orphan, "")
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
func (w *worker) crashed(orphan store.Orphan, detail string) store.Outcome {
	crashes := orphan.Crashes + 1
	text := fmt.Sprintf("its worker died or lost touch with the store (crash %d of %d)%s", crashes, w.maxCrashes, detail)
	o := store.Outcome{
		ID: orphan.ID, Lease: orphan.Lease, State: store.Waiting, Crashes: 1, Repeat: orphan.Repeat,
		Error: cut(text, maxErrorText), Failures: appendFailure(orphan.Failures, Failure{w.storeNow(), orphan.Worker, text}),
	}
	switch {
	case crashes >= w.maxCrashes:
		o.State = store.Dead
	case crashes > 1:
		// A random delay lets most jobs finish before the one that causes the crashes runs again.
		o.Delay = rand.N(w.lease)
	}
	return o
}

// loseLease makes o the outcome of a run whose lease this worker could not renew.
// If the handler was called, that counts as a crash. A handler can be the cause, as
// by taking all of a pooler's connections, and would otherwise run without end.
func (w *worker) loseLease(o *store.Outcome, r *run, said *report) {
	log := w.logger.With("id", r.job.ID, "kind", r.job.Kind)
	if said != nil {
		detail := ""
		if said.err != nil {
			detail = "; the handler returned: " + said.text
			log = log.With("error", said.err)
		}
		*o = w.crashed(store.Orphan{
			ID: r.job.ID, Lease: r.lease.id, Crashes: r.job.Crashes, Worker: w.name, Failures: r.history, Repeat: r.job.Repeat,
		}, detail)
	}
	if o.State == store.Dead {
		log.ErrorContext(w.jobsCtx, "durable: lost a job's lease too often")
	} else {
		log.WarnContext(w.jobsCtx, "durable: lost a job's lease")
	}
}
