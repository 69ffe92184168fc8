package sched

import (
	"context"
	"time"
)

// A TaskOption configures a task or a series. Giving one that is only for a
// series to [Group.Go], [Group.Submit] or their like panics.
type TaskOption func(*taskOptions)

// Name names a task or series. Its errors reach the error handler, [OnDone] and
// [Group.Wait] as a [*TaskError], and the name shows in [InfoOf] and
// [Series.Status]. Names need not be unique. An empty one counts as none.
func Name(name string) TaskOption {
	return func(o *taskOptions) { o.needExtra().name = name }
}

// Context ties a task or series to ctx, as well as to its group. Each attempt's
// context has the values of ctx, ahead of the group's, and its deadline. When ctx
// ends, a pending task is canceled, a running one sees its context end and is not
// retried, and a series ends. None of that is an error of the group.
//
// To pass on only the values, use [context.WithoutCancel]. Context panics if ctx
// is nil.
func Context(ctx context.Context) TaskOption {
	require(ctx != nil, "nil context")
	return func(o *taskOptions) { o.needExtra().ctx = ctx }
}

// Timeout ends the context of each attempt d after it starts. It panics if d is
// not positive.
func Timeout(d time.Duration) TaskOption {
	require(d > 0, "non-positive timeout")
	return func(o *taskOptions) { o.timeout = d }
}

// Retry runs a failing task up to attempts times in all. The pause before the
// second attempt is at most first, and doubles each time up to longest; each is
// random within its upper half. See also [OnRetry], [Permanent] and [RetryAfter].
//
// Retry panics unless attempts ≥ 1 and 0 ≤ first ≤ longest.
func Retry(attempts int, first, longest time.Duration) TaskOption {
	require(attempts > 0, "non-positive number of attempts")
	require(first >= 0, "negative first pause")
	require(longest >= first, "longest pause is shorter than the first")
	return func(o *taskOptions) { o.attempts, o.first, o.longest = attempts, first, longest }
}

// Jitter delays a task, or each run of a series, by a random time under most. Keep
// that under a series' period, or its runs will bunch up and overlap. It panics if
// most is negative.
func Jitter(most time.Duration) TaskOption {
	require(most >= 0, "negative jitter")
	return func(o *taskOptions) { o.jitter = most }
}

// OnDone has f called exactly once, with the outcome of the task:
//
//   - what its last attempt returned, on its worker;
//   - [ErrFull], [ErrTooCostly], [ErrStopped] or the error of Submit's context if it
//     is refused, before the call that scheduled it returns;
//   - [ErrCoalesced] if its key had a task pending, also before that call returns;
//   - [context.Canceled] if it is canceled, before Cancel returns;
//   - the error of its [Context], if that ends while it is pending;
//   - if its group drops it, ErrStopped or the error of the context that running
//     tasks see, on another goroutine.
//
// If a task is canceled or dropped between attempts, the error also wraps that
// of the last. For a series, f is called when it has ended and its last run has
// finished; the error is nil if the schedule ran out.
//
// f may schedule more, but not in answer to a refusal or to ErrCoalesced, which
// would repeat itself. [Group.Wait] waits for f. A panic in f crashes the program,
// even under [WithRecover]. Several OnDone options are called in the order given.
// OnDone panics if f is nil.
func OnDone(f func(error)) TaskOption {
	require(f != nil, "nil function")
	return func(o *taskOptions) { o.onDone = both(o.onDone, f) }
}

// OnRetry has f called with each attempt that fails and is to be retried, and with
// its error. It is called on the attempt's worker, before the pause begins. A panic in f
// crashes the program, even under [WithRecover]. Several OnRetry options are called in
// the order given. OnRetry panics if f is nil.
func OnRetry(f func(Info, error)) TaskOption {
	require(f != nil, "nil function")
	return func(o *taskOptions) {
		if extra, earlier := o.needExtra(), o.extraStorage.onRetry; earlier != nil {
			extra.onRetry = func(info Info, err error) { earlier(info, err); f(info, err) }
		} else {
			extra.onRetry = f
		}
	}
}

// Priority orders tasks that are due: one with a higher p goes first, at each of its
// keys and for a worker. The default is 0, and p may be negative. Priority is strict, so
// a task waits for as long as higher ones keep coming. It never stops one that is running.
func Priority(p int) TaskOption {
	return func(o *taskOptions) { o.priority = p }
}

// Immediately makes a series run once now, before its schedule's first instant.
func Immediately() TaskOption {
	return func(o *taskOptions) { o.forSeries, o.immediately = true, true }
}

// SkipMissed makes a series skip missed instants, which otherwise get one make-up
// run between them. An instant is missed if, by the time a worker gets to it, the
// next has come too or it is over a minute old: after a suspend, a jump of the
// clock or a long backlog.
func SkipMissed() TaskOption {
	return func(o *taskOptions) { o.forSeries, o.skipMissed = true, true }
}

// An Overlap says what a series does at an instant when its last run, retries
// included, has not finished.
type Overlap int

// The choices for [OnOverlap].
const (
	Skip     Overlap = iota // do not run; the default
	QueueOne                // run once more, as soon as the last run has finished
	Allow                   // run beside it
)

// OnOverlap sets what a series does when its runs would overlap. It panics if o
// is not one of the constants.
func OnOverlap(o Overlap) TaskOption {
	require(o >= Skip && o <= Allow, "unknown Overlap")
	return func(t *taskOptions) { t.forSeries, t.overlap = true, o }
}
