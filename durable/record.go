package durable

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

const (
	// busyPause is the least wait before offering again what a transaction had locked.
	busyPause = 20 * time.Millisecond
	// maxExcusedBytes bounds the outcomes that wait for a lock without counting against
	// their pools.
	maxExcusedBytes = 16 << 20
)

// A recorder is the state of the loop that stores outcomes. A job's lease is renewed until
// its outcome is stored.
//
// A user's transaction may keep a running job's row locked for long. That job's outcome is
// set aside, so that it holds up neither other outcomes nor its pool.
type recorder struct {
	*worker
	locked       []*ending
	retryLocked  time.Time // when to offer some of those again
	excusedBytes int
}

// record stores the outcomes that have come in, with one commit for as many as came in
// during the last.
func (r *recorder) record(ctx context.Context) (time.Duration, error) {
	if len(r.locked) > 0 && time.Until(r.retryLocked) <= 0 {
		began := time.Now()
		failed, err := r.offer(ctx, takeBatch(&r.locked))
		r.locked, r.retryLocked = append(r.locked, failed...), time.Now().Add(max(busyPause, time.Since(began)))
		return 0, err
	}
	waitForBatch(ctx, r.runEnded, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.endings) == 0 || len(r.endings) >= batchSize || r.running == 0
	})
	r.mu.Lock()
	batch := takeBatch(&r.endings)
	r.mu.Unlock()
	switch {
	case len(batch) > 0:
		failed, err := r.offer(ctx, batch)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.endings = append(r.endings, failed...)
		return 0, err
	case len(r.locked) > 0:
		return time.Until(r.retryLocked), nil
	}
	return forever, nil
}

// takeBatch removes from the front of a list the endings for one call to the store.
func takeBatch(endings *[]*ending) []*ending {
	n := 0
	for size := 0; n < min(len(*endings), batchSize) && size < batchBytes; n++ {
		size += (*endings)[n].size()
	}
	batch := slices.Clone((*endings)[:n])
	*endings = slices.Delete(*endings, 0, n)
	return batch
}

// offer sends a batch to the store. If that fails, it returns the batch.
func (r *recorder) offer(ctx context.Context, batch []*ending) (failed []*ending, err error) {
	verdicts, err := r.finish(ctx, batch)
	if err != nil {
		return batch, err
	}
	for i, e := range batch {
		if e.Completion != nil {
			r.logCompletion(e, verdicts[i])
		}
	}

	ended := make(map[string]bool) // by kind: whether the job itself or a replacement may now start
	r.mu.Lock()
	for i, e := range batch {
		if verdicts[i] == store.Busy {
			r.setAside(e)
			continue
		}
		r.settle(e, verdicts[i])
		ended[e.Kind] = ended[e.Kind] || e.State == store.Waiting && verdicts[i] != store.Completed || e.keyed
	}
	r.mu.Unlock()
	for kind, mayStart := range ended {
		if mayStart {
			r.listeners.Wake(kind)
		} else {
			r.listeners.JobEnded(kind)
		}
	}
	return nil, nil
}

// setAside keeps an ending whose job is locked. The caller holds mu.
func (r *recorder) setAside(e *ending) {
	r.locked = append(r.locked, e)
	if !e.excused && r.excusedBytes < maxExcusedBytes {
		e.excused = true
		r.excusedBytes += e.size()
		e.pool.held--
		e.pool.roomFreed.send()
	}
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
func (r *recorder) settle(e *ending, verdict store.Verdict) {
	switch verdict {
	case store.Refused:
		r.stats.Refused++
	case store.Completed:
		r.stats.Done++
	default:
		*e.counter++
	}
	r.removeSuspect(e)
	e.lease.jobs--
	if e.lease.jobs == 0 {
		r.removeLease(e.lease)
	}
	r.held--
	if r.held == 0 {
		r.drained.send()
	}
	if e.excused {
		r.excusedBytes -= e.size()
	} else {
		e.pool.held--
		e.pool.roomFreed.send()
	}
}
