package sqlite

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tocklib/tock/durable/internal/batch"
	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// The one statement with numbered arguments, so that its row can be repeated. They are
// those of [newJob.appendValues].
const (
	jobValues = `(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`
	insertJob = `
		INSERT OR FAIL INTO tock_jobs (kind, key, tenant, payload, payload_id, meta, due_at, stored_at, max_attempts,
			repeat, batch, after_batch, blocked, expire_after, expires_at)
		VALUES ` + jobValues
)

// groupSize is how many jobs without keys insertGroup stores. Much of the cost of
// a statement is in opening the indexes.
const groupSize = 16

var insertGroup = insertJob + strings.Repeat(`, `+jobValues, groupSize-1)

func (b *backend) Enqueue(ctx context.Context, jobs []store.Job) ([]int64, error) {
	return b.enqueues.Do(ctx, jobs)
}

func (b *backend) newCommitter() *batch.Committer[store.Job, int64] {
	return batch.New(batch.Config[store.Job, int64]{
		Shared:   b.enqueueShared,
		Alone:    b.enqueueAlone,
		Size:     store.Job.Size,
		Clone:    store.Job.Clone,
		MaxItems: transactionJobs,
		MaxBytes: transactionBytes,
	})
}

func (b *backend) enqueueShared(ctx context.Context, take func() []store.Job) (ids []int64, err error) {
	err = b.edit(ctx, caller, func(e *edit) error {
		if ids, err = e.enqueue(ctx, take(), nil); err != nil {
			return batch.ErrSplit // the call that is at fault will meet err again
		}
		return nil
	})
	return ids, err
}

func (b *backend) enqueueAlone(ctx context.Context, jobs []store.Job) (ids []int64, err error) {
	staged, err := b.stage(ctx, jobs)
	if err != nil {
		return nil, err
	}
	err = b.edit(ctx, caller, func(e *edit) error {
		ids, err = e.enqueue(ctx, jobs, staged)
		return err
	})
	return ids, err
}

// enqueue stores jobs. staged has the IDs of the payloads that are already
// written, by the index of their job.
func (e *edit) enqueue(ctx context.Context, jobs []store.Job, staged map[int]int64) ([]int64, error) {
	all := make([]newJob, len(jobs))
	for i, job := range jobs {
		all[i] = newJob{Job: job, payloadID: staged[i]}
	}
	return e.putAll(ctx, all)
}

// A newJob is a job that is about to be stored.
type newJob struct {
	store.Job
	repeat    string // that enqueues it, if any
	payloadID int64  // of its payload, if that is written apart
	blocked   int
}

func (j *newJob) owner() owner { return owner{j.Kind, j.Tenant} }

// expires returns when the job expires, or the zero time.
func (j *newJob) expires() time.Time {
	if j.ExpireAfter == 0 {
		return time.Time{}
	}
	return j.Due.Add(j.ExpireAfter)
}

func (j *newJob) appendValues(values []any, now time.Time) []any {
	return append(values, j.Kind, j.Key, j.Tenant, j.Payload, unlessZero(j.payloadID), j.Meta, j.Due.UnixMicro(), now.UnixMicro(),
		int64(j.MaxAttempts), j.repeat, j.Batch, j.After, int64(j.blocked), j.ExpireAfter.Microseconds(), stored(j.expires()))
}

// unlessZero returns an ID, or NULL.
func unlessZero(id int64) any {
	if id == 0 {
		return nil
	}
	return id
}

// putAll stores jobs as if one after another, and returns their IDs.
func (e *edit) putAll(ctx context.Context, jobs []newJob) (ids []int64, err error) {
	ids = make([]int64, 0, len(jobs))
	for group := range slices.Chunk(jobs, groupSize) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(group) == groupSize && !slices.ContainsFunc(group, func(job newJob) bool { return job.Key != "" }) {
			if ids, err = e.add(ids, insertGroup, group); err != nil {
				return nil, err
			}
			continue
		}
		for i := range group {
			if ids, err = e.put(ids, group[i:i+1]); err != nil {
				return nil, err
			}
		}
	}
	return ids, nil
}

// put stores one job by the rules of its key, and appends its ID to ids.
func (e *edit) put(ids []int64, one []newJob) ([]int64, error) {
	const supersede = `UPDATE tock_jobs SET superseded = 1 WHERE id = +:id`
	job := &one[0]
	if job.Once {
		if id, err := e.newest(job.owner(), job.Key); err != nil || id != 0 {
			return append(ids, id), err
		}
	}
	key, err := e.keyState(job.owner(), job.Key)
	job.blocked = key.blocked()
	switch {
	case key.running:
		err = e.exec(supersede, args{"id": key.current})
	case key.current != 0:
		return append(ids, key.current), e.replace(key.current, job)
	}
	if err != nil {
		return nil, err
	}
	return e.add(ids, insertJob, one)
}

// prepare completes a job, and stores its payload if that is large.
func (e *edit) prepare(job *newJob) (err error) {
	job.Due = cmp.Or(job.Due, e.now)
	job.blocked |= e.blockedAfter(job.Tenant, job.After)
	if len(job.Payload) > inlinePayload {
		job.payloadID, err = e.keepPayload(job.Payload, job.payloadID)
		job.Payload = nil
	}
	return err
}

// add inserts jobs with a statement for just that many, and appends their IDs to ids.
func (e *edit) add(ids []int64, insert string, jobs []newJob) ([]int64, error) {
	values := make([]any, 0, len(jobs)*strings.Count(jobValues, "?"))
	for i := range jobs {
		if err := e.prepare(&jobs[i]); err != nil {
			return nil, err
		}
		values = jobs[i].appendValues(values, e.now)
	}
	last, err := e.insert(insert, values)
	for i := range jobs {
		job, id := &jobs[i], last-int64(len(jobs)-1-i) // one statement's IDs are consecutive
		e.noteCount(job.owner(), job.Batch, store.Waiting, 1)
		e.noteWaiting(job.owner(), plan.Position{Due: job.Due, ID: id}, job.blocked)
		ids = append(ids, id)
	}
	return ids, err
}

// replace overwrites a waiting job. It keeps the history of an earlier instant of the
// same repeat.
func (e *edit) replace(id int64, job *newJob) error {
	const (
		read = `
			SELECT due_at, batch, repeat, payload_id, blocked, max(due_at, coalesce(queued_at, stored_at), coalesce(freed_at, due_at))
			FROM tock_jobs WHERE id = +:id`
		dropPayload = `DELETE FROM tock_payloads WHERE id = +:id`
		replace     = `
			UPDATE OR FAIL tock_jobs SET
				payload = :payload, payload_id = :payload_id, meta = :meta, due_at = :due, instant = :instant, stored_at = :now,
				max_attempts = :max_attempts, repeat = :repeat, batch = :batch, after_batch = :after, blocked = :blocked,
				expire_after = :expire_after, expires_at = :expires,
				queued_at = :queued, freed_at = NULL, started_at = NULL, worker = '', result = NULL,
				attempts = iif(:keep, attempts, 0), crashes = iif(:keep, crashes, 0),
				error = iif(:keep, error, NULL), failures = iif(:keep, failures, NULL)
			WHERE id = +:id`
	)
	var (
		old   newJob
		since time.Time
	)
	err := e.get(read, args{"id": id}, &old.Due, &old.Batch, &old.repeat, &old.payloadID, &old.blocked, &since)
	if err == nil && old.payloadID != 0 {
		err = e.exec(dropPayload, args{"id": old.payloadID})
	}
	if err = cmp.Or(err, e.prepare(job)); err != nil {
		return err
	}
	due, instant, queued := job.Due, time.Time{}, time.Time{}
	if !due.After(e.now) && !old.Due.After(e.now) { // it keeps its place, and the time that it has waited
		due = earliest(old.Due, due)
		if job.repeat != "" && due.Before(job.Due) {
			instant = job.Due
		}
		if old.blocked == 0 {
			queued = since.Add(time.Microsecond)
		}
	}
	e.noteCount(job.owner(), old.Batch, store.Waiting, -1)
	e.noteCount(job.owner(), job.Batch, store.Waiting, 1)
	e.noteWaiting(job.owner(), plan.Position{Due: due, ID: id}, job.blocked)
	e.madeWay[job.owner()] = true
	return e.exec(replace, args{
		"id": id, "payload": job.Payload, "payload_id": unlessZero(job.payloadID), "meta": job.Meta, "due": due, "instant": instant, "queued": queued,
		"now": e.now, "max_attempts": job.MaxAttempts, "repeat": job.repeat, "batch": job.Batch, "after": job.After,
		"blocked": job.blocked, "expire_after": job.ExpireAfter, "expires": job.expires(),
		"keep": job.repeat != "" && job.repeat == old.repeat,
	})
}
