package postgres

import (
	"context"

	"github.com/tocklib/tock/durable/internal/store"
)

// retryJob is the SET list of [store.Retry].
const retryJob = `state = ` + waitingState + `, due_at = least(now(), CASE WHEN finished_at IS NULL THEN due_at END),
	finished_at = NULL, attempts = 0, crashes = 0, superseded = false, aborted = false`

func (b *backend) Amend(ctx context.Context, id int64, action store.Action) (was string, err error) {
	var kind string
	err = b.transactWithLockRetry(ctx, func(tx *transaction) error {
		err := tx.send(ctx, query(`SELECT `+publicState+`, kind FROM tock_jobs WHERE id = $1 FOR UPDATE`, id).into(&was, &kind))
		switch {
		case err != nil:
			return err
		case was == "":
			return store.ErrNotFound
		case !action.AppliesTo(was):
			return nil
		case action == store.Retry:
			return tx.commit(ctx, query(`UPDATE tock_jobs SET `+retryJob+` WHERE id = $1`, id), b.notify(kind), noLockTimeout)
		case action == store.Delete:
			return tx.commit(ctx, query(`DELETE FROM tock_jobs WHERE id = $1`, id))
		case was == store.Waiting:
			return tx.commit(ctx, query(`UPDATE tock_jobs SET state = 'canceled', finished_at = now() WHERE id = $1`, id))
		}
		// Even a worker of format 1, which runs it to its end, does not retry a superseded job.
		return tx.commit(ctx, query(`UPDATE tock_jobs SET aborted = true, superseded = true WHERE id = $1`, id), raiseVersion, b.notify(""), noLockTimeout)
	})
	if hasCode(err, uniqueViolation) {
		return "", store.ErrKeyInUse
	}
	b.changes.note(kind)
	return was, err
}

// retryable matches a job that RetryAll may retry.
const retryable = `(job.key = '' OR job.finished_at IS NULL OR job.id = ` + newestOfKey + ` AND NOT EXISTS (
	SELECT FROM tock_jobs WHERE kind = job.kind AND key = job.key AND NOT superseded AND key <> '' AND finished_at IS NULL OFFSET 0))`

func (b *backend) RetryAll(ctx context.Context, filter store.Filter) (ids []int64, err error) {
	s := newSelection(filter, retryable)
	sql := `
	WITH retried AS (
		UPDATE tock_jobs j SET ` + retryJob + `
		FROM (` + s.ids(s.argument(filter.Limit)) + `) selected,
			LATERAL (SELECT ctid FROM tock_jobs WHERE id = selected.id FOR UPDATE) locked
		WHERE j.ctid = locked.ctid
		RETURNING j.id, kind
	), woken AS (SELECT kind, pg_notify(` + s.argument(b.channel) + `, kind) FROM (SELECT DISTINCT kind FROM retried) kinds)
	SELECT ARRAY (SELECT id FROM retried), ARRAY (SELECT kind FROM woken)`
	var kinds []string
	for {
		// If a key gets a new job meanwhile, the next try sees that and leaves it out.
		err = b.transactWithLockRetry(ctx, func(tx *transaction) error {
			return tx.commit(ctx, query(sql, s.args...).into(&ids, &kinds), noLockTimeout)
		})
		switch {
		case err == nil && len(ids) == 0:
			// Jobs that changed after the statement began were passed over, and there may be more.
			if n, err := b.Retryable(ctx, filter); err != nil || n == 0 {
				return nil, err
			}
		case err == nil:
			b.changes.note(kinds...)
			return ids, nil
		case !hasCode(err, uniqueViolation):
			return nil, err
		}
	}
}

func (b *backend) Retryable(ctx context.Context, filter store.Filter) (n int, err error) {
	s := newSelection(filter, retryable)
	sql := `SELECT count(*) FROM (` + s.ids("ALL") + `) selected`
	err = b.users.pipeline(ctx, query(sql, s.args...).into(&n))
	return n, err
}
