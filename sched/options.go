package sched

import (
	"time"

	"github.com/tocklib/tock/internal/engine"
)

// An Option configures a [Group].
type Option func(*options)

type options struct {
	engine.Config
	maxPending int
	onError    func(error)
	recovers   bool
}

// WithWorkers lets at most n tasks run at once; the default is 10,000. Workers
// are started as needed and exit when idle. It panics if n is not positive.
func WithWorkers(n int) Option {
	require(n > 0, "non-positive number of workers")
	return func(o *options) { o.Workers = n }
}

// WithMaxPending gives the group room for n pending tasks; by default there is no
// limit. A full group makes [Group.Submit] wait, and refuses other tasks with
// [ErrFull], which counts as an error of the task.
//
// A task gives up its room when its last possible attempt starts, so a retry is
// never refused, and tasks with attempts left take room while they run. A series
// keeps one room until it ends, and takes another, even beyond the limit, while a
// run waits for a retry. WithMaxPending panics if n is not positive.
func WithMaxPending(n int) Option {
	require(n > 0, "non-positive limit on pending tasks")
	return func(o *options) { o.maxPending = n }
}

// WithTick sets the most that a deadline is rounded up so as to share a wake-up
// with its neighbours, as [tock.WithTick] does. It panics if d is not positive.
func WithTick(d time.Duration) Option {
	require(d > 0, "non-positive tick")
	return func(o *options) { o.Tick = d }
}

// WithErrorHandler sends the errors of tasks to f, and lets the group carry on.
// f may be called concurrently: by the worker of a task that failed, or by the
// call that scheduled a refused one. So f must not answer [ErrFull] by scheduling
// on the same group, which would call it again, without end. It panics if f is nil.
func WithErrorHandler(f func(error)) Option {
	require(f != nil, "nil error handler")
	return func(o *options) { o.onError = f }
}

// WithRecover turns a task's panic into an error, a [*PanicError].
func WithRecover() Option { return func(o *options) { o.recovers = true } }

// A TaskOption configures a task or a series. Giving one that is only for a
// series to [Group.Go] or [Group.Submit] panics.
type TaskOption func(*taskOptions)

type taskOptions struct {
	timeout        time.Duration
	attempts       int
	first, longest time.Duration
	jitter         time.Duration
	onDone         func(error)

	forSeries   bool // one of the following was given
	immediately bool
	skipMissed  bool
	overlap     Overlap
}

func (o *taskOptions) apply(opts []TaskOption) {
	for _, opt := range opts {
		require(opt != nil, "nil TaskOption")
		opt(o)
	}
}

// Timeout ends the context of each attempt d after it starts. It panics if d is
// not positive.
func Timeout(d time.Duration) TaskOption {
	require(d > 0, "non-positive timeout")
	return func(o *taskOptions) { o.timeout = d }
}

// Retry runs a failing task up to attempts times in all. The pause before the
// second attempt is at most first, and doubles each time up to longest; each is
// random within its upper half. See also [Permanent] and [RetryAfter].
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
//   - [ErrFull], [ErrStopped] or the error of Submit's context if it is refused,
//     before the call that scheduled it returns;
//   - [context.Canceled] if it is cancelled, before Cancel returns;
//   - if its group drops it, ErrStopped or the error of the context that running
//     tasks see, on another goroutine.
//
// If a task is cancelled or dropped between attempts, the error also wraps that
// of the last. For a series, f is called when it has ended and its last run has
// finished; the error is nil if the schedule ran out.
//
// f may schedule more, but not in answer to a refusal, which would repeat itself.
// [Group.Wait] waits for f. Several OnDone options are called in the order given.
// OnDone panics if f is nil.
func OnDone(f func(error)) TaskOption {
	require(f != nil, "nil function")
	return func(o *taskOptions) {
		if earlier := o.onDone; earlier != nil {
			o.onDone = func(err error) { earlier(err); f(err) }
		} else {
			o.onDone = f
		}
	}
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

// require panics over a misuse of the package.
func require(ok bool, otherwise string) {
	if !ok {
		panic("sched: " + otherwise)
	}
}
