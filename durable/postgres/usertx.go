package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// EnqueueTx is [durable.Queue.Enqueue] within the caller's transaction: the
// jobs exist if and when it commits. Until then it holds their keys, so that a
// job it replaces neither starts nor is marked as finished. The transaction must
// be on the store's database, and may have any search_path and isolation level.
//
// An invalid job leaves tx as it was. After any other error tx cannot commit.
func (s *Store) EnqueueTx(ctx context.Context, tx pgx.Tx, jobs ...durable.Job) ([]int64, error) {
	return s.db.enqueueIn(ctx, s.pgxSession(tx), jobs)
}

// CancelTx is [durable.Queue.Cancel] within the caller's transaction. The job
// does not start while tx is open, and waits again if tx rolls back.
func (s *Store) CancelTx(ctx context.Context, tx pgx.Tx, kind, key string, scope ...durable.Scope) (bool, error) {
	return s.db.cancelIn(ctx, s.pgxSession(tx), kind, key, scope)
}

// CompleteTx marks a handler's job as done within the handler's own transaction. ctx
// is the handler's context, or one made from it. The job is done if and only if tx
// commits, whatever the handler then returns, so what tx writes is written exactly once.
// If tx rolls back, the handler's result counts as usual.
//
// It fails with [durable.ErrLeaseLost] if the job may be running elsewhere, and with
// [durable.ErrAborted] if it was aborted. Outside a handler it fails with
// [durable.ErrInvalid] and leaves tx as it was. After any other error tx cannot commit.
func (s *Store) CompleteTx(ctx context.Context, tx pgx.Tx) error {
	return s.db.completeIn(ctx, s.pgxSession(tx))
}

// RepeatTx is [durable.Queue.Repeat] within the caller's transaction. If that changes the
// repeat, it does not fire while tx is open.
func (s *Store) RepeatTx(ctx context.Context, tx pgx.Tx, name, spec string, job durable.Job) error {
	return s.db.repeatIn(ctx, s.pgxSession(tx), name, spec, job)
}

// UnrepeatTx is [durable.Queue.Unrepeat] within the caller's transaction. The repeat does
// not fire while tx is open, and carries on if tx rolls back.
func (s *Store) UnrepeatTx(ctx context.Context, tx pgx.Tx, name string) error {
	return s.db.unrepeatIn(ctx, s.pgxSession(tx), name)
}

// EnqueueSQL is [Store.EnqueueTx] for a transaction of package database/sql, with
// any driver for PostgreSQL.
func (s *Store) EnqueueSQL(ctx context.Context, tx *sql.Tx, jobs ...durable.Job) ([]int64, error) {
	return s.db.enqueueIn(ctx, s.sqlSession(tx), jobs)
}

// CancelSQL is [Store.CancelTx] for a transaction of package database/sql.
func (s *Store) CancelSQL(ctx context.Context, tx *sql.Tx, kind, key string, scope ...durable.Scope) (bool, error) {
	return s.db.cancelIn(ctx, s.sqlSession(tx), kind, key, scope)
}

// CompleteSQL is [Store.CompleteTx] for a transaction of package database/sql.
func (s *Store) CompleteSQL(ctx context.Context, tx *sql.Tx) error {
	return s.db.completeIn(ctx, s.sqlSession(tx))
}

// RepeatSQL is [Store.RepeatTx] for a transaction of package database/sql.
func (s *Store) RepeatSQL(ctx context.Context, tx *sql.Tx, name, spec string, job durable.Job) error {
	return s.db.repeatIn(ctx, s.sqlSession(tx), name, spec, job)
}

// UnrepeatSQL is [Store.UnrepeatTx] for a transaction of package database/sql.
func (s *Store) UnrepeatSQL(ctx context.Context, tx *sql.Tx, name string) error {
	return s.db.unrepeatIn(ctx, s.sqlSession(tx), name)
}

var errReadOnly = errors.New("the store was opened read-only")

// inUserTx runs f, which writes in tx. If f fails for another reason than its arguments,
// tx cannot commit.
func (b *backend) inUserTx(ctx context.Context, tx userSession, doing string, f func() error) (err error) {
	if err = b.checkWritable(); err == nil {
		err = f()
		abandonAfter(ctx, tx, err)
	}
	return wrap(doing, withCure(err))
}

func (b *backend) checkWritable() error {
	switch {
	case b.users.open.Err() != nil:
		return store.ErrClosed
	case b.config.ReadOnly:
		return errReadOnly
	}
	return nil
}

// abandonAfter keeps tx from committing, unless err is nil or was about the arguments.
func abandonAfter(ctx context.Context, tx userSession, err error) {
	if err != nil && !errors.Is(err, store.ErrInvalid) && !errors.Is(err, store.ErrAmbiguous) {
		tx.abandon(ctx, err)
	}
}

func (b *backend) enqueueIn(ctx context.Context, tx userSession, jobs []durable.Job) (ids []int64, err error) {
	err = b.inUserTx(ctx, tx, "enqueue", func() error {
		checked, err := store.Check(jobs, b.config)
		if err != nil {
			return err
		}
		rows, in := pointersTo(rowsOf(checked)), b.newInserter(!b.config.NoNotify)
		if slices.ContainsFunc(checked, func(job store.Job) bool { return job.Once }) {
			var current bool
			if err := tx.send(ctx, command(readsCommitted).into(&current)); err != nil {
				return err
			} else if !current {
				in.committed = b.lookUpCommitted
			}
		}
		if err := in.insert(ctx, tx, rows); err != nil {
			return err
		}
		// A batch that gets a new member here stays open until after the commit, and whoever
		// then closes it releases its jobs.
		for _, r := range rows {
			if !r.keyed() {
				delete(in.unsettled, batchName{r.Batch, r.Tenant})
			}
		}
		if len(in.unsettled) > 0 && !b.config.NoNotify {
			err = tx.send(ctx, b.notify(""))
		}
		if err == nil {
			ids = idsOf(rows)
		}
		return err
	})
	return ids, err
}

const readsCommitted = `SELECT current_setting('transaction_isolation') IN ('read committed', 'read uncommitted')`

// committedTimeout is how long a user's transaction waits for a second connection.
const committedTimeout = 5 * time.Second

// lookUpCommitted runs statements beside a user's transaction. The caller may hold the
// last connection of the users' pool, so it uses the workers'. It hides the deadline
// from that pool, which would take it for a dead connection.
func (b *backend) lookUpCommitted(ctx context.Context, statements ...statement) error {
	ctx, cancel := context.WithTimeout(ctx, committedTimeout)
	defer cancel()
	noDeadline, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	err := b.workers.pipeline(noDeadline, statements...)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("a job marked Once needs a second connection, unless the transaction is READ COMMITTED: %w", err)
	}
	return nil
}

func (b *backend) cancelIn(ctx context.Context, tx userSession, kind, key string, scopes []durable.Scope) (canceled bool, err error) {
	err = b.inUserTx(ctx, tx, "cancel", func() error {
		scope, err := store.CheckKey(kind, key, scopes)
		if err != nil {
			return err
		}
		var left batchSet
		if canceled, left, err = b.cancel(ctx, tx, kind, key, scope); len(left) > 0 {
			err = tx.send(ctx, b.notify(""))
		}
		return err
	})
	return canceled && err == nil, err
}

// complete marks a job as done, and leaves what follows a success to Finish.
const complete = `
UPDATE tock_jobs SET state = 'done', lease = NULL, ended_at = statement_timestamp(), attempts = attempts + 1, result = @result
WHERE id = @id AND lease = @lease AND kind = @kind AND NOT aborted
RETURNING true`

const wasAborted = `SELECT aborted FROM tock_jobs WHERE id = @id AND kind = @kind`

func (b *backend) completeIn(ctx context.Context, tx userSession) error {
	var done, aborted bool
	o, err := store.Complete(ctx)
	if err = cmp.Or(err, b.checkWritable()); err == nil {
		err = tx.lookUp(ctx, query(complete, args{"id": o.ID, "lease": o.Lease, "kind": o.Kind, "result": o.Result}).into(&done),
			query(wasAborted, args{"id": o.ID, "kind": o.Kind}).into(&aborted))
	}
	switch {
	case err != nil || done:
	case aborted:
		err = store.ErrAborted
	default:
		err = store.ErrLeaseLost
	}
	abandonAfter(ctx, tx, err)
	return wrap("complete", withCure(err))
}

func (b *backend) repeatIn(ctx context.Context, tx userSession, name, spec string, job durable.Job) error {
	return b.inUserTx(ctx, tx, "repeat", func() error {
		r, err := store.CheckRepeat(name, spec, job, b.config)
		if err == nil {
			_, err = b.putRepeat(ctx, tx, r)
		}
		return err
	})
}

func (b *backend) unrepeatIn(ctx context.Context, tx userSession, name string) error {
	return b.inUserTx(ctx, tx, "unrepeat", func() error {
		if err := store.CheckName("name", name); err != nil {
			return err
		}
		return tx.lookUp(ctx, deleteRepeat(name)...)
	})
}
