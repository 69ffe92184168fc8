package durable_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

// pgSchemaText describes the tables, their constraints, their valid indexes and their options.
func pgSchemaText(db database) string {
	db.Helper()
	return pgValue[string](db, `SELECT string_agg(replace(line, current_schema() || '.', ''), E'\n' ORDER BY line) FROM (
		SELECT concat_ws(' ', table_name, column_name, data_type, column_default, is_nullable, is_identity, collation_name)
		FROM information_schema.columns WHERE table_schema = current_schema()
		UNION ALL
		SELECT pg_get_indexdef(indexrelid) || indisvalid
		FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relnamespace = to_regnamespace(current_schema())
		UNION ALL
		SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = to_regnamespace(current_schema()) AND contype <> 'n'
		UNION ALL
		SELECT concat_ws(' ', relname, reloptions, relreplident) FROM pg_class WHERE relnamespace = to_regnamespace(current_schema()) AND relkind = 'r'
		UNION ALL
		SELECT proname FROM pg_proc WHERE pronamespace = to_regnamespace(current_schema())) lines (line)`)
}

func requireSchemaOfANewQueue(db database) {
	db.Helper()
	fresh := postgresDatabase(db.T)
	fresh.open()
	equal(db.T, "schema", pgSchemaText(db), pgSchemaText(fresh))
}

// pgLoadFormat1 fills an empty database with the fixture of format 1.
func pgLoadFormat1(db database) {
	dump, err := os.ReadFile(filepath.Join("testdata", "postgres-v1.sql"))
	check(db.T, err)
	db.exec(string(dump))
}

// pgStallUpgrade makes the database's upgrade wait, once it has done most of its work,
// until the returned function is called. awaitStall waits until one has got there.
func pgStallUpgrade(db database) (awaitStall, resume func()) {
	tx := db.begin(nil)
	check(db.T, tx.exec(`CREATE TABLE tock_terms ()`))
	awaitStall = func() {
		pgAwait(db, `count(*) = 1 FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'
			AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'tock_jobs'::regclass)`)
	}
	return awaitStall, func() { check(db.T, tx.rollback()) }
}

func TestPostgresUpgradeThatIsKilledLosesNothing(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	db := database{t, server.URL()}
	held, before := db.load("v2"), pgSchemaText(db)
	for how, kill := range map[string]func(cancel func()){
		"its context ends":    func(cancel func()) { cancel() },
		"its connection dies": func(func()) { pgRun(db, `SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted`) },
		"the server crashes":  func(func()) { server.Crash(); check(t, server.Resume()) },
	} {
		awaitStall, _ := pgStallUpgrade(db)
		ctx, cancel := context.WithCancel(t.Context())
		opened := make(chan error, 1)
		go func() { opened <- errorOf(postgres.Open(ctx, db.address)) }()
		awaitStall()
		kill(cancel)
		mentions(t, receive(t, opened), "upgrade from format 2 to 3")
		cancel()
		pgRun(db, `SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'
			ORDER BY state`)
		equal(t, "schema after "+how, pgSchemaText(db), before)
	}
	carryOn(db, held)
}

func TestPostgresUpgradeOutlastsTheTimeoutsOfItsRole(t *testing.T) {
	t.Parallel()
	db := pgPrivate(t)
	held := db.load("v2")
	timeouts := "statement_timeout=1000&lock_timeout=1000&idle_in_transaction_session_timeout=1000"
	if pgValue[bool](db, `SELECT current_setting('transaction_timeout', true) IS NOT NULL`) {
		timeouts += "&transaction_timeout=1000"
	}
	awaitStall, resume := pgStallUpgrade(db)
	migrated := make(chan error, 1)
	go func() {
		from, to, err := postgres.Migrate(t.Context(), pgtest.With(db.address, timeouts))
		if err == nil && (from != 2 || to != 3) {
			t.Errorf("migrated from %d to %d", from, to)
		}
		migrated <- err
	}()
	awaitStall()
	time.Sleep(1200 * time.Millisecond)
	resume()
	check(t, receive(t, migrated))
	requireWhole(db, held)
}

func TestPostgresUpgradeCompletesAFormat2ThatLacksItsIndexes(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	held := db.load("v2")
	db.exec(`UPDATE tock_schema SET version = 1, indexed = false;
		DROP INDEX tock_jobs_running_kind, tock_jobs_finished_kind, tock_repeats_next_name;
		CREATE INDEX tock_jobs_running ON tock_jobs (lease) WHERE state = 'running';
		CREATE INDEX tock_jobs_finished ON tock_jobs (state, finished_at) WHERE finished_at IS NOT NULL;
		CREATE INDEX tock_repeats_next ON tock_repeats (next_at)`)
	carryOn(db, held)
}

func TestPostgresReplicasUpgradeTogether(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	pgLoadFormat1(db)
	const replicas = 4
	opened := make(chan error, replicas)
	for range replicas {
		go func() {
			_, _, err := postgres.Migrate(t.Context(), db.address)
			opened <- err
		}()
	}
	for range replicas {
		check(t, receive(t, opened))
	}
	requireSchemaOfANewQueue(db)
	equal(t, "jobs", len(db.queue().all()), 8)
}

func TestPostgresOpensAnewOnceAllTablesAreDropped(t *testing.T) {
	t.Parallel()
	db := postgresDatabase(t)
	db.load("v2")
	for range 2 {
		db.exec(`DROP TABLE ` + pgValue[string](db, `SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = current_schema()`))
		equal(t, "first ID", db.queue().add(durable.Job{Kind: "k"}), 1)
	}
}

var releases = flag.Bool("durable.releases", false, "also run workers that are built from earlier releases")

// buildOldWorker builds testdata/oldworker against a commit in the repository's history.
func buildOldWorker(t *testing.T, commit string) (program string) {
	dir := t.TempDir()
	archive := filepath.Join(dir, "release.tar")
	if out, err := exec.Command("git", "-C", "..", "archive", "-o", archive, commit).CombinedOutput(); err != nil {
		t.Skipf("this needs git, and a clone with commit %s: %v: %s", commit, err, out)
	}
	check(t, os.CopyFS(filepath.Join(dir, "oldworker"), os.DirFS(filepath.Join("testdata", "oldworker"))))
	program = filepath.Join(dir, "oldworker.exe")
	for _, command := range [][]string{{"tar", "-xf", archive}, {"go", "build", "-buildvcs=false", "-o", program, "./oldworker"}} {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, out)
		}
	}
	return program
}

func TestPostgresOldWorkerThatIsLeftRunningTakesNoJobAndDamagesNothing(t *testing.T) {
	if !*releases {
		t.Skip("this builds earlier releases, and needs -durable.releases")
	}
	t.Parallel()
	for format, commit := range map[string]string{"format 1": "c81ba83", "format 2": "f48c562"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			db, program := postgresDatabase(t), buildOldWorker(t, commit)
			var started, log lockedBuffer
			worker := exec.Command(program, db.address)
			worker.Stdout, worker.Stderr = &started, &log
			stdin, err := worker.StdinPipe()
			check(t, err)
			check(t, worker.Start())
			t.Cleanup(func() {
				check(t, stdin.Close())
				check(t, worker.Wait())
			})
			eventually(t, "the old worker holds a job", func() bool { return started.String() != "" })

			q := db.queue(durable.WithPoll(20*time.Millisecond), quiet)
			ids := q.addAll(durable.Job{Kind: "old", Key: "plain"}, durable.Job{Kind: "old", Key: "tenant's", Tenant: "a"}, durable.Job{Kind: "old"})
			check(t, errorOf(q.CancelID(t.Context(), ids[2])))
			check(t, q.Repeat(t.Context(), "r", "@every 10ms", durable.Job{Kind: "old", Key: "fired"}))
			logged := len(log.String())
			eventually(t, "the old worker has tried again", func() bool { return strings.Count(log.String()[logged:], "cannot") >= 8 })
			equal(t, "states", q.states(), "running waiting waiting canceled")

			// It cannot renew its lease, so the job that it holds comes back.
			check(t, q.Unrepeat(t.Context(), "r"))
			q.Handle("old", succeed)
			q.start()
			q.awaitIdle()
			equal(t, "states", q.states(), "done done done canceled")
			equal(t, "jobs that the old worker started", started.String(), "held\n")

			if out, err := exec.Command(program, db.address).CombinedOutput(); err == nil || !strings.Contains(string(out), "version 3") {
				t.Errorf("another old worker was not refused: %v\n%s", err, out)
			}
		})
	}
}
