package durable_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/pgtest"
	"github.com/tocklib/tock/sched"
)

var pgQueryModes = []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"}

// pgOddSettings change how values are written and read, and what transactions see.
var pgOddSettings = strings.Join([]string{
	"bytea_output=escape", "DateStyle=SQL,%20DMY", "IntervalStyle=iso_8601", "timezone=Asia/Kathmandu",
	"array_nulls=off", "transform_null_equals=on", "extra_float_digits=-15", "quote_all_identifiers=on",
	"default_transaction_isolation=serializable", "track_counts=off", "enable_indexscan=off", "enable_nestloop=off",
	"jit=off", // which the two before would otherwise make every statement use
}, "&")

// pgAwkwardJobs have the values that text forms get wrong most easily.
func pgAwkwardJobs() []durable.Job {
	const text = `"{,}\ 'NULL' $1 é tock_jobs`
	return []durable.Job{
		{Kind: "k", Due: time.Date(1, 2, 3, 4, 5, 6, 7000, time.UTC), MaxAttempts: 1},
		{Kind: "k", Key: "NULL", Payload: []byte("NULL"), Due: time.Date(2001, 2, 3, 4, 5, 6, 7000, time.UTC), MaxAttempts: 1},
		{Kind: "k", Key: text, Payload: []byte("\x00\xff\\x00'\\"), Due: time.Unix(1, 1000).UTC(), MaxAttempts: 3, Tenant: text, Meta: map[string]string{text: text}},
	}
}

// pgUseEverything makes each of the store's statements run, and checks what comes back.
func pgUseEverything(db database, s durable.Store) {
	t, ctx := db.T, db.Context()
	var log lockedBuffer
	q := db.queueOn(s, logTo(&log), durable.WithPoll(50*time.Millisecond))
	check(t, q.SetLimit(ctx, "k", sched.Limit{Running: 5, Every: time.Millisecond, Burst: 5}))
	check(t, q.Pause(ctx, "k"))
	jobs := pgAwkwardJobs()
	ids, err := q.Enqueue(ctx, jobs...)
	check(t, err)
	runs := q.intercept("k")
	stop := q.start()
	check(t, q.Resume(ctx, "k"))
	for range jobs {
		r := receive(t, runs)
		want, stored := jobs[slices.Index(ids, r.ID)], q.get(r.ID).Job
		if !reflect.DeepEqual(r.Job, want) || !reflect.DeepEqual(stored, want) {
			t.Errorf("enqueued %+v, ran %+v, stored %+v", want, r.Job, stored)
		}
		r.result <- nil
	}
	for _, id := range ids {
		q.await(id, durable.Done)
	}
	equal(t, "log", log.String(), "")

	once := jobs[2]
	once.Once = true
	equal(t, "ID of a job that was done once", q.add(once), ids[2])
	twice := q.addMany(2, keyed("twice"))
	receive(t, runs).result <- sched.Permanent(fmt.Errorf("\x00%w", errBoom))
	equal(t, "error", q.await(twice[1], durable.Dead).Failures[0].Error, "\x00boom")
	equal(t, "jobs retried", q.retryAll(durable.Filter{Kind: "k"}), 1)
	q.abort(receive(t, runs).ID)
	q.await(twice[1], durable.Canceled)
	check(t, q.Delete(ctx, twice[1]))

	last := durable.Job{Kind: "k", Key: "last", Due: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)}
	equal(t, "due", q.get(q.add(last)).Due, last.Due)
	canceled, err := q.Cancel(ctx, "k", "last")
	check(t, err)
	equal(t, "canceled", canceled, true)
	equal(t, "kind", q.kind("k"), durable.KindInfo{Kind: "k", Done: 3, Canceled: 1, Limit: sched.Limit{Running: 5, Every: time.Millisecond, Burst: 5}})

	pgUseTenantsAndBatches(db, s, q)

	q.Handle("tick", succeed)
	check(t, q.Repeat(ctx, "r", "@every 20ms", durable.Job{Kind: "tick", Key: "tick"}))
	eventually(t, "the repeat has an outcome", func() bool { return pgValue[int](db, `SELECT count(*) FROM tock_repeat_outcomes`) == 1 })
	equal(t, "repeats", len(q.repeats()), 1)
	check(t, q.Unrepeat(ctx, "r"))
	check(t, stop())
	if strings.Contains(log.String(), "cannot") {
		t.Errorf("the store failed:\n%s", log.String())
	}
}

// pgUseTenantsAndBatches is part of [pgUseEverything], whose queue is running.
func pgUseTenantsAndBatches(db database, s durable.Store, q queue) {
	const kind, text = "step", `"{,}\ 'NULL' @kind é`
	t, ctx, tenant := db.T, db.Context(), durable.OfTenant(text)
	runs := q.intercept(kind)
	check(t, q.SetOrdered(ctx, kind, true))
	check(t, q.SetLimit(ctx, kind, sched.Limit{Every: time.Millisecond}, durable.EachTenant()))
	check(t, q.SetLimit(ctx, kind, sched.Limit{Running: 2, Every: time.Microsecond}, tenant))
	check(t, q.Hold(ctx, kind, time.Hour, tenant))
	job := durable.Job{Kind: kind, Tenant: text, Batch: text}
	last, expiring, second := durable.Job{Kind: kind, Tenant: text, After: text}, job, job
	expiring.ExpireAfter, second.Key, second.Payload = time.Microsecond, "second", []byte(noise(64<<10))
	ids := q.addAll(last, second, job, expiring)
	q.await(ids[3], durable.Canceled)
	tenants, err := q.Tenants(ctx, kind)
	check(t, err)
	equal(t, "tenant's jobs", tenants[0].Waiting, 3)
	batch, err := q.Batch(ctx, text)
	check(t, err)
	equal(t, "members", [2]int{batch.Waiting, batch.Canceled}, [2]int{2, 1})
	check(t, q.Resume(ctx, kind, tenant))

	receive(t, runs).result <- errBoom
	r := receive(t, runs)
	equal(t, "job that kept its place", r.ID, ids[1])
	equal(t, "payload", string(r.Payload), string(second.Payload))
	equal(t, "lag", q.kind(kind).Lag, 0)
	tx := db.begin(s)
	check(t, tx.repeat(text, "@yearly", durable.Job{Kind: "never", Payload: []byte("\x00\\")}))
	check(t, tx.repeat(text, "@monthly", durable.Job{Kind: "never"}))
	check(t, tx.unrepeat(text))
	check(t, tx.complete(r.ctx))
	check(t, tx.commit())
	check(t, durable.SetResult(r.ctx, []byte("\x00\xff")))
	r.result <- nil
	for _, id := range []int64{ids[2], ids[0]} {
		r = receive(t, runs)
		equal(t, "next job", r.ID, id)
		r.result <- nil
	}
	check(t, errorOf(q.Wait(ctx, ids[0])))
	eventually(t, "the result is stored", func() bool { return string(q.get(ids[1]).Result) == "\x00\xff" })
	deleted, err := q.DeleteAll(ctx, durable.Filter{Batch: text, Tenant: text})
	check(t, err)
	equal(t, "jobs deleted", deleted, 3)
}

func TestPostgresWorksInEachQueryModeUnderOddSettings(t *testing.T) {
	t.Parallel()
	for _, mode := range pgQueryModes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			db := postgresDatabase(t)
			odd := database{t, pgtest.With(db.address, "default_query_exec_mode="+mode+"&"+pgOddSettings)}
			pgUseEverything(db, odd.open())
		})
	}
}

func TestPostgresHeartbeatOutlastsTheLockTimeoutOfItsRole(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	db.queue().add(durable.Job{Kind: "k"})
	backend := database{t, pgtest.With(db.address, "lock_timeout=20")}.backend()
	lease := claim(t, backend.NewClaimer(), wantOf(1, "k")).Lease
	tx := db.begin(nil)
	check(t, tx.exec(`SELECT FROM tock_leases FOR UPDATE`))
	renewed := make(chan error, 1)
	go func() { renewed <- errorOf(backend.Renew(t.Context(), []int64{lease}, time.Hour)) }()
	pgAwait(db, `count(*) > 0 FROM pg_locks WHERE waitstart < now() - interval '50ms'
		AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'tock_leases'::regclass)`)
	check(t, tx.commit())
	check(t, receive(t, renewed))
}

func TestPostgresWorksBehindPgBouncer(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_describe", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			db := postgresDatabase(t)
			pooled := database{t, pgtest.With(pgtest.Bouncer(t, db.address, 2), "default_query_exec_mode="+mode)}
			pgUseEverything(db, pooled.open(durable.PollOnly()))

			const changed = `SELECT coalesce(string_agg(name, ' '), '') FROM pg_settings
				WHERE source = 'session' AND name NOT IN ('search_path', 'application_name')`
			for range 2 {
				equal(t, "settings left on the pooler's connections", pgValue[string](pooled, changed), "")
			}
		})
	}
}

func TestPostgresNamesTheQueryModeThatAPoolerNeeds(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	pooled := database{t, pgtest.Bouncer(t, db.address, 1)}
	// The second store's statements are on the server's one connection already.
	for range 2 {
		s, err := pooled.tryOpen(durable.PollOnly())
		if err != nil {
			mentions(t, err, "default_query_exec_mode=exec")
			return
		}
		check(t, s.Close())
	}
	t.Skip("this PgBouncer supports prepared statements")
}

func TestPostgresHandlersThatExhaustPgBouncerDoNotRunForEver(t *testing.T) {
	t.Parallel()
	const jobs, connections, maxCrashes, lease = 3, 2, 3, 200 * time.Millisecond
	db := postgresDatabase(t)
	pooled := database{t, pgtest.With(pgtest.Bouncer(t, db.address, connections), "default_query_exec_mode=exec")}
	q := db.queueOn(pooled.open(durable.PollOnly()),
		durable.WithLease(lease), durable.WithMaxCrashes(maxCrashes), durable.WithPoll(20*time.Millisecond), quiet)
	var calls atomic.Int32
	q.Handle("k", func(ctx context.Context, _ durable.JobInfo) error {
		calls.Add(1)
		ctx = context.WithoutCancel(ctx)
		conn, err := pgx.Connect(ctx, pooled.address)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		return errorOf(conn.Exec(ctx, `SELECT pg_sleep($1)`, 1.5*lease.Seconds()))
	})
	direct := db.queue()
	direct.addMany(jobs, durable.Job{Kind: "k"})
	q.start()
	direct.awaitIdle()

	crashes := 0
	for _, job := range direct.all() {
		crashes += job.Crashes
	}
	if crashes == 0 || calls.Load() > jobs*maxCrashes {
		t.Errorf("%d jobs had %d calls and %d crashes", jobs, calls.Load(), crashes)
	}
}
