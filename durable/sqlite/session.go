package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

// statements prepares each query once, on a connection, a transaction or a pool.
type statements struct {
	on preparer

	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func newStatements(on preparer) *statements {
	return &statements{on: on, prepared: make(map[string]*sql.Stmt)}
}

func (s *statements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stmt, ok := s.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err == nil {
		s.prepared[query] = stmt
	}
	return stmt, err
}

func (s *statements) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stmt := range s.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return err
}

// A session runs statements, and interrupts them if its context ends.
type session struct {
	ctx context.Context
	*statements
}

// newSession returns a session for writing, which is never interrupted: that
// would roll back the whole transaction, which may be the application's.
func newSession(on preparer) *session { return &session{context.Background(), newStatements(on)} }

// run runs a statement that returns no rows.
func (s *session) run(query string, args ...any) (sql.Result, error) {
	stmt, err := s.prepare(s.ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(s.ctx, args...)
}

func (s *session) exec(query string, args ...any) error {
	_, err := s.run(query, args...)
	return err
}

// change runs a statement and returns the number of rows that it changed.
func (s *session) change(query string, args ...any) (int, error) {
	result, err := s.run(query, args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// insert runs a statement and returns the ID of the last row that it added.
func (s *session) insert(query string, args ...any) (int64, error) {
	result, err := s.run(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// get reads a statement's one row into fields.
func (s *session) get(query string, args []any, fields ...any) error {
	stmt, err := s.prepare(s.ctx, query)
	if err != nil {
		return err
	}
	return stmt.QueryRowContext(s.ctx, args...).Scan(fields...)
}

// each reads a query's rows into fields, and calls next after each until that
// returns false.
func (s *session) each(query string, args, fields []any, next func() bool) error {
	stmt, err := s.prepare(s.ctx, query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(s.ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if !next() {
			break
		}
	}
	return rows.Err()
}

// collect reads all of a query's rows, each into the fields of a T.
func collect[T any](s *session, fields func(*T) []any, query string, args ...any) ([]T, error) {
	var (
		all []T
		row T
	)
	err := s.each(query, args, fields(&row), func() bool {
		all = append(all, row)
		return true
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func idField(id *int64) []any { return []any{id} }

// list returns values as one parameter, for json_each.
func list[T string | int64](values []T) string {
	if len(values) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(values) // cannot fail for these types
	return string(text)
}

// micros scans a stored time, with NULL as the zero time.
type micros time.Time

func instant(t *time.Time) any { return (*micros)(t) }

func (t *micros) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*t = micros{}
	case int64:
		*t = micros(time.UnixMicro(value).UTC())
	default:
		return fmt.Errorf("a time is stored as %T", value)
	}
	return nil
}

// microseconds scans a stored duration.
type microseconds time.Duration

func (d *microseconds) Scan(value any) error {
	n, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a duration is stored as %T", value)
	}
	*d = microseconds(time.Duration(n) * time.Microsecond)
	return nil
}
