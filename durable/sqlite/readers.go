package sqlite

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/tocklib/tock/durable/internal/store"
)

// readers bounds the reads of one class that go on beside the writer.
type readers struct {
	db     *sql.DB
	stmts  *statements
	inUse  chan struct{} // holds a token for each read in progress
	closed <-chan struct{}
}

func newReaders(db *sql.DB, conns int, closed <-chan struct{}) *readers {
	return &readers{db: db, stmts: newStatements(db), inUse: make(chan struct{}, conns), closed: closed}
}

// read runs f when there is room. Each of its statements sees the latest
// commit, and is interrupted if ctx ends.
func (r *readers) read(ctx context.Context, f func(*session) error) error {
	if err := r.enter(ctx); err != nil {
		return err
	}
	defer r.leave()
	return f(&session{ctx, r.stmts})
}

// snapshot is like read, but all of f's statements see the same commit, and none
// stays prepared.
func (r *readers) snapshot(ctx context.Context, f func(*session) error) error {
	if err := r.enter(ctx); err != nil {
		return err
	}
	defer r.leave()
	tx, err := r.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has changed nothing
	if err := f(&session{ctx, newStatements(tx)}); err != nil {
		return cmp.Or(ctx.Err(), err) // rather than that the transaction has ended
	}
	return nil
}

// exclude runs f while no read is in progress.
func (r *readers) exclude(ctx context.Context, f func() error) error {
	for range cap(r.inUse) {
		if err := r.enter(ctx); err != nil {
			return err
		}
		defer r.leave()
	}
	return f()
}

func (r *readers) enter(ctx context.Context) error {
	if isClosed(r.closed) {
		return store.ErrClosed
	}
	select {
	case r.inUse <- struct{}{}:
		return nil
	case <-r.closed:
		return store.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *readers) leave() { <-r.inUse }

// close waits for the reads in progress, and keeps all others out.
func (r *readers) close() error {
	for range cap(r.inUse) {
		r.inUse <- struct{}{}
	}
	return r.stmts.close()
}
