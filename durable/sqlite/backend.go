package sqlite

import (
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
// The application may gather statistics at any moment, and they soon say nothing
// true about a queue. So each statement leaves the planner no choice: it names
// its index, fixes the order of its joins with CROSS JOIN, and looks up rows one
// at a time rather than with IN. statistics.go deals with the one choice that
// remains. A parameter is written with a plus (+?1, ?2+0) where SQLite would plan
// the statement again for each value.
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

	pollOnly bool
	closed   chan struct{}
	close    func() error
}

func newBackend(ctx context.Context, path string, config store.Config) (*backend, error) {
	dsn, err := locate(path, config)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	var conn *sql.Conn
	if err := whileBusy(ctx, func() error { conn, err = db.Conn(ctx); return err }); err != nil {
		return nil, errors.Join(err, db.Close())
	}

	b := &backend{closed: make(chan struct{}), pollOnly: config.PollOnly}
	b.writer = &writer{session: newSession(conn), closed: b.closed, committed: b.noteWALSize}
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
	if err := b.migrate(ctx, config); err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

func (b *backend) Now(context.Context) (time.Time, error) {
	if isClosed(b.closed) {
		return time.Time{}, store.ErrClosed
	}
	return now(), nil
}

// now is the database's clock: the one that every process on the machine shares.
func now() time.Time { return time.Now().Truncate(time.Microsecond).UTC() }
