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

// A run is a job from its claim until its outcome is known.
type run struct {
	kindSetup // with the queue's defaults filled in
	job       JobInfo
	history   []byte    // job.Failures as they are stored
	ready     time.Time // since when it could have started, by this process's clock
	pool      *pool
	lease     *lease
	ctx       runContext
	cancel    context.CancelCauseFunc

	// Guarded by Queue.mu.
	suspectCrashes int         // its entry in worker.suspects, or zero if it has none
	barred         bool        // it may not start beside the suspects that are running
	abandon        *time.Timer // set once it is aborted; ends it if its handler does not
	ended          bool
}

// A runContext is a handler's context, in which SetResult and CompleteTx find its run.
type runContext struct {
	context.Context
	run store.Run
}

func (c *runContext) Value(key any) any {
	if key == (store.RunKey{}) {
		return &c.run
	}
	return c.Context.Value(key)
}

// A handlerResult is what a handler returned, in a form that is safe to examine: the
// methods of its error are the handler's code too, and may panic.
type handlerResult struct {
	err       error // nil for success
	text      string
	panicked  bool // or called runtime.Goexit
	permanent bool
	canceled  bool // err is or wraps context.Canceled
	snoozed   bool
	delay     time.Duration // of Snooze or sched.RetryAfter
}

func resultOf(err error) handlerResult {
	if err == nil {
		return handlerResult{}
	}
	r := handlerResult{err: err, text: err.Error(), permanent: retry.IsPermanent(err), canceled: errors.Is(err, context.Canceled)}
	r.delay, _ = retry.After(err)
	if snooze, ok := errors.AsType[snoozeError](err); ok && !r.permanent {
		r.snoozed, r.delay = true, snooze.delay
	}
	return r
}

func panicResult(text string) handlerResult {
	return handlerResult{err: errors.New(text), text: text, panicked: true}
}

var goexitResult = panicResult("the handler called runtime.Goexit")

// admit counts a claimed job as running under l. The caller holds mu.
func (w *worker) admit(r *run, l *lease) {
	job := &r.job
	r.kindSetup, r.lease = w.kinds[job.Kind], l
	r.policy = w.withDefaults(r.policy)
	job.MaxAttempts = cmp.Or(job.MaxAttempts, r.policy.MaxAttempts)
	r.ctx.Context, r.cancel = context.WithCancelCause(l.ctx)
	r.ctx.run.Lost, r.ctx.run.MaxResult = l.isLost, w.storeConfig.MaxPayload
	r.ctx.run.Success = store.Outcome{
		ID: job.ID, Lease: l.id, Kind: job.Kind, Tenant: job.Tenant, Batch: job.Batch, State: store.Done, Attempts: 1, Repeat: job.Repeat,
	}
	w.addSuspect(r)
	w.runs[job.ID] = r
	w.running++
	w.held++
	r.pool.running++
	r.pool.held++
}

// execute calls a run's handler and hands in what it returns.
func (w *worker) execute(r *run) {
	if !w.begin(r) {
		w.end(r, nil)
		return
	}
	var ctx context.Context = &r.ctx
	if r.policy.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.policy.Timeout)
		defer cancel()
	}
	result := goexitResult
	defer func() {
		if v := recover(); v != nil {
			result = panicResult(fmt.Sprintf("panic: %v\n\n%s", v, debug.Stack()))
		}
		w.end(r, &result)
	}()
	result = resultOf(r.handler(ctx, r.job))
	if result.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		result.text = fmt.Sprintf("timed out after %v: %s", r.policy.Timeout, result.text)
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
	(*histogram.Counts)(&w.stats.Lateness).Observe(time.Since(r.ready))
	return true
}

// end frees a run's worker and queues its outcome for the store. The result is nil
// if the handler was not called, or has not returned in time after an abort.
func (w *worker) end(r *run, result *handlerResult) {
	w.mu.Lock()
	if result != nil {
		w.stats.Running--
	}
	already, lost, aborted := r.ended, r.lease.lost(), r.abandon != nil
	r.ended = true
	if aborted {
		r.abandon.Stop()
	}
	w.mu.Unlock()
	if already {
		if result != nil {
			w.logger.WarnContext(w.jobsCtx, "durable: aborted job's handler returned too late", "id", r.job.ID, "kind", r.job.Kind, "error", result.err)
		}
		return
	}
	r.cancel(nil)
	e := w.endingOf(r, result, lost, aborted)
	if e.Completion == nil {
		w.log(e)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runs[r.job.ID] == r { // after a lost lease, the job may have a newer run here
		delete(w.runs, r.job.ID)
	}
	w.running--
	r.pool.running--
	w.endings = append(w.endings, e)
	w.runEnded.send()
	r.pool.roomFreed.send()
}
