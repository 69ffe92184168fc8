package sqlite

import (
	"context"
	"database/sql"
	"errors"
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
func (s *session) run(query string, params []any) (sql.Result, error) {
	stmt, err := s.prepare(s.ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(s.ctx, params...)
}

func (s *session) exec(query string, a args) error {
	_, err := s.run(query, a.named())
	return err
}

// execRows runs a statement for some rows, unless there are none.
func (s *session) execRows(query string, r rows, now time.Time) error {
	if len(r) == 0 {
		return nil
	}
	return s.exec(query, args{"rows": r, "now": now})
}

// change runs a statement and returns the number of rows that it changed.
func (s *session) change(query string, a args) (int, error) {
	result, err := s.run(query, a.named())
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// insert runs a statement and returns the ID of the last row that it added.
func (s *session) insert(query string, params []any) (int64, error) {
	result, err := s.run(query, params)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// get reads a statement's one row into fields.
func (s *session) get(query string, a args, fields ...any) error {
	stmt, err := s.prepare(s.ctx, query)
	if err != nil {
		return err
	}
	return stmt.QueryRowContext(s.ctx, a.named()...).Scan(scanners(fields)...)
}

// find is get for a row that may not exist. It leaves the fields alone if it does not.
func (s *session) find(query string, a args, fields ...any) (found bool, err error) {
	if err = s.get(query, a, fields...); errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// each reads a query's rows into fields, and calls next after each until that
// returns false.
func (s *session) each(query string, a args, fields []any, next func() bool) error {
	stmt, err := s.prepare(s.ctx, query)
	if err != nil {
		return err
	}
	found, err := stmt.QueryContext(s.ctx, a.named()...)
	if err != nil {
		return err
	}
	defer found.Close()
	for fields = scanners(fields); found.Next(); {
		if err := found.Scan(fields...); err != nil {
			return err
		}
		if !next() {
			break
		}
	}
	return found.Err()
}

// collect reads all of a query's rows, each into the fields of a T.
func collect[T any](s *session, query string, a args, fields func(*T) []any) ([]T, error) {
	var (
		all []T
		row T
	)
	err := s.each(query, a, fields(&row), func() bool {
		all = append(all, row)
		return true
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// column gives the fields of a row of one column.
func column[T any](value *T) []any { return []any{value} }
