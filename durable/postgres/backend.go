package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/durable/internal/batch"
	"github.com/tocklib/tock/durable/internal/store"
)

// backend implements [store.Backend].
//
// What a worker does to jobs never waits for a row: it skips locked ones and
// comes back. So neither a user's open transaction nor another worker can hold
// it up or deadlock with it. Its statements lock rows first and then update them
// by ctid, which saves a descent of the primary key. A row that changed after the
// statement began is not visible at its new ctid, and is passed over as a locked
// one is.
type backend struct {
	config    store.Config
	users     *pool // for users' calls
	workers   *pool // for Run
	namespace *namespace

	// Channels and advisory locks belong to the database, so these two name the schema.
	channel   string // of notifications, whose payload is a kind
	claimLock int32  // see [backend.awaitClaims]

	enqueues    *batch.Committer[jobRow, int64]
	lockWaiters chan struct{} // has a value for each call of a user that waits for a lock
	changes     changes
	pooled      atomic.Bool // Watch has found a pooler in transaction mode

	// Where searches go on.
	orphans  orphanSearch
	batches  batchSearch
	expiring timeCursor
	pruned   pruneSearch
	upcoming upcomingCursor
}

// newBackend takes over users, and closes it if it fails. It also returns the format
// that the queue had.
func newBackend(ctx context.Context, users *pool, config store.Config) (_ *backend, format int, err error) {
	workers, err := newWorkerPool(ctx, users.conns.Config())
	if err != nil {
		users.close()
		return nil, 0, err
	}
	users.sibling, workers.sibling = workers, users
	users.readOnly, workers.readOnly = config.ReadOnly, config.ReadOnly
	b := &backend{config: config, users: users, workers: workers}
	b.lockWaiters = make(chan struct{}, max(users.conns.Config().MaxConns/2, 1))
	if format, err = b.open(ctx); err != nil {
		b.close()
		return nil, 0, err
	}
	hash := sha256.Sum256([]byte(b.namespace.name))
	b.channel, b.claimLock = fmt.Sprintf("tock_%.8x", hash), int32(binary.BigEndian.Uint32(hash[:])>>1)
	b.enqueues = b.newCommitter()
	return b, format, nil
}

func (b *backend) close() {
	var closing sync.WaitGroup
	closing.Go(b.workers.close)
	b.users.close()
	closing.Wait()
}

func (b *backend) Now(ctx context.Context) (now time.Time, err error) {
	err = b.users.pipeline(ctx, readClock(&now))
	return now, err
}

// readClock reads the time, which is after all that the transaction has done so far.
func readClock(now *time.Time) statement {
	return command(`SELECT clock_timestamp()`).into(instant(now))
}

const shiftTimes = `
WITH shift (d) AS (
	SELECT @micros::bigint * interval '1 microsecond'
), jobs AS (
	UPDATE tock_jobs SET due_at = due_at - d, created_at = created_at - d, started_at = started_at - d, ended_at = ended_at - d,
		expires_at = expires_at - d, instant = instant - d, queued_at = queued_at - d, freed_at = freed_at - d
	FROM shift
), kinds AS (
	UPDATE tock_kinds SET full_at = full_at - d, held_until = held_until - d FROM shift
), tenants AS (
	UPDATE tock_tenants SET full_at = full_at - d, held_until = held_until - d FROM shift
), tickets AS (
	UPDATE tock_tickets SET due_at = due_at - d, wake_at = wake_at - d FROM shift
), repeats AS (
	UPDATE tock_repeats SET due_at = CASE WHEN due_at < @latest THEN due_at - d ELSE due_at END, moved_at = moved_at - d FROM shift
)
UPDATE tock_repeat_outcomes SET finished_at = finished_at - d, succeeded_at = succeeded_at - d FROM shift`

func (b *backend) Shift(ctx context.Context, d time.Duration) error {
	// The lock waits for the claims in flight, which have read times that are about to move.
	const lock = `LOCK tock_kinds, tock_tickets, tock_jobs, tock_tenants, tock_repeats, tock_repeat_outcomes`
	defer b.pruned.restart()
	defer b.expiring.restart()
	defer b.upcoming.restart()
	return b.transactWithLockRetry(ctx, func(tx *transaction) error {
		shift := query(shiftTimes, args{"micros": d.Microseconds(), "latest": store.Latest})
		return tx.commit(ctx, command(lock), shift, b.notify(""), noLockTimeout)
	})
}
