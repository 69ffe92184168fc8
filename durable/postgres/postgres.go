// Package postgres keeps a durable queue in PostgreSQL, for any number of
// workers on any number of machines.
//
// The queue's tables, all named tock_*, are found through the connection's
// search_path as the store is opened, and made in its first schema. Workers hear
// of new jobs through LISTEN. Behind a pooler in transaction mode, use
// [durable.PollOnly].
package postgres

import (
	"context"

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
	poolConfig, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, wrap("open", err)
	}
	users, err := newPool(ctx, poolConfig)
	if err != nil {
		return nil, wrap("open", err)
	}
	return newStore(ctx, users, config)
}

// New returns a store in pool's database. It creates or upgrades the queue's
// tables, under a lock so that replicas can start together, and refuses a
// schema from a newer release.
//
// An upgrade runs beside the workers of the release before. It waits for open
// transactions, and on a large queue it builds indexes, so it can take a while.
// If ctx ends first, the next call carries on with it.
//
// Each running queue makes up to twelve more connections with pool's settings, so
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
	db, err := newBackend(ctx, users, config)
	if err != nil {
		return nil, wrap("open", err)
	}
	return &Store{handle: store.Seal(db, config), db: db}, nil
}

// Close closes the store's connections, but not a pool that was given to [New].
// It does not wait for a server that has gone silent. Call it once
// [durable.Queue.Run] has returned; later calls fail with [durable.ErrClosed].
func (s *Store) Close() error {
	s.db.close()
	return nil
}
