package durable_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver "pgx"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

// pgBeginSQL is [database.begin] through package database/sql.
func pgBeginSQL(db database, s durable.Store) transaction {
	db.Helper()
	pool, err := sql.Open("pgx", db.address)
	check(db.T, err)
	db.Cleanup(func() { pool.Close() })
	ctx, pg := db.Context(), s.(*postgres.Store)
	tx, err := pool.BeginTx(ctx, nil)
	check(db.T, err)
	return transaction{
		exec:    func(statement string) error { return errorOf(tx.ExecContext(ctx, statement)) },
		enqueue: func(jobs ...durable.Job) ([]int64, error) { return pg.EnqueueSQL(ctx, tx, jobs...) },
		cancel: func(kind, key string, scope ...durable.Scope) (bool, error) {
			return pg.CancelSQL(ctx, tx, kind, key, scope...)
		},
		complete: func(ctx context.Context) error { return pg.CompleteSQL(ctx, tx) },
		repeat:   func(name, spec string, job durable.Job) error { return pg.RepeatSQL(ctx, tx, name, spec, job) },
		unrepeat: func(name string) error { return pg.UnrepeatSQL(ctx, tx, name) },
		commit:   tx.Commit,
		rollback: tx.Rollback,
	}
}

type pgBegin func(database, durable.Store) transaction

// pgInEachTransaction runs a test with transactions of pgx and of database/sql.
func pgInEachTransaction(t *testing.T, test func(*testing.T, database, pgBegin)) {
	t.Parallel()
	for name, begin := range map[string]pgBegin{"pgx": database.begin, "sql": pgBeginSQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, postgresDatabase(t), begin)
		})
	}
}

func TestPostgresTransactionEnqueuesAndCancelsOnlyIfItCommits(t *testing.T) {
	pgInEachTransaction(t, func(t *testing.T, db database, begin pgBegin) {
		s, q := db.open(), db.queue()
		runs := q.intercept("k")
		q.start()
		cart := q.add(durable.Job{Kind: "cart", Key: "ann"})
		order := func() (transaction, int64) {
			tx := begin(db, s)
			for _, want := range []bool{true, false} {
				canceled, err := tx.cancel("cart", "ann")
				check(t, err)
				equal(t, "canceled", canceled, want)
			}
			ids, err := tx.enqueue(durable.Job{Kind: "k"})
			check(t, err)
			equal(t, "jobs during the transaction", q.states(), "waiting")
			return tx, ids[0]
		}
		tx, _ := order()
		check(t, tx.rollback())
		tx, id := order()
		check(t, tx.commit())
		equal(t, "job run", receive(t, runs).ID, id)
		equal(t, "state", q.get(cart).State, durable.Canceled)
	})
}

func TestPostgresTransactionReachesTheStoreWhateverItsSearchPath(t *testing.T) {
	pgInEachTransaction(t, func(t *testing.T, app database, begin pgBegin) {
		name := pgx.Identifier{pgValue[string](app, `SELECT current_schema()`) + ` "Jobs" $1`}.Sanitize()
		pgRun(app, `CREATE SCHEMA `+name)
		t.Cleanup(func() { pgRun(app, `DROP SCHEMA `+name+` CASCADE`) })
		server, _, _ := strings.Cut(app.address, "search_path=")
		db := database{t, server + "search_path=" + url.PathEscape(name)}
		s, q := db.open(), db.queue()
		runs := q.intercept("k")
		q.start()

		reach := func() {
			cart := q.add(durable.Job{Kind: "cart", Key: "ann"})
			tx := begin(app, s)
			ids, err := tx.enqueue(durable.Job{Kind: "k"}, durable.Job{Kind: "cart", Key: "ann", Once: true})
			check(t, err)
			equal(t, "ID of the job that was there", ids[1], cart)
			check(t, errorOf(tx.cancel("cart", "ann")))
			check(t, tx.commit())
			equal(t, "job run", receive(t, runs).ID, ids[0])
			equal(t, "state", q.get(cart).State, durable.Canceled)
		}
		reach()
		other := app.queue() // the application's schema now has a queue as well
		reach()
		equal(t, "jobs in the other queue", len(other.all()), 0)
	})
}

func TestPostgresTransactionKeepsValuesAndItsOwnSettings(t *testing.T) {
	pgInEachTransaction(t, func(t *testing.T, db database, begin pgBegin) {
		s, q := db.open(), db.queue()
		for _, mode := range pgQueryModes {
			db.exec(`DELETE FROM tock_jobs`)
			tx := begin(database{t, pgtest.With(db.address, "default_query_exec_mode="+mode+"&"+pgOddSettings)}, s)
			check(t, tx.exec(`SET LOCAL enable_sort = off; CREATE TEMPORARY TABLE before AS SELECT name, current_setting(name) AS setting FROM pg_settings`))
			jobs := pgAwkwardJobs()
			ids, err := tx.enqueue(jobs...)
			check(t, err)
			once := durable.Job{Kind: "k", Key: "once", Once: true}
			check(t, errorOf(tx.enqueue(durable.Job{Kind: "k"}, keyed("a"), keyed("b"), once, once)))
			check(t, errorOf(tx.cancel("k", "once")))
			check(t, tx.exec(`DO $$ DECLARE changed text; BEGIN
				SELECT name INTO changed FROM before WHERE setting <> current_setting(name);
				ASSERT changed IS NULL, changed || ' was changed';
			END $$`))
			check(t, tx.commit())
			for i, id := range ids {
				if got := q.get(id).Job; !reflect.DeepEqual(got, jobs[i]) {
					t.Errorf("%s: enqueued %+v, stored %+v", mode, jobs[i], got)
				}
			}
			equal(t, mode+": jobs", len(q.all()), len(jobs)+3)
		}
	})
}

func TestPostgresTransactionSurvivesAnInvalidJobButCommitsNoHalfBatch(t *testing.T) {
	pgInEachTransaction(t, func(t *testing.T, db database, begin pgBegin) {
		s, q := db.open(), db.queue()
		tx := begin(db, s)
		mentions(t, errorOf(tx.enqueue(durable.Job{Kind: "k"}, durable.Job{})), "empty kind")
		mentions(t, errorOf(tx.cancel("k", "")), "empty key")
		check(t, errorOf(tx.enqueue(durable.Job{Kind: "k"})))
		check(t, tx.commit())
		if errorOf(tx.enqueue(durable.Job{Kind: "k"})) == nil {
			t.Error("a transaction that had ended took a job")
		}

		db.exec(`ALTER TABLE tock_jobs ADD CONSTRAINT sabotage CHECK (key = '')`)
		tx = begin(db, s)
		mentions(t, errorOf(tx.enqueue(durable.Job{Kind: "k"}, keyed("refused"))), "sabotage")
		if tx.commit() == nil {
			t.Error("the transaction committed after an error")
		}
		equal(t, "jobs", len(q.all()), 1)

		tx = begin(db, s)
		check(t, s.Close())
		is(t, errorOf(tx.enqueue(durable.Job{Kind: "k"})), durable.ErrClosed)
		is(t, errorOf(tx.cancel("k", "key")), durable.ErrClosed)
		check(t, tx.rollback())
	})
}

func TestPostgresNilTransactionPanics(t *testing.T) {
	t.Parallel()
	s := postgresDatabase(t).open().(*postgres.Store)
	panics(t, "nil transaction", func() { _, _ = s.EnqueueTx(t.Context(), nil) })
	panics(t, "nil transaction", func() { _, _ = s.CancelSQL(t.Context(), nil, "k", "key") })
}

func TestPostgresTransactionsCommitSideBySideOnlyWithoutNotify(t *testing.T) {
	t.Parallel()
	// A commit that waits for this standby is slow until the test cancels the wait.
	db := pgPrivate(t, "synchronous_standby_names=absent", "synchronous_commit=local")
	const transactions = 4
	commitAll := func(s durable.Store, atOnce int) {
		var commits sync.WaitGroup
		for range transactions {
			tx := db.begin(s)
			check(t, tx.exec(`SET LOCAL synchronous_commit = on`))
			check(t, errorOf(tx.enqueue(durable.Job{Kind: "k"})))
			commits.Go(func() {
				if err := tx.commit(); err != nil {
					t.Error(err)
				}
			})
		}
		pgAwait(db, fmt.Sprintf(`count(*) FILTER (WHERE wait_event = 'SyncRep') = %d AND count(*) FILTER (WHERE wait_event_type = 'Lock') = %d
			FROM pg_stat_activity`, atOnce, transactions-atOnce))
		pgAwait(db, `count(CASE wait_event WHEN 'SyncRep' THEN pg_cancel_backend(pid) END) = 0 AND count(backend_xid) = 0 FROM pg_stat_activity`)
		commits.Wait()
	}
	commitAll(db.open(durable.WithoutNotify()), transactions)
	commitAll(db.open(), 1)
	equal(t, "jobs", len(db.queue().all()), 2*transactions)
}

func TestPostgresConcurrentEnqueuesShareCommits(t *testing.T) {
	t.Parallel()
	const calls = 200
	db := postgresDatabase(t)
	q := db.queue()
	tx := db.begin(nil)
	check(t, tx.exec(`LOCK tock_jobs`))
	var started, callers sync.WaitGroup
	started.Add(calls)
	for range calls {
		callers.Go(func() {
			started.Done()
			if _, err := q.Enqueue(context.Background(), durable.Job{Kind: "k"}); err != nil {
				t.Error(err)
			}
		})
	}
	started.Wait()
	pgAwait(db, `count(*) > 0 FROM pg_locks WHERE relation = 'tock_jobs'::regclass AND NOT granted`)
	check(t, tx.commit())
	callers.Wait()
	equal(t, "jobs", q.stats().Store.Waiting, calls)
	if commits := pgValue[int](db, `SELECT count(DISTINCT xmin::text) FROM tock_jobs`); commits > calls/10 {
		t.Errorf("%d calls took %d commits", calls, commits)
	}
}
