package sched

import "time"

// An Option configures a [Group].
type Option func(*options)

type options struct {
	workers    int
	tick       time.Duration
	maxPending int
	onError    func(error)
	recovers   bool
}

// WithWorkers lets at most n tasks run at once; the default is 10,000. Workers
// are started as needed and exit when idle. It panics if n is not positive.
func WithWorkers(n int) Option {
	require(n > 0, "non-positive number of workers")
	return func(o *options) { o.workers = n }
}

// WithMaxPending gives the group room for n pending tasks; by default there is no
// limit. A full group makes [Group.Submit] wait, and refuses other tasks with
// [ErrFull], which counts as an error of the task unless it came through
// [Group.TrySubmit].
//
// A task gives up its room when its last possible attempt starts, so a retry is
// never refused, and tasks with attempts left take room while they run. A series counts
// as one pending task, and its runs have that room one at a time. Under [Allow], further
// runs take up to half of the room that is free, and instants beyond that are skipped.
// WithMaxPending panics if n is not positive.
func WithMaxPending(n int) Option {
	require(n > 0, "non-positive limit on pending tasks")
	return func(o *options) { o.maxPending = n }
}

// WithTick sets the longest that a task may wait so as to share a wake-up
// with its neighbours, as [tock.WithTick] does. It panics if d is not positive.
func WithTick(d time.Duration) Option {
	require(d > 0, "non-positive tick")
	return func(o *options) { o.tick = d }
}

// WithErrorHandler sends the errors of tasks to f, and lets the group carry on.
// f may be called concurrently: by the worker of a task that failed, or by the
// call that scheduled a refused one. So f must not answer [ErrFull] by scheduling
// on the same group, which would call it again, without end. It panics if f is nil.
func WithErrorHandler(f func(error)) Option {
	require(f != nil, "nil error handler")
	return func(o *options) { o.onError = f }
}

// WithRecover turns a task's panic into an error, a [*PanicError]. It does not
// cover the error handler, [OnDone], [OnRetry] or a [Schedule].
func WithRecover() Option { return func(o *options) { o.recovers = true } }

// require panics over a misuse of the package.
func require(ok bool, otherwise string) {
	if !ok {
		panic("sched: " + otherwise)
	}
}
