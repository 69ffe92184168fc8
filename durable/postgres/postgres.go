// Package postgres keeps a durable queue in PostgreSQL, for any number of
// workers on any number of machines.
//
// The queue's tables, all named tock_*, are found through the connection's
// search_path as the store is opened, and made in its first schema. Workers hear
// of new jobs through LISTEN. Behind a pooler in transaction mode they poll instead.
//
// [Open] creates and upgrades the tables. A team that deploys its schema as a step of
// its own uses [Schema] or [Migrate], and opens the store with [durable.MustExist].
package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

type handle = store.Handle

// A Store is a [durable.Store] in a PostgreSQL database. It is safe for
// concurrent use.
type Store struct {
	handle
	db *backend
}

// Open connects to the database at url, which is anything that
// [pgxpool.ParseConfig] takes, and is otherwise like [New].
func Open(ctx context.Context, url string, opts ...durable.StoreOption) (*Store, error) {
	config := store.Configure(opts)
	users, err := connect(ctx, url)
	if err != nil {
		return nil, wrap("open", err)
	}
	return newStore(ctx, users, config)
}

// New returns a store in pool's database. It creates or upgrades the queue's
// tables, under a lock so that replicas can start together, and refuses a
// schema from a newer release.
//
// Stop the processes of an earlier release before an upgrade. It is one transaction,
// which locks the tables and rebuilds their indexes, so on a large queue it takes a
// while. If it is cut short, it has changed nothing.
//
// Each running queue makes up to fifteen more connections with pool's settings, so
// that handlers which exhaust the pool cannot hold up their own heartbeat. If
// pool's connections turn out to be read-only, as after a failover, the store
// resets the pool.
func New(ctx context.Context, pool *pgxpool.Pool, opts ...durable.StoreOption) (*Store, error) {
	if pool == nil {
		panic("postgres: nil pool")
	}
	config := store.Configure(opts)
	return newStore(ctx, borrowPool(pool), config)
}

func newStore(ctx context.Context, users *pool, config store.Config) (*Store, error) {
	db, _, err := newBackend(ctx, users, config)
	if err != nil {
		return nil, wrap("open", err)
	}
	return &Store{handle: store.Seal(db, config), db: db}, nil
}

// Migrate creates or upgrades the queue at url as [Open] does, and returns the format that
// it had and the one that it now has. Format 0 is no queue.
func Migrate(ctx context.Context, url string) (from, to int, err error) {
	users, err := connect(ctx, url)
	if err != nil {
		return 0, 0, wrap("migrate", err)
	}
	db, from, err := newBackend(ctx, users, store.Configure[durable.StoreOption](nil))
	if err != nil {
		return 0, 0, wrap("migrate", err)
	}
	db.close()
	return from, store.Format, nil
}

// Close closes the store's connections, but not a pool that was given to [New].
// It does not wait for a server that has gone silent. Call it once
// [durable.Queue.Run] has returned; later calls fail with [durable.ErrClosed].
func (s *Store) Close() error {
	s.db.close()
	return nil
}

// wrap says what was being done when err, if any, occurred.
func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("postgres: %s: %w", doing, err)
}
