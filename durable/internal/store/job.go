package store

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"time"
)

// The states of a job.
const (
	Waiting  = "waiting"
	Running  = "running"
	Done     = "done"
	Dead     = "dead"
	Canceled = "canceled"
)

// A Job is a job as it is to be stored.
type Job struct {
	Kind, Key    string
	Payload      []byte
	Due          time.Time // zero means now
	MaxAttempts  int
	Tenant       string
	Once         bool   // only with a Key; it is not stored
	Meta         []byte // opaque to a backend; nil if there is none
	Batch, After string
	// ExpireAfter, unless zero, is how long after its due time the job expires if no
	// claim has taken it. It is in whole microseconds, and at most 100 years.
	ExpireAfter time.Duration
}

// Size returns the bytes in the job's fields of variable length.
func (j Job) Size() int {
	return len(j.Kind) + len(j.Key) + len(j.Payload) + len(j.Tenant) + len(j.Meta) + len(j.Batch) + len(j.After)
}

// Clone returns a job that shares no memory with the one that a user gave.
func (j Job) Clone() Job {
	j.Payload = bytes.Clone(j.Payload)
	return j
}

// ExpiredText is the error of a job that has expired.
const ExpiredText = "the job expired before it could start"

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
	Result                     []byte // of the latest outcome
	Aborted                    bool   // it has been marked by Abort since it last waited
	Blocked                    bool   // it is waiting, and its After batch has not released it

	// Instant is its first due time. No outcome moves it.
	Instant time.Time
	// Queued is when it was last enqueued, replaced, retried or put back by an outcome.
	// A replacement that keeps the place of a job that was not blocked also keeps its wait:
	// it gets a microsecond after the latest of that job's Due, Queued and Freed.
	Queued time.Time
	// Freed is when it was last released, or the superseded job of its key ended. It is
	// zero if neither has happened.
	Freed time.Time
}

// Version returns a number that is never zero, and that differs after any change that
// an operator would care about. It reads only State, Aborted, Queued, Started and Finished.
func (r *Record) Version() int64 {
	b := append(make([]byte, 0, 64), r.State...)
	if r.Aborted {
		b = append(b, '!')
	}
	for _, t := range [...]time.Time{r.Queued, r.Started, r.Finished} {
		b = binary.LittleEndian.AppendUint64(b, uint64(t.UnixMicro()))
	}
	h := fnv.New64a()
	h.Write(b)
	return int64(h.Sum64()>>1) | 1
}

// BriefError is how many bytes of an error's text are in a brief list, and in a
// repeat's last outcome.
const BriefError = 1 << 10

// A Filter selects up to Limit jobs, by rising ID. An empty string matches
// everything.
type Filter struct {
	Kind, Key, Tenant, Batch, State string
	// Retrying selects the jobs with Attempts above zero. State is then Waiting.
	Retrying bool
	// After selects the jobs that come after that ID in the filter's order. Zero
	// is before all, in either order.
	After      int64
	Limit      int
	Descending bool // by falling ID
	// Brief leaves Payload, Meta, Failures and Result unread, and cuts Error to [BriefError].
	Brief bool
}
