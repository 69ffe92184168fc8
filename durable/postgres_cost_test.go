package durable_test

// These tests count what the server reads, so that they hold on any machine.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
	"github.com/tocklib/tock/sched"
)

// pgTraced returns a store whose statements are measured. Its tables are never vacuumed.
func pgTraced(db database) (*pgtest.Trace, *postgres.Store) {
	trace := pgtest.NewTrace(db.T, db.address)
	s, err := postgres.New(db.Context(), trace.Pool)
	check(db.T, err)
	db.Cleanup(func() { check(db.T, s.Close()) })
	db.exec(`ALTER TABLE tock_jobs SET (autovacuum_enabled = off)`)
	return trace, s
}

func pagesOf(statements []pgtest.Statement) (pages int) {
	for _, s := range statements {
		pages += s.Plan.Pages()
	}
	return pages
}

// pgFill stores n jobs that are due. The columns are expressions of their number, n.
func pgFill(db database, n int, kind, tenant string) {
	db.exec(fmt.Sprintf(`WITH job AS (
			INSERT INTO tock_jobs (kind, key, tenant, due_at, created_at, max_attempts)
			SELECT %s, '', %s, now() - interval '1 day' + n * interval '1 ms', now(), 0 FROM generate_series(1, %d) n
			RETURNING kind, tenant, due_at)
		INSERT INTO tock_tickets (kind, tenant, due_at, job) SELECT kind, tenant, min(due_at), 0 FROM job WHERE tenant <> '' GROUP BY kind, tenant`,
		kind, tenant, n))
}

// pgDrain claims and finishes the given number of jobs.
func pgDrain(t *testing.T, backend store.Backend, claimer store.Claimer, want store.Want, jobs int) {
	for jobs > 0 {
		c := claim(t, claimer, want)
		if len(c.Jobs) == 0 {
			t.Fatalf("%d jobs were not claimed", jobs)
		}
		var outcomes []store.Outcome
		for _, job := range c.Jobs {
			outcomes = append(outcomes, store.Outcome{ID: job.ID, Lease: c.Lease, Kind: job.Kind, Tenant: job.Tenant, Batch: job.Batch, State: store.Done, Attempts: 1})
		}
		check(t, errorOf(backend.Finish(t.Context(), outcomes)))
		jobs -= len(c.Jobs)
	}
}

func TestPostgresNoStatementDependsOnStatistics(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	trace, s := pgTraced(db)
	pgFill(db, 2, `'other'`, `''`)
	pgRun(db, `ANALYZE tock_jobs, tock_leases, tock_repeats, tock_kinds, tock_tenants, tock_tickets`)
	pgUseEverything(db, s) // so that the plans are made and kept while the table is tiny
	db.exec(`DELETE FROM tock_jobs; DELETE FROM tock_kinds; DELETE FROM tock_tenants`)
	// The primary key of so many jobs has over 500 pages. A statement that scans nothing reads up to 200.
	const jobs, mostPages = 200_000, 400
	pgFill(db, jobs, `'other'`, `CASE WHEN n % 2 = 0 THEN '' ELSE (n % 100)::text END`)

	for _, statement := range trace.During(func() { pgUseEverything(db, s) }) {
		// Only counting has to look at every job, and pruning at every tenant.
		if strings.Contains(statement.SQL, "SELECT 'waiting', kind") || strings.Contains(statement.SQL, "WITH seen AS") {
			continue
		}
		if scans := statement.Plan.Scans(); slices.Contains(scans, "Seq Scan of tock_jobs") || statement.Plan.Pages() > mostPages {
			t.Errorf("%d pages, by %v, for\n%s", statement.Plan.Pages(), scans, statement.SQL)
		}
	}
}

func TestPostgresCostOfAClaimFollowsTheJobsThatItTakes(t *testing.T) {
	t.Parallel()
	const taken = 4000
	pagesPerJob := func(stored, kinds int, tenant string) int {
		db := postgresDatabase(t)
		trace, s := pgTraced(db)
		pgFill(db, stored, fmt.Sprintf(`(n %% %d)::text`, kinds), tenant)
		var names []string
		for k := range kinds {
			names = append(names, fmt.Sprint(k))
		}
		backend, _ := store.Unseal(s)
		return pagesOf(trace.During(func() { pgDrain(t, backend, backend.NewClaimer(), wantOf(1000, names...), taken) })) / taken
	}
	plain := pagesPerJob(taken, 1, `''`)
	for name, pages := range map[string]int{
		"a long backlog": pagesPerJob(10*taken, 1, `''`),
		"500 kinds":      pagesPerJob(10*taken, 500, `''`),
		"2,000 tenants":  pagesPerJob(10*taken, 1, `(n % 2000)::text`),
	} {
		if pages > 2*plain {
			t.Errorf("with %s a job costs %d pages, against %d", name, pages, plain)
		}
	}
}

func TestPostgresClaimsSeldomPassOverWhatAnOpenTransactionKeeps(t *testing.T) {
	t.Parallel()
	const dead, claims, each = 40_000, 40, 50
	db := pgPrivate(t)
	trace, s := pgTraced(db)
	pgFill(db, dead+claims*each, `'k'`, `''`)
	snapshot := db.begin(nil)
	check(t, snapshot.exec(`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1`))
	db.exec(fmt.Sprintf(`UPDATE tock_jobs SET state = 'done', ended_at = now() WHERE id <= %d`, dead))

	backend, _ := store.Unseal(s)
	began, passes := time.Now(), 0
	for _, statement := range trace.During(func() { pgDrain(t, backend, backend.NewClaimer(), wantOf(each, "k"), claims*each) }) {
		if !strings.Contains(statement.SQL, "UPDATE") && statement.Plan.Pages() > 400 {
			passes++
		}
		if pages := statement.Plan.Pages(); strings.Contains(statement.SQL, "UPDATE") && pages > 60*each {
			t.Fatalf("%d pages for\n%s", pages, statement.SQL)
		}
	}
	// A pass over that many entries is reckoned at 10 ms, and gets a twentieth of the time.
	if most := 1 + int(time.Since(began)/(200*time.Millisecond)); passes == 0 || passes > most {
		t.Errorf("%d claims passed over the dead rows %d times, want 1 to %d", claims, passes, most)
	}
}

func TestPostgresClaimThatMissedAPauseDoesNotReadTheWholeBacklog(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	trace, s := pgTraced(db)
	pgFill(db, 20_000, `'k'`, `'acme'`)
	backend, _ := store.Unseal(s)
	claimer, other := backend.NewClaimer(), db.queue()
	for range 10 { // A claim that closely follows a full one skips the survey.
		check(t, backend.ChangeRule(t.Context(), "k", store.Change{Op: store.Resume}))
		pgDrain(t, backend, claimer, wantOf(50, "k"), 100)
		statements := trace.During(func() {
			check(t, other.Pause(t.Context(), "k"))
			equal(t, "jobs claimed", len(claim(t, claimer, wantOf(50, "k")).Jobs), 0)
		})
		if len(statements) > 20 {
			t.Fatalf("a claim of a paused kind took %d statements", len(statements))
		}
	}
}

func TestPostgresClaimReturnsWhenABacklogHasEndedWithAFullClaim(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	backend := db.backend()
	for range 10 { // A claim that closely follows a full one skips the survey.
		pgFill(db, 150, `'k'`, `''`)
		claimer := backend.NewClaimer()
		for _, want := range []int{50, 50, 50, 0} {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			c, err := claimer.Claim(ctx, wantOf(50, "k"))
			cancel()
			check(t, err)
			equal(t, "jobs claimed", len(c.Jobs), want)
		}
	}
}

func TestPostgresListReadsLittleUnderAPlanThatWasMadeForATinyTable(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	trace, s := pgTraced(db)
	q := db.queueOn(s)
	q.addAll(durable.Job{Kind: "k", Key: "rare", Batch: "rare"}, durable.Job{Kind: "rare", Key: "rare", Tenant: "rare"})
	pgRun(db, `ANALYZE tock_jobs`)
	listAll := func() {
		for _, state := range []durable.State{"", durable.Waiting, durable.Running, durable.Done, durable.Dead} {
			for _, f := range []durable.Filter{
				{Kind: "k", Key: "rare"}, {Key: "rare"}, {Kind: "k", Key: "rare", Tenant: "a"}, {Kind: "k", Batch: "rare"}, {Batch: "rare", Tenant: "a"},
			} {
				for _, f.Descending = range []bool{false, true} {
					f.State = state
					check(t, errorOf(q.List(t.Context(), f)))
				}
			}
		}
		check(t, errorOf(q.List(t.Context(), durable.Filter{Kind: "k", Retrying: true})))
		check(t, errorOf(q.List(t.Context(), durable.Filter{Tenant: "rare"})))
		check(t, errorOf(q.List(t.Context(), durable.Filter{Kind: "rare", State: durable.Waiting})))
		check(t, errorOf(q.Batch(t.Context(), "rare")))
	}
	listAll()
	db.exec(`INSERT INTO tock_jobs (kind, key, tenant, batch, state, ended_at, due_at, created_at, max_attempts)
		SELECT 'k', n::text, 'a', 'common', CASE n % 2 WHEN 0 THEN 'waiting' ELSE 'done' END, CASE n % 2 WHEN 1 THEN now() END, now(), now(), 0
		FROM generate_series(1, 40000) n`)
	for _, statement := range trace.During(listAll) {
		if pages := statement.Plan.Pages(); pages > 40 {
			t.Errorf("%d pages, by %v, for\n%s", pages, statement.Plan.Scans(), statement.SQL)
		}
	}
}

// pgPagesPerJob returns what it costs to run jobs of the kind "k", once setUp has stored
// them and the first have run.
func pgPagesPerJob(t *testing.T, server *pgtest.Server, first, jobs int, setUp func(database, queue)) int {
	url, _, err := pgtest.NewSchema(server.URL())
	check(t, err)
	db := database{t, url}
	trace, s := pgTraced(db)
	setUp(db, db.queueOn(s))
	backend, _ := store.Unseal(s)
	claimer := backend.NewClaimer()
	pgDrain(t, backend, claimer, wantOf(100, "k"), first)
	return pagesOf(trace.During(func() { pgDrain(t, backend, claimer, wantOf(100, "k"), jobs) })) / jobs
}

func TestPostgresCostOfAJobIsFlatInTenantsAndIgnoresThoseThatCannotStart(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t) // where no other test holds a snapshot
	limited := func(tenants int, more func(database)) int {
		return pgPagesPerJob(t, server, 500, 1000, func(db database, q queue) {
			check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 100, Every: time.Microsecond, Burst: 100}, durable.EachTenant()))
			more(db)
			pgFill(db, max(tenants, 2000), `'k'`, fmt.Sprintf(`'served ' || n %% %d`, tenants))
		})
	}
	beside := func(rule string) int {
		return limited(200, func(db database) {
			pgFill(db, 20_000, `'k'`, `'other ' || n % 1000`)
			db.exec(`INSERT INTO tock_tenants (kind, tenant) SELECT DISTINCT kind, tenant FROM tock_jobs; ` + rule)
		})
	}
	few := limited(200, func(database) {})
	for name, pages := range map[string]int{
		"20,000 tenants":            limited(20_000, func(database) {}),
		"paused tenants":            beside(`UPDATE tock_tenants SET paused = true`),
		"held tenants":              beside(`UPDATE tock_tenants SET held_until = now() + interval '1 hour'`),
		"tenants with a spent rate": beside(`UPDATE tock_tenants SET every = 3600e6, full_at = now() + interval '1 hour'`),
		"tenants with nothing due":  beside(`UPDATE tock_jobs SET due_at = now() + interval '1 hour'`),
	} {
		if 2*pages > 3*few {
			t.Errorf("with %s a job costs %d pages, against %d", name, pages, few)
		}
	}
}

func TestPostgresCostOfAJobIsFlatInTheSizeOfItsBatch(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	// Those that have ended have left their entries in the index of open members.
	lastOf := func(members int) int {
		return pgPagesPerJob(t, server, 200, 1000, func(db database, q queue) {
			db.exec(fmt.Sprintf(`INSERT INTO tock_jobs (kind, key, batch, due_at, created_at, max_attempts)
				SELECT CASE WHEN n > %d THEN 'k' ELSE 'ended' END, '', 'b', now(), now(), 0 FROM generate_series(1, %d) n`, members-1300, members))
			q.add(durable.Job{Kind: "after", After: "b"})
			snapshot := db.begin(nil)
			check(t, snapshot.exec(`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1`))
			db.exec(`UPDATE tock_jobs SET state = 'done', ended_at = now() WHERE kind = 'ended'`)
			t.Cleanup(func() { check(t, snapshot.rollback()) })
		})
	}
	if small, large := lastOf(2000), lastOf(50_000); large > small+4 {
		t.Errorf("a job costs %d pages in a large batch, against %d", large, small)
	}
}

func TestPostgresClaimUnderAPlainBacklogIsOneRoundTrip(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	trace, s := pgTraced(db)
	const claims = 40
	pgFill(db, 50*(claims+2), `'k'`, `''`)
	backend, _ := store.Unseal(s)
	claimer, began := backend.NewClaimer(), time.Now()
	claim(t, claimer, wantOf(50, "k"))
	trips := 0
	for _, statement := range trace.During(func() {
		for range claims {
			equal(t, "jobs claimed", len(claim(t, claimer, wantOf(50, "k")).Jobs), 50)
		}
	}) {
		// Each round trip is a transaction that begins with the settings, or it reads the clock.
		if strings.Contains(statement.SQL, "enable_seqscan") || strings.Contains(statement.SQL, "clock_timestamp") {
			trips++
		}
	}
	// A survey comes every 25 ms, and is counted twice.
	if most := claims + 2*int(1+time.Since(began)/(25*time.Millisecond)); trips > most {
		t.Errorf("%d claims took %d round trips, want at most %d", claims, trips, most)
	}
}

func TestPostgresKeepsNothingForTenantsThatHaveGone(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	q := db.queue()
	q.Handle("k", succeed)
	check(t, q.SetLimit(t.Context(), "k", sched.Limit{Every: time.Minute, Burst: 5}, durable.EachTenant()))
	check(t, q.Pause(t.Context(), "k", durable.OfTenant("paused")))
	for i := range 20 {
		q.addAll(durable.Job{Kind: "k", Tenant: fmt.Sprint(i % 5)}, durable.Job{Kind: "unhandled", Tenant: "a"},
			durable.Job{Kind: "k", Key: "moved", Tenant: "later", Due: time.Now().AddDate(1, 0, i)})
	}
	check(t, errorOf(q.CancelAll(t.Context(), durable.Filter{Kind: "unhandled"})))
	q.drain()
	q.advance(time.Hour)
	q.drain()
	equal(t, "tickets", pgValue[string](db, `SELECT string_agg(tenant, ' ') FROM tock_tickets`), "later")
	equal(t, "tenants", pgValue[string](db, `SELECT string_agg(tenant, ' ') FROM tock_tenants`), "paused")
}

func TestPostgresTicketsDoNotPileUpWhileNoWorkerRuns(t *testing.T) {
	t.Parallel()
	const calls, tenants = 100, 50
	db := postgresDatabase(t)
	q, jobs := db.queue(), make([]durable.Job, tenants)
	for i := range jobs {
		jobs[i] = durable.Job{Kind: "k", Tenant: fmt.Sprint(i)}
	}
	for range calls {
		q.addAll(jobs...)
	}
	if tickets := pgValue[int](db, `SELECT count(*) FROM tock_tickets`); tickets > calls*tenants/4 {
		t.Errorf("%d tenants have %d tickets", tenants, tickets)
	}
	q.Handle("k", succeed)
	q.drain()
	equal(t, "jobs done", q.kind("k").Done, calls*tenants)
}
