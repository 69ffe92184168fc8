package sqlite

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/tocklib/tock/durable/internal/store"
)

// exercise makes the store run each of its statements, with arguments that differ
// by round.
func exercise(f file, round int) {
	t, ctx, name := f.t, f.t.Context(), fmt.Sprint("n", round)
	kinds := append(numberedKinds(fewKinds), name)
	must(t, f.SetLimit(ctx, name, store.Limit{Running: 100, Every: time.Second, Burst: 100}))
	must(t, f.SetPaused(ctx, name, false))
	repeat := store.Repeat{Name: name, Job: store.Job{Kind: name, Key: "repeat"}, Next: time.UnixMicro(int64(round))}
	must(t, f.PutRepeat(ctx, repeat))
	upcoming, _, err := f.Upcoming(ctx, kinds, store.RepeatCursor{}, 10+round)
	must(t, err)
	_, err = f.Fire(ctx, []store.Firing{{Upcoming: upcoming[0], Instants: []time.Time{repeat.Next}, MoveTo: store.Latest}})
	must(t, err)
	ids := f.add(
		store.Job{Kind: name, Payload: make([]byte, 2*inlinePayload)}, store.Job{Kind: name, Tenant: name},
		store.Job{Kind: name, Key: name, Once: true}, store.Job{Kind: name, Key: "canceled"})
	f.add(slices.Repeat([]store.Job{{Kind: "unclaimed"}}, groupSize)...)
	_, err = f.Cancel(ctx, name, "canceled")
	must(t, err)

	got := f.claim(wantOf(10+round, kinds...))
	_, err = f.Renew(ctx, []int64{got.Lease}, time.Hour)
	must(t, err)
	_, err = f.Amend(ctx, ids[0], store.Abort)
	must(t, err)
	_, err = f.Aborted(ctx)
	must(t, err)
	_, _, err = f.Expire(ctx, 10+round)
	must(t, err)
	f.end(got, store.Waiting)
	f.end(f.claim(wantOf(10+round, name)), store.Done)

	_, err = f.RetryAll(ctx, store.Filter{State: store.Canceled, Limit: 1})
	must(t, err)
	for _, action := range []store.Action{store.Retry, store.Cancel, store.Delete} {
		_, err = f.Amend(ctx, ids[1], action)
		must(t, err)
	}
	_, err = f.Kinds(ctx)
	must(t, err)
	_, err = f.Repeats(ctx)
	must(t, err)
	must(t, f.DeleteRepeat(ctx, name))
	for range 2 {
		_, err = f.Prune(ctx, store.Done, 0, 10+round)
		must(t, err)
	}
}

// everyFilter returns a filter for each combination of fields.
func everyFilter(kind, key, tenant string) (filters []store.Filter) {
	for state := range inState {
		for bits := range 16 {
			set := func(bit int, value string) string { return strings.Repeat(value, bits>>bit&1) }
			filters = append(filters, store.Filter{
				State: state, Kind: set(0, kind), Key: set(1, key), Tenant: set(2, tenant), Descending: bits >= 8,
			})
		}
	}
	return filters
}

// everyQuery returns the statements that a store runs.
func everyQuery(t *testing.T) []string {
	f := newFile(t)
	f = openFile(t, f.path) // which has not run the migrations
	exercise(f, 1)
	queries := []string{briefRecords}
	for _, s := range []*statements{f.writer.statements, f.polls.stmts, f.scans.stmts} {
		queries = slices.AppendSeq(queries, maps.Keys(s.prepared))
	}
	for _, filter := range everyFilter("kind", "key", "tenant") {
		q := newSearch(filter, retryable)
		queries = append(queries, q.page(q.matches()))
		if _, ok := q.index(); !ok {
			queries = append(queries, q.page(q.nextRows()))
		}
	}
	return slices.DeleteFunc(queries, func(query string) bool { return strings.HasPrefix(query, "PRAGMA") })
}

// plan returns how a query would open its tables and indexes, those of its triggers too.
func plan(t *testing.T, db *sql.DB, query string) string {
	args := slices.Repeat([]any{"x"}, 10*groupSize)
	if strings.Contains(query, ":after") {
		args = search{}.args()
	}
	rows, err := db.Query(`EXPLAIN `+query, args...)
	must(t, err)
	defer rows.Close()
	var steps []string
	for rows.Next() {
		var (
			opcode  string
			ignored sql.RawBytes
		)
		must(t, rows.Scan(&ignored, &opcode, &ignored, &ignored, &ignored, &ignored, &ignored, &ignored))
		for _, prefix := range []string{"Rewind", "Last", "Seek", "NotExists", "Open", "Sorter", "Filter"} {
			if strings.HasPrefix(opcode, prefix) {
				steps = append(steps, opcode)
			}
		}
	}
	must(t, rows.Err())
	return strings.Join(steps, " ")
}

// moments are the states in which an application might gather statistics.
var moments = map[string]func(file){
	"one job":  func(f file) { f.add(store.Job{Kind: "k"}) },
	"two jobs": func(f file) { f.add(store.Job{Kind: "k", Key: "a", Tenant: "t"}, store.Job{Kind: "k"}) },
	"a little of everything": func(f file) {
		exercise(f, 1)
		must(f.t, f.PutRepeat(f.t.Context(), store.Repeat{Name: "r", Job: store.Job{Kind: "k"}}))
		f.add(store.Job{Kind: "k", Key: "a", Tenant: "t", Payload: make([]byte, 2*inlinePayload)})
		f.claim(wantOf(1, "k"))
	},
	"just enough to keep": func(f file) { f.fill(fewJobs, `'k'`, `''`, `'done'`, `i`) },
	"all alike":           func(f file) { f.fill(2000, `'k'`, `'t'`, inSQLWaiting, `1`) },
	"all different":       func(f file) { f.fill(2000, `'k' || i`, `'t' || i`, `iif(i % 2, 'waiting', 'dead')`, `i`) },
}

func TestNoPlanDependsOnStatistics(t *testing.T) {
	t.Parallel()
	queries, fresh := everyQuery(t), connect(t, newFile(t).path)
	want := make([]string, len(queries))
	for i, query := range queries {
		want[i] = plan(t, fresh, query)
	}
	for name, prepare := range moments {
		t.Run(name, func(t *testing.T) {
			f := newFile(t)
			prepare(f)
			analyzed := f.analyze()
			must(t, f.SetPaused(t.Context(), "any write", false))
			must(t, analyzed.QueryRow(`SELECT count(*) FROM tock_schema`).Scan(new(int))) // EXPLAIN notices no new schema
			for i, query := range queries {
				if got := plan(t, analyzed, query); got != want[i] {
					t.Fatalf("%s\n got %s\nwant %s", query, got, want[i])
				}
			}
		})
	}
}

func TestOpenDropsOnlyTheStatisticsOfFewJobs(t *testing.T) {
	t.Parallel()
	for jobs, kept := range map[int]bool{fewJobs - 1: false, fewJobs: true} {
		f := newFile(t)
		f.sql(`CREATE TABLE orders (id); INSERT INTO orders VALUES (1)`)
		f.fill(jobs, `'k'`, `''`, inSQLWaiting, `i`)
		f.analyze()
		f = openFile(t, f.path)
		equal(t, "statistics of the jobs", f.number(`SELECT count(*) FROM sqlite_stat1 WHERE tbl = 'tock_jobs'`) > 0, kept)
		equal(t, "statistics of the orders", f.number(`SELECT count(*) FROM sqlite_stat1 WHERE tbl = 'orders'`), 1)
	}
}

// SQLite plans a statement again for each new value of a parameter that it has
// looked at, which makes it several times slower.
func TestWritersStatementsArePlannedOnlyOnce(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	moments["all different"](f)
	f.sql(`ANALYZE`)
	f.sql(`DELETE FROM tock_jobs`)
	planned := make(map[string]bool)
	type authorized interface {
		RegisterAuthorizer(sqlite.AuthorizerFn) error
	}
	onDriver(f, func(conn authorized) error {
		return conn.RegisterAuthorizer(func(_ sqlite.AuthorizerActionCode, table, column, _, _ string) sqlite.AuthorizerReturnCode {
			if strings.HasPrefix(table, "tock_") {
				planned[table+"."+column] = true
			}
			return sqlite.AuthorizerOK
		})
	})
	exercise(f, 1)
	exercise(f, 2)
	equal(t, "anything planned at first", len(planned) > 0, true)
	clear(planned)
	exercise(f, 3)
	if len(planned) > 0 {
		t.Errorf("statements were planned again that use %v", slices.Sorted(maps.Keys(planned)))
	}
}
