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
var sharedLockTimeout = command(setLocal(setting{"lock_timeout", "50ms"}))

func (b *backend) newCommitter() *batch.Committer[jobRow, int64] {
	return batch.New(batch.Config[jobRow, int64]{
		Shared:   b.enqueueShared,
		Alone:    b.enqueueAlone,
		Size:     jobRow.Size,
		Clone:    jobRow.clone,
		MaxItems: 2000,
		MaxBytes: sharedBytes,
		Parallel: 2, // one batch is sent while another commits
	})
}

func (b *backend) Enqueue(ctx context.Context, jobs []store.Job) ([]int64, error) {
	ids, err := b.enqueues.Do(ctx, rowsOf(jobs))
	for _, job := range jobs {
		b.changes.note(job.Kind)
	}
	return ids, err
}

func (b *backend) enqueueShared(ctx context.Context, take func() []jobRow) (ids []int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	take = sync.OnceValue(take)
	in := b.newInserter(!b.config.NoNotify)
	err = b.users.transact(ctx, func(tx *transaction) error {
		if hasKeys(take()) {
			tx.prepend(sharedLockTimeout)
		}
		ids, err = in.insertAndCommit(ctx, tx, take())
		return err
	})
	if refusedByServer(err) {
		return nil, fmt.Errorf("%w: %w", batch.ErrSplit, err)
	}
	if err == nil {
		b.releaseAfterCommit(ctx, b.users, in.unsettled)
	}
	return ids, err
}

func (b *backend) enqueueAlone(ctx context.Context, jobs []jobRow) (ids []int64, err error) {
	transact := b.users.transact
	if hasKeys(jobs) {
		transact = b.transactWithLockRetry
	}
	in := b.newInserter(!b.config.NoNotify)
	err = transact(ctx, func(tx *transaction) error {
		ids, err = in.insertAndCommit(ctx, tx, jobs)
		return err
	})
	if err == nil {
		b.releaseAfterCommit(ctx, b.users, in.unsettled)
	}
	return ids, err
}

func hasKeys(jobs []jobRow) bool {
	return slices.ContainsFunc(jobs, func(job jobRow) bool { return job.Key != "" })
}

// insertAndCommit takes a single round trip for a moderate number of jobs
// without keys.
func (in *inserter) insertAndCommit(ctx context.Context, tx *transaction, jobs []jobRow) ([]int64, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	rows := pointersTo(slices.Clone(jobs)) // the transaction may be tried again
	if !hasKeys(jobs) && chunkLen(rows) == len(rows) {
		err := tx.commit(ctx, append(mergeSomeTickets(rows), in.plain(rows))...)
		return idsOf(rows), err
	}
	if err := in.insert(ctx, tx, rows); err != nil {
		return nil, err
	}
	return idsOf(rows), tx.commit(ctx, append(mergeSomeTickets(rows), noLockTimeout)...)
}
