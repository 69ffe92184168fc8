// Package sqlite keeps a durable queue in an SQLite file, with no server and no
// cgo. Several processes on one machine may share the file; it must not be on a
// network file system.
//
// The file is in WAL mode. What a caller changes and what a handler returns are
// synced to the disk. Claims, heartbeats and the rest of a worker's own records
// are not, since after a power cut it would make them again. SQLite cannot tell
// one connection of another's commit, so a running queue looks for one every
// 25 ms, which reads no table.
//
// Importing the package registers modernc.org/sqlite as the [database/sql]
// driver "sqlite". Within one process, use the file through that driver alone:
// another copy of SQLite, or a plain open and close, drops its locks.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

type handle = store.Handle

// A Store is a [durable.Store] in an SQLite file. It is safe for concurrent use.
type Store struct {
	handle
	db     *backend
	config store.Config
}

// Open returns a store in the file at path, which is a file's name and never a
// URI. It creates the file and creates or upgrades the queue's tables, all named
// tock_*, beside any others. It refuses, and leaves as it is, a file that is no
// SQLite database or has a schema from a newer release. It also refuses
// ":memory:" and its like, unless a file of that name exists.
//
// An upgrade is one transaction. After it, a worker from an older release that
// has the file open finishes the jobs that it holds, but starts no more.
func Open(ctx context.Context, path string, opts ...durable.StoreOption) (*Store, error) {
	config := store.Configure(opts)
	db, err := newBackend(ctx, path, config)
	if c := code(err) & 0xff; c == sqlite3.SQLITE_CANTOPEN || c == sqlite3.SQLITE_READONLY {
		err = fmt.Errorf("%w; the file and its directory must be writable, and its full path under 500 bytes", err)
	}
	if err != nil {
		return nil, fmt.Errorf("sqlite: open %q: %w", path, err)
	}
	return &Store{handle: store.Seal(db, config), db: db, config: config}, nil
}

// Close closes the file. Call it once [durable.Queue.Run] has returned.
func (s *Store) Close() error { return s.db.close() }

// EnqueueTx is [durable.Queue.Enqueue] within the caller's transaction on the
// same file: the jobs exist if and when it commits. On an error, none is left
// in tx.
//
// A transaction that writes holds up every worker, so keep it well under the
// lease.
func (s *Store) EnqueueTx(ctx context.Context, tx *sql.Tx, jobs ...durable.Job) (ids []int64, err error) {
	checked, err := store.Check(jobs, s.config)
	if err == nil {
		err = s.db.borrow(ctx, tx, func(in *session) error {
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
		err = s.db.borrow(ctx, tx, func(in *session) error {
			canceled, err = in.cancel(kind, key)
			return err
		})
	}
	if err != nil {
		return false, fmt.Errorf("sqlite: cancel: %w", err)
	}
	return canceled, nil
}

// borrow runs f in the caller's transaction, and undoes its work if it fails.
func (b *backend) borrow(ctx context.Context, tx *sql.Tx, f func(*session) error) error {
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
