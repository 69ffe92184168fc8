// Package store is the contract between a durable queue and its databases.
//
// A backend moves rows between states, atomically and by its own clock. Policy
// (how often to try, how long to wait, when to give up) is the queue's.
//
// # Leases
//
// Each claim takes one lease, a row of its own, for all the jobs it starts. So
// a heartbeat never touches a job's row, which a user's transaction may have
// locked. A lease's ID is never used again and is the fencing token: an outcome
// is stored only while the job still carries it. A running job whose lease has
// gone is an orphan, and any worker may store an outcome for it.
//
// # Keys
//
// A key has at most one current job, waiting or running. Enqueue overwrites a
// waiting one. It marks a running one as superseded and adds a new current job,
// which is not claimed while the superseded one runs. A superseded job never
// waits again, so no outcome can collide with another job of its key.
//
// # Cost
//
// The calls of a [Worker] never queue behind the other calls of a [Backend],
// however many those are. On SQLite they wait for the one write in progress. On
// PostgreSQL they wait for no row that a user's transaction has locked. Their cost follows the rows that they change or
// return. No statement depends on the planner's statistics.
package store

import (
	"context"
	"errors"
	"time"
)

// A Backend is a database of jobs. It is safe for concurrent use. Once its store
// is closed, every call fails with [ErrClosed].
type Backend interface {
	Worker

	// Enqueue stores all of the jobs, which have passed [Check], or none, as if
	// one after another. Concurrent calls share commits, but not failures.
	//
	// A job that overwrites a waiting one takes its ID and starts afresh: no
	// attempts, crashes, error, failures, worker, start time or repeat. If both
	// are due, it gets the earlier of the two due times, and so keeps its place.
	//
	// A job marked Once changes nothing if a job of its kind and key is stored, in
	// any state. It gets the highest ID among those.
	Enqueue(ctx context.Context, jobs []Job) ([]int64, error)
	// Cancel cancels a key's waiting job and reports whether there was one.
	Cancel(ctx context.Context, kind, key string) (bool, error)
	// Amend applies the action if [Action.AppliesTo] the job's state, and
	// returns that state. It fails with [ErrNotFound] or [ErrKeyInUse].
	Amend(ctx context.Context, id int64, action Action) (was string, err error)
	// RetryAll applies [Retry] to the first filter.Limit retryable jobs that the
	// filter selects, in its order, and returns their IDs in any order. The filter
	// has a State, which is not Running. Beside an error, it returns the IDs that
	// are known to have been retried.
	//
	// A job is retryable if it has no key or is waiting. Otherwise it must have
	// the highest ID of its kind and key, and the key must have no current job.
	RetryAll(ctx context.Context, filter Filter) ([]int64, error)
	// Retryable counts the jobs that RetryAll would retry if it had no limit.
	Retryable(ctx context.Context, filter Filter) (int, error)
	// List returns the jobs that the filter selects, in its order.
	List(ctx context.Context, filter Filter) ([]Record, error)
	// Count counts the jobs of all kinds together.
	Count(ctx context.Context) (Census, error)

	// Kinds returns, in any order, each kind that has a job, a limit or a pause.
	Kinds(ctx context.Context) ([]Kind, error)
	// SetLimit replaces a kind's limit with one that has passed [CheckLimit]. The
	// zero Limit removes it. Setting a limit earns no starts: the kind's full time
	// (see [Limit.Allow]) is kept, but moved back to now+[Limit.Window] if it is later.
	SetLimit(ctx context.Context, kind string, limit Limit) error
	// SetPaused pauses or resumes a kind, and keeps its limit. No claim that begins
	// after a pause has returned takes a job of the kind.
	SetPaused(ctx context.Context, kind string, paused bool) error

	// PutRepeat adds a repeat, or replaces its Spec, Job and Next. If Spec is
	// unchanged it keeps Next and Problem; otherwise it clears Problem. It keeps
	// the last outcome either way.
	PutRepeat(ctx context.Context, r Repeat) error
	// DeleteRepeat removes a repeat and its last outcome, if there is one.
	DeleteRepeat(ctx context.Context, name string) error
	// Repeats returns every repeat, by name.
	Repeats(ctx context.Context) ([]Repeat, error)
	// Now reads the database's clock.
	Now(ctx context.Context) (time.Time, error)
}

// Worker is the part of a [Backend] that a running queue uses.
type Worker interface {
	// NewClaimer returns a claimer for one pool of workers. It needs no closing.
	NewClaimer() Claimer
	// Renew makes leases end that long from now, and returns those that still exist.
	Renew(ctx context.Context, leases []int64, lease time.Duration) ([]int64, error)
	// Aborted returns the IDs of the running jobs, of any worker, that are marked
	// by [Abort]. It only reads, and costs next to nothing when there are none.
	Aborted(ctx context.Context) ([]int64, error)
	// Finish stores outcomes and returns a verdict for each.
	Finish(ctx context.Context, outcomes []Outcome) ([]Verdict, error)
	// Expire deletes the leases that have run out, and those that end more than
	// twice [MaxLease] from now, which only a wrong clock can have made. It returns
	// up to limit orphans, and the time left on the running job nearest to being
	// one, if any.
	Expire(ctx context.Context, limit int) (orphans []Orphan, next time.Duration, err error)
	// Prune deletes up to limit jobs that reached a final state over age ago. It
	// may stop short to bound the bytes that it frees, so only 0 means "no more".
	Prune(ctx context.Context, state string, age time.Duration, limit int) (int, error)
	// Watch calls wake when a job of some kind may be able to start sooner than
	// was known: one was enqueued, fired, retried or put back, its key or a place
	// under its kind's limit was freed, or the kind was resumed or given another
	// limit. The empty kind means that anything may have changed. It is sent once
	// watching has begun, and after PutRepeat and the abort of a running job. A
	// backend need not report what was done through itself, but for calls within a
	// user's transaction.
	//
	// Watch returns when ctx ends or it fails, with [ErrClosed] if the store was
	// closed. Under PollOnly it only waits.
	Watch(ctx context.Context, wake func(kind string)) error

	// Upcoming returns up to limit repeats of the given kinds that come after a
	// cursor in the order of (Next, Name), due or not, and the time. The zero
	// cursor is before all.
	Upcoming(ctx context.Context, kinds []string, after RepeatCursor, limit int) (repeats []Upcoming, now time.Time, err error)
	// Fire applies firings, of distinct repeats, in few commits, and returns a
	// verdict for each. Each firing is atomic, and one that is Busy holds up no other.
	Fire(ctx context.Context, firings []Firing) ([]Verdict, error)
}

// A Claimer starts jobs for one pool of workers, one call at a time. Between
// calls it remembers whose turn it is among each kind's tenants, and whatever
// else makes its next claim cheap.
type Claimer interface {
	// Claim starts due jobs whose keys are free, under one new lease.
	//
	// The earliest due jobs of the wanted kinds decide how many each kind gets,
	// within its limit; a paused kind gets none. A kind's share goes to those of its
	// tenants that have due jobs, in turns that carry on from claim to claim, and
	// each tenant's jobs go earliest first. The empty tenant is one of them. What
	// one tenant cannot use goes to the others.
	//
	// A running job counts against its kind's limit until its outcome is stored,
	// even as an orphan.
	Claim(ctx context.Context, want Want) (Claim, error)
}

// The errors that package durable exports.
var (
	ErrNotFound = errors.New("no such job")
	ErrKeyInUse = errors.New("another job with its kind and key is waiting or running")
	ErrNoQueue  = errors.New("the database holds no job queue")
	ErrClosed   = errors.New("the store is closed")
)

// Horizon is how far ahead a job must be due for Watch to keep quiet about it.
// Workers poll more often than that.
const Horizon = 10 * time.Minute

// MaxLease is the longest lease that a queue asks for.
const MaxLease = 24 * time.Hour
