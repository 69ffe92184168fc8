package store

import "time"

// A Want asks for due jobs of some kinds.
type Want struct {
	Kinds []string // sorted, and never changed in place
	Limit int      // the most jobs to take; at least 1
	// Bytes bounds the claim's payloads: a job is taken only if the payloads of
	// those taken before it add up to less. So the first is always taken. A backend
	// may count a job's meta, error and failures with its payload.
	Bytes  int
	Lease  time.Duration
	Worker string // becomes the Worker of each job

	// These two keep jobs that may be killing workers apart. A claim takes at most
	// one job with SuspectAt crashes or more. Jobs with BarredAt or more are passed
	// over as if they were not stored, for Claim.Next too. Both are from 1 to
	// [math.MaxInt32], and BarredAt may differ from one claim to the next.
	SuspectAt, BarredAt int
}

// A Claim is a batch of jobs, in any order, that have been started under one lease.
type Claim struct {
	Jobs  []Record
	Lease int64 // if there are jobs
	Now   time.Time

	// More means that the claim stopped at a bound of the Want, or of the
	// backend's own, so that another should follow at once. Next and Full then mean
	// nothing. It is always set if the claim reached Want.Limit.
	More bool
	// Next is when another claim may find a job, or zero if only a wake-up can
	// change that. It allows for holds and rates. It leaves out the jobs that are not
	// eligible, are paused, or wait for a running job to end. It may be too early, but
	// a time that is not after Now means that a due job or its kind was locked.
	Next time.Time
	// Full means that a job may be waiting for a running one to end, under a
	// Limit.Running or in an ordered kind. The end of a job is then a reason to claim again.
	Full bool
}

// An Outcome ends a job's run.
type Outcome struct {
	ID, Lease int64
	// These are the job's own, so that a backend need not read them.
	Kind, Tenant, Batch string

	// State is any but Running. [Outcome.StateOf] gives the state that is stored.
	State    string
	Attempts int           // to add
	Crashes  int           // to add
	Delay    time.Duration // until it is due again, if it waits; zero keeps its due time
	Error    []byte        // nil keeps the last one
	Failures []byte        // replaces the job's; nil keeps them
	Result   []byte        // replaces the job's, even if nil

	// Repeat, unless empty, names a repeat whose last outcome this is. If State is
	// Done, that has no error and no failures in a row. Otherwise it has Error, cut
	// to [BriefError], and one failure more. A repeat that is gone is ignored.
	//
	// If Repeat is set and State is Waiting, but the job is superseded by a waiting
	// job of the same repeat, that job takes over its new attempts, crashes, error
	// and failures.
	Repeat string

	// Completion is set if the handler called CompleteTx, and is what it stored there.
	// The outcome then applies only if that transaction rolled back. If the job is done
	// instead, the verdict is Completed. Finish then does all that follows a success and
	// that CompleteTx left undone: it passes the Completion on to its repeat, releases
	// the batch and wakes others. It also stores Completion.Result, unless that is nil,
	// which it is unless the handler set a result after the call.
	Completion *Outcome
}

// A Verdict is what became of an outcome or a firing.
type Verdict int

// The verdicts.
const (
	Refused Verdict = iota // the job no longer carries the lease, or the repeat has changed
	Stored
	Busy      // a transaction has a row locked and nothing was changed; try again
	Completed // see [Outcome.Completion]
)

// An Orphan is a running job whose lease has gone.
type Orphan struct {
	ID, Lease           int64
	Kind, Tenant, Batch string
	Attempts, Crashes   int
	Worker              string
	Failures            []byte
	Repeat              string
}

// Swept is what a call of [Worker.Sweep] did and found.
type Swept struct {
	Expired, Released int
	// Next is how long until another waiting job expires, or zero if none will.
	Next time.Duration
}

// Terms are the settings that a kind's own workers have, and that other workers heed
// when they prune or rescue its jobs.
type Terms struct {
	// These are in whole microseconds, and at most 100 years.
	KeepFinished, KeepDead time.Duration
	// MaxCrashes is zero only in terms that a migration wrote.
	MaxCrashes int
}
