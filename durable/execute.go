package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/retry"
)

// A run is a job from its claim until its result is known.
type run struct {
	kindSetup // with the queue's defaults filled in
	job       JobInfo
	history   []byte    // job.Failures as they are stored
	due       time.Time // by this process's clock
	pool      *pool
	lease     *lease
	ctx       context.Context
	cancel    context.CancelCauseFunc

	// Guarded by Queue.mu.
	suspectCrashes int         // its entry in worker.suspects, or zero if it has none
	barred         bool        // it may not start beside the suspects that are running
	abandon        *time.Timer // set once it is aborted; ends it if its handler does not
	ended          bool
}

// A report is what a handler said, in a form that is safe to examine: the methods
// of its error are the handler's code too, and may panic.
type report struct {
	err       error // nil for success
	text      string
	panicked  bool // or called runtime.Goexit
	permanent bool
	canceled  bool // err is or wraps context.Canceled
	snoozed   bool
	delay     time.Duration // of Snooze or sched.RetryAfter
}

func reportOf(err error) report {
	if err == nil {
		return report{}
	}
	r := report{err: err, text: err.Error(), permanent: retry.IsPermanent(err), canceled: errors.Is(err, context.Canceled)}
	r.delay, _ = retry.After(err)
	if snooze, ok := errors.AsType[snoozeError](err); ok && !r.permanent {
		r.snoozed, r.delay = true, snooze.delay
	}
	return r
}

func panicReport(text string) report {
	return report{err: errors.New(text), text: text, panicked: true}
}

var goexitReport = panicReport("the handler called runtime.Goexit")

// admit counts a claimed job as running under l. The caller holds mu.
func (w *worker) admit(r *run, l *lease) {
	r.kindSetup, r.lease = w.kinds[r.job.Kind], l
	r.policy = w.withDefaults(r.policy)
	r.job.MaxAttempts = cmp.Or(r.job.MaxAttempts, r.policy.MaxAttempts)
	r.ctx, r.cancel = context.WithCancelCause(l.ctx)
	w.addSuspect(r)
	w.runs[r.job.ID] = r
	w.running++
	w.held++
	r.pool.running++
	r.pool.held++
}

// execute calls a run's handler and hands in its result.
func (w *worker) execute(r *run) {
	if !w.begin(r) {
		w.end(r, nil)
		return
	}
	ctx := r.ctx
	if r.policy.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.policy.Timeout)
		defer cancel()
	}
	said := goexitReport
	defer func() {
		if v := recover(); v != nil {
			said = panicReport(fmt.Sprintf("panic: %v\n\n%s", v, debug.Stack()))
		}
		w.end(r, &said)
	}()
	said = reportOf(r.handler(ctx, r.job))
	if said.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		said.text = fmt.Sprintf("timed out after %v: %s", r.policy.Timeout, said.text)
	}
}

// begin reports whether a job may still start, and counts it if so.
func (w *worker) begin(r *run) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.barred || r.abandon != nil || r.lease.lost() || w.runCtx.Err() != nil {
		return false
	}
	w.stats.Running++
	(*histogram.Counts)(&w.stats.Lateness).Observe(time.Since(r.due))
	return true
}

// end frees a run's worker and queues its result for the store. The report is nil
// if the handler was not called, or has not returned in time after an abort.
func (w *worker) end(r *run, said *report) {
	w.mu.Lock()
	if said != nil {
		w.stats.Running--
	}
	already, lost, aborted := r.ended, r.lease.lost(), r.abandon != nil
	r.ended = true
	if aborted {
		r.abandon.Stop()
	}
	w.mu.Unlock()
	if already {
		if said != nil {
			w.logger.WarnContext(w.jobsCtx, "durable: aborted job's handler returned too late", "id", r.job.ID, "kind", r.job.Kind, "error", said.err)
		}
		return
	}
	r.cancel(nil)

	res := result{
		Outcome: store.Outcome{ID: r.job.ID, Lease: r.lease.id, State: store.Waiting},
		pool:    r.pool, lease: r.lease, kind: r.job.Kind, keyed: r.job.Key != "", suspectCrashes: r.suspectCrashes,
	}
	o := &res.Outcome
	switch {
	case lost:
		res.counter = &w.stats.Refused
		w.loseLease(o, r, said)
	case said != nil && said.err == nil:
		res.counter = &w.stats.Done
		o.State, o.Attempts, o.Repeat = store.Done, 1, r.job.Repeat
	case aborted:
		res.counter = &w.stats.Aborted
		w.endAborted(o, r, said)
	case said == nil:
		res.counter = &w.stats.Canceled
	case said.snoozed:
		res.counter = &w.stats.Snoozed
		o.Delay = max(said.delay, time.Microsecond)
	case w.jobsCtx.Err() != nil && !said.panicked && (!said.permanent || said.canceled):
		res.counter = &w.stats.Canceled
		w.cutShort(o, r, said)
	default:
		res.counter = &w.stats.Failed
		w.fail(o, r, said)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runs[r.job.ID] == r { // after a lost lease, the job may have a newer run here
		delete(w.runs, r.job.ID)
	}
	w.running--
	r.pool.running--
	w.results = append(w.results, res)
	w.resultsReady.send()
	r.pool.roomFreed.send()
}

// keepError stores text as the job's error, and adds it to its failures.
func (w *worker) keepError(o *store.Outcome, r *run, text string) {
	o.Error = cut(text, maxErrorText)
	o.Failures = appendFailure(r.history, Failure{w.storeNow(), w.name, text})
}

// fail makes o the outcome of a failed attempt.
func (w *worker) fail(o *store.Outcome, r *run, said *report) {
	o.Attempts, o.Repeat = 1, r.job.Repeat
	w.keepError(o, r, said.text)
	log := w.logger.With("id", r.job.ID, "kind", r.job.Kind, "attempt", r.job.Attempt, "error", said.err)
	if r.job.Attempt >= r.job.MaxAttempts || said.permanent {
		o.State = store.Dead
		log.ErrorContext(w.jobsCtx, "durable: job failed for good")
		return
	}
	o.Delay = max(said.delay, retry.Backoff(r.job.Attempt, r.policy.FirstBackoff, r.policy.LongestBackoff), time.Microsecond)
	log.WarnContext(w.jobsCtx, "durable: job failed", "retry_in", o.Delay)
}

// cutShort makes o the outcome of a run that shutdown has ended. It spends no
// attempt, but keeps whatever the handler said beyond its context's own error.
func (w *worker) cutShort(o *store.Outcome, r *run, said *report) {
	o.Delay = max(said.delay, 0)
	if said.text != context.Canceled.Error() {
		w.keepError(o, r, said.text)
		w.logger.WarnContext(w.jobsCtx, "durable: job was cut short by shutdown", "id", r.job.ID, "kind", r.job.Kind, "error", said.err)
	}
}
