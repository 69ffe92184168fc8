// Package store is the contract between a durable queue and its databases.
//
// A backend moves rows between states, atomically and by its own clock. It decides
// nothing. Package plan decides which jobs start, effect.go says what an outcome or
// an action does to a job, and rule.go what a change does to a rule. How often to
// try and when to give up is for the queue.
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
// A key belongs to a kind and a tenant. It has at most one current job, waiting or
// running. Enqueue overwrites a waiting one. It marks a running one as superseded
// and adds a new current job, which is not claimed while the superseded one runs. A
// superseded job never waits again, so no outcome can collide with another job of
// its key. An aborted job stays current until it ends or is superseded.
//
// # Batches
//
// A batch belongs to a tenant, and its members may be of any kinds. It is open while
// a member is waiting or running. A job with After is blocked if that batch is open
// once the call that enqueued or retried it has made all of its changes. It is
// released, for good, when the batch is no longer open. Nothing counts members.
//
// The call that closes a batch releases its jobs before it returns, and wakes their
// kinds, also through [Config.Listeners]. If that call is in a user's transaction,
// or the process dies first, [Worker.Sweep] releases them. A backend may store a job
// as blocked and release it by the same means, if it cannot yet tell.
//
// # Order
//
// A waiting job is eligible unless it is blocked, it has expired, or a superseded job
// of its key is running. A tenant's eligible jobs start in the order of (Due, ID). In
// an ordered kind a tenant starts nothing while one of its jobs runs, and then only
// its first eligible job in the order of (Instant, ID), due or not.
//
// # Cost
//
// The calls of a [Worker] never queue behind the other calls of a [Backend], however
// many those are. On SQLite they wait for the one write in progress. On PostgreSQL
// they wait for no row that a user's transaction has locked. Their cost follows the
// rows that they change or return. No statement depends on the database's statistics.
package store

import (
	"context"
	"time"
)

// A Backend is a database of jobs. It is safe for concurrent use. Once its store
// is closed, every call fails with [ErrClosed].
type Backend interface {
	Worker

	// Enqueue stores all of the jobs, which have passed [Check], or none, as if
	// one after another, so new jobs get rising IDs. Concurrent calls share commits,
	// but not failures.
	//
	// A job that overwrites a waiting one takes its ID and starts afresh: no
	// attempts, crashes, error, failures, result, worker, start time or repeat. If both
	// are due, it gets the earlier of the two due times, and so keeps its place. Its
	// Instant is the due time that it gets. It expires ExpireAfter after its own.
	//
	// A job marked Once changes nothing if a job of its key is stored, in any state.
	// It gets the highest ID among those.
	Enqueue(ctx context.Context, jobs []Job) ([]int64, error)
	// Cancel cancels a key's waiting job and reports whether there was one. The scope
	// is one tenant or none. With none, it changes nothing and fails with
	// [ErrAmbiguous] if several tenants have such a job.
	Cancel(ctx context.Context, kind, key string, scope Scope) (bool, error)
	// Amend locks the jobs of up to [MaxAmend] distinct refs, does to each what
	// [Action.Decide] says, as if in the order given, and commits once. It returns an
	// answer for each ref: nil if the job was changed, or else Decide's error,
	// [ErrNotFound] or [ErrKeyInUse].
	Amend(ctx context.Context, action Action, refs []Ref) (answers []error, err error)
	// Select returns refs to the first filter.Limit jobs that the filter selects, in
	// its order, and that are in one of [Action.States]. For [Retry] it leaves out a
	// finished job with a key unless it has the highest ID of its key, and the key has
	// no current job. It sets only the ID and the Version of each ref.
	Select(ctx context.Context, action Action, filter Filter) ([]Ref, error)
	// Count counts the refs that Select would return if it had no limit.
	Count(ctx context.Context, action Action, filter Filter) (int, error)
	// List returns the jobs that the filter selects, in its order.
	List(ctx context.Context, filter Filter) ([]Record, error)
	// Ended looks up jobs in one query. It returns the whole records of those that
	// are finished, and the IDs of those that are not stored.
	Ended(ctx context.Context, ids []int64) (finished []Record, missing []int64, err error)

	// Kinds returns, in any order, each kind that has a job or any rule in force.
	Kinds(ctx context.Context) ([]Kind, error)
	// Tenants returns, in any order, each tenant of a kind that has a waiting, running
	// or dead job, or a rule of its own in force. The empty tenant is one of them. An
	// empty kind means all kinds. The scope is one tenant, or none for all.
	Tenants(ctx context.Context, kind string, scope Scope) ([]Tenant, error)
	// Batches returns, in any order, the batches of that name that have a member. An
	// empty name means all batches that are open. The scope is as in Tenants.
	Batches(ctx context.Context, name string, scope Scope) ([]Batch, error)
	// ChangeRule locks the rules that a change is about, and stores what [Change.Kind]
	// and [Change.Tenant] make of them. If that is what they were, it writes nothing and
	// wakes nobody. Once it has returned, no claim that went by the old rules commits.
	ChangeRule(ctx context.Context, kind string, change Change) error

	// PutRepeat locks the repeat of that name, if there is one, and stores what
	// [NewRepeat.Replace] makes of it. It reports whether that changed anything. If
	// not, it writes nothing and wakes nobody. It keeps the last outcome.
	PutRepeat(ctx context.Context, r NewRepeat) (changed bool, err error)
	// DeleteRepeat removes a repeat and its last outcome, if there is one.
	DeleteRepeat(ctx context.Context, name string) error
	// Repeats returns every repeat, by name.
	Repeats(ctx context.Context) ([]Repeat, error)

	// Now reads the database's clock.
	Now(ctx context.Context) (time.Time, error)
	// Shift moves every stored time back by d, which is in whole microseconds, as if d
	// had passed. It leaves alone leases, terms, [Latest] as a repeat's Next, and the
	// times within a job's failures. It is for tests, may read every row, and takes a
	// negative d too.
	Shift(ctx context.Context, d time.Duration) error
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
	// Sweep cancels up to limit waiting jobs that have expired, with [ExpiredText] as
	// their error. Then it releases the blocked jobs whose batches are not open. It
	// wakes the kinds of both, also through [Config.Listeners]. It only reads when
	// there is nothing to do.
	Sweep(ctx context.Context, limit int) (Swept, error)

	// PutTerms stores that a worker handles kinds on those terms, which lapse after the
	// time valid. That may be zero. A kind has one row for each distinct Terms. PutTerms
	// deletes those kinds' other rows that lapsed at least the time stale ago.
	PutTerms(ctx context.Context, kinds []string, terms Terms, valid, stale time.Duration) error
	// Terms returns, for each of the kinds that has rows of terms, the largest value of
	// each field among them. It makes no difference whether they have lapsed.
	Terms(ctx context.Context, kinds []string) (map[string]Terms, error)
	// Prune deletes up to limit finished jobs that have been kept for as long as their
	// kinds' Terms say, or as fallback says for a kind that has none. It spares the
	// members of a batch that is open, or that an unfinished job is After. It may stop
	// short to bound the bytes that it frees, so only 0 means "no more".
	Prune(ctx context.Context, fallback Terms, limit int) (int, error)

	// Watch calls wake when a job of some kind may be able to start sooner than
	// was known: one was enqueued, fired, retried, put back or released; its key, a
	// place under a limit or the head of an ordered tenant was freed; or a rule was
	// changed. The empty kind means that anything may have changed. It is sent once
	// watching has begun, after a repeat has changed, after the abort of a running job,
	// and after a user's transaction that may have left work for Sweep. A backend need
	// not report what was done through itself, but for calls within a user's transaction.
	//
	// Watch returns when ctx ends or it fails, with [ErrClosed] if the store was
	// closed. Under PollOnly it only waits. If it finds that it cannot work here, it
	// fails with [ErrCannotWatch], and from then on only waits.
	Watch(ctx context.Context, wake func(kind string)) error

	// Upcoming returns up to limit repeats of the given kinds that come after a
	// cursor in the order of (Next, Name), due or not, and the time. The zero
	// cursor is before all.
	Upcoming(ctx context.Context, kinds []string, after RepeatCursor, limit int) (repeats []Upcoming, now time.Time, err error)
	// MovedInFuture returns up to limit repeats of the given kinds whose Moved is more
	// than [ClockSlack] from now, and the time. It reads no other repeats.
	MovedInFuture(ctx context.Context, kinds []string, limit int) (repeats []Upcoming, now time.Time, err error)
	// Fire applies firings, of distinct repeats, in few commits, and returns a
	// verdict for each. Each firing is atomic, and one that is Busy holds up no other.
	Fire(ctx context.Context, firings []Firing) ([]Verdict, error)
}

// A Claimer starts jobs for one pool of workers, one call at a time. Between calls
// it may remember whatever makes its next claim cheap. Whose turn it is among a
// kind's tenants is stored, and so outlives it.
type Claimer interface {
	// Claim starts the jobs that package plan picks, under one new lease. They no
	// longer expire. A running job counts against limits until its outcome is stored,
	// even as an orphan.
	Claim(ctx context.Context, want Want) (Claim, error)
}

// Horizon is how far ahead a job must be due for Watch to keep quiet about it.
// Workers poll more often than that.
const Horizon = 10 * time.Minute

// MaxLease is the longest lease that a queue asks for.
const MaxLease = 24 * time.Hour

// MaxAmend is the most jobs in one call of Amend.
const MaxAmend = 1000

// ClockSlack is how far a clock may step back before the times that were stored
// by it are taken to be wrong.
const ClockSlack = time.Minute
