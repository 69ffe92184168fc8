//go:build !race

package sqlite

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// exercise makes the writer run each of its common statements, with arguments that differ
// by round.
func exercise(f file, round int) {
	t, ctx, name := f.t, f.t.Context(), fmt.Sprint("n", round)
	kinds := append(numberedKinds(fewKinds), name, "ordered")
	limit := store.Limit{Running: 100, Every: time.Second, Burst: 100}
	f.rule(name, store.Change{Limit: limit, Scope: ofTenant(name)})
	f.rule("ordered", store.Change{Op: store.SetOrdered, Ordered: true})
	must(t, f.PutTerms(ctx, kinds, store.Terms{MaxCrashes: round}, time.Hour, 0))
	must(t, errorOf(f.Fire(ctx, []store.Firing{f.putRepeat(name, durable.Job{Kind: name, Key: "repeat"})})))
	ids := f.add(
		store.Job{Kind: name, Payload: make([]byte, 2*inlinePayload)}, store.Job{Kind: name, Tenant: name, Batch: name},
		store.Job{Kind: name, Key: name, Once: true}, store.Job{Kind: name, Key: "canceled"}, store.Job{Kind: name, Key: "canceled"},
		store.Job{Kind: "unclaimed", Tenant: name, After: name}, store.Job{Kind: "ordered", Tenant: name},
		store.Job{Kind: name, Due: time.UnixMicro(int64(round)), ExpireAfter: time.Second})
	f.add(slices.Repeat([]store.Job{{Kind: "unclaimed"}}, groupSize)...)
	must(t, errorOf(f.Cancel(ctx, name, "canceled", store.Scope{})))
	must(t, errorOf(f.Cancel(ctx, name, "canceled", ofTenant(name))))

	got := f.claim(wantOf(10+round, kinds...))
	f.add(store.Job{Kind: name, Key: name})
	must(t, errorOf(f.Renew(ctx, []int64{got.Lease}, time.Hour)))
	f.amend(store.Abort, ids[0])
	_, _, err := f.Expire(ctx, 10+round)
	must(t, err)
	must(t, errorOf(f.Sweep(ctx, 10+round)))
	f.end(got, store.Waiting)
	f.inTurn(func(s *session) error {
		return s.exec(`UPDATE tock_jobs SET instant = due_at - 1 WHERE id = +:id`, args{"id": ids[6]})
	})
	f.end(f.claim(wantOf(10+round, name, "ordered")), store.Done)

	for _, action := range []store.Action{store.Retry, store.Cancel, store.Delete} {
		f.amend(action, ids[2])
	}
	must(t, f.DeleteRepeat(ctx, name))
	f.prune(100 + round)
	f.amend(store.Delete, ids[5])
	f.prune(100 + round)
}

// everyFilter returns a filter for each combination of fields.
func everyFilter(kind, key, tenant, batch string) (filters []store.Filter) {
	for _, state := range append(slices.Sorted(maps.Keys(inState)), "retrying") {
		for bits := range 32 {
			set := func(bit int, value string) string { return strings.Repeat(value, bits>>bit&1) }
			filter := store.Filter{State: state, Kind: set(0, kind), Key: set(1, key), Tenant: set(2, tenant), Batch: set(3, batch), Descending: bits >= 16}
			if state == "retrying" {
				filter.State, filter.Retrying = store.Waiting, true
			}
			filters = append(filters, filter)
		}
	}
	return filters
}

func TestTheFirstWriteDropsTheStatisticsOfTheStoresTablesAlone(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.sql(`CREATE TABLE orders (id); INSERT INTO orders VALUES (1)`)
	exercise(f, 1)
	f.analyze()
	const ours = `SELECT count(*) FROM sqlite_stat1 WHERE tbl <> 'orders' AND tbl <> 'sqlite_sequence'`
	equal(t, "any statistics at first", f.number(ours) > 0, true)
	f.rule("any write", pause)
	equal(t, "statistics of the store", f.number(ours), 0)
	equal(t, "statistics of the orders", f.number(`SELECT count(*) FROM sqlite_stat1 WHERE tbl = 'orders'`), 1)
}

// scan matches a step of a query plan that reads the whole of a table that may be large.
var scan = regexp.MustCompile(`^SCAN (tock_jobs|tock_tenants|tock_batches|tock_repeats|tock_payloads|j|t)( |$)`)

// smallIndex matches the indexes that hold only what a statement is after.
var smallIndex = regexp.MustCompile(`INDEX (tock_jobs_running|tock_tenants_at_limit|tock_tenants_idle)$`)

func TestNoStatementOfTheWriterReadsAWholeTable(t *testing.T) {
	t.Parallel()
	f := openFile(t, newFile(t).path) // which has not run the migrations
	exercise(f, 1)
	db := connect(t, f.path)
	for query := range f.writer.prepared {
		if strings.HasPrefix(query, "PRAGMA") || strings.Contains(query, ";") || strings.Contains(query, jobValues) {
			continue
		}
		a := args{}
		for _, name := range regexp.MustCompile(`:\w+`).FindAllString(query, -1) {
			a[name[1:]] = 2
		}
		var step string
		err := newSession(db).each(`EXPLAIN QUERY PLAN `+query, a, []any{new(int), new(int), new(int), &step}, func() bool {
			if scan.MatchString(step) && !smallIndex.MatchString(step) {
				t.Errorf("%s\nhas the step %s", query, step)
			}
			return true
		})
		must(t, err)
	}
}

// SQLite plans a statement again for each new value of a parameter that it has
// looked at, which makes it several times slower.
func TestWritersStatementsArePlannedOnlyOnce(t *testing.T) {
	t.Parallel()
	f := newFile(t)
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
