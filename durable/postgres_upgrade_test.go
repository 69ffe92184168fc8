package durable_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/sched"
)

// format1Release is the commit of the release that wrote format 1.
const format1Release = "c81ba83"

// requireSchemaOfANewQueue compares the columns and the valid indexes.
func requireSchemaOfANewQueue(db database) {
	db.Helper()
	const schema = `SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		SELECT concat_ws(' ', table_name, column_name, data_type, column_default, is_nullable, collation_name)
		FROM information_schema.columns WHERE table_schema = current_schema()
		UNION ALL
		SELECT replace(pg_get_indexdef(indexrelid), current_schema() || '.', '') || indisvalid
		FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relnamespace = to_regnamespace(current_schema())) lines (line)`
	fresh := postgresDatabase(db.T)
	fresh.open()
	equal(db.T, "schema", pgValue[string](db, schema), pgValue[string](fresh, schema))
}

// buildOldWorker builds testdata/oldworker from the repository's history.
func buildOldWorker(t *testing.T) (program string) {
	dir := t.TempDir()
	archive := filepath.Join(dir, "release.tar")
	if out, err := exec.Command("git", "-C", "..", "archive", "-o", archive, format1Release).CombinedOutput(); err != nil {
		t.Skipf("this needs git, and a clone with commit %s: %v: %s", format1Release, err, out)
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

// startOldWorker returns a function that stops the worker, and returns the IDs of the
// jobs that it has enqueued. The worker must have had nothing to complain of.
func startOldWorker(db database, program string) (stop func() []int64) {
	t := db.T
	var stdout, stderr lockedBuffer
	cmd := exec.Command(program, db.address)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	stop = sync.OnceValue(func() (ids []int64) {
		check(t, stdin.Close())
		if err := cmd.Wait(); err != nil || stderr.String() != "" {
			t.Errorf("the old worker: %v\n%s", err, stderr.String())
		}
		for word := range strings.FieldsSeq(stdout.String()) {
			id, err := strconv.ParseInt(word, 10, 64)
			check(t, err)
			ids = append(ids, id)
		}
		return ids
	})
	t.Cleanup(func() { stop() })
	eventually(t, "the old worker has started", func() bool { return stdout.String()+stderr.String() != "" })
	return stop
}

func TestPostgresOldWorkersRunAndRestartThroughoutAnUpgrade(t *testing.T) {
	t.Parallel()
	db := pgPrivate(t)
	program := buildOldWorker(t)
	var enqueued []int64
	stop := startOldWorker(db, program)
	makesProgress := func() {
		t.Helper()
		const done = `count(*) FROM tock_jobs WHERE kind = 'old' AND state = 'done'`
		pgAwait(db, fmt.Sprintf(`(SELECT %s) > %d + 5`, done, pgValue[int](db, `SELECT `+done)))
	}
	runsAndRestarts := func() {
		t.Helper()
		makesProgress()
		enqueued = append(enqueued, stop()...)
		stop = startOldWorker(db, program)
		makesProgress()
	}
	// With this many jobs the indexes are built concurrently, which waits for the snapshot.
	const stored = 30_000
	db.exec(fmt.Sprintf(`INSERT INTO tock_jobs (kind, key, due_at, created_at, max_attempts)
		SELECT 'later', n::text, now() + interval '1 year', now(), 0 FROM generate_series(1, %d) n`, stored))
	snapshot := db.begin(nil)
	check(t, snapshot.exec(`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1`))

	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	opened := make(chan error, 1)
	go func() { opened <- errorOf(postgres.Open(ctx, db.address)) }()
	pgAwait(db, `count(*) = 1 FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'`)
	runsAndRestarts()

	// The upgrade dies half-way, and leaves an index that is not valid.
	abandon()
	is(t, receive(t, opened), context.Canceled)
	pgRun(db, `SELECT pg_terminate_backend(pid) FROM pg_stat_progress_create_index`)
	pgAwait(db, `count(*) = 0 FROM pg_stat_progress_create_index`)
	equal(t, "invalid indexes", pgValue[int](db, `SELECT count(*) FROM pg_index WHERE NOT indisvalid`), 1)
	runsAndRestarts()

	check(t, snapshot.rollback())
	q := db.queue()
	requireSchemaOfANewQueue(db)
	equal(t, "jobs kept", pgValue[int](db, `SELECT count(*) FROM tock_jobs WHERE kind = 'later'`), stored)
	runsAndRestarts()
	q.await(q.add(durable.Job{Kind: "old", Key: "from the new code", Once: true}), durable.Done)

	enqueued = append(enqueued, stop()...)
	q.Handle("old", succeed)
	q.start()
	for _, id := range enqueued {
		q.await(id, durable.Done)
	}

	for feature, use := range map[string]func(q queue) error{
		"pause":  func(q queue) error { return q.Pause(t.Context(), "k") },
		"limit":  func(q queue) error { return q.SetLimit(t.Context(), "k", sched.Limit{Running: 1}) },
		"tenant": func(q queue) error { return errorOf(q.Enqueue(t.Context(), durable.Job{Kind: "k", Tenant: "a"})) },
		"repeat with a tenant": func(q queue) error {
			return q.Repeat(t.Context(), "r", "@yearly", durable.Job{Kind: "k", Tenant: "a"})
		},
		"meta": func(q queue) error {
			return errorOf(q.Enqueue(t.Context(), durable.Job{Kind: "k", Meta: map[string]string{"a": "b"}}))
		},
	} {
		db.exec(`UPDATE tock_schema SET version = 1`)
		check(t, use(db.queue()))
		if out, err := exec.Command(program, db.address).CombinedOutput(); err == nil || !strings.Contains(string(out), "version 2") {
			t.Errorf("after a %s the old worker was not refused: %v\n%s", feature, err, out)
		}
	}
}
