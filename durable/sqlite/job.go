package sqlite

import (
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// What can keep a waiting job from being eligible. The column blocked has their sum, and
// statements spell out these numbers.
const (
	byKey    = 1 // a superseded job of its key is running
	byExpiry = 2 // a claim has found it expired, and Sweep is to cancel it
	byBatch  = 4 // its After batch has not released it
)

// A jobRow is what an edit must know of a job in order to change it.
type jobRow struct {
	owner
	plan.Position
	key, batch, after, repeat string
	state                     string
	lease                     int64
	blocked                   int
	superseded, aborted       bool
	queued, started, ended    time.Time
}

func (j *jobRow) fields() []any {
	return []any{
		&j.kind, &j.tenant, &j.Due, &j.ID, &j.key, &j.batch, &j.after, &j.repeat, &j.state,
		&j.lease, &j.blocked, &j.superseded, &j.aborted, &j.queued, &j.started, &j.ended,
	}
}

// job reads a job's row, if there is one.
func (e *edit) job(id int64) (j jobRow, found bool, err error) {
	const read = `
		SELECT kind, tenant, due_at, id, key, batch, after_batch, repeat, state,
			lease, blocked, superseded, aborted, coalesce(queued_at, stored_at), started_at, ended_at
		FROM tock_jobs WHERE id = +:id`
	found, err = e.find(read, args{"id": id}, j.fields()...)
	return j, found, err
}

// A keyState is the unfinished jobs of one key.
type keyState struct {
	current    int64 // the ID of its current job, or 0
	running    bool  // the current job is
	superseded bool  // a superseded job is running
}

// blocked returns what keeps a job that now becomes the key's waiting one from starting.
func (k keyState) blocked() int {
	if k.running || k.superseded {
		return byKey
	}
	return 0
}

// keyState returns the zero state for the empty key.
func (e *edit) keyState(o owner, key string) (k keyState, err error) {
	const unfinished = `
		SELECT id, superseded, state = 'running' FROM tock_jobs INDEXED BY tock_jobs_current
		WHERE kind = +:kind AND key = +:key AND tenant = +:tenant AND key <> '' AND ended_at IS NULL`
	if key == "" {
		return k, nil
	}
	var (
		id                  int64
		superseded, running bool
	)
	err = e.each(unfinished, args{"kind": o.kind, "key": key, "tenant": o.tenant}, []any{&id, &superseded, &running}, func() bool {
		if superseded {
			k.superseded = true
		} else {
			k.current, k.running = id, running
		}
		return true
	})
	return k, err
}

// newest returns the highest ID of a key, or 0 if it has no job.
func (e *edit) newest(o owner, key string) (id int64, err error) {
	const newest = `
		SELECT id FROM tock_jobs INDEXED BY tock_jobs_by_key
		WHERE kind = +:kind AND key = +:key AND tenant = +:tenant AND key <> '' ORDER BY id DESC LIMIT 1`
	_, err = e.find(newest, args{"kind": o.kind, "key": key, "tenant": o.tenant}, &id)
	return id, err
}

// blockedAfter returns what blocks a job that is After a batch, which may be none. Such
// a job is always stored as blocked, and settle releases it if the batch is not open.
func (e *edit) blockedAfter(tenant, batch string) int {
	if batch == "" {
		return 0
	}
	e.noteBatch(batchID{batch, tenant})
	return byBatch
}

// markCanceled cancels a waiting job. An error that is not nil replaces the job's.
func (e *edit) markCanceled(j *jobRow, why []byte) error {
	const cancel = `
		UPDATE tock_jobs SET state = 'canceled', ended_at = :now, blocked = 0, expires_at = NULL, error = coalesce(:error, error)
		WHERE id = +:id`
	e.noteEnd(j.owner, j.batch, store.Canceled)
	return e.exec(cancel, args{"id": j.ID, "now": e.now, "error": why})
}
