package tockprom

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

const (
	storeUp     = `tock_queue_store_up{name="a"}`
	runningJobs = `tock_queue_running_jobs{name="a"}`
)

func TestQueueMetrics(t *testing.T) {
	stats := durable.Stats{
		Running: 2, Done: 3, Failed: 4, Canceled: 5, Refused: 6,
		Store: durable.StoreStats{Waiting: 7, Running: 8, Done: 9, Dead: 10, Canceled: 11, Due: 12, Lag: 13 * time.Second},
	}
	read := func(context.Context) (durable.Stats, error) { return stats, nil }
	expect(t, scrape(t, newQueueCollector(read, "a", []QueueOption{WithStoreTimeout(time.Minute)})), map[string]float64{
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
		c := newQueueCollector(func(ctx context.Context) (durable.Stats, error) {
			err := ctx.Err()
			if err == nil {
				asked.Add(1)
				<-unstuck
			}
			return durable.Stats{Running: 5}, err
		}, "a", nil)

		began := time.Now()
		times(3, func() { expect(t, scrape(t, c), map[string]float64{storeUp: 0, runningJobs: 5}) })
		if took := time.Since(began); took != 3*2*time.Second || asked.Load() != 1 {
			t.Errorf("three scrapes took %v and asked the store %d times", took, asked.Load())
		}
		close(unstuck)
		expect(t, scrape(t, c), map[string]float64{storeUp: 1, runningJobs: 5})
	})
}
