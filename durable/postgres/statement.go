package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// A statement is SQL with its arguments, and what to do with its rows.
type statement struct {
	sql     string
	args    []any
	fields  []any  // where each row is scanned; nil to ignore the rows
	scanned func() // called after each row, unless nil
}

func query(sql string, args ...any) statement { return statement{sql: sql, args: args} }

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

// batchOf returns statements as pgx sends them in one round trip.
func batchOf(s *schema, statements []statement) *pgx.Batch {
	var b pgx.Batch
	for _, st := range statements {
		queued := b.Queue(s.qualify(st.sql), st.args...)
		if st.fields != nil {
			queued.Query(func(r pgx.Rows) error { return st.read(r) })
		}
	}
	return &b
}

// utc scans a timestamptz, with NULL as the zero time.
type utc time.Time

func instant(t *time.Time) any { return (*utc)(t) }

func (t *utc) ScanTimestamptz(v pgtype.Timestamptz) error {
	*t = utc(v.Time.UTC())
	return nil
}

// The server's error codes that the store acts on.
const (
	uniqueViolation    = "23505"
	readOnly           = "25006"
	unknownStatement   = "26000"
	deadlock           = "40P01"
	duplicateStatement = "42P05"
	lockNotAvailable   = "55P03"
)

func hasCode(err error, codes ...string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, e.Code)
}

// refusedByServer reports whether err proves that the transaction did not commit.
// A lost connection, or the server's shutdown, leaves that open.
func refusedByServer(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR"
}
