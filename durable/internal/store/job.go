package store

import (
	"bytes"
	"time"
)

// The states of a job, as they are stored.
const (
	Waiting  = "waiting"
	Running  = "running"
	Done     = "done"
	Dead     = "dead"
	Canceled = "canceled"
)

// A Job is a job as it is to be stored.
type Job struct {
	Kind, Key   string
	Payload     []byte
	Due         time.Time // zero means now
	MaxAttempts int
	Tenant      string
	Once        bool   // only with a Key; it is not stored
	Meta        []byte // opaque to a backend; nil if there is none
}

// Size returns the bytes in the job's fields of variable length.
func (j Job) Size() int {
	return len(j.Kind) + len(j.Key) + len(j.Payload) + len(j.Tenant) + len(j.Meta)
}

// Clone returns a job that shares no memory with the one that a user gave.
func (j Job) Clone() Job {
	j.Payload = bytes.Clone(j.Payload)
	return j
}

// A Record is a job's row.
type Record struct {
	Job
	ID                         int64
	State                      string
	Attempts                   int // that have ended
	Crashes                    int
	Error                      []byte
	Created, Started, Finished time.Time
	PayloadSize                int
	Worker                     string // of the latest run
	Failures                   []byte // opaque to a backend; nil if there are none
	Repeat                     string // the name of the repeat that enqueued it, if any
}

// Fields returns where to scan a row of these columns:
//
//	kind, key, payload, due_at, max_attempts, id, state, attempts, crashes, error,
//	created_at, started_at, finished_at, tenant, meta, payload_size, worker, failures, repeat
//
// Each time goes through instant, which adapts it to the driver.
func (r *Record) Fields(instant func(*time.Time) any) []any {
	return []any{
		&r.Kind, &r.Key, &r.Payload, instant(&r.Due), &r.MaxAttempts, &r.ID, &r.State, &r.Attempts, &r.Crashes, &r.Error,
		instant(&r.Created), instant(&r.Started), instant(&r.Finished),
		&r.Tenant, &r.Meta, &r.PayloadSize, &r.Worker, &r.Failures, &r.Repeat,
	}
}

// BriefError is how many bytes of an error's text are in a brief list, and in a
// repeat's last outcome.
const BriefError = 1 << 10

// A Filter selects up to Limit jobs, by rising ID. An empty string matches
// everything.
type Filter struct {
	Kind, Key, Tenant, State string
	// After selects the jobs that come after that ID in the filter's order. Zero
	// is before all, in either order.
	After      int64
	Limit      int
	Descending bool // by falling ID
	// Brief leaves Payload, Meta and Failures unread, and cuts Error to [BriefError].
	Brief bool
}

// A Census counts jobs.
type Census struct {
	Waiting, Running, Done, Dead, Canceled int

	Due         int       // of those waiting
	Oldest, Now time.Time // Oldest is the earliest due time of those, if any
}

// An Action is a repair of one job.
type Action int

// The actions.
const (
	// Retry makes a job waiting and due now, with no attempts or crashes, and
	// neither superseded nor aborted. It keeps its error and failures.
	Retry Action = iota
	// Cancel makes a waiting job canceled.
	Cancel
	// Delete removes a job.
	Delete
	// Abort is Cancel for a waiting job. A running job stays running, and is marked
	// for [Worker.Aborted] and [Outcome.State].
	Abort
)

// AppliesTo reports whether the action may be taken on a job in that state.
func (a Action) AppliesTo(state string) bool {
	switch a {
	case Cancel:
		return state == Waiting
	case Abort:
		return state == Waiting || state == Running
	default:
		return state != Running
	}
}
