package tockweb_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
	"github.com/tocklib/tock/tockweb"
)

var benchStore = flag.String("store", "", "an SQLite `file or postgres:// URL` for the benchmark to fill once and keep; by default a temporary file")

const (
	storedJobs = 1_000_000
	forever    = 10 * 365 * 24 * time.Hour
)

// benchScreens has filters that many jobs match, that only the oldest do, and that none does.
var benchScreens = [][2]string{
	{"all", "jobs"},
	{"deep-page", "jobs?before=500000"},
	{"waiting", "jobs?state=waiting"},
	{"running", "jobs?state=running"},
	{"done", "jobs?state=done"},
	{"dead", "jobs?state=dead"},
	{"canceled", "jobs?state=canceled"},
	{"kind", "jobs?kind=done-3"},
	{"rare-kind", "jobs?kind=rare"},
	{"no-such-kind", "jobs?kind=none"},
	{"waiting-of-kind", "jobs?kind=later-1&state=waiting"},
	{"done-of-rare-kind", "jobs?kind=rare&state=done"},
	{"dead-of-kind", "jobs?kind=dead&state=dead"},
	{"key", "jobs?key=key-4000"},
	{"tenant", "jobs?tenant=tenant-8"},
	{"dead-of-tenant", "jobs?tenant=tenant-8&state=dead"},
	{"job", "job?id={oldest}"},
	{"overview", ""},
	{"queue", "queue"},
	{"kind-screen", "kind?kind=done-3"},
	{"tenants", "tenants?sort=dead"},
	{"tenant-screen", "tenant?kind=later-1&tenant=tenant-8"},
	{"series", "all-series?sort=next-run"},
	{"classes", "classes"},
	{"find", "find?search=tenant-8"},
}

// BenchmarkMillionJobs measures, with a million jobs of 5,000 tenants, 2,000 series and
// 500 classes, how long each screen takes to open: at first, and again while it is
// watched. It also measures how late jobs start with and without twenty tabs open.
// Filling the store takes a minute or more.
//
//	go test ./tockweb -run '^$' -bench MillionJobs -benchtime 3x
func BenchmarkMillionJobs(b *testing.B) {
	store := openBenchStore(b)
	fill(b, store)
	oldest, err := newBenchQueue(store).List(b.Context(), durable.Filter{Limit: 1})
	check(b, err)
	screens := slices.Clone(benchScreens)
	for i := range screens {
		screens[i][1] = strings.Replace(screens[i][1], "{oldest}", fmt.Sprint(oldest[0].ID), 1)
	}
	for _, screen := range screens {
		b.Run("open/"+screen[0], func(b *testing.B) { benchmarkOpen(b, store, screen[1]) })
	}
	for _, tabs := range []int{0, 20} {
		b.Run(fmt.Sprint("lateness/tabs=", tabs), func(b *testing.B) { benchmarkLateness(b, store, screens[:tabs]) })
	}
}

func benchmarkOpen(b *testing.B, store durable.Store, address string) {
	const looks = 5
	var first, again time.Duration
	for b.Loop() {
		server := serve(b, newBenchQueue(store))
		start := time.Now()
		for visit(server, address) != nil && time.Since(start) < time.Minute { // a first count may outlast a request
			time.Sleep(20 * time.Millisecond)
		}
		first += time.Since(start)
		for range looks {
			time.Sleep(250 * time.Millisecond)
			start = time.Now()
			check(b, visit(server, address))
			again = max(again, time.Since(start))
		}
		for visit(server, "kinds") != nil && time.Since(start) < time.Minute { // the count that a list leaves running
			time.Sleep(20 * time.Millisecond)
		}
		server.Close()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(first)/float64(b.N), "first-ms")
	b.ReportMetric(milliseconds(again), "slowest-again-ms")
}

// benchmarkLateness runs 200 jobs a second, for five seconds an iteration, in the process
// that serves the page. Each tab is on another screen, and refreshes as a browser does.
func benchmarkLateness(b *testing.B, store durable.Store, tabs [][2]string) {
	const jobs, spacing, refresh = 1000, 5 * time.Millisecond, 2 * time.Second
	q, started := newBenchQueue(store), make(chan time.Duration, jobs)
	q.Handle("probe", func(_ context.Context, job durable.JobInfo) error {
		started <- time.Since(job.Due)
		return nil
	})
	defer runQueue(b, q)()
	server := serve(b, q)
	defer server.Close()

	ctx, closeTabs := context.WithCancel(b.Context())
	var open sync.WaitGroup
	defer open.Wait()
	defer closeTabs()
	for i, screen := range tabs {
		open.Go(func() {
			for wait := refresh * time.Duration(i) / time.Duration(len(tabs)); ; wait = refresh {
				select {
				case <-ctx.Done():
					return
				case <-time.After(wait):
				}
				if err := visit(server, screen[1]); err != nil {
					b.Error(err)
				}
			}
		})
	}

	var lateness []time.Duration
	for b.Loop() {
		probes, first := make([]durable.Job, jobs), time.Now().Add(200*time.Millisecond)
		for i := range probes {
			probes[i] = durable.Job{Kind: "probe", Due: first.Add(time.Duration(i) * spacing)}
		}
		_, err := q.Enqueue(ctx, probes...)
		check(b, err)
		for range jobs {
			lateness = append(lateness, <-started)
		}
	}
	slices.Sort(lateness)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(lateness[len(lateness)/2]), "p50-ms")
	b.ReportMetric(milliseconds(lateness[len(lateness)*99/100]), "p99-ms")
	b.ReportMetric(milliseconds(lateness[len(lateness)-1]), "worst-ms")
}

func openBenchStore(b *testing.B) (store durable.Store) {
	var err error
	switch address := *benchStore; {
	case strings.HasPrefix(address, "postgres://"):
		var pool *pgxpool.Pool
		pool, err = pgxpool.New(b.Context(), address)
		check(b, err)
		b.Cleanup(pool.Close)
		store, err = postgres.New(b.Context(), pool)
	case address == "":
		store, err = sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "jobs.db"))
	default:
		store, err = sqlite.Open(b.Context(), address)
	}
	check(b, err)
	b.Cleanup(func() { store.Close() })
	return store
}

// fill stores the jobs by enqueueing and running them, unless the store has them already.
// 70% are done, 25% wait for a distant time, and 5% are dead. A fifth have a key and a tenant.
func fill(b *testing.B, store durable.Store) {
	const batch = 10_000
	q := newBenchQueue(store, durable.WithWorkers(1000))
	storeStats := func() durable.StoreStats {
		stats, err := q.Stats(b.Context())
		check(b, err)
		return stats.Store
	}
	if s := storeStats(); s.Waiting+s.Done+s.Dead >= storedJobs {
		return
	} else if s != (durable.StoreStats{}) {
		b.Fatal("the store must be empty, or have been filled by this benchmark")
	}

	succeed := func(context.Context, durable.JobInfo) error { return nil }
	q.Handle("rare", succeed)
	for i := range 14 {
		q.Handle(fmt.Sprint("done-", i), succeed)
	}
	q.Handle("dead", func(context.Context, durable.JobInfo) error { return errors.New("the card was declined") })
	for first := 0; first < storedJobs; first += batch {
		jobs := make([]durable.Job, batch)
		for i := range jobs {
			jobs[i] = benchJob(first + i)
		}
		_, err := q.Enqueue(b.Context(), jobs...)
		check(b, err)
	}
	defer runQueue(b, q)()
	for s := storeStats(); s.Due+s.Running > 0; s = storeStats() {
		time.Sleep(2 * time.Second)
	}
}

func benchJob(n int) durable.Job {
	job := durable.Job{MaxAttempts: 1, Payload: fmt.Appendf(nil, `{"order":%d,"note":%q}`, n, strings.Repeat("x", 100))}
	switch slot := n % 20; {
	case n < 3:
		job.Kind = "rare"
	case slot < 14:
		job.Kind = fmt.Sprint("done-", slot)
	case slot < 19:
		job.Kind, job.Due = fmt.Sprint("later-", slot-14), time.Now().Add(forever)
	default:
		job.Kind = "dead"
	}
	if n/20%5 == 0 {
		job.Key, job.Tenant = fmt.Sprint("key-", n), fmt.Sprint("tenant-", n/100%5000)
	}
	return job
}

func newBenchQueue(store durable.Store, opts ...durable.Option) *durable.Queue {
	return durable.New(store, append(opts, durable.WithRetention(forever, forever), durable.WithLogger(slog.New(slog.DiscardHandler)))...)
}

func runQueue(b *testing.B, q *durable.Queue) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	stopped := make(chan error)
	go func() { stopped <- q.Run(ctx) }()
	return func() {
		cancel()
		check(b, <-stopped)
	}
}

func serve(b *testing.B, q *durable.Queue) *httptest.Server {
	page, g, cpu := tockweb.New(tockweb.AllowActions()), sched.New(b.Context()), fair.New()
	page.Add(tockweb.Queue(q, "jobs"), tockweb.Group(g, "tasks"), tockweb.Scheduler(cpu, "cpu"))
	for i := range 2000 {
		g.Repeat(sched.Every(time.Hour), func(context.Context) error { return nil }, sched.Name(fmt.Sprint("series-", i)))
	}
	for i := range 500 {
		page.Add(tockweb.Class(cpu.NewClass(fmt.Sprint("class-", i), 1), "cpu"))
	}
	return httptest.NewServer(page)
}

// visit fails for a screen that came without what it was to read from the store.
func visit(server *httptest.Server, address string) error {
	response, err := server.Client().Get(server.URL + "/" + address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || strings.Contains(string(body), "The store of")) {
		err = fmt.Errorf("%q: %s, or no answer from the store", address, response.Status)
	}
	return err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
