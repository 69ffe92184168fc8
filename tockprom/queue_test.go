package tockprom

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

const (
	storeUp     = `tock_queue_store_up{name="a"}`
	runningJobs = `tock_queue_running_jobs{name="a"}`
)

// A fakeQueue answers with its fields, after any function that is to hold it up.
type fakeQueue struct {
	stats                      durable.Stats
	health                     error
	kinds                      []durable.KindInfo
	repeats                    []durable.RepeatInfo
	beforeKinds, beforeRepeats func()
}

func (q *fakeQueue) LocalStats() durable.Stats { return q.stats }

func (q *fakeQueue) Health() error { return q.health }

func (q *fakeQueue) Kinds(ctx context.Context) ([]durable.KindInfo, error) {
	if q.beforeKinds != nil {
		q.beforeKinds()
	}
	return slices.Clone(q.kinds), ctx.Err()
}

func (q *fakeQueue) Repeats(ctx context.Context) ([]durable.RepeatInfo, error) {
	if q.beforeRepeats != nil {
		q.beforeRepeats()
	}
	return slices.Clone(q.repeats), ctx.Err()
}

func (q *fakeQueue) collector(opts ...QueueOption) prometheus.Collector {
	return newQueueCollector(q, "a", append(opts, WithStoreTimeout(time.Minute)))
}

func TestQueueMetrics(t *testing.T) {
	q := &fakeQueue{
		stats: durable.Stats{Running: 2, Done: 3, Failed: 4, Canceled: 5, Refused: 6, Snoozed: 14, Aborted: 15},
		kinds: []durable.KindInfo{
			{Kind: "mail", Waiting: 6, Running: 6, Done: 6, Dead: 6, Canceled: 6, Due: 6, Lag: 13 * time.Second, HeldUntil: time.Now().Add(time.Hour)},
			{Kind: "sms", Waiting: 1, Running: 2, Done: 3, Dead: 4, Canceled: 5, Due: 6, Lag: 7 * time.Second, LongestRunning: 8 * time.Second, Retrying: 9, Paused: true, PausedTenants: 16, HeldTenants: 17},
		},
		repeats: []durable.RepeatInfo{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d", Failures: 4}, {Name: "e", Failures: 1}, {Name: "f", Error: "unknown zone"}, {Name: "g", Overdue: time.Hour}},
	}
	expect(t, scrape(t, q.collector()), map[string]float64{
		`tock_queue_runs_total{name="a",outcome="snoozed"}`: 14,
		`tock_queue_runs_total{name="a",outcome="aborted"}`: 15,

		`tock_queue_store_kind_jobs{kind="sms",name="a",state="waiting"}`:    1,
		`tock_queue_store_kind_jobs{kind="sms",name="a",state="running"}`:    2,
		`tock_queue_store_kind_jobs{kind="sms",name="a",state="done"}`:       3,
		`tock_queue_store_kind_jobs{kind="sms",name="a",state="dead"}`:       4,
		`tock_queue_store_kind_jobs{kind="sms",name="a",state="canceled"}`:   5,
		`tock_queue_store_kind_due_jobs{kind="sms",name="a"}`:                6,
		`tock_queue_store_kind_lag_seconds{kind="sms",name="a"}`:             7,
		`tock_queue_store_kind_longest_running_seconds{kind="sms",name="a"}`: 8,
		`tock_queue_store_kind_retrying_jobs{kind="sms",name="a"}`:           9,
		`tock_queue_store_kind_paused{kind="sms",name="a"}`:                  1,
		`tock_queue_store_kind_paused{kind="mail",name="a"}`:                 0,

		`tock_queue_store_repeats{name="a",state="ok"}`:         3,
		`tock_queue_store_repeats{name="a",state="failing"}`:    2,
		`tock_queue_store_repeats{name="a",state="broken"}`:     1,
		`tock_queue_store_repeat_failures{name="a",repeat="d"}`: 4,

		`tock_queue_store_repeats{name="a",state="overdue"}`:           1,
		`tock_queue_store_repeat_overdue_seconds{name="a",repeat="g"}`: 3600,
		`tock_queue_store_kind_held{kind="mail",name="a"}`:             1,
		`tock_queue_store_kind_held{kind="sms",name="a"}`:              0,
		`tock_queue_store_kind_paused_tenants{kind="sms",name="a"}`:    16,
		`tock_queue_store_kind_held_tenants{kind="sms",name="a"}`:      17,

		storeUp:     1,
		runningJobs: 2,
		`tock_queue_runs_total{name="a",outcome="done"}`:     3,
		`tock_queue_runs_total{name="a",outcome="failed"}`:   4,
		`tock_queue_runs_total{name="a",outcome="canceled"}`: 5,
		`tock_queue_runs_total{name="a",outcome="refused"}`:  6,
		`tock_queue_store_jobs{name="a",state="waiting"}`:    7,
		`tock_queue_store_jobs{name="a",state="running"}`:    8,
		`tock_queue_store_jobs{name="a",state="done"}`:       9,
		`tock_queue_store_jobs{name="a",state="dead"}`:       10,
		`tock_queue_store_jobs{name="a",state="canceled"}`:   11,
		`tock_queue_store_due_jobs{name="a"}`:                12,
		`tock_queue_store_lag_seconds{name="a"}`:             13,
	})
}

func TestHealthIsInOneState(t *testing.T) {
	for state, health := range map[string]error{"ok": nil, "failing": errors.New("claim: refused"), "stopped": fmt.Errorf("durable: %w", durable.ErrNotRunning)} {
		got := scrape(t, (&fakeQueue{health: health}).collector(WithoutStore()))
		for _, other := range []string{"ok", "failing", "stopped"} {
			expect(t, got, map[string]float64{`tock_queue_health{name="a",state="` + other + `"}`: oneIf(other == state)})
		}
	}
}

// afterOneJob returns a queue on store that has run a job and stopped.
func afterOneJob(t *testing.T, store durable.Store) *durable.Queue {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	q := durable.New(store)
	q.Handle("job", func(context.Context, durable.JobInfo) error { cancel(); return nil })
	_, err := q.Enqueue(ctx, durable.Job{Kind: "job"})
	must(t, err)
	must(t, q.Run(ctx))
	return q
}

// expectNoCounts checks a scrape of afterOneJob's queue that got nothing from the store.
func expectNoCounts(t *testing.T, got map[string]float64) {
	t.Helper()
	expect(t, got, map[string]float64{
		`tock_queue_runs_total{name="a",outcome="done"}`: 1,
		`tock_queue_lateness_seconds_count{name="a"}`:    1,
	})
	for series, value := range got {
		if strings.HasPrefix(series, "tock_queue_store_") && (series != storeUp || value != 0) {
			t.Errorf("%s = %v without an answer from the store", series, value)
		}
	}
}

func TestFailingStoreLeavesTheRestOfTheScrape(t *testing.T) {
	store := openSQLite(t)
	c := NewQueueCollector(afterOneJob(t, store), "a", WithStoreTimeout(time.Minute))
	expect(t, scrape(t, c), map[string]float64{storeUp: 1, `tock_queue_store_jobs{name="a",state="done"}`: 1})
	must(t, store.Close())
	got := scrape(t, c)
	expect(t, got, map[string]float64{storeUp: 0})
	expectNoCounts(t, got)
}

func TestLockedTableDoesNotHangAScrape(t *testing.T) {
	ctx, url := t.Context(), pgtest.URL(t)
	store, err := postgres.Open(ctx, url)
	must(t, err)
	defer store.Close()
	q := afterOneJob(t, store)
	conn, err := pgx.Connect(ctx, url)
	must(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "BEGIN; LOCK TABLE tock_jobs")
	must(t, err)

	got := scrape(t, NewQueueCollector(q, "a", WithStoreTimeout(50*time.Millisecond)))
	expect(t, got, map[string]float64{storeUp: 0})
	expectNoCounts(t, got)

	// This would wait for the lock if it asked the store.
	got = scrape(t, NewQueueCollector(q, "a", WithoutStore(), WithStoreTimeout(time.Hour)))
	expectNoCounts(t, got)
	if _, ok := got[storeUp]; ok {
		t.Errorf("%s is there under WithoutStore", storeUp)
	}
}

func TestStuckStoreCostsEachScrapeTheTimeoutAndIsAskedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		unstuck := make(chan struct{})
		q := &fakeQueue{stats: durable.Stats{Running: 5}, beforeKinds: func() { asked.Add(1); <-unstuck }}
		c := newQueueCollector(q, "a", nil)

		began := time.Now()
		times(3, func() { expect(t, scrape(t, c), map[string]float64{storeUp: 0, runningJobs: 5}) })
		if took := time.Since(began); took != 3*2*time.Second || asked.Load() != 1 {
			t.Errorf("three scrapes took %v and asked the store %d times", took, asked.Load())
		}
		close(unstuck)
		expect(t, scrape(t, c), map[string]float64{storeUp: 1, runningJobs: 5})
	})
}

func TestSlowRepeatsLeaveTheCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstuck := make(chan struct{})
		defer close(unstuck)
		q := &fakeQueue{kinds: []durable.KindInfo{{Kind: "mail", Due: 1}}, beforeRepeats: func() { <-unstuck }}
		got := scrape(t, q.collector())
		expect(t, got, map[string]float64{storeUp: 1, `tock_queue_store_due_jobs{name="a"}`: 1})
		expectSeries(t, got, "tock_queue_store_repeat", 0)
	})
}

func expectSeries(t *testing.T, got map[string]float64, prefix string, want int) {
	t.Helper()
	n := 0
	for series := range got {
		if strings.HasPrefix(series, prefix) {
			n++
		}
	}
	if n != want {
		t.Errorf("%d series begin with %s, want %d", n, prefix, want)
	}
}

func TestKindsAndRepeatsBeyondTheLimitAreReportedTogether(t *testing.T) {
	q := &fakeQueue{}
	for i := 1; i <= 500; i++ {
		name := fmt.Sprint("k ", i)
		q.kinds = append(q.kinds, durable.KindInfo{Kind: name, Dead: i, Paused: i == 7, LongestRunning: time.Duration(1000-i) * time.Second})
		q.repeats = append(q.repeats, durable.RepeatInfo{Name: name, Failures: i}, durable.RepeatInfo{Name: name + " is fine"})
	}
	got := scrape(t, q.collector())
	expectSeries(t, got, "tock_queue_store_kind_paused{", 101)
	expectSeries(t, got, "tock_queue_store_repeat_failures", 101)
	expect(t, got, map[string]float64{
		`tock_queue_store_jobs{name="a",state="dead"}`:                           500 * 501 / 2,
		`tock_queue_store_kind_jobs{kind="k 401",name="a",state="dead"}`:         401,
		`tock_queue_store_kind_jobs{kind="(other)",name="a",state="dead"}`:       400 * 401 / 2,
		`tock_queue_store_kind_paused{kind="(other)",name="a"}`:                  1,
		`tock_queue_store_kind_longest_running_seconds{kind="(other)",name="a"}`: 999,
		`tock_queue_store_repeat_failures{name="a",repeat="(other)"}`:            400,
	})
	expectSeries(t, scrape(t, q.collector(WithLabelLimit(0))), "tock_queue_store_kind_paused{", 1)
}

func TestAKindKeepsItsLabelUntilItLeavesTheStore(t *testing.T) {
	const other = `tock_queue_store_kind_due_jobs{kind="(other)",name="a"}`
	q := &fakeQueue{kinds: []durable.KindInfo{{Kind: "old", Waiting: 1, Due: 1}}}
	c := q.collector(WithLabelLimit(1))
	scrape(t, c)
	q.kinds = append(q.kinds, durable.KindInfo{Kind: "new", Waiting: 20, Due: 20}, durable.KindInfo{Kind: otherLabel, Waiting: 3, Due: 3})
	expect(t, scrape(t, c), map[string]float64{`tock_queue_store_kind_due_jobs{kind="old",name="a"}`: 1, other: 23})
	q.kinds = q.kinds[1:]
	expect(t, scrape(t, c), map[string]float64{`tock_queue_store_kind_due_jobs{kind="new",name="a"}`: 20, other: 3})
}

func TestAHungJobAFailingRepeatAndAPauseAreVisible(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	q := durable.New(openSQLite(t), durable.WithGrace(0), durable.WithLogger(slog.New(slog.DiscardHandler)))
	q.Handle("hangs", func(ctx context.Context, _ durable.JobInfo) error { <-ctx.Done(); return ctx.Err() })
	q.Handle("fails", func(context.Context, durable.JobInfo) error { return errors.New("no") })
	_, err := q.Enqueue(ctx, durable.Job{Kind: "hangs"})
	must(t, errors.Join(err, q.Pause(ctx, "idle"), q.Repeat(ctx, "sync", "@every 50ms", durable.Job{Kind: "fails", Key: "k"})))
	stopped := make(chan error, 1)
	go func() { stopped <- q.Run(ctx) }()

	c := NewQueueCollector(q, "a", WithStoreTimeout(time.Minute))
	for series, least := range map[string]float64{
		`tock_queue_store_kind_longest_running_seconds{kind="hangs",name="a"}`: 0.1,
		`tock_queue_store_repeat_failures{name="a",repeat="sync"}`:             3,
		`tock_queue_store_kind_paused{kind="idle",name="a"}`:                   1,
	} {
		for deadline := time.Now().Add(time.Minute); scrape(t, c)[series] < least; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s never reached %v", series, least)
			}
		}
	}
	cancel()
	must(t, <-stopped)
}
