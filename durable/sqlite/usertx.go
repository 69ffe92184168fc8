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
	checked, err := store.Check(jobs, s.config)
	if err == nil {
		err = s.db.inUserTx(ctx, tx, func(in *session) error {
			ids, err = in.enqueue(ctx, checked, nil)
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
func (s *Store) CancelTx(ctx context.Context, tx *sql.Tx, kind, key string) (canceled bool, err error) {
	if err = store.CheckKey(kind, key); err == nil {
		err = s.db.inUserTx(ctx, tx, func(in *session) error {
			canceled, err = in.cancel(kind, key)
			return err
		})
	}
	if err != nil {
		return false, fmt.Errorf("sqlite: cancel: %w", err)
	}
	return canceled, nil
}

// inUserTx runs f in the caller's transaction, and undoes its work if it fails.
func (b *backend) inUserTx(ctx context.Context, tx *sql.Tx, f func(*session) error) error {
	if tx == nil {
		panic("sqlite: nil transaction")
	}
	if isClosed(b.closed) {
		return store.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s := newSession(tx)
	defer s.close()
	if err := s.exec(`SAVEPOINT tock`); err != nil {
		return err
	}
	if err := f(s); err != nil {
		return errors.Join(err, s.exec(`ROLLBACK TO tock`), s.exec(`RELEASE tock`))
	}
	return s.exec(`RELEASE tock`)
}
