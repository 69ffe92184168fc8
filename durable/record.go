package durable

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// busyPause is the wait before offering again what a transaction had locked.
const busyPause = 20 * time.Millisecond

// record stores the outcomes that have come in, with one commit for as many as
// came in during the last. A job's lease is renewed until this has succeeded.
func (w *worker) record(ctx context.Context) (time.Duration, error) {
	waitForBatch(ctx, w.runEnded, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.endings) == 0 || len(w.endings) >= batchSize || w.running == 0
	})
	batch := w.takeEndings()
	if len(batch) == 0 {
		return forever, nil
	}
	verdicts, err := w.finish(ctx, batch)
	for i, e := range batch {
		if err == nil && e.Completion != nil {
			w.logCompletion(e, verdicts[i])
		}
	}

	again := 0
	ended := make(map[string]bool) // by kind: whether the job itself or a replacement may now start
	w.mu.Lock()
	for i, e := range batch {
		if err != nil || verdicts[i] == store.Busy {
			w.endings = append(w.endings, e)
			again++
			continue
		}
		w.settle(e, verdicts[i])
		ended[e.Kind] = ended[e.Kind] || e.State == store.Waiting && verdicts[i] != store.Completed || e.keyed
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

// takeEndings removes the endings for one call to the store from w.endings.
func (w *worker) takeEndings() []*ending {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for size := 0; n < min(len(w.endings), batchSize) && size < batchBytes; n++ {
		e := w.endings[n]
		size += len(e.Error) + len(e.Failures) + len(e.Result)
	}
	batch := slices.Clone(w.endings[:n])
	w.endings = slices.Delete(w.endings, 0, n)
	return batch
}

func (w *worker) finish(ctx context.Context, batch []*ending) (_ []store.Verdict, err error) {
	defer w.calling(&w.outcomes)(&err)
	outcomes := make([]store.Outcome, len(batch))
	for i, e := range batch {
		outcomes[i] = e.Outcome
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	return w.db.Finish(ctx, outcomes)
}

// logCompletion logs the end of a run that called CompleteTx. Only the store knows
// whether that was a failure.
func (w *worker) logCompletion(e *ending, verdict store.Verdict) {
	switch {
	case verdict == store.Stored, verdict == store.Refused:
		w.log(e)
	case verdict == store.Completed && e.handlerErr != nil:
		w.logger.WarnContext(w.jobsCtx, "durable: job is done, but its handler failed after the commit", "id", e.ID, "kind", e.Kind, "error", e.handlerErr)
	}
}

// settle lets go of a job that the store has answered for. The caller holds mu.
func (w *worker) settle(e *ending, verdict store.Verdict) {
	switch verdict {
	case store.Refused:
		w.stats.Refused++
	case store.Completed:
		w.stats.Done++
	default:
		*e.counter++
	}
	w.removeSuspect(e)
	e.lease.jobs--
	if e.lease.jobs == 0 {
		w.removeLease(e.lease)
	}
	w.held--
	if w.held == 0 {
		w.drained.send()
	}
	e.pool.held--
	e.pool.roomFreed.send()
}
