package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// EnqueueTx is [durable.Queue.Enqueue] within the caller's transaction on the
// same file: the jobs exist if and when it commits. On an error, none is left
// in tx.
//
// A transaction that writes holds up every worker, so keep it well under the
// lease.
func (s *Store) EnqueueTx(ctx context.Context, tx *sql.Tx, jobs ...durable.Job) (ids []int64, err error) {
	checked, err := store.Check(jobs, s.db.config)
	if err == nil {
		err = s.db.inUserTx(ctx, tx, func(e *edit) error {
			ids, err = e.enqueue(ctx, checked, nil)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("sqlite: enqueue: %w", err)
	}
	return ids, nil
}

// CancelTx is [durable.Queue.Cancel] within the caller's transaction on the same
// file. The job does not start while tx is open, and waits again if tx rolls back.
func (s *Store) CancelTx(ctx context.Context, tx *sql.Tx, kind, key string, scope ...durable.Scope) (canceled bool, err error) {
	checked, err := store.CheckKey(kind, key, scope)
	if err == nil {
		err = s.db.inUserTx(ctx, tx, func(e *edit) error {
			canceled, err = e.cancel(kind, key, checked)
			return err
		})
	}
	if err != nil {
		return false, fmt.Errorf("sqlite: cancel: %w", err)
	}
	return canceled, nil
}

// CompleteTx makes a handler's job done within the handler's own transaction on the
// same file. The job is done if and only if tx commits, whatever the handler then
// returns, so what tx writes is written exactly once. ctx must be the handler's context,
// or one made from it. A result from [durable.SetResult] is stored with the job.
//
// It fails with [durable.ErrLeaseLost] if the job is no longer this worker's, and with
// [durable.ErrAborted] if it was aborted. On those and any other failure to complete
// the job, it rolls tx back. If ctx is no handler's, it leaves tx alone.
func (s *Store) CompleteTx(ctx context.Context, tx *sql.Tx) error {
	requireTx(tx)
	outcome, err := store.Complete(ctx)
	if err == nil {
		err = s.db.inUserTx(ctx, tx, func(e *edit) error { return e.complete(&outcome) })
	}
	if err == nil {
		return nil
	}
	if !errors.Is(err, store.ErrInvalid) {
		_ = tx.Rollback() // fails if tx has already ended
	}
	return fmt.Errorf("sqlite: complete: %w", err)
}

// RepeatTx is [durable.Queue.Repeat] within the caller's transaction on the same file.
func (s *Store) RepeatTx(ctx context.Context, tx *sql.Tx, name, spec string, job durable.Job) error {
	checked, err := store.CheckRepeat(name, spec, job, s.db.config)
	if err == nil {
		err = s.db.inUserTx(ctx, tx, func(e *edit) error { return errorOf(e.putRepeat(checked)) })
	}
	if err != nil {
		return fmt.Errorf("sqlite: repeat: %w", err)
	}
	return nil
}

// UnrepeatTx is [durable.Queue.Unrepeat] within the caller's transaction on the same file.
func (s *Store) UnrepeatTx(ctx context.Context, tx *sql.Tx, name string) error {
	err := store.CheckName("name", name)
	if err == nil {
		err = s.db.inUserTx(ctx, tx, func(e *edit) error { return e.deleteRepeat(name) })
	}
	if err != nil {
		return fmt.Errorf("sqlite: unrepeat: %w", err)
	}
	return nil
}

func requireTx(tx *sql.Tx) {
	if tx == nil {
		panic("sqlite: nil transaction")
	}
}

// inUserTx runs f in the caller's transaction, and undoes its work if it fails.
func (b *backend) inUserTx(ctx context.Context, tx *sql.Tx, f func(*edit) error) error {
	// A transaction that reads first cannot wait for the write lock, so take that now.
	const begin = `UPDATE tock_schema SET version = version WHERE FALSE; SAVEPOINT tock`
	requireTx(tx)
	switch {
	case isClosed(b.closed):
		return store.ErrClosed
	case b.config.ReadOnly:
		return errReadOnly
	case ctx.Err() != nil:
		return ctx.Err()
	}
	s := newSession(tx)
	defer s.close()
	if err := s.exec(begin, nil); err != nil {
		return err
	}
	if err := newEdit(s).do(f); err != nil {
		return errors.Join(err, s.exec(`ROLLBACK TO tock; RELEASE tock`, nil))
	}
	return s.exec(`RELEASE tock`, nil)
}
