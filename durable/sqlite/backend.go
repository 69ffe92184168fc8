package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/durable/internal/batch"
	"github.com/tocklib/tock/durable/internal/store"
)

// Heartbeats and claims wait for the transaction in progress, so all work that
// can be divided is done in transactions of at most about this size.
const (
	transactionJobs  = 256
	transactionBytes = 4 << 20
)

// backend implements [store.Backend]. All of its writes go through one
// connection, in turn; reads go beside them.
//
// Each statement leaves SQLite's planner no choice: it names its index, and fixes the
// order of its joins with CROSS JOIN. statistics.go deals with the choices that remain.
// An argument is written with a plus (+:kind, :limit+0) where SQLite would otherwise plan
// the statement again for each value, and a column (+state) where it must not choose the index.
type backend struct {
	writer   *writer
	enqueues *batch.Committer[store.Job, int64]

	// No read waits for one of another class.
	polls   *readers // of workers
	lookups *readers // of callers, that cost about as much as they return
	scans   *readers // of callers, that may cost more

	walPath    string
	shrinking  atomic.Bool
	background sync.WaitGroup

	config store.Config
	closed chan struct{}
	close  func() error
}

// newBackend opens a file, and returns the format that it found there too.
func newBackend(ctx context.Context, path string, config store.Config) (_ *backend, found int, err error) {
	dsn, err := locate(path, config)
	if err != nil {
		return nil, 0, err
	}
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, 0, err
	}
	var conn *sql.Conn
	if err := whileBusy(ctx, func() error { conn, err = db.Conn(ctx); return err }); err != nil {
		return nil, 0, errors.Join(err, db.Close())
	}

	b := &backend{closed: make(chan struct{}), config: config}
	b.writer = &writer{session: newSession(conn), closed: b.closed, readOnly: config.ReadOnly, committed: b.noteWALSize}
	b.enqueues = b.newCommitter()
	// SQLite runs on the goroutine that calls it, so scans get only half of the
	// processors, and leave the rest to workers.
	scans := min(max(runtime.GOMAXPROCS(0)/2, 1), 4)
	b.polls, b.lookups, b.scans = newReaders(db, 3, b.closed), newReaders(db, 2, b.closed), newReaders(db, scans, b.closed)
	db.SetMaxIdleConns(8)
	b.close = sync.OnceValue(func() error {
		close(b.closed)
		_ = b.writer.acquire(context.Background(), heartbeat) // fails only if its context ends
		b.writer.release()                                    // all later turns find the store closed
		b.background.Wait()
		return errors.Join(b.polls.close(), b.lookups.close(), b.scans.close(), b.writer.close(), conn.Close(), db.Close())
	})
	if err = b.setUp(ctx); err == nil {
		found, err = b.migrate(ctx)
	}
	if err != nil {
		return nil, 0, errors.Join(err, b.close())
	}
	return b, found, nil
}

// setUp readies the writer's connection, and changes nothing in the file.
func (b *backend) setUp(ctx context.Context) error {
	const (
		noWaiting = `PRAGMA busy_timeout = 0` // whileBusy does the waiting
		// Room for a claim that touches a page of the index for each of many tenants: 8 MiB
		// of cache, 8 MiB of log between checkpoints, and no temporary file for the pages
		// that a statement may have to restore.
		settings = `PRAGMA cache_size = -8192; PRAGMA wal_autocheckpoint = 2048; PRAGMA temp_store = MEMORY`
		// SQLite has resolved any links in the path.
		walPath = `SELECT file || '-wal' FROM pragma_database_list WHERE name = 'main'`
	)
	if err := b.writer.exec(noWaiting, nil); err != nil {
		return err
	}
	return whileBusy(ctx, func() error { return cmp.Or(b.writer.exec(settings, nil), b.writer.get(walPath, nil, &b.walPath)) })
}

func (b *backend) Now(context.Context) (time.Time, error) {
	if isClosed(b.closed) {
		return time.Time{}, store.ErrClosed
	}
	return now(), nil
}

// now is the database's clock: the one that every process on the machine shares.
func now() time.Time { return time.Now().Truncate(time.Microsecond).UTC() }
