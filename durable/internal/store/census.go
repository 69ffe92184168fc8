package store

import "time"

// A Census counts some jobs at one time.
type Census struct {
	Now time.Time

	Waiting, Running, Done, Dead, Canceled int

	Retrying int // of those waiting, the ones with Attempts above zero
	Due      int // of those waiting, the ones whose time has come and that are not blocked

	// Ready is since when a job has had nothing to wait for but a worker, or a place
	// under a limit. It is the earliest such time, or zero if there is no such job.
	//
	// The jobs that count are due and eligible. Neither their kind nor their tenant is
	// paused or held, and in an ordered kind they are next for a tenant that runs
	// nothing. Each has waited since the latest of its Due, Queued and Freed, and the
	// Held of its kind and its tenant. In an ordered kind, the end of the tenant's job
	// before it counts too.
	Ready time.Time
}

// A Kind is what is stored of one kind of job.
type Kind struct {
	Name string
	Census
	KindRules

	FirstStarted   time.Time // the earliest start among its running jobs, if any
	FirstStartedID int64     // a job that started then

	PausedTenants, HeldTenants int
}

// A Tenant is what is stored of one tenant of one kind. Its Done and Canceled jobs
// are not counted.
type Tenant struct {
	Kind, Name string
	Census
	Rule // its own
}

// A Batch counts the members of one batch.
type Batch struct {
	Name, Tenant string
	Census
}
