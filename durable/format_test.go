package durable_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// A fixture is what a program saw in a queue that it had filled through the public
// API, just before it was killed. Each is in testdata, as JSON beside the file or the
// dump. "v1-filled" is from commit c81ba83, "v2" from commit f48c562, and "v3" from
// format 3. Never edit any.
type fixture struct {
	Jobs    []durable.JobInfo
	Repeats []durable.RepeatInfo
	Paused  map[string]bool
	Limits  map[string]sched.Limit

	// From format 3 on.
	TenantLimits map[string]sched.Limit
	Ordered      map[string]bool
	HeldUntil    map[string]time.Time
	Tenants      []durable.TenantInfo
}

// load fills an empty database from testdata, and returns what it then holds.
func (db database) load(name string) (held fixture) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		check(db.T, err)
		return data
	}
	if db.isPostgres() {
		name = "postgres-" + name
		db.exec(string(read(name + ".sql")))
	} else {
		name = "sqlite-" + name
		check(db.T, os.WriteFile(db.address, read(name+".db"), 0o600))
	}
	check(db.T, json.Unmarshal(read(name+".json"), &held))
	if !strings.HasSuffix(name, "v3") {
		addUnreported(held.Jobs)
	}
	return held
}

// addUnreported adds to jobs what formats 1 and 2 did not report.
func addUnreported(jobs []durable.JobInfo) {
	for i := range jobs {
		job := &jobs[i]
		job.PayloadSize, job.Instant = len(job.Payload), job.Due
		job.Aborting = job.Key == "aborted" && job.State == durable.Running
		for n := range job.Failures {
			job.Failures[n].Number = n + 1
		}
	}
}

// requireSame compares two lists without what is opaque, or changes with the time.
func requireSame[T any](t *testing.T, got, want []T, forget func(*T)) {
	t.Helper()
	equal(t, fmt.Sprintf("length of %T", got), len(got), len(want))
	for i := range got {
		g, w := got[i], want[i]
		forget(&g)
		forget(&w)
		if !reflect.DeepEqual(g, w) {
			t.Fatalf("\n got %+v\nwant %+v", g, w)
		}
	}
}

func requireJobsAndRepeats(q queue, want fixture) {
	q.t.Helper()
	requireSame(q.t, q.all(), want.Jobs, func(job *durable.JobInfo) { job.Version = 0 })
	requireSame(q.t, q.repeats(), want.Repeats, func(r *durable.RepeatInfo) { r.Overdue = 0 })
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

// requireWhole opens a queue, and fails the test unless it is as it was left.
func requireWhole(db database, want fixture) queue {
	t, q := db.T, db.queue(durable.WithRetention(1<<63-1, 1<<63-1), quiet)
	requireJobsAndRepeats(q, want)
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
		equal(t, "limit of each tenant of "+kind, k.TenantLimit, want.TenantLimits[kind])
		equal(t, "order of "+kind, k.Ordered, want.Ordered[kind])
		equal(t, "hold of "+kind, k.HeldUntil, want.HeldUntil[kind])
	}
	if want.Tenants != nil {
		tenants, err := q.Tenants(t.Context(), "")
		check(t, err)
		requireSame(t, tenants, want.Tenants, func(tenant *durable.TenantInfo) { tenant.Due, tenant.Lag = 0, 0 })
	}

	if db.isPostgres() {
		requireSchemaOfANewQueue(db)
		return q
	}
	const schema = `SELECT group_concat(sql, char(10) ORDER BY name) FROM sqlite_schema WHERE name GLOB 'tock_*'`
	fresh := sqliteDatabase(t)
	fresh.open()
	equal(t, "schema", askFile(db, schema), askFile(fresh, schema))
	equal(t, "integrity", askFile(db, `PRAGMA integrity_check`), "ok")
	return q
}

func TestFormatVersion2OpensWholeAndCarriesOn(t *testing.T) {
	onEachStore(t, func(_ *testing.T, db database) { carryOn(db, db.load("v2")) })
}

func TestFormatVersion3OpensWholeAndCarriesOn(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		held := db.load("v3")
		q := carryOn(db, held)
		byKey := func(key string) int64 {
			return held.Jobs[slices.IndexFunc(held.Jobs, func(job durable.JobInfo) bool { return job.Key == key })].ID
		}
		equal(t, "error", q.await(byKey("expires"), durable.Canceled).Error, store.ExpiredText)
		q.await(byKey("after the import"), durable.Done)
		for _, key := range []string{"of a paused tenant", "of a held tenant", "of a spent tenant", "behind a retry", "of a held kind"} {
			equal(t, "state of the job "+key, q.get(byKey(key)).State, durable.Waiting)
		}
	})
}

func TestSQLiteFileThatTheFirstReleaseFilledOpensWholeAndCarriesOn(t *testing.T) {
	t.Parallel()
	db := sqliteDatabase(t)
	carryOn(db, db.load("v1-filled"))
}

// carryOn checks that a fixture is whole, and that its jobs and repeats then run.
func carryOn(db database, held fixture) queue {
	t, q := db.T, requireWhole(db, held)
	handle := func(_ context.Context, job durable.JobInfo) error {
		i := slices.IndexFunc(held.Jobs, func(stored durable.JobInfo) bool { return stored.ID == job.ID })
		if i < 0 || !reflect.DeepEqual(job.Payload, held.Jobs[i].Payload) {
			t.Errorf("job %d ran with the payload %q", job.ID, job.Payload)
		}
		return nil
	}
	for _, kind := range []string{"mail", "export", "import", "webhook", "sms"} {
		q.Handle(kind, handle)
	}
	reports := q.intercept("report")
	check(t, q.Resume(t.Context(), "export"))
	db.exec(`DELETE FROM tock_leases`) // in case this machine's clock is behind the fixture's
	q.start()
	equal(t, "repeat", receive(t, reports).Repeat, "often")
	for _, job := range held.Jobs {
		want := job.State
		switch {
		case job.Kind != "mail" && job.Kind != "export":
			continue
		case job.State == durable.Running && (job.Key == "replaced" || job.Key == "aborted"):
			want = durable.Canceled
		case job.State == durable.Running, job.State == durable.Waiting && job.Due.Before(time.Now()):
			want = durable.Done
		}
		q.await(job.ID, want)
	}
	return q
}
