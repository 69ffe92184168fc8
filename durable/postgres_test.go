package durable_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

// pgValue returns the one value that a query selects, on a connection of its own.
func pgValue[T any](db database, query string) (value T) {
	db.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, db.address)
	check(db.T, err)
	defer conn.Close(ctx)
	check(db.T, conn.QueryRow(ctx, query).Scan(&value))
	return value
}

// pgAwait waits until a condition holds in the database.
func pgAwait(db database, condition string) {
	db.Helper()
	eventually(db.T, condition, func() bool { return pgValue[bool](db, `SELECT `+condition) })
}

// pgRun runs statements one by one, outside a transaction.
func pgRun(db database, statements ...string) {
	db.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, db.address)
	check(db.T, err)
	defer conn.Close(ctx)
	for _, statement := range statements {
		check(db.T, errorOf(conn.Exec(ctx, statement)))
	}
}

// pgPrivate returns a database on a server of its own, for a test that holds a
// snapshot, waits for those of others, or changes the server.
func pgPrivate(t *testing.T, settings ...string) database {
	return database{t, pgtest.Private(t, settings...).URL()}
}

func TestPostgresOpenTransactionOnARunningKeyHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	s, q := db.open(), db.queue()
	runs := q.intercept("k")
	q.start()
	for _, commit := range []bool{true, false} {
		id := q.add(keyed("old"))
		r := receive(t, runs)
		tx := db.begin(s)
		_, err := tx.enqueue(keyed("new"))
		check(t, err)
		r.result <- errBoom
		q.flush()
		equal(t, "state during the transaction", q.get(id).State, durable.Running)

		end, want := tx.rollback, "old"
		if commit {
			end, want = tx.commit, "new"
		}
		check(t, end())
		r = receive(t, runs)
		equal(t, "payload", string(r.Payload), want)
		r.result <- nil
		q.awaitIdle()
	}
}

func TestPostgresWorkerNeedsNothingFromTheCallersPool(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	pool, err := pgxpool.New(t.Context(), pgtest.With(db.address, "pool_max_conns=1"))
	check(t, err)
	defer pool.Close()
	s, err := postgres.New(t.Context(), pool)
	check(t, err)
	only, err := pool.Acquire(t.Context())
	check(t, err)
	defer only.Release()

	q, client := db.queueOn(s), db.queue()
	q.Handle("k", succeed)
	stop := q.start()
	client.await(client.add(durable.Job{Kind: "k"}), durable.Done)
	check(t, stop())
	check(t, s.Close())
	check(t, only.Ping(t.Context()))
}
