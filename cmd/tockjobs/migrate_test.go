package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

// otherCommands are all but migrate and enqueue.
var otherCommands = []string{
	"stats", "kinds", "tenants", "batches", "batch b", "list", "show 1", "repeats", "serve --listen 0", "serve --listen 0 --allow-actions",
	"retry 1", "retry --kind k", "cancel 1", "cancel --kind k --dry-run", "abort 1", "delete 1", "delete --kind k", "unrepeat r",
	"pause k", "hold k 1s", "resume k", "limit k --clear", "order k",
}

func (s shell) isPostgres() bool { return strings.HasPrefix(s.db, "postgres") }

// psql runs a script on a PostgreSQL database.
func (s shell) psql(script string) {
	s.Helper()
	conn, err := pgx.Connect(s.Context(), s.db)
	s.check(err)
	_, err = conn.Exec(s.Context(), script)
	s.check(errors.Join(err, conn.Close(s.Context())))
}

func (s shell) read(name string) []byte {
	s.Helper()
	data, err := os.ReadFile(name)
	s.check(err)
	return data
}

// load fills an empty database with the fixture of an earlier format.
func (s shell) load(format string) {
	s.Helper()
	if s.isPostgres() {
		s.psql(string(s.read("../../durable/testdata/postgres-v" + format + ".sql")))
	} else {
		s.check(os.WriteFile(s.db, s.read("../../durable/testdata/sqlite-v"+format+".db"), 0o600))
	}
}

func TestOnlyMigrateAddsAQueueToADatabase(t *testing.T) {
	onEachEmptyDatabase(t, func(s shell) {
		for _, command := range otherCommands {
			s.expect(1, "make one with tockjobs migrate", strings.Fields(command)...)
		}
		if s.isPostgres() {
			s.expect(1, "holds no job queue", "enqueue", "k")
		} else if exists(s.db) {
			s.Error("the file was created")
		}
		s.expect(0, "created a queue of format 3", "migrate")
		s.expect(0, `{ "from": 3, "to": 3, "result": "unchanged" }`, "migrate", "--json")
		s.expect(0, "1", "enqueue", "k")
	})
}

func TestOnlyMigrateUpgradesAQueue(t *testing.T) {
	for _, format := range []string{"1", "2"} {
		onEachEmptyDatabase(t, func(s shell) {
			s.load(format)
			var before []byte
			if !s.isPostgres() {
				before = s.read(s.db)
				shell{T: t, db: "file:" + s.db + "?mode=ro"}.expect(1, "mode=ro", "migrate")
			}
			for _, command := range append(otherCommands, "enqueue k") {
				s.expect(1, "from format "+format+` to 3: stop the processes that use it, take a backup, and run "tockjobs migrate"`, strings.Fields(command)...)
			}
			if before != nil && !bytes.Equal(s.read(s.db), before) {
				s.Error("the file has changed")
			}
			s.expect(0, "upgraded the queue from format "+format+" to 3", "migrate")
			s.expect(0, "kind mail", "show", "1")
			s.expect(1, "user:ann@example.com", "cancel", "--kind", "mail", "--key", "user:ann@example.com")
		})
	}
}

func TestLookingAtAFileChangesNothing(t *testing.T) {
	s := shell{T: t, db: filepath.Join(t.TempDir(), "100% old?.db")}
	s.load("3")
	before := s.read(s.db)
	for _, command := range []string{"stats", "kinds", "tenants", "batches", "list", "show 1", "repeats", "delete --kind mail --dry-run"} {
		s.run(0, strings.Fields(command)...)
	}
	if files, err := os.ReadDir(filepath.Dir(s.db)); err != nil || len(files) != 1 || !bytes.Equal(s.read(s.db), before) {
		t.Errorf("the file has changed, or is no longer alone: %v, %v", files, err)
	}
}

func TestPrintedSQLStartsFromTheQueuesFormat(t *testing.T) {
	for _, format := range []string{"", "1", "2"} {
		s := shell{T: t, db: pgtest.URL(t)}
		if format != "" {
			s.load(format)
		}
		script, _ := s.run(0, "migrate", "--print")
		s.run(1, "stats")
		s.psql(script)
		s.run(0, "enqueue", "k")
		if out, errs := s.run(0, "migrate", "--print"); out != "" || !strings.Contains(errs, "up to date") {
			t.Errorf("for a queue that is up to date it printed %q and %q", out, errs)
		}
	}
}

func TestSQLIsPrintedWithoutADatabase(t *testing.T) {
	s := shell{T: t}
	for from, args := range map[int][]string{0: {"migrate", "--print"}, 2: {"migrate", "--print", "--from", "2"}} {
		want, err := postgres.Schema(from)
		s.check(err)
		if got, _ := s.run(0, args...); got != want {
			t.Errorf("%q printed %.100q", args, got)
		}
	}
	s.expect(0, `{ "sql": "`, "migrate", "--print", "--json")
	s.expect(1, "format", "migrate", "--print", "--from", "99")
	onFile(t).expect(1, "upgrades in place", "migrate", "--print")
}
