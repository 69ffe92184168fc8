package durable

import (
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A Job is work to be done at or after some time.
type Job struct {
	// Kind chooses the handler. It is 1 to 255 bytes of UTF-8 without NUL.
	//
	// Key, unless empty, names the job within its kind and tenant, in up to 2,048
	// such bytes. Enqueue replaces a waiting job that has the same key. If that
	// job is running, the new one waits for it and takes the place of its retry. A
	// job that is due and replaces one that is due keeps the earlier of the two due
	// times, and so its place in the queue.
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
	// Each tenant has keys and batches of its own.
	Tenant string
	// Once makes Enqueue store nothing if a job with this key is stored, in
	// any state, and return that job's ID instead. It needs a Key, and holds for as
	// long as the job is kept: see [WithRetention]. It is not itself stored.
	Once bool
	// Meta is for what travels with a job but is not its work, such as a trace
	// context. It has up to 64 entries, with 16 KiB of UTF-8 in all.
	Meta map[string]string
	// Batch makes the job a member of its tenant's batch of that name. After makes it
	// wait until no member of that batch is waiting or running, however they ended.
	// Enqueue it in the same call as those members, or later. A name is up to 255
	// bytes of UTF-8 without NUL.
	Batch, After string
	// ExpireAfter, unless zero, cancels the job if no attempt has started this long
	// after it was first due.
	ExpireAfter time.Duration
}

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
	// Instant is when the job was first due. No retry or snooze moves it. For a
	// repeat's job it is the instant of the schedule.
	Instant time.Time
	// Result is what the handler gave to [SetResult] in the latest run that has ended.
	Result []byte
	// Blocked means that the job is waiting for the batch that it is After.
	Blocked bool
	// Aborting means that the job is still running after [Queue.Abort].
	Aborting bool
	// Version differs once the job has been replaced, retried, started, aborted or has
	// ended. It has no order. See [Queue.Apply].
	Version int64
}

func infoOf(r *store.Record) JobInfo {
	info := JobInfo{
		Job: Job(r.User()), ID: r.ID, State: State(r.State),
		Attempt: r.Attempts, Crashes: r.Crashes, Error: string(r.Error),
		Created: r.Created, Started: r.Started, Finished: r.Finished,
		Worker: r.Worker, Failures: decodeFailures(r.Failures), PayloadSize: r.PayloadSize, Repeat: r.Repeat,
		Instant: r.Instant, Result: r.Result, Blocked: r.Blocked, Aborting: r.Aborted && r.State == store.Running, Version: r.Version(),
	}
	if info.State == Running {
		info.Attempt++
	}
	return info
}
