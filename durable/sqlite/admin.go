package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tocklib/tock/durable/internal/store"
)

const (
	deleteJob = `DELETE FROM tock_jobs WHERE id = ?1`
	retryJob  = `UPDATE tock_jobs AS j SET state = 'waiting', due_at = iif(state = 'waiting', min(due_at, ?2), ?2), finished_at = NULL,
		attempts = 0, crashes = 0, superseded = 0, aborted = 0 WHERE id = ?1`
)

// retryable matches the jobs j that RetryAll may retry.
const retryable = `(j.key = '' OR j.state = 'waiting' OR
	NOT EXISTS (SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_by_key WHERE key = j.key AND kind = j.kind AND id > j.id AND key <> '') AND
	NOT EXISTS (SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_key
		WHERE kind = j.kind AND key = j.key AND superseded = 0 AND key <> '' AND finished_at IS NULL))`

func (b *backend) Amend(ctx context.Context, id int64, action store.Action) (was string, err error) {
	err = b.writer.write(ctx, caller, func(s *session) error {
		err := s.get(`SELECT state FROM tock_jobs WHERE id = ?`, []any{id}, &was)
		switch {
		case err != nil || !action.AppliesTo(was):
			return err
		case action == store.Retry:
			return s.exec(retryJob, id, now().UnixMicro())
		case action == store.Delete:
			return s.exec(deleteJob, id)
		case was == store.Running:
			return s.exec(`UPDATE tock_jobs SET aborted = 1 WHERE id = ?`, id)
		}
		return s.exec(`UPDATE tock_jobs SET state = 'canceled', finished_at = ?2 WHERE id = ?1`, id, now().UnixMicro())
	})
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return "", store.ErrNotFound
	case code(err) == sqlite3.SQLITE_CONSTRAINT_UNIQUE:
		return "", store.ErrKeyInUse
	}
	return was, err
}

// RetryAll searches without the write lock, and so checks each job again under it.
func (b *backend) RetryAll(ctx context.Context, filter store.Filter) (retried []int64, err error) {
	for filter.Limit > 0 {
		var found []int64
		err := b.scans.snapshot(ctx, func(s *session) error {
			found, err = s.search(filter, retryable)
			return err
		})
		if err != nil {
			return retried, err
		}
		exhausted := len(found) < filter.Limit
		for ids := range slices.Chunk(found, transactionJobs) {
			some, err := b.retry(ctx, ids, filter.State)
			if err != nil {
				return retried, err
			}
			retried = append(retried, some...)
			filter.After, filter.Limit = ids[len(ids)-1], filter.Limit-len(some)
		}
		if exhausted {
			break
		}
	}
	return retried, nil
}

// retry retries those of some jobs that are still retryable and in the given
// state, all or none, and returns their IDs.
func (b *backend) retry(ctx context.Context, ids []int64, state string) (retried []int64, err error) {
	err = b.writer.write(ctx, caller, func(s *session) error {
		now := now().UnixMicro()
		for _, id := range ids {
			n, err := s.change(retryJob+` AND +state = ?3 AND `+retryable, id, now, state)
			if err != nil {
				return err
			}
			if n > 0 {
				retried = append(retried, id)
			}
		}
		return nil
	})
	return retried, err
}

func (b *backend) Retryable(ctx context.Context, filter store.Filter) (n int, err error) {
	err = b.scans.snapshot(ctx, func(s *session) error {
		q := newSearch(filter, retryable)
		return s.get(`SELECT count(*) FROM (`+q.matches()+`)`, q.args(), &n)
	})
	return n, err
}
