package durabletest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/internal/pgtest"
)

// Package durable's own suite tests Advance with limits, holds, expiry and retention.

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func enqueue(t *testing.T, q *durable.Queue, jobs ...durable.Job) {
	t.Helper()
	_, err := q.Enqueue(t.Context(), jobs...)
	must(t, err)
}

func onEachStore(t *testing.T, test func(*testing.T, *durable.Queue)) {
	for name, open := range map[string]func(*testing.T) (durable.Store, error){
		"sqlite": func(t *testing.T) (durable.Store, error) {
			return sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "jobs.db"))
		},
		"postgres": func(t *testing.T) (durable.Store, error) { return postgres.Open(t.Context(), pgtest.URL(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			s, err := open(t)
			must(t, err)
			defer s.Close()
			test(t, durable.New(s, durable.WithWorkers(2), durable.WithGrace(0), durable.WithLogger(slog.New(slog.DiscardHandler))))
		})
	}
}

func TestDrainRunsAllThatComesDueAndAdvanceNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, q *durable.Queue) {
		q.Handle("chain", func(ctx context.Context, job durable.JobInfo) (err error) {
			if n := len(job.Payload); n > 0 {
				next := durable.Job{Kind: "chain", Payload: job.Payload[1:]}
				_, err = q.Enqueue(ctx, next, next)
			}
			return err
		})
		q.Configure("parent", durable.Policy{Workers: 1})
		q.Handle("parent", func(ctx context.Context, _ durable.JobInfo) error {
			ids, err := q.Enqueue(ctx, durable.Job{Kind: "chain"})
			if err == nil {
				_, err = q.Wait(ctx, ids[0])
			}
			return err
		})
		q.Handle("fails", func(context.Context, durable.JobInfo) error { return errors.New("no") })
		q.Configure("fails", durable.Policy{FirstBackoff: time.Hour})
		expect := func(done, failed uint64) {
			t.Helper()
			if s := q.LocalStats(); s.Done != done || s.Failed != failed {
				t.Fatalf("%d done and %d failed, want %d and %d", s.Done, s.Failed, done, failed)
			}
		}
		enqueue(t, q, durable.Job{Kind: "chain", Payload: make([]byte, 3)}, durable.Job{Kind: "parent"}, durable.Job{Kind: "fails"}, durable.Job{Kind: "unhandled"})
		Drain(t, q)
		expect(17, 1)
		Advance(t, q, 72*time.Hour)
		expect(17, 1)

		// The clock is still the present.
		enqueue(t, q, durable.Job{Kind: "chain", Due: time.Now().Add(time.Hour)})
		Drain(t, q)
		expect(17, 2)
		Advance(t, q, time.Hour)
		Drain(t, q)
		expect(18, 3)
	})
}

func TestRepeatsKeepTheirCalendarAsTimeIsAdvanced(t *testing.T) {
	onEachStore(t, func(t *testing.T, q *durable.Queue) {
		var mu sync.Mutex
		runs := make(map[string]int)
		q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
			mu.Lock()
			defer mu.Unlock()
			runs[job.Repeat]++
			return nil
		})
		// The instants are hours away from the steps, so the time that the test takes cannot matter.
		at := time.Now().UTC().Add(3 * time.Hour)
		for name, days := range map[string]string{"daily": "*", "weekdays": "MON-FRI", "weekly": "SUN"} {
			must(t, q.Repeat(t.Context(), name, fmt.Sprintf("%d %d * * %s", at.Minute(), at.Hour(), days), durable.Job{Kind: "k"}))
		}
		for range 7 * 4 {
			Advance(t, q, 6*time.Hour)
			Drain(t, q)
		}
		if got := fmt.Sprint(runs); got != "map[daily:7 weekdays:5 weekly:1]" {
			t.Errorf("runs in a week: %s", got)
		}
		Advance(t, q, 14*24*time.Hour)
		Drain(t, q)
		if got := fmt.Sprint(runs); got != "map[daily:8 weekdays:6 weekly:2]" {
			t.Errorf("runs after two more weeks in one step: %s", got)
		}
	})
}

// A failure is a test that notes why it failed.
type failure struct {
	testing.TB
	message chan string
}

func (f failure) Fatalf(format string, args ...any) {
	f.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func fails(t *testing.T, want string, test func(testing.TB)) {
	t.Helper()
	f := failure{t, make(chan string, 1)}
	go func() { test(f); f.message <- "it passed" }()
	if got := <-f.message; !strings.Contains(got, want) {
		t.Errorf("got %q, want a failure that says %q", got, want)
	}
}

func TestMisuseFailsTheTestAndNamesTheCause(t *testing.T) {
	onEachStore(t, func(t *testing.T, q *durable.Queue) {
		fails(t, "outside 0 to 100 years", func(t testing.TB) { Advance(t, q, -1) })

		started := make(chan struct{}, 10)
		q.Handle("blocks", func(ctx context.Context, _ durable.JobInfo) error {
			started <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		})
		enqueue(t, q, durable.Job{Kind: "blocks"})
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- q.Run(ctx) }()
		<-started
		fails(t, "already running", func(t testing.TB) { Drain(t, q) })
		stop()
		must(t, <-stopped)

		defer func(was time.Duration) { patience = was }(patience)
		patience = 100 * time.Millisecond
		fails(t, "does a handler block", func(t testing.TB) { Drain(t, q) })
	})
}
