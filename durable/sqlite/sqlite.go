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
// Importing the package registers modernc.org/sqlite as the [database/sql] driver
// "sqlite". On Linux it also has that driver use locks that survive when the process
// opens and closes the file by other means, as to read it. On other Unix systems that
// drops the locks, as it does anywhere for the -shm file. A second copy of SQLite in the
// process is unsafe on any system.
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
	db *backend
}

// Open returns a store in the file at path, which is a file's name and never a
// URI. It creates the file and creates or upgrades the queue's tables, all named
// tock_*, beside any others. With [durable.MustExist] or [durable.ReadOnly] it does none
// of that. It refuses, and leaves as it is, a file that is no SQLite database or has a
// queue from a newer release. It also refuses ":memory:" and its like, unless a file of
// that name exists.
//
// An upgrade is one transaction, and there is no way back. Stop the processes of the
// older release first. One that is left running can no longer add, start or end a job.
func Open(ctx context.Context, path string, opts ...durable.StoreOption) (*Store, error) {
	config := store.Configure(opts)
	db, _, err := newBackend(ctx, path, config)
	if err != nil {
		return nil, explain("open", path, err)
	}
	return &Store{handle: store.Seal(db, config), db: db}, nil
}

// Migrate creates or upgrades the queue in the file at path as [Open] does, and closes the
// file. It returns the format that it found, which is 0 if there was no queue, and the
// format that it left.
func Migrate(ctx context.Context, path string) (from, to int, err error) {
	db, from, err := newBackend(ctx, path, store.Configure[durable.StoreOption](nil))
	if err == nil {
		err = db.close()
	}
	if err != nil {
		return 0, 0, explain("migrate", path, err)
	}
	return from, store.Format, nil
}

func explain(verb, path string, err error) error {
	if c := code(err) & 0xff; c == sqlite3.SQLITE_CANTOPEN || c == sqlite3.SQLITE_READONLY {
		err = fmt.Errorf("%w; the file and its directory must be writable, and its full path under 500 bytes", err)
	}
	return fmt.Errorf("sqlite: %s %q: %w", verb, path, err)
}

// Close closes the file. Call it once [durable.Queue.Run] has returned.
func (s *Store) Close() error { return s.db.close() }
