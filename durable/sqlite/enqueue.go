package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tocklib/tock/durable/internal/batch"
	"github.com/tocklib/tock/durable/internal/store"
)

// currentJob matches the job that holds kind ?1 and key ?2, in the terms of the
// index of keys.
const currentJob = `kind = +?1 AND key = +?2 AND superseded = 0 AND key <> '' AND finished_at IS NULL`

const (
	jobValues = `(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`
	insertJob = `INSERT OR FAIL INTO tock_jobs (kind, key, payload, payload_id, due_at, max_attempts, created_at, tenant, meta, repeat)
		VALUES ` + jobValues
)

// groupSize is how many jobs without keys insertGroup stores. Much of the cost of
// a statement is in opening the indexes.
const groupSize = 16

var insertGroup = insertJob + strings.Repeat(`, `+jobValues, groupSize-1)

// sameRepeat tells whether a job replaces one from an earlier instant of its repeat.
const sameRepeat = `repeat <> '' AND repeat = excluded.repeat`

const upsertJob = insertJob + `
ON CONFLICT (kind, key, superseded) WHERE key <> '' AND finished_at IS NULL DO UPDATE SET
	due_at = iif(excluded.due_at <= excluded.created_at, min(due_at, excluded.due_at), excluded.due_at),
	payload = excluded.payload, payload_id = excluded.payload_id, max_attempts = excluded.max_attempts,
	created_at = excluded.created_at, tenant = excluded.tenant, meta = excluded.meta, repeat = excluded.repeat,
	started_at = NULL, worker = '',
	attempts = iif(` + sameRepeat + `, attempts, 0),
	crashes = iif(` + sameRepeat + `, crashes, 0),
	error = iif(` + sameRepeat + `, error, NULL),
	failures = iif(` + sameRepeat + `, failures, NULL)
RETURNING id`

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
	err = b.writer.write(ctx, caller, func(s *session) error {
		if ids, err = s.enqueue(ctx, take(), nil); err != nil {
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
	err = b.writer.write(ctx, caller, func(s *session) error {
		ids, err = s.enqueue(ctx, jobs, staged)
		return err
	})
	return ids, err
}

// enqueue stores jobs. staged has the IDs of the payloads that are already
// written, by the index of their job.
func (s *session) enqueue(ctx context.Context, jobs []store.Job, staged map[int]int64) ([]int64, error) {
	all := make([]newJob, len(jobs))
	for i, job := range jobs {
		all[i] = newJob{Job: job, stagedID: staged[i]}
	}
	return s.putAll(ctx, all)
}

// A newJob is a job that is about to be stored.
type newJob struct {
	store.Job
	stagedID int64  // of its payload, if that is already written
	repeat   string // that enqueues it, if any
}

// putAll stores jobs as if one after another, and returns their IDs.
func (s *session) putAll(ctx context.Context, jobs []newJob) ([]int64, error) {
	ids, now := make([]int64, 0, len(jobs)), now()
	for group := range slices.Chunk(jobs, groupSize) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(group) == groupSize && !slices.ContainsFunc(group, func(job newJob) bool { return job.Key != "" }) {
			last, err := s.putGroup(group, now)
			if err != nil {
				return nil, err
			}
			for id := last - groupSize + 1; id <= last; id++ {
				ids = append(ids, id)
			}
			continue
		}
		for _, job := range group {
			id, err := s.put(job, now)
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// putGroup stores groupSize jobs without keys. Their IDs are consecutive, and it
// returns the last.
func (s *session) putGroup(jobs []newJob, now time.Time) (last int64, err error) {
	var values []any
	for _, job := range jobs {
		if values, err = s.appendValues(values, job, now); err != nil {
			return 0, err
		}
	}
	return s.insert(insertGroup, values...)
}

// newest returns the highest ID of a kind and key, or 0 if there is none.
func (s *session) newest(kind, key string) (id int64, err error) {
	const newest = `SELECT id FROM tock_jobs INDEXED BY tock_jobs_by_key
		WHERE kind = +?1 AND key = +?2 AND key <> '' ORDER BY id DESC LIMIT 1`
	if err = s.get(newest, []any{kind, key}, &id); errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return id, err
}

// put stores one job, in place of the waiting job of its key if there is one.
func (s *session) put(job newJob, now time.Time) (id int64, err error) {
	const supersede = `UPDATE tock_jobs INDEXED BY tock_jobs_key SET superseded = 1 WHERE ` + currentJob + ` AND lease IS NOT NULL`
	if job.Once {
		if id, err = s.newest(job.Kind, job.Key); err != nil || id != 0 {
			return id, err
		}
	}
	values, err := s.appendValues(nil, job, now)
	if err != nil {
		return 0, err
	}
	if job.Key == "" {
		return s.insert(insertJob, values...)
	}
	if err := s.exec(supersede, job.Kind, job.Key); err != nil {
		return 0, err
	}
	err = s.get(upsertJob, values, &id)
	return id, err
}

// appendValues appends a job's arguments for jobValues. It stores a large payload.
func (s *session) appendValues(values []any, job newJob, now time.Time) (_ []any, err error) {
	var payloadID any // NULL unless set
	if len(job.Payload) > inlinePayload {
		if payloadID, err = s.keepPayload(job.Payload, job.stagedID); err != nil {
			return nil, err
		}
		job.Payload = nil
	}
	if job.Due.IsZero() {
		job.Due = now
	}
	return append(values, job.Kind, job.Key, job.Payload, payloadID, job.Due.UnixMicro(), int64(job.MaxAttempts), now.UnixMicro(),
		job.Tenant, job.Meta, job.repeat), nil
}

func (b *backend) Cancel(ctx context.Context, kind, key string) (canceled bool, err error) {
	err = b.writer.write(ctx, caller, func(s *session) error {
		canceled, err = s.cancel(kind, key)
		return err
	})
	return canceled, err
}

func (s *session) cancel(kind, key string) (bool, error) {
	const cancel = `UPDATE tock_jobs INDEXED BY tock_jobs_key SET state = 'canceled', finished_at = ?3
		WHERE ` + currentJob + ` AND lease IS NULL`
	n, err := s.change(cancel, kind, key, now().UnixMicro())
	return n > 0, err
}
