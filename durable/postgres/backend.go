package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/batch"
	"github.com/tocklib/tock/durable/internal/store"
)

// backend implements [store.Backend].
//
// What a worker does to jobs never waits for a row: it skips locked ones and
// comes back. So neither a user's open transaction nor another worker can hold
// it up or deadlock with it. Its statements lock rows first and then update them
// by ctid, which saves a descent of the primary key. A row that changed after the
// statement began is not visible at its new ctid, and is passed over as a locked
// one is.
type backend struct {
	config  store.Config
	users   *pool // for users' calls
	workers *pool // for Run
	schema  *schema
	channel string // of notifications, whose payload is a kind

	enqueues    *batch.Committer[store.Job, int64]
	lockWaiters chan struct{} // has a value for each call of a user that waits for a lock
	version     version
	changes     changes

	orphans  orphanSearch
	pruned   [len(finalStates)]timeCursor
	upcoming upcomingCursor
}

// waitingState is the state in which a job waits, as an expression on its row.
const waitingState = `CASE WHEN tenant = '' THEN 'waiting' ELSE 'waiting_turn' END`

// newBackend takes over users, and closes it if it fails.
func newBackend(ctx context.Context, users *pool, config store.Config) (*backend, error) {
	workers, err := newWorkerPool(ctx, users.conns.Config())
	if err != nil {
		users.close()
		return nil, err
	}
	users.sibling, workers.sibling = workers, users
	b := &backend{config: config, users: users, workers: workers}
	b.lockWaiters = make(chan struct{}, max(users.conns.Config().MaxConns/2, 1))
	b.version.raising = make(chan struct{}, 1)
	if err := b.migrate(ctx); err != nil {
		b.close()
		return nil, err
	}
	// Channels belong to the database, and their names are short.
	b.channel = fmt.Sprintf("tock_%.8x", sha256.Sum256([]byte(b.schema.name)))
	b.enqueues = b.newCommitter()
	return b, nil
}

func (b *backend) close() {
	var closing sync.WaitGroup
	closing.Go(b.workers.close)
	b.users.close()
	closing.Wait()
}

func (b *backend) Now(ctx context.Context) (now time.Time, err error) {
	err = b.users.pipeline(ctx, readClock(&now))
	return now, err
}

// readClock reads the time at which the transaction began.
func readClock(now *time.Time) statement { return query(`SELECT now()`).into(instant(now)) }
