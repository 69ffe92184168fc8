package durable

import (
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A Job is work to be done at or after some time.
type Job struct {
	// Kind chooses the handler. It is 1 to 255 bytes of UTF-8 without NUL.
	//
	// Key, unless empty, names the job within its kind, in up to 2,048 such
	// bytes. Enqueue replaces a waiting job that has the same kind and key. If
	// that job is running, the new one waits for it and takes the place of its
	// retry. A job that is due and replaces one that is due keeps the earlier of
	// the two due times, and so its place in the queue.
	Kind, Key string
	// Payload is any bytes, up to the limit of [WithMaxPayload].
	Payload []byte
	// Due is in the years 1 to 9999, and is rounded up to a microsecond. The
	// zero time means now.
	Due time.Time
	// MaxAttempts is how often the job may fail before it is dead. Zero leaves
	// that to the [Policy] or [WithMaxAttempts] of the queue that runs it.
	MaxAttempts int
	// Tenant is whom the job is for, in up to 255 bytes of UTF-8 without NUL. Under
	// a backlog, the tenants of a kind take turns; the empty tenant is one of them.
	// A key is the same key whatever the tenant.
	Tenant string
	// Once makes Enqueue store nothing if a job of this kind and key is stored, in
	// any state, and return that job's ID instead. It needs a Key, and holds for as
	// long as the job is kept: see [WithRetention]. It is not itself stored.
	Once bool
	// Meta is for what travels with a job but is not its work, such as a trace
	// context. It has up to 64 entries, with 16 KiB of UTF-8 in all.
	Meta map[string]string
}

// A State is where a job is in its life.
type State string

// The states. The last three are final, unless [Queue.Retry] is called.
const (
	Waiting  State = store.Waiting  // for its time, a worker or its key
	Running  State = store.Running  // under a lease
	Done     State = store.Done     // its handler returned nil
	Dead     State = store.Dead     // it failed for good, or too many workers died with it
	Canceled State = store.Canceled // by a call, or by a replacement that superseded its retry
)

// JobInfo is a stored job. Its times are in UTC, and by the database's clock.
// After a failure, Due is the time of the retry.
type JobInfo struct {
	Job
	ID    int64
	State State
	// Attempt counts the runs that have ended with a result, and the current
	// one. So it is 1 in a handler's first run, and again after a crash.
	Attempt int
	// Crashes counts the runs whose worker vanished or lost its lease.
	Crashes int
	// Error is the text of the latest failure, up to 256 KiB of it.
	Error string
	// Started is of the latest run. It and Finished are zero until they happen.
	Created, Started, Finished time.Time
	// Worker is the process of the latest run, as "host:pid".
	Worker string
	// Failures are the latest ten runs that failed or crashed, oldest first.
	Failures []Failure
	// PayloadSize is the length of the payload, even in a list that leaves it out.
	PayloadSize int
	// Repeat is the name of the repeat that enqueued the job, if one did.
	Repeat string
}

func infoOf(r *store.Record) JobInfo {
	info := JobInfo{
		Job: Job(r.User()), ID: r.ID, State: State(r.State),
		Attempt: r.Attempts, Crashes: r.Crashes, Error: string(r.Error),
		Created: r.Created, Started: r.Started, Finished: r.Finished,
		Worker: r.Worker, Failures: decodeFailures(r.Failures), PayloadSize: r.PayloadSize, Repeat: r.Repeat,
	}
	if info.State == Running {
		info.Attempt++
	}
	return info
}
