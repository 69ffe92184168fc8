package durable_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
)

func TestSQLiteTakesAnyFileName(t *testing.T) {
	names := []string{"a b#c.db", "100%25.db", "%zz", "日本語.db", "-x", "a&b=c;d"}
	if runtime.GOOS != "windows" {
		names = append(names, "file:x.db?mode=rwc", "a\nb", `a\b`, "/"+filepath.Join(t.TempDir(), "rooted"))
	}
	t.Chdir(t.TempDir())
	for _, name := range names {
		db := database{t, name}
		s := db.open()
		db.queueOn(s).add(durable.Job{Kind: "k"})
		check(t, s.Close())
		equal(t, "jobs in "+name, len(db.queueOn(db.open(durable.MustExist())).all()), 1)
		_, err := os.Stat(name)
		check(t, err)
	}
}

func TestSQLitePathMeansWhatItDoesToTheSystem(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows resolves .. before links")
	}
	root := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(root, "releases", "5"), 0o700))
	check(t, os.Symlink(filepath.Join("releases", "5"), filepath.Join(root, "current")))
	t.Chdir(filepath.Join(root, "current"))
	q := database{t, "../jobs.db"}.queue()
	t.Chdir(root)
	q.add(durable.Job{Kind: "k"})
	equal(t, "jobs", len(q.all()), 1)
	equal(t, "jobs", len(database{t, "releases/jobs.db"}.queue().all()), 1)

	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 3)
	check(t, os.MkdirAll(deep, 0o700))
	_, err := sqlite.Open(t.Context(), deep+"jobs.db")
	mentions(t, err, "under 500 bytes")
}

func TestSQLiteRefusesWhatIsNoDatabaseAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open := func(path string, opts ...durable.StoreOption) error {
		_, err := sqlite.Open(t.Context(), path, opts...)
		return err
	}
	mentions(t, open(""), "empty path")
	mentions(t, open(dir), "not a regular file")
	is(t, open(filepath.Join(dir, "missing", "jobs.db")), os.ErrNotExist)
	is(t, open(filepath.Join(dir, "jobs.db"), durable.MustExist()), os.ErrNotExist)
	path := filepath.Join(dir, "notes.txt")
	for _, text := range []string{"x", "a few words", noise(10_000)} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		mentions(t, open(path), "not a database")
		after, err := os.ReadFile(path)
		check(t, err)
		equal(t, "file unchanged", string(after) == text, true)
	}
	files, err := os.ReadDir(dir)
	check(t, err)
	equal(t, "files", len(files), 1)
}

func TestSQLiteRefusesAQueueInMemoryUnlessAFileHasThatName(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{
		":memory:", " :MEMORY: ", ":memory", ":memory:?_pragma=foreign_keys(1)", "file::memory:?cache=shared",
		"file:jobs?mode=memory", "file:/jobs?vfs=memdb", "sqlite://:memory:", "sqlite3:///:memory:",
	} {
		mentions(t, errorOf(sqlite.Open(t.Context(), name)), "use a file in t.TempDir()")
	}
	files, err := os.ReadDir(".")
	check(t, err)
	equal(t, "files", len(files), 0)

	if runtime.GOOS != "windows" {
		database{t, "./:memory:"}.queue().add(durable.Job{Kind: "k"})
		equal(t, "jobs", len(database{t, ":memory:"}.queue().all()), 1)
	}
}

func TestSQLiteFileIsInWALMode(t *testing.T) {
	t.Parallel()
	db := sqliteDatabase(t)
	db.open()
	equal(t, "journal mode", askFile(db, `PRAGMA journal_mode`), "wal")
}

func TestSQLiteWorkersRideOutAnotherWritersLock(t *testing.T) {
	t.Parallel()
	db := sqliteDatabase(t)
	var log lockedBuffer
	started, locked := make(chan struct{}, 1000), make(chan struct{})
	for range 2 {
		q := db.queue(durable.WithWorkers(2), logTo(&log))
		q.Handle("k", func(ctx context.Context, _ durable.JobInfo) error {
			started <- struct{}{}
			<-locked
			_, err := q.Enqueue(ctx, durable.Job{Kind: "follow-up"})
			return err
		})
		q.Handle("follow-up", succeed)
		q.start()
	}
	q := db.queue()
	_, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: "k", MaxAttempts: 1}}, 20)...)
	check(t, err)
	receive(t, started)

	tx := db.begin(nil)
	close(locked)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = q.Enqueue(brief, durable.Job{Kind: "k"})
	is(t, err, context.DeadlineExceeded)
	check(t, tx.commit())

	q.awaitIdle()
	equal(t, "jobs done", q.stats().Store.Done, 40)
	equal(t, "log", log.String(), "")
}
