package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tocklib/tock/durable/internal/store"
)

// SQLite has no queue for its write lock: a connection that finds it taken tries
// again later, and would never get it from a process that writes without pause.
// So a writer that has been busy for long leaves a gap, in which every other
// process that is waiting makes at least one try.
const (
	retryWithin = time.Millisecond
	gap         = 2 * time.Millisecond
	// lockWait is how long a call waits for another connection's lock, unless its
	// context ends first.
	lockWait = 30 * time.Second
)

// longestBusy is for how long the writer may have been busy when a transaction
// begins without a gap.
var longestBusy = [priorities]time.Duration{
	heartbeat: time.Second,
	claiming:  100 * time.Millisecond,
	worker:    100 * time.Millisecond,
	caller:    25 * time.Millisecond,
}

var errReadOnly = errors.New("the store was opened with ReadOnly")

// A writer is the connection that makes all of a store's changes.
type writer struct {
	priorityLock
	closed    <-chan struct{}
	readOnly  bool
	committed func() // called after each commit, within its turn

	// For the holder of the turn.
	*session
	inWAL              bool  // the file is known to be in WAL mode
	unsynced           bool  // PRAGMA synchronous is NORMAL, not FULL
	checkedVersion     int64 // the data version at which the statistics were last checked
	busySince, lastEnd time.Time
}

// take waits for a turn, which the caller must release unless there is an error.
func (w *writer) take(ctx context.Context, p priority) error {
	if err := w.acquire(ctx, p); err != nil {
		return err
	}
	if isClosed(w.closed) {
		w.release()
		return store.ErrClosed
	}
	return nil
}

// write runs f in a transaction that has the write lock from its start, so no
// statement in it can find the database busy. It returns once the commit is on disk.
func (w *writer) write(ctx context.Context, p priority, f func(*session) error) error {
	return w.transact(ctx, p, false, f)
}

// writeUnsynced is like write, but returns once the operating system has the
// commit. That outlasts the process. A power cut undoes it, whole, unless a later
// commit has been synced.
//
// It is for what workers would do again. A power cut ends every worker of the
// file, so leases mean nothing after it, and a job whose claim it undoes is where
// it would be put back to. It is not for storing jobs: an ID that a handler has
// seen could be given out again.
func (w *writer) writeUnsynced(ctx context.Context, p priority, f func(*session) error) error {
	return w.transact(ctx, p, true, f)
}

func (w *writer) transact(ctx context.Context, p priority, unsynced bool, f func(*session) error) error {
	if w.readOnly {
		return errReadOnly
	}
	if err := w.take(ctx, p); err != nil {
		return err
	}
	defer w.release()
	w.leaveGap(p)
	defer func() { w.lastEnd = time.Now() }()

	err := whileBusy(ctx, func() error {
		if isClosed(w.closed) {
			return store.ErrClosed
		}
		if err := cmp.Or(w.useWAL(), w.setUnsynced(unsynced)); err != nil {
			return err
		}
		return w.exec(`BEGIN IMMEDIATE`, nil)
	})
	if err != nil {
		return err
	}
	version, err := w.checkStatistics()
	if err == nil {
		err = f(w.session)
	}
	if err == nil {
		err = w.exec(`COMMIT`, nil)
	}
	if err != nil {
		_ = w.exec(`ROLLBACK`, nil) // fails if SQLite has already rolled back
		return err
	}
	w.checkedVersion = version
	w.committed()
	return nil
}

// useWAL puts the file in WAL mode. That changes the file, so it waits for the first write.
func (w *writer) useWAL() error {
	if w.inWAL {
		return nil
	}
	var mode string
	err := w.get(`PRAGMA journal_mode = WAL`, nil, &mode)
	if w.inWAL = mode == "wal"; err == nil && !w.inWAL {
		return fmt.Errorf("cannot change the journal mode from %s to WAL", mode)
	}
	return err
}

func (w *writer) setUnsynced(unsynced bool) error {
	if unsynced == w.unsynced {
		return nil
	}
	pragma := `PRAGMA synchronous = FULL`
	if unsynced {
		pragma = `PRAGMA synchronous = NORMAL`
	}
	err := w.exec(pragma, nil)
	w.unsynced = unsynced || err != nil // when in doubt, set it again before a commit that needs it
	return err
}

// leaveGap pauses if the writer has been busy for too long.
func (w *writer) leaveGap(p priority) {
	idle := time.Since(w.lastEnd)
	if idle < gap && time.Since(w.busySince) < longestBusy[p] {
		return
	}
	time.Sleep(gap - idle)
	w.busySince = time.Now()
}

// whileBusy calls f until the database is not locked. SQLite's own handler
// backs off to 100 ms between tries, which makes jobs late and starves beside a
// busy writer.
func whileBusy(ctx context.Context, f func() error) error {
	for start := time.Now(); ; time.Sleep(rand.N(retryWithin)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := f()
		if code(err)&0xff != sqlite3.SQLITE_BUSY {
			return err
		}
		if time.Since(start) > lockWait {
			return fmt.Errorf("after %v: %w", lockWait, err)
		}
	}
}

// code returns SQLite's extended result code for err, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
