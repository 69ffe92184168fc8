package durable_test

import (
	"context"
	"crypto/rand"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

func TestPostgresWorkerCatchesUpAfterItsConnectionsAreCut(t *testing.T) {
	t.Parallel()
	db, name := postgresDatabase(t), rand.Text()
	q := database{t, pgtest.With(db.address, "application_name="+name)}.queue()
	runs := q.intercept("k")
	q.start()
	q.flush()
	client := db.queue()
	db.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '` + name + `'`)
	id := client.add(durable.Job{Kind: "k"})
	receive(t, runs).result <- nil
	client.await(id, durable.Done)
}

// A wire is a connection that can die without a word, as in a failover.
type wire struct {
	net.Conn
	dead atomic.Bool
}

func (w *wire) Write(p []byte) (int, error) {
	if w.dead.Load() {
		return len(p), nil
	}
	return w.Conn.Write(p)
}

func TestPostgresHeartbeatGetsPastConnectionsThatDiedSilently(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	config, err := pgxpool.ParseConfig(db.address)
	check(t, err)
	dial, wires := config.ConnConfig.DialFunc, make(chan *wire, 100)
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		w := &wire{Conn: conn}
		wires <- w
		return w, nil
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	check(t, err)
	defer pool.Close()
	s, err := postgres.New(t.Context(), pool)
	check(t, err)
	defer s.Close()
	backend, _ := store.Unseal(s)
	renew := func(within time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		_, err := backend.Renew(ctx, []int64{1}, time.Hour)
		return err
	}

	const conns = 5
	for _, stuck := range []int{1, conns} {
		// Calls that wait for a lock have a connection each.
		var calls sync.WaitGroup
		tx := db.begin(nil)
		check(t, tx.exec(`LOCK tock_leases`))
		for range conns {
			calls.Go(func() { _ = renew(patience) })
		}
		eventually(t, "every call waits", func() bool {
			var n int
			check(t, pool.QueryRow(t.Context(), `SELECT count(*) FROM pg_locks WHERE relation = 'tock_leases'::regclass AND NOT granted`).Scan(&n))
			return n == conns
		})
		check(t, tx.commit())
		calls.Wait()

		pool.Reset()
		for len(wires) > 0 {
			w := <-wires
			w.dead.Store(true)
			defer w.Close()
		}
		for range stuck {
			calls.Go(func() { _ = renew(200 * time.Millisecond) })
		}
		calls.Wait()
		check(t, renew(12*time.Second)) // pgx waits 15 s for a dead connection to close
	}
}

func TestPostgresLeavesAReadOnlyServerThatStaysUpBesideThePrimary(t *testing.T) {
	t.Parallel()
	first := pgtest.Private(t)
	database{t, first.URL()}.open()
	second := pgtest.Standby(t, first)
	proxy := pgtest.NewProxy(t, second.URL())
	db := database{t, proxy.URL()}
	client, worker := db.queue(), db.queue(quiet)
	worker.Handle("k", succeed)
	worker.start()

	// The very first call has to succeed, and the worker has to hear of it without a poll.
	worksOn := func(primary *pgtest.Server) {
		t.Helper()
		proxy.Route(primary.URL())
		direct := database{t, primary.URL()}.queue()
		direct.await(client.add(durable.Job{Kind: "k"}), durable.Done)
		direct.await(direct.add(durable.Job{Kind: "k"}), durable.Done)
	}
	mentions(t, errorOf(client.Enqueue(t.Context(), durable.Job{Kind: "k"})), "read-only")
	worksOn(first)

	// A failover that fences off the old primary, where the worker is still listening.
	old, promoted := database{t, first.URL()}, database{t, second.URL()}
	pgAwait(promoted, `count(*) = 2 FROM tock_jobs WHERE state = 'done'`)
	equal(t, "jobs done", worker.kind("k").Done, 2) // which leaves a connection for its next call
	check(t, second.Promote())
	pgRun(old, `ALTER SYSTEM SET default_transaction_read_only = on`, `SELECT pg_reload_conf()`)
	pgAwait(old, `current_setting('transaction_read_only')::boolean`)
	proxy.Route(second.URL())
	worker.await(worker.add(durable.Job{Kind: "k"}), durable.Done)
	worksOn(second)
}

func TestPostgresIdleWorkerFindsTheNewPrimaryByItself(t *testing.T) {
	t.Parallel()
	old, promoted := pgPrivate(t), postgresDatabase(t)
	// Two servers with the same empty queue stand for a primary and its standby.
	schema := pgValue[string](promoted, `SELECT current_schema()`)
	pgRun(old, `CREATE SCHEMA `+schema)
	old.address = pgtest.With(old.address, "search_path="+schema)
	client, proxy := promoted.queue(), pgtest.NewProxy(t, old.address)
	worker := database{t, proxy.URL()}.queue(durable.WithLease(time.Second), durable.WithMaxCrashes(1000), quiet)
	worker.Handle("k", succeed)
	worker.start()
	pgAwait(old, `count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%'`)

	proxy.Route(promoted.address)
	pgRun(old, `ALTER SYSTEM SET default_transaction_read_only = on`, `SELECT pg_reload_conf()`)
	client.await(client.add(durable.Job{Kind: "k"}), durable.Done)
}

func TestPostgresSilentServerHoldsUpNeitherRunNorClose(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	proxy := pgtest.NewProxy(t, db.address)
	s := database{t, proxy.URL()}.open()
	q := db.queueOn(s, quiet)
	runs := q.intercept("k")
	stop := q.start()
	q.add(durable.Job{Kind: "k"})
	r := receive(t, runs)

	proxy.Silence()
	r.result <- nil
	calls := make(chan error, 2) // without deadlines
	go func() { calls <- errorOf(q.Enqueue(context.Background(), durable.Job{Kind: "k"})) }()
	go func() { calls <- errorOf(q.Stats(context.Background())) }()
	mentions(t, stop(), "1 with outcomes that could not be stored")

	// Left to itself, pgx gives each of Run's connections 15 s to close, and waits for
	// the calls for ever.
	began := time.Now()
	check(t, s.Close())
	if took := time.Since(began); took > 12*time.Second {
		t.Errorf("Close took %v", took)
	}
	is(t, receive(t, calls), durable.ErrClosed)
	is(t, receive(t, calls), durable.ErrClosed)
}
