package durable_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

func pgSchemaSQL(t *testing.T, from int) string {
	t.Helper()
	sql, err := postgres.Schema(from)
	check(t, err)
	return sql
}

// psql runs a script as a user would, and returns what it printed. It does not stop at an error.
func psql(db database, script string) string {
	db.Helper()
	return pgtest.Client(db.T, "psql", db.address, script, "--no-psqlrc", "--quiet")
}

func TestPostgresSchemaAloneMakesAQueueUnderPsql(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	equal(t, "output", psql(db, pgSchemaSQL(t, 0)), "")
	requireSchemaOfANewQueue(db)
	pgUseEverything(db, db.open(durable.MustExist()))
}

func TestPostgresSchemaUpgradesUnderPsqlOnlyTheFormatThatItIsFor(t *testing.T) {
	t.Parallel()
	first, second := postgresDatabase(t), postgresDatabase(t)
	pgLoadFormat1(first)
	held := second.load("v2")
	for format, db := range map[int]database{1: first, 2: second} {
		before := pgSchemaText(db)
		for _, wrong := range []int{0, 3 - format} {
			if out := psql(db, pgSchemaSQL(t, wrong)); !strings.Contains(out, fmt.Sprintf("this SQL is for format %d", wrong)) {
				t.Errorf("the SQL for format %d on format %d printed %q", wrong, format, out)
			}
		}
		equal(t, "schema after the wrong SQL", pgSchemaText(db), before)
		equal(t, "output", psql(db, pgSchemaSQL(t, format)), "")
		db.open(durable.MustExist())
		requireSchemaOfANewQueue(db)
	}
	carryOn(second, held)

	equal(t, "SQL for the current format", pgSchemaSQL(t, 3), "")
	mentions(t, errorOf(postgres.Schema(4)), "no format 4")
	mentions(t, errorOf(postgres.Schema(-1)), "no format -1")
}

func TestPostgresDumpWithoutRowsIsAQueue(t *testing.T) {
	t.Parallel()
	for _, fixture := range []string{"v2", "v3"} {
		db := postgresDatabase(t)
		db.load(fixture)
		schema := pgValue[string](db, `SELECT current_schema()`)
		dump := pgtest.Client(t, "pg_dump", db.address, "", "--schema-only", "--no-owner", "--no-privileges", "--no-comments", "--schema="+schema)
		db.exec(`DROP SCHEMA ` + schema + ` CASCADE`)
		if out := psql(db, dump); strings.Contains(out, "ERROR") {
			t.Fatal(out)
		}
		if fixture == "v2" {
			is(t, errorOf(db.tryOpen(durable.MustExist())), durable.ErrOldFormat)
			db.open()
		}
		pgUseEverything(db, db.open(durable.MustExist()))
	}
}

// pgRole returns the database as a new role sees it, and that role's name.
func pgRole(db database) (as database, role string) {
	role = "tock_" + strings.ToLower(rand.Text())
	pgRun(db, `CREATE ROLE `+role)
	db.Cleanup(func() { pgRun(db, `DROP OWNED BY `+role, `DROP ROLE `+role) })
	return database{db.T, pgtest.With(db.address, "role="+role)}, role
}

// pgDocumentedGrants returns the statements of the manual's section on grants.
func pgDocumentedGrants(db database, role string) []string {
	page, err := os.ReadFile(filepath.Join("..", "docs", "durable-postgres.md"))
	check(db.T, err)
	names := strings.NewReplacer("SCHEMA jobs", "SCHEMA "+pgValue[string](db, `SELECT current_schema()`), " jobs.", " ", "TO app", "TO "+role)
	return regexp.MustCompile(`(?ms)^GRANT .*?;`).FindAllString(names.Replace(string(page)), -1)
}

func TestPostgresServiceRunsWithOnlyTheDocumentedGrants(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	service, role := pgRole(db)
	grants := pgDocumentedGrants(db, role)
	equal(t, "grants in the manual", len(grants), 3)

	mentions(t, errorOf(service.tryOpen()), "on which the role has USAGE")
	pgRun(db, grants[0])
	mentions(t, errorOf(service.tryOpen()), `run "tockjobs migrate"`)
	db.open()
	mentions(t, errorOf(service.tryOpen()), "permission denied for table tock_schema")
	pgRun(db, grants[1])
	s := service.open()
	mentions(t, errorOf(service.queueOn(s).Enqueue(t.Context(), durable.Job{Kind: "k"})), "GRANT the role")
	tx := service.begin(s)
	mentions(t, errorOf(tx.enqueue(durable.Job{Kind: "k"})), "GRANT the role")
	check(t, tx.rollback())

	pgRun(db, grants[2])
	pgUseEverything(service, s)
}

func TestPostgresUpgradeExtendsAServicesGrantsToTheNewTables(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	pgLoadFormat1(db)
	service, role := pgRole(db)
	pgRun(db, pgDocumentedGrants(db, role)[0], `GRANT SELECT ON tock_schema TO `+role,
		`GRANT SELECT, INSERT, UPDATE, DELETE ON tock_jobs, tock_leases, tock_repeats TO `+role, `TRUNCATE tock_jobs, tock_repeats`)
	mentions(t, errorOf(service.tryOpen()), `run "tockjobs migrate" as the role that owns`)
	db.open()
	pgUseEverything(service, service.open())
}

func TestPostgresReadOnlyStoreNeedsOnlySelectAndWritesNothing(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	db.queue().add(durable.Job{Kind: "k", Batch: "b", Tenant: "a"})
	reader, role := pgRole(db)
	schema := pgValue[string](db, `SELECT current_schema()`)
	pgRun(db, `GRANT USAGE ON SCHEMA `+schema+` TO `+role, `GRANT SELECT ON ALL TABLES IN SCHEMA `+schema+` TO `+role)
	q := reader.queueOn(reader.open(durable.ReadOnly()))
	equal(t, "jobs", len(q.all()), q.stats().Store.Waiting)
	check(t, errorOf(q.Batches(t.Context())))

	s := db.open(durable.ReadOnly())
	mentions(t, errorOf(db.queueOn(s).Enqueue(t.Context(), durable.Job{Kind: "k"})), "read-only")
	mentions(t, errorOf(db.begin(s).enqueue(durable.Job{Kind: "k"})), "read-only")
}

func TestPostgresTransactionNeedsNoSecondConnectionOfAFullPooler(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	pooled := database{t, pgtest.With(pgtest.Bouncer(t, db.address, 1), "default_query_exec_mode=exec")}
	tx := pooled.begin(pooled.open())
	done := make(chan error, 1)
	go func() {
		done <- errorOf(tx.enqueue(durable.Job{Kind: "k", Key: "k", Once: true, Tenant: "a", Meta: map[string]string{"a": "b"}}))
	}()
	check(t, receive(t, done))
	check(t, tx.commit())
}

func TestPostgresNoticesAPoolerInTransactionModeAndPolls(t *testing.T) {
	t.Parallel()
	for _, connections := range []int{1, 4} {
		db := postgresDatabase(t)
		pooled := database{t, pgtest.With(pgtest.Bouncer(t, db.address, connections), "default_query_exec_mode=exec")}
		var log lockedBuffer
		worker, client := pooled.queue(logTo(&log)), db.queue()
		worker.Handle("k", succeed)
		for range 2 {
			stop := worker.start()
			eventually(t, "the pooler is noticed", func() bool { return log.String() != "" })
			client.await(client.add(durable.Job{Kind: "k"}), durable.Done)
			check(t, stop())
		}
		if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "pooler in transaction mode") {
			t.Errorf("the log is %q", text)
		}
		for range connections {
			equal(t, "channels on a shared connection", pgValue[int](pooled, `SELECT count(*) FROM pg_listening_channels()`), 0)
		}
	}
}

func TestPostgresListensThroughAPoolerInSessionMode(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	pooled := database{t, pgtest.SessionBouncer(t, db.address)}
	wakes := listen(t, pooled.backend())
	equal(t, "first kind woken", receive(t, wakes), "")
	db.queue().add(durable.Job{Kind: "k"})
	equal(t, "kind woken", receive(t, wakes), "k")
}
