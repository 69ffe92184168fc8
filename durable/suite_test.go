package durable_test

// The tests of this package are the conformance suite: each runs on both stores.
// They wait for events and assert nothing that a stalled machine could break.

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/durabletest"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/internal/pgtest"
)

// patience is how long a test waits for what must happen.
const patience = 40 * time.Second

// asChild is replaced where tests can start worker processes.
var asChild = func() {}

func TestMain(m *testing.M) {
	asChild()
	os.Exit(pgtest.Main(m))
}

// A database is a file or a schema that belongs to one test.
type database struct {
	*testing.T
	address string
}

func sqliteDatabase(t *testing.T) database {
	return database{t, filepath.Join(t.TempDir(), "jobs.db")}
}

func postgresDatabase(t *testing.T) database { return database{t, pgtest.URL(t)} }

func onEachStore(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T) database{"sqlite": sqliteDatabase, "postgres": postgresDatabase} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func (db database) isPostgres() bool { return strings.HasPrefix(db.address, "postgres") }

// needWatch skips a test that listens to a store, if a pooler is in the way.
func (db database) needWatch() {
	if db.isPostgres() && pgtest.Pooled() {
		db.Skip("LISTEN does not work through a pooler")
	}
}

func (db database) tryOpen(opts ...durable.StoreOption) (durable.Store, error) {
	if db.isPostgres() {
		return postgres.Open(context.Background(), db.address, opts...)
	}
	return sqlite.Open(context.Background(), db.address, opts...)
}

// open returns a store with connections of its own, as another process would have.
func (db database) open(opts ...durable.StoreOption) durable.Store {
	db.Helper()
	s, err := db.tryOpen(opts...)
	check(db.T, err)
	db.Cleanup(func() { check(db.T, s.Close()) })
	return s
}

func (db database) backend() store.Backend {
	backend, _ := store.Unseal(db.open())
	return backend
}

// A queue has shorthands that fail the test on an error.
type queue struct {
	*durable.Queue
	t *testing.T
}

func (db database) queue(opts ...durable.Option) queue { return db.queueOn(db.open(), opts...) }

// queueOn's queue hardly polls, so a lost wake-up fails the test, and its lease
// outlasts any stall.
func (db database) queueOn(s durable.Store, opts ...durable.Option) queue {
	return queue{durable.New(s, append([]durable.Option{
		durable.WithPoll(5 * time.Minute),
		durable.WithLease(time.Hour),
		durable.WithGrace(0),
		durable.WithBackoff(time.Millisecond, time.Millisecond),
		logTo(db.Output()),
	}, opts...)...), db.T}
}

// queueThrough returns a queue on a backend that the test has wrapped.
func (db database) queueThrough(backend store.Backend, opts ...durable.Option) queue {
	return db.queueOn(struct {
		store.Handle
		io.Closer
	}{Handle: store.Seal(backend, store.Configure[durable.StoreOption](nil))}, opts...)
}

// start runs the queue until stop is called or the test ends.
func (q queue) start() (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- q.Run(ctx) }()
	stop = sync.OnceValue(func() error { cancel(); return <-result })
	q.t.Cleanup(func() { _ = stop() })
	return stop
}

func (q queue) add(job durable.Job) int64 {
	q.t.Helper()
	ids, err := q.Enqueue(q.t.Context(), job)
	check(q.t, err)
	return ids[0]
}

// addMany enqueues n copies of a job.
func (q queue) addMany(n int, job durable.Job) []int64 {
	q.t.Helper()
	ids, err := q.Enqueue(q.t.Context(), slices.Repeat([]durable.Job{job}, n)...)
	check(q.t, err)
	return ids
}

func (q queue) kind(name string) durable.KindInfo {
	q.t.Helper()
	kinds, err := q.Kinds(q.t.Context())
	check(q.t, err)
	for _, k := range kinds {
		if k.Kind == name {
			return k
		}
	}
	return durable.KindInfo{}
}

func (q queue) get(id int64) durable.JobInfo {
	q.t.Helper()
	job, err := q.Get(q.t.Context(), id)
	check(q.t, err)
	return job
}

func (q queue) all() []durable.JobInfo {
	q.t.Helper()
	jobs, err := q.List(q.t.Context(), durable.Filter{Limit: 1 << 20})
	check(q.t, err)
	return jobs
}

func (q queue) stats() durable.Stats {
	q.t.Helper()
	stats, err := q.Stats(q.t.Context())
	check(q.t, err)
	return stats
}

func (q queue) await(id int64, state durable.State) (job durable.JobInfo) {
	q.t.Helper()
	eventually(q.t, "the job is "+string(state), func() bool {
		job = q.get(id)
		return job.State == state
	})
	return job
}

func (q queue) awaitIdle() {
	q.t.Helper()
	eventually(q.t, "no job is left", func() bool {
		s := q.stats().Store
		return s.Waiting+s.Running == 0
	})
}

// flush returns once the running queue has claimed all that was due before and
// that it has room for: a job that is still waiting then was passed over.
func (q queue) flush() {
	q.t.Helper()
	kind := "flush " + time.Now().String()
	q.Handle(kind, succeed)
	q.await(q.add(durable.Job{Kind: kind}), durable.Done)
}

// drain runs what is due, on a queue that has not been started.
func (q queue) drain() {
	q.t.Helper()
	durabletest.Drain(q.t, q.Queue)
}

func (q queue) advance(d time.Duration) {
	q.t.Helper()
	durabletest.Advance(q.t, q.Queue, d)
}

func (q queue) addAll(jobs ...durable.Job) []int64 {
	q.t.Helper()
	ids, err := q.Enqueue(q.t.Context(), jobs...)
	check(q.t, err)
	return ids
}

func succeed(context.Context, durable.JobInfo) error { return nil }

// A run is a call of a handler, which returns what the test sends it.
type run struct {
	durable.JobInfo
	ctx    context.Context
	result chan<- error
}

// intercept hands the test each run of a kind.
func (q queue) intercept(kind string) <-chan run {
	runs := make(chan run, 1000)
	q.Handle(kind, func(ctx context.Context, job durable.JobInfo) error {
		result := make(chan error, 1)
		runs <- run{job, ctx, result}
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return runs
}

// A transaction is the application's own, on a connection of its own.
type transaction struct {
	exec             func(statement string) error
	enqueue          func(...durable.Job) ([]int64, error)
	cancel           func(kind, key string, scope ...durable.Scope) (bool, error)
	complete         func(context.Context) error
	repeat           func(name, spec string, job durable.Job) error
	unrepeat         func(name string) error
	commit, rollback func() error
}

// begin needs s for all but exec, commit and rollback.
func (db database) begin(s durable.Store) transaction {
	db.Helper()
	ctx := context.Background()
	if db.isPostgres() {
		conn, err := pgx.Connect(ctx, db.address)
		check(db.T, err)
		db.Cleanup(func() { conn.Close(ctx) })
		tx, err := conn.Begin(ctx)
		check(db.T, err)
		s, _ := s.(*postgres.Store)
		return transaction{
			exec:    func(statement string) error { _, err := tx.Exec(ctx, statement); return err },
			enqueue: func(jobs ...durable.Job) ([]int64, error) { return s.EnqueueTx(ctx, tx, jobs...) },
			cancel: func(kind, key string, scope ...durable.Scope) (bool, error) {
				return s.CancelTx(ctx, tx, kind, key, scope...)
			},
			complete: func(ctx context.Context) error { return s.CompleteTx(ctx, tx) },
			repeat:   func(name, spec string, job durable.Job) error { return s.RepeatTx(ctx, tx, name, spec, job) },
			unrepeat: func(name string) error { return s.UnrepeatTx(ctx, tx, name) },
			commit:   func() error { return tx.Commit(ctx) },
			rollback: func() error { return tx.Rollback(ctx) },
		}
	}
	pool, err := sql.Open("sqlite", db.address+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	check(db.T, err)
	db.Cleanup(func() { pool.Close() })
	tx, err := pool.BeginTx(db.Context(), nil)
	check(db.T, err)
	file, _ := s.(*sqlite.Store)
	return transaction{
		exec:    func(statement string) error { _, err := tx.Exec(statement); return err },
		enqueue: func(jobs ...durable.Job) ([]int64, error) { return file.EnqueueTx(ctx, tx, jobs...) },
		cancel: func(kind, key string, scope ...durable.Scope) (bool, error) {
			return file.CancelTx(ctx, tx, kind, key, scope...)
		},
		complete: func(ctx context.Context) error { return file.CompleteTx(ctx, tx) },
		repeat:   func(name, spec string, job durable.Job) error { return file.RepeatTx(ctx, tx, name, spec, job) },
		unrepeat: func(name string) error { return file.UnrepeatTx(ctx, tx, name) },
		commit:   tx.Commit,
		rollback: tx.Rollback,
	}
}

func (db database) exec(statement string) {
	db.Helper()
	tx := db.begin(nil)
	check(db.T, tx.exec(statement))
	check(db.T, tx.commit())
}

var quiet = logTo(io.Discard)

func logTo(w io.Writer) durable.Option {
	return durable.WithLogger(slog.New(slog.NewTextHandler(w, nil)))
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func mentions(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %.300v, want one that says %q", err, cause)
	}
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatalf("nothing came in %v", patience)
	}
	return v
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for start := time.Now(); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("after %v, still waiting until %s", patience, what)
		}
	}
}
