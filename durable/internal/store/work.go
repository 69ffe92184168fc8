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
	// change that. It leaves out jobs that wait for their keys, and kinds that are
	// paused or have all of Limit.Running in use. For a kind with a rate it is no
	// earlier than the next start that the kind earns. It may be too early, but a
	// time that is not after Now means that a due job or its kind was locked.
	Next time.Time
	// Full means that a wanted kind has all of its Limit.Running in use, so that
	// the end of a job is a reason to claim again.
	Full bool
}

// An Outcome ends a job's run.
type Outcome struct {
	ID, Lease int64
	// State is any but Running. Waiting turns into Canceled for a superseded job.
	// Waiting and Dead turn into Canceled for an aborted one.
	State    string
	Attempts int           // to add
	Crashes  int           // to add
	Delay    time.Duration // until it is due again, if it waits; zero keeps its due time
	Error    []byte        // nil keeps the last one
	Failures []byte        // replaces the job's; nil keeps them

	// Repeat, unless empty, names a repeat whose last outcome this is. If State is
	// Done, that has no error and no failures in a row. Otherwise it has Error, cut
	// to [BriefError], and one failure more. A repeat that is gone is ignored.
	//
	// If Repeat is set and State is Waiting, but the job is superseded by a waiting
	// job of the same repeat, that job takes over its new attempts, crashes, error
	// and failures.
	Repeat string
}

// A Verdict is what became of an outcome or a firing.
type Verdict int

// The verdicts.
const (
	Refused Verdict = iota // the job no longer carries the lease, or the repeat has changed
	Stored
	Busy // a transaction has a row locked and nothing was changed; try again
)

// An Orphan is a running job whose lease has gone.
type Orphan struct {
	ID, Lease int64
	Kind      string
	Crashes   int
	Worker    string
	Failures  []byte
	Repeat    string
}
