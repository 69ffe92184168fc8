package durable_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/sched"
)

// A filledFile is what a program saw in a file that it had filled through the
// public API, and was killed while it ran. Each is in testdata, as JSON beside the
// file: sqlite-v1-filled is from commit c81ba83, and sqlite-v2 from the first of
// format 2. Never edit either.
type filledFile struct {
	Jobs    []durable.JobInfo
	Repeats []durable.RepeatInfo
	Paused  map[string]bool
	Limits  map[string]sched.Limit
}

// copyFilledFile returns a copy of a file in testdata, and what it holds.
func copyFilledFile(t *testing.T, name string) (db database, held filledFile) {
	db = sqliteDatabase(t)
	file, err := os.ReadFile(filepath.Join("testdata", name+".db"))
	check(t, err)
	check(t, os.WriteFile(db.address, file, 0o600))
	text, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	check(t, err)
	check(t, json.Unmarshal(text, &held))
	for i, job := range held.Jobs {
		held.Jobs[i].PayloadSize = len(job.Payload) // which format 1 did not report
	}
	return db, held
}

// askFile returns the one value that a query reads from an SQLite file.
func askFile(db database, query string) (answer string) {
	db.Helper()
	pool, err := sql.Open("sqlite", db.address+"?_pragma=busy_timeout(30000)")
	check(db.T, err)
	defer pool.Close()
	check(db.T, pool.QueryRow(query).Scan(&answer))
	return answer
}

// requireWhole opens a file, and fails the test unless it is as it was left.
func requireWhole(db database, want filledFile) queue {
	t, q := db.T, db.queue(durable.WithRetention(1<<63-1, 1<<63-1), quiet)
	if got := q.all(); !reflect.DeepEqual(got, want.Jobs) {
		t.Fatalf("jobs:\n got %+v\nwant %+v", got, want.Jobs)
	}
	if got := q.repeats(); !reflect.DeepEqual(got, want.Repeats) {
		t.Fatalf("repeats:\n got %+v\nwant %+v", got, want.Repeats)
	}
	counts := make(map[string]map[durable.State]int)
	for _, job := range want.Jobs {
		if counts[job.Kind] == nil {
			counts[job.Kind] = make(map[durable.State]int)
		}
		counts[job.Kind][job.State]++
	}
	for kind, n := range counts {
		k := q.kind(kind)
		equal(t, "counts of "+kind, [...]int{k.Waiting, k.Running, k.Done, k.Dead, k.Canceled},
			[...]int{n[durable.Waiting], n[durable.Running], n[durable.Done], n[durable.Dead], n[durable.Canceled]})
		equal(t, "pause of "+kind, k.Paused, want.Paused[kind])
		equal(t, "limit of "+kind, k.Limit, want.Limits[kind])
	}

	const schema = `SELECT group_concat(sql, char(10) ORDER BY name) FROM sqlite_schema WHERE name GLOB 'tock_*'`
	fresh := sqliteDatabase(t)
	fresh.open()
	equal(t, "schema", askFile(db, schema), askFile(fresh, schema))
	equal(t, "integrity", askFile(db, `PRAGMA integrity_check`), "ok")
	return q
}

func TestSQLiteFileOfEachFormatOpensWholeAndCarriesOn(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sqlite-v1-filled", "sqlite-v2"} {
		t.Run(name, func(t *testing.T) {
			db, held := copyFilledFile(t, name)
			q := requireWhole(db, held)
			handle := func(_ context.Context, job durable.JobInfo) error {
				if want := held.Jobs[job.ID-1].Job; !reflect.DeepEqual(job.Payload, want.Payload) {
					t.Errorf("job %d ran with the payload %q", job.ID, job.Payload)
				}
				return nil
			}
			q.Handle("mail", handle)
			q.Handle("export", handle)
			reports := q.intercept("report")
			check(t, q.Resume(t.Context(), "export"))
			q.start()
			equal(t, "repeat", receive(t, reports).Repeat, "often")
			for _, job := range held.Jobs {
				want := job.State
				switch {
				case job.State == durable.Running && (job.Key == "replaced" || job.Key == "aborted"):
					want = durable.Canceled
				case job.State == durable.Running, job.State == durable.Waiting && job.Due.Before(time.Now()):
					want = durable.Done
				}
				q.await(job.ID, want)
			}
		})
	}
}

// stallUpgrade makes the last statement of an upgrade run without end. By then it
// has written more than SQLite's cache holds, so its pages are in the log.
func stallUpgrade(db database) {
	db.exec(`CREATE TABLE filler (data BLOB);
		CREATE TRIGGER stall AFTER UPDATE ON tock_schema BEGIN
			INSERT INTO filler VALUES (zeroblob(16 << 20));
			SELECT count(*) FROM (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n);
		END`)
}

func awaitStalledUpgrade(db database) {
	eventually(db.T, "the upgrade has written to the log", func() bool {
		info, err := os.Stat(db.address + "-wal")
		return err == nil && info.Size() > 4<<20
	})
}

// completeUpgrade checks that a stalled upgrade has left no trace, and does it again.
func completeUpgrade(db database, held filledFile) {
	equal(db.T, "version", askFile(db, `SELECT version FROM tock_schema`), "1")
	equal(db.T, "new tables", askFile(db, `SELECT count(*) FROM sqlite_schema WHERE name = 'tock_kinds'`), "0")
	db.exec(`DROP TRIGGER stall`)
	requireWhole(db, held)
}

func TestSQLiteUpgradeWhoseContextEndsLosesNothing(t *testing.T) {
	t.Parallel()
	db, held := copyFilledFile(t, "sqlite-v1-filled")
	stallUpgrade(db)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- errorOf(sqlite.Open(ctx, db.address)) }()
	awaitStalledUpgrade(db)
	cancel()
	is(t, receive(t, result), context.Canceled)
	completeUpgrade(db, held)
}
