package sqlite

// The tests here count what the store does: pages, commits, plans. What both
// stores promise is tested in package durable. The files whose tests have one goroutine
// are left out under the race detector, which makes SQLite some 40 times slower.

import (
	"database/sql"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// A file is a backend with shorthands that fail the test on an error.
type file struct {
	*backend
	t    testing.TB
	path string
}

func newFile(t testing.TB) file { return openFile(t, filepath.Join(t.TempDir(), "jobs.db")) }

func openFile(t testing.TB, path string) file {
	t.Helper()
	b, _, err := newBackend(t.Context(), path, store.Configure[durable.StoreOption](nil))
	must(t, err)
	t.Cleanup(func() { must(t, b.close()) })
	return file{b, t, path}
}

// connect opens the file as the application would.
func connect(t testing.TB, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(30000)")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// analyze gathers statistics as the application would.
func (f file) analyze() {
	f.t.Helper()
	must(f.t, errorOf(connect(f.t, f.path).Exec(`ANALYZE`)))
}

// inTurn runs do on the writer's connection, outside any transaction.
func (f file) inTurn(do func(*session) error) {
	f.t.Helper()
	must(f.t, f.writer.take(f.t.Context(), caller))
	defer f.writer.release()
	must(f.t, do(f.writer.session))
}

// sql runs a statement that is not the store's own.
func (f file) sql(query string, args ...any) {
	f.t.Helper()
	f.inTurn(func(s *session) error {
		_, err := s.on.(*sql.Conn).ExecContext(s.ctx, query, args...)
		return err
	})
}

func (f file) number(query string) (n int) {
	f.t.Helper()
	f.inTurn(func(s *session) error { return s.on.(*sql.Conn).QueryRowContext(s.ctx, query).Scan(&n) })
	return n
}

// fill stores n jobs at once. The columns are SQL, in terms of a job's number i.
func (f file) fill(n int, kind, tenant, state, due string) {
	f.t.Helper()
	f.sql(fmt.Sprintf(`WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < ?)
		INSERT INTO tock_jobs (kind, tenant, state, due_at, ended_at, key, stored_at, max_attempts)
		SELECT %s, %s, %s, %s, iif(%[3]s = 'waiting', NULL, i), '', 0, 0 FROM numbers`, kind, tenant, state, due), n)
	f.rebuild()
}

// rebuild makes the other tables follow from jobs that a test has written with SQL.
func (f file) rebuild() {
	f.t.Helper()
	f.sql(`
		INSERT INTO tock_kinds (kind) SELECT DISTINCT kind FROM tock_jobs WHERE TRUE ON CONFLICT DO NOTHING;
		UPDATE tock_kinds AS k SET (head_due_at, head_id) = (
			SELECT due_at, id FROM tock_jobs WHERE state = 'waiting' AND kind = k.kind AND blocked = 0 ORDER BY due_at, id LIMIT 1);
		INSERT INTO tock_tenants (kind, tenant, due_at)
			SELECT kind, tenant, min(due_at) FROM tock_jobs WHERE state = 'waiting' GROUP BY kind, tenant
			ON CONFLICT DO UPDATE SET due_at = excluded.due_at;
		REPLACE INTO tock_counts ` + trueCounts + `;
		REPLACE INTO tock_batches ` + trueBatches)
}

const (
	trueCounts  = `SELECT kind, state, iif(state = 'dead', tenant, ''), count(*) FROM tock_jobs WHERE ended_at IS NOT NULL GROUP BY 1, 2, 3`
	trueBatches = `SELECT batch, tenant, sum(ended_at IS NULL), sum(state = 'done'), sum(state = 'dead'), sum(state = 'canceled')
		FROM tock_jobs WHERE batch <> '' GROUP BY 1, 2`
)

func (f file) add(jobs ...store.Job) []int64 {
	f.t.Helper()
	ids, err := f.Enqueue(f.t.Context(), jobs)
	must(f.t, err)
	return ids
}

func (f file) rule(kind string, change store.Change) {
	f.t.Helper()
	must(f.t, f.ChangeRule(f.t.Context(), kind, change))
}

func (f file) amend(action store.Action, ids ...int64) {
	f.t.Helper()
	refs := make([]store.Ref, len(ids))
	for i, id := range ids {
		refs[i].ID = id
	}
	must(f.t, errorOf(f.Amend(f.t.Context(), action, refs)))
}

// putRepeat stores a repeat, and returns a firing of it.
func (f file) putRepeat(name string, job durable.Job) store.Firing {
	f.t.Helper()
	r, err := store.CheckRepeat(name, "0 0 1 1 *", job, f.config)
	must(f.t, err)
	must(f.t, errorOf(f.PutRepeat(f.t.Context(), r)))
	repeats, _, err := f.Upcoming(f.t.Context(), []string{job.Kind}, store.RepeatCursor{}, 100)
	must(f.t, err)
	i := slices.IndexFunc(repeats, func(r store.Upcoming) bool { return r.Name == name })
	return store.Firing{Upcoming: repeats[i], Instants: []time.Time{now()}, MoveTo: repeats[i].Next.Add(time.Hour)}
}

// prune deletes up to limit finished jobs, however new, and returns how many.
func (f file) prune(limit int) int {
	f.t.Helper()
	n, err := f.Prune(f.t.Context(), store.Terms{}, limit)
	must(f.t, err)
	return n
}

func (f file) list(filter store.Filter) []store.Record {
	f.t.Helper()
	jobs, err := f.List(f.t.Context(), filter)
	must(f.t, err)
	return jobs
}

func (f file) all() []store.Record { return f.list(store.Filter{Limit: math.MaxInt32}) }

var pause = store.Change{Op: store.Pause}

func ofTenant(name string) store.Scope { return store.Scope{Level: store.OneTenant, Tenant: name} }

func wantOf(limit int, kinds ...string) store.Want {
	return store.Want{
		Kinds: slices.Sorted(slices.Values(kinds)), Limit: limit, Bytes: math.MaxInt32, Lease: time.Hour, Worker: "test",
		SuspectAt: math.MaxInt32, BarredAt: math.MaxInt32,
	}
}

func (f file) claim(want store.Want) store.Claim {
	f.t.Helper()
	got, err := f.NewClaimer().Claim(f.t.Context(), want)
	must(f.t, err)
	return got
}

func outcomeOf(job store.Record, lease int64, state string) store.Outcome {
	return store.Outcome{ID: job.ID, Lease: lease, Kind: job.Kind, Tenant: job.Tenant, Batch: job.Batch, State: state, Attempts: 1, Repeat: job.Repeat}
}

// end stores one attempt's outcome for all the jobs of a claim.
func (f file) end(got store.Claim, state string) {
	f.t.Helper()
	var outcomes []store.Outcome
	for _, job := range got.Jobs {
		outcomes = append(outcomes, outcomeOf(job, got.Lease, state))
	}
	verdicts, err := f.Finish(f.t.Context(), outcomes)
	must(f.t, err)
	for _, verdict := range verdicts {
		equal(f.t, "verdict", verdict, store.Stored)
	}
}

// onDriver calls use with the writer's connection, as an interface of the driver's.
func onDriver[Conn any](f file, use func(Conn) error) {
	f.t.Helper()
	f.inTurn(func(s *session) error {
		return s.on.(*sql.Conn).Raw(func(conn any) error { return use(conn.(Conn)) })
	})
}

// counted returns by how much do raises some of the writer's counters.
func (f file) counted(do func(), counters ...sqlite.DBStatusOp) int {
	f.t.Helper()
	read := func() (sum int) {
		onDriver(f, func(conn sqlite.DBStatus) error {
			for _, counter := range counters {
				n, _, err := conn.Status(counter, false)
				must(f.t, err)
				sum += n
			}
			return nil
		})
		return sum
	}
	before := read()
	do()
	return read() - before
}

func (f file) pagesRead(do func()) int {
	return f.counted(do, sqlite.DBStatusCacheHit, sqlite.DBStatusCacheMiss)
}

func (f file) pagesWritten(do func()) int { return f.counted(do, sqlite.DBStatusCacheWrite) }

// commits returns how many pages each of the writer's commits wrote during do.
func (f file) commits(do func()) (pages []int) {
	var previous func()
	f.pagesWrittenSinceLastAsked()
	f.inTurn(func(*session) error {
		previous = f.writer.committed
		f.writer.committed = func() { pages = append(pages, f.pagesWrittenSinceLastAsked()) }
		return nil
	})
	do()
	f.inTurn(func(*session) error {
		f.writer.committed = previous
		return nil
	})
	return pages
}

func (f file) pagesWrittenSinceLastAsked() (n int) {
	err := f.writer.on.(*sql.Conn).Raw(func(conn any) (err error) {
		n, _, err = conn.(sqlite.DBStatus).Status(sqlite.DBStatusCacheWrite, true)
		return err
	})
	if err != nil {
		f.t.Error(err)
	}
	return n
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func atMost(t testing.TB, what string, got, most int) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %d, want at most %d", what, got, most)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for start := time.Now(); !ok(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("after a minute, still waiting until %s", what)
		}
	}
}

func idsOf(jobs []store.Record) (ids []int64) {
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

const (
	inSQLWaiting = `'waiting'`
	farFuture    = `1e17 + i`
)

func numberedKinds(n int) []string {
	kinds := make([]string, n)
	for i := range kinds {
		kinds[i] = fmt.Sprint("k", i)
	}
	return kinds
}
