package durable

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// busyPause is the wait before offering again what a transaction had locked.
const busyPause = 20 * time.Millisecond

// A result is the outcome of a run, on its way to the store.
type result struct {
	store.Outcome
	pool    *pool
	lease   *lease
	kind    string
	keyed   bool
	counter *uint64 // the field of Queue.stats that it counts in, once stored

	suspectCrashes int // as in its run
}

// record stores the results that have come in, with one commit for as many as
// came in during the last. A job's lease is renewed until this has succeeded.
func (w *worker) record(ctx context.Context) (time.Duration, error) {
	waitForBatch(ctx, w.resultsReady, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.results) == 0 || len(w.results) >= batchSize || w.running == 0
	})
	batch := w.takeResults()
	if len(batch) == 0 {
		return forever, nil
	}
	outcomes := make([]store.Outcome, len(batch))
	for i, r := range batch {
		outcomes[i] = r.Outcome
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	verdicts, err := w.db.Finish(ctx, outcomes)

	again := 0
	ended := make(map[string]bool) // by kind: whether the job itself or a replacement may now start
	w.mu.Lock()
	for i, r := range batch {
		if err != nil || verdicts[i] == store.Busy {
			w.results = append(w.results, r)
			again++
			continue
		}
		w.settle(r, verdicts[i])
		ended[r.kind] = ended[r.kind] || r.State == store.Waiting || r.keyed
	}
	w.mu.Unlock()
	for kind, mayStart := range ended {
		if mayStart {
			w.listeners.Wake(kind)
		} else {
			w.listeners.JobEnded(kind)
		}
	}
	if again == len(batch) {
		return busyPause, err
	}
	return 0, nil
}

// takeResults removes the results for one call to the store from w.results.
func (w *worker) takeResults() []result {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for size := 0; n < min(len(w.results), batchSize) && size < batchBytes; n++ {
		size += len(w.results[n].Error) + len(w.results[n].Failures)
	}
	batch := w.results[:n:n]
	w.results = w.results[n:]
	if len(w.results) == 0 {
		w.results = nil
	}
	return batch
}

// settle lets go of a job that the store has answered for. The caller holds mu.
func (w *worker) settle(r result, verdict store.Verdict) {
	if verdict == store.Refused {
		r.counter = &w.stats.Refused
	}
	*r.counter++
	w.removeSuspect(r)
	r.lease.jobs--
	if r.lease.jobs == 0 {
		w.removeLease(r.lease)
	}
	w.held--
	if w.held == 0 {
		w.drained.send()
	}
	r.pool.held--
	r.pool.roomFreed.send()
}
