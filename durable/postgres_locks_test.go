package durable_test

// These tests are about what an open transaction, or a frozen process, can hold up.

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
	"github.com/tocklib/tock/sched"
)

// pgKeys returns n jobs of the kind "k" with distinct keys, spread over some tenants.
func pgKeys(n, tenants int) []durable.Job {
	jobs := make([]durable.Job, n)
	for i := range jobs {
		jobs[i] = durable.Job{Kind: "k", Key: fmt.Sprintf("%06d", i), Due: time.Unix(1, 0)}
		if tenants > 0 {
			jobs[i].Tenant = fmt.Sprint(i % tenants)
		}
	}
	return jobs
}

// pgAwaitWaiter waits until a transaction on the queue's jobs waits for another.
func pgAwaitWaiter(db database) {
	db.Helper()
	pgAwait(db, `count(*) > 0 FROM pg_locks WHERE NOT granted AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'tock_jobs'::regclass)`)
}

func TestPostgresOpenTransactionOnManyWaitingKeysHoldsUpOnlyThose(t *testing.T) {
	t.Parallel()
	const locked, claims = 1500, 20
	for _, tenants := range []int{0, 1, locked} {
		t.Run(fmt.Sprint(tenants, " tenants"), func(t *testing.T) {
			t.Parallel()
			db := postgresDatabase(t)
			trace, s := pgTraced(db)
			q, jobs := db.queue(), pgKeys(locked, tenants)
			q.addAll(jobs...)
			tx := db.begin(db.open())
			check(t, errorOf(tx.enqueue(jobs...)))

			backend, _ := store.Unseal(s)
			claimer, began := backend.NewClaimer(), time.Now()
			statements := trace.During(func() {
				for range claims {
					id := q.add(durable.Job{Kind: "other"})
					if c := claim(t, claimer, wantOf(10, "k", "other")); len(c.Jobs) != 1 || c.Jobs[0].ID != id {
						t.Fatalf("claimed %d jobs beside the locked ones, want job %d", len(c.Jobs), id)
					}
				}
			})
			// Passing over all of them takes a page each, and the pauses between passes grow.
			passes := len(slices.DeleteFunc(statements, func(s pgtest.Statement) bool { return s.Plan.Pages() < locked }))
			if passes > 8+int(time.Since(began)/(250*time.Millisecond)) {
				t.Errorf("%d claims passed over the locked jobs %d times", claims, passes)
			}

			q.Handle("k", succeed)
			q.start()
			q.await(q.add(durable.Job{Kind: "k", Tenant: jobs[0].Tenant}), durable.Done)
			check(t, tx.rollback())
			eventually(t, "the jobs that were locked are done", func() bool { return q.kind("k").Done == locked+1 })
		})
	}
}

func TestPostgresOpenTransactionOnMoreRunningKeysThanWorkersStopsNoPool(t *testing.T) {
	t.Parallel()
	const workers = 4
	db := postgresDatabase(t)
	q, jobs := db.queue(durable.WithWorkers(workers)), pgKeys(3*workers, 0)
	runs := q.intercept("k")
	q.start()
	tx := db.begin(db.open())
	for jobs := range slices.Chunk(jobs, workers) {
		q.addAll(jobs...)
		var running []run
		for range jobs {
			running = append(running, receive(t, runs))
		}
		check(t, errorOf(tx.enqueue(jobs...)))
		for _, r := range running {
			r.result <- nil
		}
	}
	q.flush()
	check(t, tx.commit())
	for range jobs {
		receive(t, runs).result <- nil
	}
	eventually(t, "all are done", func() bool { return q.kind("k").Done == 2*len(jobs) })
}

func TestPostgresTransactionsOnTheSameKeysNeverDeadlock(t *testing.T) {
	pgInEachTransaction(t, func(t *testing.T, db database, begin pgBegin) {
		s, q := db.open(), db.queue()
		const rounds, keys = 10, 200
		for round := range rounds {
			var both sync.WaitGroup
			for side := range 2 {
				jobs := pgKeys(keys, 3)
				for i := range jobs {
					jobs[i].Kind, jobs[i].Once = fmt.Sprint(round), i%2 == side
				}
				if side == 1 {
					slices.Reverse(jobs)
				}
				tx := begin(db, s)
				both.Go(func() {
					if err := errorOf(tx.enqueue(jobs...)); err != nil {
						t.Error(err)
					}
					if err := tx.commit(); err != nil {
						t.Error(err)
					}
				})
			}
			both.Wait()
		}
		equal(t, "jobs", q.stats().Store.Waiting, rounds*keys)
	})
}

func TestPostgresOnceSeesAJobThatFinishedAfterTheTransactionsSnapshot(t *testing.T) {
	pgInEachTransaction(t, func(t *testing.T, db database, begin pgBegin) {
		s, q := db.open(), db.queue()
		q.Handle("k", succeed)
		for _, level := range []string{"REPEATABLE READ", "SERIALIZABLE"} {
			for _, once := range []bool{true, false} {
				job := durable.Job{Kind: "k", Key: fmt.Sprint(level, once), Tenant: "a", Once: once}
				tx := begin(db, s)
				check(t, tx.exec(`SET TRANSACTION ISOLATION LEVEL `+level+`; SELECT 1`))
				first := q.add(job)
				q.drain()
				job.Once = true
				ids, err := tx.enqueue(job, durable.Job{Kind: "k", Key: job.Key, Tenant: "b", Once: true})
				check(t, err)
				check(t, tx.commit())
				equal(t, "ID", ids[0], first)
				q.drain()
			}
		}
		equal(t, "jobs", len(q.all()), 8)
	})
}

func TestPostgresOnceTakesBackAnInsertThatRaced(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	s, q := db.open(), db.queue()
	// The other job is not seen by the first look, and has finished when the insert goes ahead.
	other := db.begin(s)
	first, err := other.enqueue(keyed("first"))
	check(t, err)
	tx, ids := db.begin(s), make(chan []int64, 1)
	go func() {
		got, err := tx.enqueue(durable.Job{Kind: "k", Key: "key", Once: true})
		if err != nil {
			t.Error(err)
		}
		ids <- got
	}()
	pgAwaitWaiter(db)
	check(t, errorOf(other.cancel("k", "key")))
	check(t, other.commit())
	equal(t, "IDs", fmt.Sprint(receive(t, ids)), fmt.Sprint(first))
	check(t, tx.commit())
	equal(t, "states", q.states(), "canceled")
}

// A freezer stops a store's reading, as when its process is frozen.
type freezer struct {
	after  atomic.Pointer[string] // it freezes once this text is sent
	frozen chan struct{}          // gets a value when it has
	thaw   func()
	thawed chan struct{}
}

type freezingConn struct {
	net.Conn
	*freezer
	waits atomic.Bool
}

func (c *freezingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if text := c.after.Load(); text != nil && strings.Contains(string(p), *text) && c.after.CompareAndSwap(text, nil) {
		c.waits.Store(true)
		c.frozen <- struct{}{}
	}
	return n, err
}

func (c *freezingConn) Read(p []byte) (int, error) {
	if c.waits.Load() {
		<-c.thawed
	}
	return c.Conn.Read(p)
}

// pgFreezable returns a backend that freezes once it has sent a statement with that text.
func pgFreezable(db database, text string) (store.Backend, *freezer) {
	f := &freezer{frozen: make(chan struct{}, 1), thawed: make(chan struct{})}
	f.thaw = sync.OnceFunc(func() { close(f.thawed) })
	config, err := pgxpool.ParseConfig(pgtest.With(db.address, "default_query_exec_mode=exec&sslmode=disable"))
	check(db.T, err)
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return &freezingConn{Conn: conn, freezer: f}, err
	}
	pool, err := pgxpool.NewWithConfig(db.Context(), config)
	check(db.T, err)
	s, err := postgres.New(db.Context(), pool)
	check(db.T, err)
	db.Cleanup(func() {
		f.thaw()
		check(db.T, s.Close())
		pool.Close()
	})
	f.after.Store(&text)
	backend, _ := store.Unseal(s)
	return backend, f
}

func TestPostgresWorkerThatFreezesInAClaimHoldsItsKindForAboutALease(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"at the lock": "FOR UPDATE SKIP LOCKED) locked", "in the take": "state = 'running', lease"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := postgresDatabase(t)
			q := db.queue()
			check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 5}))
			// These are more than the sockets hold.
			q.addMany(3, durable.Job{Kind: "k", Payload: []byte(noise(1 << 20))})
			backend, f := pgFreezable(db, text)
			want := wantOf(5, "k")
			want.Lease = time.Second
			claimed := make(chan error, 1)
			go func() { claimed <- errorOf(backend.NewClaimer().Claim(t.Context(), want)) }()
			receive(t, f.frozen)
			pgAwait(db, `count(*) > 0 FROM pg_locks WHERE relation = 'tock_kinds'::regclass AND mode = 'RowShareLock'`)

			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			check(t, q.SetLimit(ctx, "k", sched.Limit{Running: 4}))
			q.Handle("k", succeed)
			q.start()
			q.awaitIdle()
			f.thaw()
			if receive(t, claimed) == nil {
				t.Error("the frozen claim went on")
			}
		})
	}
}

func TestPostgresRuleWaitsForAClaimThatMissedIt(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(q queue, tenant string) error{
		"pause":        func(q queue, _ string) error { return q.Pause(t.Context(), "k") },
		"hold":         func(q queue, _ string) error { return q.Hold(t.Context(), "k", time.Hour) },
		"tenant pause": func(q queue, tenant string) error { return q.Pause(t.Context(), "k", durable.OfTenant(tenant)) },
		"limit":        func(q queue, _ string) error { return q.SetLimit(t.Context(), "k", sched.Limit{Running: 1}) },
	} {
		for _, tenant := range []string{"", "a"} {
			t.Run(name+" "+tenant, func(t *testing.T) {
				t.Parallel()
				db := postgresDatabase(t)
				q, claimer := db.queue(), db.backend().NewClaimer()
				q.addMany(10, durable.Job{Kind: "k", Tenant: tenant})
				// The claim waits to insert its lease, which is after it has read the rules.
				slow := db.begin(nil)
				check(t, slow.exec(`INSERT INTO tock_leases VALUES (1, now())`))
				claimed, stopped := make(chan error, 1), make(chan error, 1)
				go func() { claimed <- errorOf(claimer.Claim(t.Context(), wantOf(10, "k"))) }()
				pgAwaitWaiter(db)

				go func() { stopped <- stop(q, tenant) }()
				pgAwait(db, `EXISTS (SELECT FROM tock_kinds)`)
				select {
				case err := <-stopped:
					t.Fatalf("the call returned %v while a claim that had missed it was in flight", err)
				case <-time.After(100 * time.Millisecond):
				}
				check(t, slow.rollback())
				check(t, receive(t, stopped))
				equal(t, "jobs running once the call has returned", q.kind("k").Running, 10)
				check(t, receive(t, claimed))
			})
		}
	}
}

func TestPostgresClaimLosesNoTenantThatATransactionIsStillEnqueueingFor(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	s, q := db.open(), db.queue()
	q.Handle("k", succeed)
	job := durable.Job{Kind: "k", Tenant: "a"}
	check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 1, Every: time.Microsecond}, durable.EachTenant()))
	q.add(job)
	tx := db.begin(s)
	ids, err := tx.enqueue(job)
	check(t, err)

	// The open transaction holds up neither the tenant's other jobs nor its rules.
	check(t, q.Pause(t.Context(), "k", durable.OfTenant("a")))
	check(t, q.Resume(t.Context(), "k", durable.OfTenant("a")))
	q.start()
	q.awaitIdle()
	q.flush()
	check(t, tx.commit())
	q.await(ids[0], durable.Done)
}

func TestPostgresTransactionThatDeletesARepeatHoldsUpNoOutcome(t *testing.T) {
	pgInEachTransaction(t, func(t *testing.T, db database, begin pgBegin) {
		s, q := db.open(), db.queue()
		runs := q.intercept("k")
		check(t, q.Repeat(t.Context(), "r", "@every 10ms", keyed("")))
		q.start()
		first := receive(t, runs)
		first.result <- nil
		r := receive(t, runs)
		tx := begin(db, s)
		check(t, tx.unrepeat("r"))
		r.result <- nil
		q.await(r.ID, durable.Done)
		check(t, tx.commit())
		equal(t, "outcomes kept", pgValue[int](db, `SELECT count(*) FROM tock_repeat_outcomes`), 0)
	})
}
