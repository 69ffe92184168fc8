package durable

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A Handler runs a job. See [Queue.Handle].
type Handler = func(context.Context, JobInfo) error

// A Policy is how one process runs one kind of job. A zero field keeps the
// queue's setting.
type Policy struct {
	// Workers gives the kind a pool of its own, beside the one that the other kinds
	// share. Its jobs then neither wait for theirs nor take their workers.
	Workers int
	// Timeout ends a handler's context that long after it was called. The error that
	// it then returns is a failed attempt. A queue has no timeout otherwise.
	Timeout time.Duration
	// MaxAttempts is as in [WithMaxAttempts]. A job's own comes before it.
	MaxAttempts int
	// FirstBackoff and LongestBackoff are as in [WithBackoff].
	FirstBackoff, LongestBackoff time.Duration
}

// A kindSetup is what Handle and Configure were given for a kind.
type kindSetup struct {
	handler Handler // nil if the kind has only been configured
	policy  Policy
}

// Handle makes f the handler of a kind of job, before or during Run. A queue
// leaves the kinds that it does not handle to others. Handle panics if the kind
// is invalid or already has a handler.
//
// A job is done when f returns nil. An error or a panic is a failed attempt,
// which is retried after a pause; [sched.Permanent], [sched.RetryAfter] and
// [Snooze] apply. The context has the values of Run's. It ends when the grace
// period or the kind's timeout does, the job is aborted or the lease is lost.
func (q *Queue) Handle(kind string, f func(context.Context, JobInfo) error) {
	require(f != nil, "nil function")
	for m := q.middleware; m != nil; m = m.outer {
		f = m.wrap(f)
		require(f != nil, "middleware returned a nil handler")
	}
	q.setUp(kind, func(k *kindSetup) {
		require(k.handler == nil, fmt.Sprintf("kind %q already has a handler", kind))
		k.handler = f
	})
}

// Configure replaces the policy of a kind in this process, before or after Handle
// and before or during Run. Jobs that have started keep the policy that they had.
// It panics if the kind is invalid or a field is negative.
func (q *Queue) Configure(kind string, p Policy) {
	require(min(p.Workers, p.MaxAttempts) >= 0 && min(p.Timeout, p.FirstBackoff, p.LongestBackoff) >= 0,
		fmt.Sprintf("negative field in policy %+v", p))
	require(p.LongestBackoff == 0 || p.LongestBackoff >= p.FirstBackoff, "longest backoff is shorter than the first")
	q.setUp(kind, func(k *kindSetup) { k.policy = p })
}

func (q *Queue) setUp(kind string, change func(*kindSetup)) {
	if err := store.CheckName("kind", kind); err != nil {
		panic("durable: " + err.Error())
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	k := q.kinds[kind]
	change(&k)
	q.kinds[kind] = k
	if q.worker != nil {
		q.worker.assignKinds()
	}
}

// withDefaults fills in p's attempts and backoff from the queue's settings.
func (c *config) withDefaults(p Policy) Policy {
	p.MaxAttempts = cmp.Or(p.MaxAttempts, c.maxAttempts)
	p.LongestBackoff = cmp.Or(p.LongestBackoff, max(c.longestBackoff, p.FirstBackoff))
	p.FirstBackoff = cmp.Or(p.FirstBackoff, min(c.firstBackoff, p.LongestBackoff))
	return p
}

// SetResult keeps result, to be stored with the outcome of the handler whose context
// is ctx. [Queue.Wait] and [JobInfo].Result give it to others. A later call replaces
// it. A result is bounded as a payload is; a larger one is an error, and changes nothing.
//
// Call it before a store's CompleteTx, so that the two commit together.
func SetResult(ctx context.Context, result []byte) error {
	return wrap("set result", store.SetResult(ctx, result))
}

// Snooze returns an error with which a handler asks for its job to run again
// after d. That is no failure, and spends no attempt. If the job has been replaced
// in the meantime, the replacement runs instead.
func Snooze(d time.Duration) error { return snoozeError{d} }

type snoozeError struct{ delay time.Duration }

func (e snoozeError) Error() string { return "snoozed for " + e.delay.String() }
