package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// args are the values of a statement's parameters, which its SQL writes as @name.
type args map[string]any

// A statement is SQL with its arguments, and what to do with its rows.
type statement struct {
	sql     string
	args    args
	fields  []any  // where each row is scanned; nil to ignore the rows
	scanned func() // called after each row, unless nil
}

func query(sql string, args args) statement { return statement{sql: sql, args: args} }

// command returns a statement that has no parameters.
func command(sql string) statement { return statement{sql: sql} }

// into returns s with its rows scanned into fields.
func (s statement) into(fields ...any) statement {
	s.fields = fields
	return s
}

// each returns s with f called after each row is scanned.
func (s statement) each(f func()) statement {
	s.scanned = f
	return s
}

// collect returns s with each row, of one column, appended to *all.
func collect[T any](s statement, all *[]T) statement {
	var value T
	return s.into(&value).each(func() { *all = append(*all, value) })
}

// rows is what pgx.Rows and *sql.Rows have in common.
type rows interface {
	Next() bool
	Scan(fields ...any) error
	Err() error
}

func (s statement) read(r rows) error {
	for r.Next() {
		if s.fields == nil {
			continue
		}
		if err := r.Scan(s.fields...); err != nil {
			return err
		}
		if s.scanned != nil {
			s.scanned()
		}
	}
	return r.Err()
}

// A session is an open transaction: the store's own, or a user's.
type session interface {
	// send runs statements in order, in one round trip if it can.
	send(ctx context.Context, statements ...statement) error
	// lookUp is send for statements whose plans need [plannerSettings].
	lookUp(ctx context.Context, statements ...statement) error
}

// sendBatch runs statements through pgx, in one round trip.
func sendBatch(ctx context.Context, send func(context.Context, *pgx.Batch) pgx.BatchResults, in *namespace, statements []statement) error {
	var b pgx.Batch
	for _, st := range statements {
		sql, values, err := in.bind(ctx, st)
		if err != nil {
			return err
		}
		queued := b.Queue(sql, values...)
		if st.fields != nil {
			queued.Query(func(r pgx.Rows) error { return st.read(r) })
		}
	}
	return send(ctx, &b).Close()
}

// The server's error codes that the store acts on.
const (
	uniqueViolation    = "23505"
	readOnly           = "25006"
	unknownStatement   = "26000"
	deadlock           = "40P01"
	missingGrant       = "42501"
	duplicateStatement = "42P05"
	wrongFormat        = "TOCK1" // raised by the SQL of Schema
	lockNotAvailable   = "55P03"
)

func hasCode(err error, codes ...string) bool {
	e, ok := errors.AsType[serverError](err)
	return ok && slices.Contains(codes, e.SQLState())
}

// A serverError is how the drivers for PostgreSQL pass on what the server reported.
type serverError interface {
	error
	SQLState() string
}

// refusedByServer reports whether err proves that the transaction did not commit.
// A lost connection, or the server's shutdown, leaves that open.
func refusedByServer(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR"
}

// withCure adds what to do about err, if that is known.
func withCure(err error) error {
	switch {
	case hasCode(err, duplicateStatement, unknownStatement):
		return fmt.Errorf("%w; behind a pooler without prepared statements, add default_query_exec_mode=exec to the URL", err)
	case hasCode(err, missingGrant):
		return fmt.Errorf("%w; GRANT the role USAGE on the queue's schema, SELECT on tock_schema, "+
			"and SELECT, INSERT, UPDATE and DELETE on the other tock_* tables", err)
	}
	return err
}
