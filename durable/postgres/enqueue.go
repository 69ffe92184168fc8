package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/batch"
	"github.com/tocklib/tock/durable/internal/store"
)

const (
	// sharedTimeout gives up a shared commit whose connection has silently died.
	// Callers without a deadline would otherwise hold up all that come after them.
	sharedTimeout = 30 * time.Second
	sharedBytes   = 4 << 20
)

// sharedLockTimeout is how long the calls of a shared commit wait for a key that
// one of them needs, before each is tried by itself.
var sharedLockTimeout = query(setLocal(setting{"lock_timeout", "50ms"}))

func (b *backend) newCommitter() *batch.Committer[store.Job, int64] {
	return batch.New(batch.Config[store.Job, int64]{
		Shared:   b.enqueueShared,
		Alone:    b.enqueueAlone,
		Size:     store.Job.Size,
		Clone:    store.Job.Clone,
		MaxItems: 2000,
		MaxBytes: sharedBytes,
		Parallel: 2, // one batch is sent while another commits
	})
}

func (b *backend) Enqueue(ctx context.Context, jobs []store.Job) ([]int64, error) {
	if err := b.requireFormatOf(ctx, jobs...); err != nil {
		return nil, err
	}
	ids, err := b.enqueues.Do(ctx, jobs)
	for _, job := range jobs {
		b.changes.note(job.Kind)
	}
	return ids, err
}

func (b *backend) enqueueShared(ctx context.Context, take func() []store.Job) (ids []int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	take = sync.OnceValue(take)
	err = b.users.transact(ctx, func(tx *transaction) error {
		if hasKeys(take()) {
			tx.prepend(sharedLockTimeout)
		}
		ids, err = b.insertAndCommit(ctx, tx, take())
		return err
	})
	if refusedByServer(err) {
		return nil, fmt.Errorf("%w: %w", batch.ErrSplit, err)
	}
	return ids, err
}

func (b *backend) enqueueAlone(ctx context.Context, jobs []store.Job) (ids []int64, err error) {
	transact := b.users.transact
	if hasKeys(jobs) {
		transact = b.transactWithLockRetry
	}
	err = transact(ctx, func(tx *transaction) error {
		ids, err = b.insertAndCommit(ctx, tx, jobs)
		return err
	})
	return ids, err
}

func hasKeys(jobs []store.Job) bool {
	return slices.ContainsFunc(jobs, func(job store.Job) bool { return job.Key != "" })
}

// insertAndCommit takes a single round trip for a moderate number of jobs
// without keys.
func (b *backend) insertAndCommit(ctx context.Context, tx *transaction, jobs []store.Job) ([]int64, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	rows, in := rowsOf(jobs), b.inserter(tx, !b.config.NoNotify)
	if !hasKeys(jobs) && chunkLen(rows) == len(rows) {
		err := tx.commit(ctx, in.plain(rows))
		return idsOf(rows), err
	}
	if err := in.insert(ctx, rows); err != nil {
		return nil, err
	}
	return idsOf(rows), tx.commit(ctx, noLockTimeout)
}

func (b *backend) Cancel(ctx context.Context, kind, key string) (canceled bool, err error) {
	err = b.transactWithLockRetry(ctx, func(tx *transaction) error { return tx.commit(ctx, cancelKey(kind, key, &canceled)) })
	return canceled, err
}

// cancelKey says "waiting" in terms that fit only the index of current keys.
func cancelKey(kind, key string, canceled *bool) statement {
	const cancel = `UPDATE tock_jobs SET state = 'canceled', finished_at = statement_timestamp()
		WHERE kind = $1 AND key = $2 AND key <> '' AND finished_at IS NULL AND lease IS NULL RETURNING true`
	return query(cancel, kind, key).into(canceled)
}
