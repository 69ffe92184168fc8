package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// EnqueueTx is [durable.Queue.Enqueue] within the caller's transaction: the
// jobs exist if and when it commits. Until then it holds their keys, so that a
// job it replaces neither starts nor is marked as finished. The transaction must
// be on the store's database, and may have any search_path.
//
// An invalid job leaves tx as it was. After any other error tx cannot commit.
func (s *Store) EnqueueTx(ctx context.Context, tx pgx.Tx, jobs ...durable.Job) ([]int64, error) {
	return s.enqueueIn(ctx, s.pgxSession(tx), jobs)
}

// CancelTx is [durable.Queue.Cancel] within the caller's transaction. The job
// does not start while tx is open, and waits again if tx rolls back.
func (s *Store) CancelTx(ctx context.Context, tx pgx.Tx, kind, key string) (bool, error) {
	return s.cancelIn(ctx, s.pgxSession(tx), kind, key)
}

// EnqueueSQL is [Store.EnqueueTx] for a transaction of package database/sql, with
// any driver for PostgreSQL.
func (s *Store) EnqueueSQL(ctx context.Context, tx *sql.Tx, jobs ...durable.Job) ([]int64, error) {
	return s.enqueueIn(ctx, s.sqlSession(tx), jobs)
}

// CancelSQL is [Store.CancelTx] for a transaction of package database/sql, with
// any driver for PostgreSQL.
func (s *Store) CancelSQL(ctx context.Context, tx *sql.Tx, kind, key string) (bool, error) {
	return s.cancelIn(ctx, s.sqlSession(tx), kind, key)
}

func (s *Store) enqueueIn(ctx context.Context, tx userSession, jobs []durable.Job) (_ []int64, err error) {
	defer func() { err = wrap("enqueue", err) }()
	if s.db.users.open.Err() != nil {
		return nil, store.ErrClosed
	}
	checked, err := store.Check(jobs, s.db.config)
	if err != nil {
		return nil, err
	}
	rows := rowsOf(checked)
	if err = s.db.requireFormatOf(ctx, checked...); err == nil {
		err = s.db.inserter(tx, !s.db.config.NoNotify).insert(ctx, rows)
	}
	if err != nil {
		tx.abandon(ctx, err)
		return nil, err
	}
	return idsOf(rows), nil
}

func (s *Store) cancelIn(ctx context.Context, tx userSession, kind, key string) (canceled bool, err error) {
	if s.db.users.open.Err() != nil {
		return false, wrap("cancel", store.ErrClosed)
	}
	if err = store.CheckKey(kind, key); err == nil {
		err = tx.lookUp(ctx, cancelKey(kind, key, &canceled))
	}
	return canceled && err == nil, wrap("cancel", err)
}

// wrap says what was being done when err, if any, occurred.
func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("postgres: %s: %w", doing, err)
}

// A userSession is a user's transaction. Its statements return only integers,
// booleans and text, which read alike under any settings.
type userSession interface {
	session
	// abandon sees to it that the transaction cannot commit after err. If the
	// server saw no failure, it may hold half of a batch.
	abandon(ctx context.Context, err error)
}

var applyPlanner, restorePlanner = override(plannerSettings, true)

// withPlannerSettings leaves the user's own settings as they were.
func withPlannerSettings(statements []statement) []statement {
	return slices.Concat([]statement{query(applyPlanner)}, statements, []statement{query(restorePlanner)})
}

type pgxSession struct {
	tx     pgx.Tx
	schema *schema
}

func (s *Store) pgxSession(tx pgx.Tx) pgxSession {
	if tx == nil {
		panic("postgres: nil transaction")
	}
	return pgxSession{tx, s.db.schema}
}

func (s pgxSession) send(ctx context.Context, statements ...statement) error {
	return s.tx.SendBatch(ctx, batchOf(s.schema, statements)).Close()
}

func (s pgxSession) lookUp(ctx context.Context, statements ...statement) error {
	return s.send(ctx, withPlannerSettings(statements)...)
}

func (s pgxSession) abandon(ctx context.Context, err error) {
	// The connection of a transaction that has ended may be someone else's by now.
	if errors.Is(err, pgx.ErrTxClosed) || s.tx.Conn().PgConn().TxStatus() != 'T' {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = s.tx.Rollback(ctx) // if it fails, pgx closes the connection
}

type sqlSession struct {
	tx     *sql.Tx
	schema *schema
}

func (s *Store) sqlSession(tx *sql.Tx) sqlSession {
	if tx == nil {
		panic("postgres: nil transaction")
	}
	return sqlSession{tx, s.db.schema}
}

func (s sqlSession) send(ctx context.Context, statements ...statement) error {
	types := pgtype.NewMap()
	for _, st := range statements {
		// Drivers differ in the arrays that they take, but all of them take text.
		args := make([]any, len(st.args))
		for i, arg := range st.args {
			text, err := types.Encode(0, pgtype.TextFormatCode, arg, nil)
			if err != nil {
				return err
			}
			args[i] = string(text)
		}
		rows, err := s.tx.QueryContext(ctx, s.schema.qualify(st.sql), args...) //nolint:rowserrcheck // read checks
		if err != nil {
			return err
		}
		if err := errors.Join(st.read(rows), rows.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s sqlSession) lookUp(ctx context.Context, statements ...statement) error {
	return s.send(ctx, withPlannerSettings(statements)...)
}

func (s sqlSession) abandon(_ context.Context, err error) {
	// After the server's own error, the caller may still go back to a savepoint.
	if _, ok := errors.AsType[serverError](err); !ok {
		_ = s.tx.Rollback() // if it fails, the transaction has ended anyway
	}
}

// A serverError is how the drivers for PostgreSQL pass on what the server reported.
type serverError interface {
	error
	SQLState() string
}
