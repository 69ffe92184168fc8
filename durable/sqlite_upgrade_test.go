package durable_test

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/durable/sqlite"
)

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
func completeUpgrade(db database, held fixture) {
	_, err := db.tryOpen(durable.MustExist())
	is(db.T, err, durable.ErrOldFormat)
	equal(db.T, "new tables", askFile(db, `SELECT count(*) FROM sqlite_schema WHERE name = 'tock_terms'`), "0")
	db.exec(`DROP TRIGGER stall`)
	requireWhole(db, held)
}

// onEachOldFile runs a test on a file that each earlier format has filled.
func onEachOldFile(t *testing.T, test func(*testing.T, database, fixture)) {
	t.Parallel()
	for _, name := range []string{"v1-filled", "v2"} {
		t.Run(name, func(t *testing.T) {
			db := sqliteDatabase(t)
			test(t, db, db.load(name))
		})
	}
}

func TestSQLiteUpgradeWhoseContextEndsLosesNothing(t *testing.T) {
	onEachOldFile(t, func(t *testing.T, db database, held fixture) {
		stallUpgrade(db)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result := make(chan error, 1)
		go func() { result <- errorOf(sqlite.Open(ctx, db.address)) }()
		awaitStalledUpgrade(db)
		cancel()
		is(t, receive(t, result), context.Canceled)
		completeUpgrade(db, held)
	})
}

func TestSQLiteUpgradeLeavesTheApplicationsSchemaAlone(t *testing.T) {
	onEachOldFile(t, func(t *testing.T, db database, held fixture) {
		db.exec(`CREATE TABLE orders (id, created_at);
			CREATE VIEW broken AS SELECT created_at FROM dropped_long_ago;
			CREATE TRIGGER audit AFTER INSERT ON orders BEGIN SELECT the_applications_function(new.created_at); END`)
		const theirs = `SELECT group_concat(sql) FROM sqlite_schema WHERE name IN ('orders', 'broken', 'audit')`
		before := askFile(db, theirs)
		requireWhole(db, held)
		equal(t, "the application's schema", askFile(db, theirs), before)
	})
}

// oldWrites are how formats 1 and 2 add, replace, start, end, cancel and prune jobs, and
// keep their leases. They are shortened, but name no column that the originals did not.
var oldWrites = []string{
	`INSERT INTO tock_jobs (kind, key, payload, due_at, max_attempts, created_at) VALUES ('mail', '', NULL, 0, 0, 0)`,
	`UPDATE tock_jobs SET superseded = 1 WHERE kind = 'mail' AND key = 'none' AND finished_at IS NULL`,
	`INSERT INTO tock_leases (expires_at) VALUES (0)`,
	`UPDATE tock_leases SET expires_at = 0`,
	`UPDATE tock_jobs SET lease = NULL, state = 'done', finished_at = 0 WHERE lease = 1`,
	`UPDATE tock_jobs SET state = 'canceled', finished_at = 0 WHERE id = 1`,
	`DELETE FROM tock_jobs WHERE state = 'done' AND finished_at <= 1e18`,
}

func TestSQLiteProcessOfAnOldFormatCanChangeNoJobAfterAnUpgrade(t *testing.T) {
	onEachOldFile(t, func(t *testing.T, db database, held fixture) {
		old, err := sql.Open("sqlite", db.address)
		check(t, err)
		defer old.Close()
		for _, write := range oldWrites {
			tx, err := old.Begin()
			check(t, err)
			check(t, errors.Join(errorOf(tx.Exec(write)), tx.Rollback()))
		}
		db.open()
		for _, write := range oldWrites {
			mentions(t, errorOf(old.Exec(write)), "column")
		}
		requireWhole(db, held)
	})
}

func TestSQLiteUpgradeSeparatesTwoTenantsJobsOfOneKey(t *testing.T) {
	t.Parallel()
	db := sqliteDatabase(t)
	db.load("v2")
	db.exec(`DELETE FROM tock_jobs; DELETE FROM tock_leases;
		INSERT INTO tock_jobs (id, kind, key, tenant, state, lease, superseded, due_at, created_at, max_attempts) VALUES
			(101, 'k', 'same tenant', 'a', 'running', 1, 1, 1, 1, 0), (102, 'k', 'same tenant', 'a', 'waiting', NULL, 0, 1, 1, 0),
			(103, 'k', 'two tenants', 'a', 'running', 1, 1, 1, 1, 0), (104, 'k', 'two tenants', 'b', 'waiting', NULL, 0, 1, 1, 0)`)
	got, err := db.backend().NewClaimer().Claim(t.Context(), store.Want{Kinds: []string{"k"}, Limit: 9, Bytes: 9, SuspectAt: 9, BarredAt: 9})
	check(t, err)
	equal(t, "jobs", len(got.Jobs), 1)
	equal(t, "the job whose key is free", got.Jobs[0].ID, 104)

	// The job of tenant a was replaced by mistake, so it gets its run after all.
	q := db.queue(quiet)
	q.Handle("k", succeed)
	q.start()
	q.await(101, durable.Canceled)
	q.await(102, durable.Done)
	q.await(103, durable.Done)
}

// contents returns the files in a database's directory, by name.
func contents(db database) map[string]string {
	dir, files := filepath.Dir(db.address), make(map[string]string)
	entries, err := os.ReadDir(dir)
	check(db.T, err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		check(db.T, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func TestSQLiteBackupIsNotChangedByLookingAtIt(t *testing.T) {
	t.Parallel()
	live := sqliteDatabase(t)
	live.queue().add(durable.Job{Kind: "k"})
	live.exec(`ANALYZE`)
	for name, backUp := range map[string]func(to database){
		"vacuumed": func(to database) {
			pool, err := sql.Open("sqlite", live.address)
			check(t, err)
			check(t, errors.Join(errorOf(pool.Exec(`VACUUM INTO ?`, to.address)), pool.Close()))
		},
		"closed": func(to database) {
			s := to.open()
			to.queueOn(s).add(durable.Job{Kind: "k"})
			check(t, s.Close())
		},
		"copied with its log": func(to database) { check(t, os.CopyFS(filepath.Dir(to.address), os.DirFS(filepath.Dir(live.address)))) },
		"of format 2":         func(to database) { to.load("v2") },
	} {
		backup := sqliteDatabase(t)
		backUp(backup)
		before := contents(backup)
		opts := []durable.StoreOption{durable.ReadOnly(), durable.MustExist()}
		if before["jobs.db-wal"] != "" {
			opts = opts[:1] // the last connection that may write folds the log into the file
		}
		for _, opt := range opts {
			s, err := backup.tryOpen(opt)
			if errors.Is(err, durable.ErrOldFormat) {
				continue
			}
			check(t, err)
			equal(t, "jobs", backup.queueOn(s).stats().Store.Waiting, 1)
			check(t, s.Close())
		}
		after := contents(backup)
		delete(before, "jobs.db-shm") // which is memory, and holds no data
		delete(after, "jobs.db-shm")
		equal(t, "the backup "+name+" is unchanged", maps.Equal(before, after), true)
	}
}

func TestSQLiteStoreThatIsReadOnlyRefusesToWrite(t *testing.T) {
	t.Parallel()
	db := sqliteDatabase(t)
	db.open()
	s := db.open(durable.ReadOnly())
	mentions(t, errorOf(db.queueOn(s).Enqueue(t.Context(), durable.Job{Kind: "k"})), "ReadOnly")
	mentions(t, errorOf(db.begin(s).enqueue(durable.Job{Kind: "k"})), "ReadOnly")
}
