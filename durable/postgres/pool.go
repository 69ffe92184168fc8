package postgres

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable/internal/store"
)

// closeTimeout is how long connections have to say goodbye to the server before
// their sockets are closed. By itself pgx waits 15 s for a server that is silent.
const closeTimeout = 100 * time.Millisecond

// A pool runs the store's transactions, and replaces its connections when they
// lead to the wrong server or to none.
type pool struct {
	conns     *pgxpool.Pool
	namespace *namespace
	readOnly  bool
	sibling   *pool // the store's other pool, which leads to the same server

	base     []setting
	settings atomic.Pointer[poolSettings]

	// resetOnTimeout is set if a call that runs out of time casts doubt on all
	// the connections. It does not where users choose the deadlines.
	resetOnTimeout bool

	mu         sync.Mutex
	generation context.Context // ends at the next reset
	markReset  context.CancelFunc

	open         context.Context // ends at close
	markClosed   context.CancelFunc
	closeSockets context.CancelFunc // nil if conns is the application's
}

// borrowPool returns a pool on connections that it does not close.
func borrowPool(conns *pgxpool.Pool) *pool {
	p := &pool{conns: conns, namespace: new(namespace), base: baseSettings(conns.Config().ConnConfig.DefaultQueryExecMode)}
	p.setIdleTimeout(maxIdle)
	p.open, p.markClosed = context.WithCancel(context.Background())
	p.generation, p.markReset = context.WithCancel(context.Background())
	return p
}

// connect returns a pool with connections of its own to the database at url.
func connect(ctx context.Context, url string) (*pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	return newPool(ctx, config)
}

// newPool returns a pool with connections of its own. It changes config.
func newPool(ctx context.Context, config *pgxpool.Config) (*pool, error) {
	config.PingTimeout = cmp.Or(config.PingTimeout, 2*time.Second)
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 10*time.Second)
	sockets, closeSockets := context.WithCancel(context.Background())
	beforeConnect := config.BeforeConnect
	config.BeforeConnect = func(ctx context.Context, c *pgx.ConnConfig) (err error) {
		if beforeConnect != nil {
			err = beforeConnect(ctx, c)
		}
		c.DialFunc = dialUntil(sockets, c.DialFunc)
		return err
	}
	conns, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		closeSockets()
		return nil, err
	}
	p := borrowPool(conns)
	p.closeSockets = closeSockets
	return p, nil
}

// newWorkerPool returns the pool of running queues. It is made so that a
// heartbeat gets through soon after a failover or a firewall has cut all its
// connections without a word.
func newWorkerPool(ctx context.Context, config *pgxpool.Config) (*pool, error) {
	// Each loop of a queue makes one call at a time, and that is the real limit.
	// The pool's own must be out of reach: a dead connection counts against it for
	// 15 s after it was given up.
	config.MinConns, config.MinIdleConns, config.MaxConns = 0, 0, 256
	config.ConnConfig.OnNotification = nil // a handler would take them from Watch
	p, err := newPool(ctx, config)
	if err != nil {
		return nil, err
	}
	p.base = append(p.base, noTimeouts...)
	p.setIdleTimeout(maxIdle)
	p.resetOnTimeout = true
	return p, nil
}

// poolSettings is the first statement of each of a pool's transactions.
type poolSettings struct {
	statement
	idle time.Duration
}

func (p *pool) setIdleTimeout(idle time.Duration) {
	p.settings.Store(&poolSettings{command(setLocal(append(slices.Clip(p.base), idleTimeout(idle))...)), idle})
}

// expectLease has the server end a transaction of this pool once the process has been
// frozen in it for about as long as that lease.
func (p *pool) expectLease(lease time.Duration) {
	if idle := min(max(lease, minIdle), maxIdle); idle != p.settings.Load().idle {
		p.setIdleTimeout(idle)
	}
}

func (p *pool) close() {
	p.markClosed()
	if p.closeSockets == nil {
		return
	}
	timer := time.AfterFunc(closeTimeout, p.closeSockets)
	p.conns.Close()
	timer.Stop()
	p.closeSockets()
}

// dialUntil returns a dial whose attempts and sockets all end when life does.
func dialUntil(life context.Context, dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if life.Err() != nil {
			return nil, net.ErrClosed
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return socket{conn, context.AfterFunc(life, func() { conn.Close() })}, nil
	}
}

type socket struct {
	net.Conn
	unregister func() bool
}

func (s socket) Close() error {
	s.unregister()
	return s.Conn.Close()
}

// pipeline runs statements as one transaction, in one round trip. What they
// return counts only if pipeline succeeds.
func (p *pool) pipeline(ctx context.Context, statements ...statement) error {
	return p.transact(ctx, func(tx *transaction) error { return tx.commit(ctx, statements...) })
}

// transact runs f in a transaction, and commits that unless f fails or has done
// so. If the server refuses f's first write, f runs once more.
func (p *pool) transact(ctx context.Context, f func(*transaction) error) error {
	if p.open.Err() != nil {
		return store.ErrClosed
	}
	err := p.try(ctx, f)
	if hasCode(err, readOnly) && !p.readOnly {
		// After a failover the old primary may stay up, as a standby. Its connections
		// look healthy, and only new ones reach the new primary.
		p.reset()
		p.sibling.reset()
		err = p.try(ctx, f)
	}
	deadline, bounded := ctx.Deadline()
	switch {
	case err == nil:
	case p.open.Err() != nil:
		return store.ErrClosed
	case p.resetOnTimeout && bounded && time.Until(deadline) <= 0:
		p.reset()
	}
	return withCure(err)
}

func (p *pool) try(ctx context.Context, f func(*transaction) error) error {
	conn, err := p.conns.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	tx := &transaction{pool: p, conn: conn.Conn()}
	if err = f(tx); err == nil && tx.isOpen() {
		err = tx.commit(ctx)
	}
	if err != nil && tx.isOpen() {
		_, _ = conn.Exec(ctx, `ROLLBACK`) // if it fails, the pool closes the connection
	}
	return err
}

// reset replaces all connections, each once it is no longer in use.
func (p *pool) reset() {
	p.conns.Reset()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.markReset()
	p.generation, p.markReset = context.WithCancel(context.Background())
}

// untilReset returns a context that ends when the connections are next replaced.
func (p *pool) untilReset() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.generation
}
