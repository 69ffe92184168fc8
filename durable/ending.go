package durable

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/internal/retry"
)

// An ending is the outcome of a run, on its way to the store.
type ending struct {
	store.Outcome
	pool           *pool
	lease          *lease
	keyed          bool
	suspectCrashes int     // as in its run
	counter        *uint64 // the field of Queue.stats that it counts in, once stored
	handlerErr     error
	report         *report // nil if there is nothing to log
	excused        bool    // it waits for a lock, and no longer counts in its pool's held
}

// size returns about how many bytes the ending takes.
func (e *ending) size() int { return 512 + len(e.Error) + len(e.Failures) + len(e.Result) }

// A report is a line for the log.
type report struct {
	level   slog.Level
	message string
	args    []any
}

func (e *ending) say(level slog.Level, message string, args ...any) {
	e.report = &report{level, message, args}
}

func (w *worker) log(e *ending) {
	if r := e.report; r != nil {
		w.logger.With("id", e.ID, "kind", e.Kind).Log(w.jobsCtx, r.level, r.message, r.args...)
	}
}

var notCommitted = resultOf(errors.New("the handler returned nil, but the transaction of its CompleteTx did not commit"))

// endingOf decides what becomes of a run's job. The result is as in [worker.end].
func (w *worker) endingOf(r *run, result *handlerResult, lost, aborted bool) *ending {
	e := &ending{
		Outcome: store.Outcome{ID: r.job.ID, Lease: r.lease.id, Kind: r.job.Kind, Tenant: r.job.Tenant, Batch: r.job.Batch, State: store.Waiting},
		pool:    r.pool, lease: r.lease, keyed: r.job.Key != "", suspectCrashes: r.suspectCrashes,
	}
	output, completion := r.ctx.run.End()
	if result != nil {
		e.handlerErr = result.err
		// After CompleteTx, this outcome is stored only if the transaction rolled back.
		if completion != nil && result.err == nil {
			result = &notCommitted
		}
	}
	switch {
	case lost:
		e.counter, output = &w.stats.Refused, nil
		w.loseLease(e, r, result)
	case result != nil && result.err == nil:
		e.counter, e.Outcome = &w.stats.Done, r.ctx.run.Success
	case aborted:
		e.counter = &w.stats.Aborted
		w.endAborted(e, r, result)
	case result == nil:
		e.counter = &w.stats.Canceled
	case result.snoozed:
		e.counter, e.Delay = &w.stats.Snoozed, max(result.delay, time.Microsecond)
	case w.jobsCtx.Err() != nil && !result.panicked && (!result.permanent || result.canceled):
		e.counter = &w.stats.Canceled
		w.cutShort(e, r, result)
	default:
		e.counter = &w.stats.Failed
		w.fail(e, r, result)
	}
	e.Result, e.Completion = output, completion
	return e
}

// keepError stores text as the job's error, and adds it to its failures.
func (w *worker) keepError(e *ending, r *run, text string) {
	e.Error = cut(text, maxErrorText)
	e.Failures = appendFailure(r.history, w.storeNow(), w.name, text)
}

// fail ends a failed attempt.
func (w *worker) fail(e *ending, r *run, result *handlerResult) {
	e.Attempts, e.Repeat = 1, r.job.Repeat
	w.keepError(e, r, result.text)
	if r.job.Attempt >= r.job.MaxAttempts || result.permanent {
		e.State = store.Dead
		e.say(slog.LevelError, "durable: job failed for good", "attempt", r.job.Attempt, "error", result.err)
		return
	}
	e.Delay = max(result.delay, retry.Backoff(r.job.Attempt, r.policy.FirstBackoff, r.policy.LongestBackoff), time.Microsecond)
	e.say(slog.LevelWarn, "durable: job failed", "attempt", r.job.Attempt, "error", result.err, "retry_in", e.Delay)
}

// cutShort ends a run that shutdown has stopped. It spends no attempt, but keeps whatever
// the handler said beyond its context's own error.
func (w *worker) cutShort(e *ending, r *run, result *handlerResult) {
	e.Delay = max(result.delay, 0)
	if result.text != context.Canceled.Error() {
		w.keepError(e, r, result.text)
		e.say(slog.LevelWarn, "durable: job was cut short by shutdown", "error", result.err)
	}
}

// endAborted ends an aborted run.
func (w *worker) endAborted(e *ending, r *run, result *handlerResult) {
	text := ErrAborted.Error()
	switch {
	case result == nil:
		text += ", and no handler returned a result"
	case result.text != text && result.text != context.Canceled.Error():
		text += ": " + result.text
	}
	e.State = store.Canceled
	w.keepError(e, r, text)
	e.say(slog.LevelWarn, "durable: job was aborted", "error", errors.New(text))
}

// loseLease ends a run whose lease this worker could not renew. If the handler was called,
// that counts as a crash. A handler can be the cause, as by taking all of a pooler's
// connections, and would otherwise run without end.
func (w *worker) loseLease(e *ending, r *run, result *handlerResult) {
	var args []any
	if result != nil {
		detail := ""
		if e.handlerErr != nil {
			detail, args = "; the handler returned: "+result.text, []any{"error", result.err}
		}
		e.Outcome = w.crashed(store.Orphan{
			ID: e.ID, Lease: e.Lease, Kind: e.Kind, Tenant: e.Tenant, Batch: e.Batch,
			Crashes: r.job.Crashes, Worker: w.name, Failures: r.history, Repeat: r.job.Repeat,
		}, w.maxCrashes, detail)
	}
	if e.State == store.Dead {
		e.say(slog.LevelError, "durable: lost a job's lease too often", args...)
	} else {
		e.say(slog.LevelWarn, "durable: lost a job's lease", args...)
	}
}
