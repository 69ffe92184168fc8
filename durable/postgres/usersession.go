package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// A userSession is a user's transaction. Its statements return only integers,
// booleans and text, which read alike under any settings.
type userSession interface {
	session
	// abandon sees to it that the transaction cannot commit after err. If the
	// server saw no failure, it may hold half of a batch.
	abandon(ctx context.Context, err error)
}

var applyPlanner, restorePlanner = override(plannerSettings)

// withPlannerSettings leaves the user's own settings as they were.
func withPlannerSettings(statements []statement) []statement {
	return slices.Concat([]statement{command(applyPlanner)}, statements, []statement{command(restorePlanner)})
}

type pgxSession struct {
	tx        pgx.Tx
	namespace *namespace
}

func (s *Store) pgxSession(tx pgx.Tx) pgxSession {
	if tx == nil {
		panic("postgres: nil transaction")
	}
	return pgxSession{tx, s.db.namespace}
}

func (s pgxSession) send(ctx context.Context, statements ...statement) error {
	return sendBatch(ctx, s.tx.SendBatch, s.namespace, statements)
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
	tx        *sql.Tx
	namespace *namespace
}

func (s *Store) sqlSession(tx *sql.Tx) sqlSession {
	if tx == nil {
		panic("postgres: nil transaction")
	}
	return sqlSession{tx, s.db.namespace}
}

func (s sqlSession) send(ctx context.Context, statements ...statement) error {
	types := pgtype.NewMap()
	for _, st := range statements {
		text, values, err := s.namespace.bind(ctx, st)
		if err != nil {
			return err
		}
		// Drivers differ in the arrays that they take, but all of them take text.
		for i, value := range values {
			encoded, err := types.Encode(0, pgtype.TextFormatCode, value, []byte{})
			if err != nil {
				return err
			}
			if values[i] = nil; encoded != nil {
				values[i] = string(encoded)
			}
		}
		rows, err := s.tx.QueryContext(ctx, text, values...) //nolint:rowserrcheck // read checks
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
