// Package sqlite keeps a durable queue in an SQLite file, with no server and no
// cgo. Several processes on one machine may share the file; it must not be on a
// network file system.
//
// The file is in WAL mode. New jobs, what a caller changes and what a handler
// returns are synced to the disk. Claims, heartbeats and pruning are not, since
// after a power cut a worker would repeat them. SQLite cannot tell one connection
// of another's commit, so a running queue looks for one every 25 ms, which reads
// no table.
//
// Importing the package registers modernc.org/sqlite as the [database/sql]
// driver "sqlite". Within one process, use the file through that driver alone:
// another copy of SQLite, or a plain open and close, drops its locks.
package sqlite

import (
	"context"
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
