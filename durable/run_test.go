package durable_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/sched"
)

func TestEachJobRunsOnceAndNeverEarly(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		var runs [300]atomic.Int32
		jobs := make([]durable.Job, len(runs))
		for i := range jobs {
			due := time.Now().Add(time.Duration(i) * 3 * time.Millisecond)
			jobs[i] = durable.Job{Kind: fmt.Sprint(i % 2), Payload: []byte{byte(i), byte(i >> 8)}, Due: due}
		}
		handle := func(_ context.Context, job durable.JobInfo) error {
			i := int(job.Payload[0]) | int(job.Payload[1])<<8
			runs[i].Add(1)
			if job.Started.Before(jobs[i].Due) { // by the database's clock
				t.Errorf("job %d, due at %v, started at %v", i, jobs[i].Due, job.Started)
			}
			return nil
		}
		for range 3 {
			q := db.queue(durable.WithWorkers(5))
			q.Handle("0", handle)
			q.Handle("1", handle)
			q.start()
		}
		q := db.queue()
		_, err := q.Enqueue(t.Context(), jobs...)
		check(t, err)
		q.awaitIdle()
		for i := range runs {
			equal(t, "runs", runs[i].Load(), 1)
		}
	})
}

func TestSleepingWorkerHearsOfAnEarlierJob(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		runs := q.intercept("k")
		q.add(durable.Job{Kind: "k", Due: nextWeek})
		q.start()
		q.flush()
		id := db.queue().add(durable.Job{Kind: "k", Due: time.Now().Add(50 * time.Millisecond)})
		equal(t, "job run", receive(t, runs).ID, id)
	})
}

func TestPollOnlyWorkerFindsOthersJobsByItsPollAlone(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queueOn(db.open(durable.PollOnly()), durable.WithPoll(20*time.Millisecond))
		runs := q.intercept("k")
		q.start()
		q.flush()
		client := db.queue()
		for range 3 {
			id := client.add(durable.Job{Kind: "k"})
			equal(t, "job run", receive(t, runs).ID, id)
		}
	})
}

func TestPollOnlyStoreHearsNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		db.needWatch()
		pollOnly, _ := store.Unseal(db.open(durable.PollOnly()))
		unheard, heard := listen(t, pollOnly), listen(t, db.backend())
		receive(t, heard) // watching has begun
		for range 3 {
			db.queue().add(durable.Job{Kind: "k"})
			receive(t, heard)
		}
		equal(t, "wake-ups", len(unheard), 0)
	})
}

func TestJobsStartEarliestFirstWithinTheWorkerLimit(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(2))
		a, b := q.intercept("a"), q.intercept("b")
		add := func(kind string, second int64) int64 {
			return q.add(durable.Job{Kind: kind, Due: time.Unix(second, 0)})
		}
		fourth, second, third, first := add("a", 4), add("a", 2), add("b", 3), add("b", 1)
		q.start()
		r := receive(t, b)
		equal(t, "first", r.ID, first)
		equal(t, "second", receive(t, a).ID, second)
		equal(t, "jobs claimed", q.stats().Store.Running, 2)
		r.result <- nil
		equal(t, "third", receive(t, b).ID, third)
		equal(t, "state of the fourth", q.get(fourth).State, durable.Waiting)
	})
}

func TestEarlierJobIsNotLeftBehindABacklog(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(50))
		q.Handle("k", func(ctx context.Context, job durable.JobInfo) (err error) {
			if job.ID%100 == 0 && job.ID <= 400 {
				_, err = q.Enqueue(ctx, durable.Job{Kind: "k", Due: time.Unix(1, 0)})
			}
			return err
		})
		_, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: "k"}}, 400)...)
		check(t, err)
		q.start()
		q.awaitIdle()
		equal(t, "jobs done", q.stats().Store.Done, 404)
	})
}

func TestUnhandledKindWaitsAndBlocksNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(1))
		ids, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: "foreign"}}, 20)...)
		check(t, err)
		q.start()
		q.flush()
		equal(t, "jobs waiting", q.stats().Store.Waiting, len(ids))

		other := db.queue()
		other.Handle("foreign", succeed)
		other.start()
		equal(t, "attempt", q.await(ids[19], durable.Done).Attempt, 1)
	})
}

func TestFailingJobBacksOffAndEndsDeadWithItsError(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithMaxAttempts(3), durable.WithBackoff(40*time.Millisecond, time.Hour))
		runs := q.intercept("k")
		q.start()
		for own, attempts := range map[int]int{0: 3, 2: 2} {
			id := q.add(durable.Job{Kind: "k", MaxAttempts: own})
			var previous run
			for attempt := 1; attempt <= attempts; attempt++ {
				r := receive(t, runs)
				equal(t, "attempt", r.Attempt, attempt)
				equal(t, "attempts allowed", r.MaxAttempts, attempts)
				if pause := r.Due.Sub(previous.Started); attempt > 1 && pause < 10*time.Millisecond<<(attempt-1) {
					t.Errorf("attempt %d was due %v after the one before", attempt, pause)
				}
				previous = r
				r.result <- fmt.Errorf("failure %d", attempt)
			}
			job := q.await(id, durable.Dead)
			equal(t, "error", job.Error, fmt.Sprint("failure ", attempts))
			equal(t, "attempts", job.Attempt, attempts)
		}
	})
}

func TestHandlersErrorDecidesTheRetry(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		runs := q.intercept("k")
		q.start()

		id := q.add(durable.Job{Kind: "k"})
		receive(t, runs).result <- fmt.Errorf("wrapped: %w", sched.Permanent(errBoom))
		equal(t, "attempts", q.await(id, durable.Dead).Attempt, 1)

		for _, pause := range []time.Duration{time.Hour, 1<<63 - 1} {
			id = q.add(durable.Job{Kind: "k"})
			receive(t, runs).result <- sched.RetryAfter(errBoom, pause)
			if job := q.await(id, durable.Waiting); job.Due.Sub(job.Started) < pause {
				t.Errorf("asked for %v after %v, and is due at %v", pause, job.Started, job.Due)
			}
		}
	})
}

func TestPanicOrGoexitIsAFailedAttempt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(1), durable.WithMaxAttempts(2), quiet)
		q.start()
		for text, f := range map[string]func() error{
			"panic: ouch\n\ngoroutine": func() error { panic("ouch") },
			"runtime.Goexit":           func() error { runtime.Goexit(); return nil },
			"nil pointer":              func() error { return (*os.PathError)(nil) },
		} {
			q.Handle(text, func(context.Context, durable.JobInfo) error { return f() })
			job := q.await(q.add(durable.Job{Kind: text}), durable.Dead)
			if job.Attempt != 2 || !strings.Contains(job.Error, text) {
				t.Errorf("dead after %d attempts with %q, want 2 and %q", job.Attempt, job.Error, text)
			}
		}
	})
}

func TestRunningJobMayFinishInTheGracePeriod(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		type key struct{}
		calls := &spy{Backend: db.backend()}
		q := db.queueThrough(calls, durable.WithGrace(time.Hour), durable.WithWorkers(1), durable.WithPoll(10*time.Millisecond))
		runs := q.intercept("k")
		running, waiting := q.add(durable.Job{Kind: "k"}), q.add(durable.Job{Kind: "k"})
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "value"))
		stopped := make(chan error, 1)
		go func() { stopped <- q.Run(ctx) }()
		r := receive(t, runs)
		equal(t, "context's value", r.ctx.Value(key{}), "value")
		mentions(t, q.Run(ctx), "already running")

		cancel()
		awaitMore(t, &calls.abortChecks, 3) // which end when the handlers' contexts do
		equal(t, "the handler's context", r.ctx.Err(), nil)
		r.result <- nil
		check(t, receive(t, stopped))
		equal(t, "state of the job that ran", q.get(running).State, durable.Done)
		equal(t, "start of the next", q.get(waiting).Started, time.Time{})
	})
}

func TestJobCutShortByShutdownSpendsNoAttempt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithGrace(10 * time.Millisecond))
		runs := q.intercept("k")
		before := q.get(q.add(durable.Job{Kind: "k", MaxAttempts: 1}))
		for range 2 {
			stop := q.start()
			equal(t, "attempt", receive(t, runs).Attempt, 1)
			check(t, stop())
			after := q.get(before.ID)
			equal(t, "state", after.State, durable.Waiting)
			equal(t, "attempts and crashes", after.Attempt+after.Crashes, 0)
			equal(t, "due", after.Due, before.Due)
		}
		// A claim that was under way may take the job once more, and put it back.
		if n := q.stats().Canceled; n < 2 || n > 4 {
			t.Errorf("%d runs canceled in two shutdowns", n)
		}
	})
}

func TestShutdownAtAnyMomentLeavesNoJobClaimed(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(3))
		q.Handle("k", succeed)
		_, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: "k"}}, 300)...)
		check(t, err)
		for i := range 30 {
			stop := q.start()
			time.Sleep(time.Duration(i) * 300 * time.Microsecond)
			check(t, stop())
			equal(t, "jobs claimed", q.stats().Store.Running, 0)
		}
	})
}

func TestRunGivesUpOnAHandlerThatIgnoresItsContext(t *testing.T) {
	t.Parallel()
	q := sqliteDatabase(t).queue()
	started, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	q.Handle("k", func(context.Context, durable.JobInfo) error {
		close(started)
		<-release
		return nil
	})
	id := q.add(durable.Job{Kind: "k"})
	stop := q.start()
	receive(t, started)
	mentions(t, stop(), "1 still running")
	equal(t, "state, while the lease lasts", q.get(id).State, durable.Running)
}

func TestRunEndsWhenItsStoreIsClosed(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		q := db.queueOn(s, durable.WithGrace(time.Hour), quiet)
		runs := q.intercept("k")
		q.add(durable.Job{Kind: "k"})
		stopped := make(chan error, 1)
		go func() { stopped <- q.Run(t.Context()) }()
		r := receive(t, runs)
		check(t, s.Close())
		is(t, receive(t, stopped), durable.ErrClosed)
		receive(t, r.ctx.Done())
	})
}

func TestEveryCallAfterCloseFailsWithErrClosed(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		ctx, q, job := t.Context(), db.queueOn(s, quiet), keyed("")
		id := q.add(job)
		check(t, s.Close())
		tx := db.begin(s)
		for name, err := range map[string]error{
			"Enqueue": errorOf(q.Enqueue(ctx, job)), "EnqueueTx": errorOf(tx.enqueue(job)),
			"Cancel": errorOf(q.Cancel(ctx, "k", "key")), "CancelTx": errorOf(tx.cancel("k", "key")),
			"Get": errorOf(q.Get(ctx, id)), "List": errorOf(q.List(ctx, durable.Filter{})),
			"Retry": q.Retry(ctx, id), "Delete": q.Delete(ctx, id),
			"CancelID": errorOf(q.CancelID(ctx, id)), "Abort": errorOf(q.Abort(ctx, id)),
			"RetryAll": errorOf(q.RetryAll(ctx, durable.Filter{})), "Retryable": errorOf(q.Retryable(ctx, durable.Filter{})),
			"Stats": errorOf(q.Stats(ctx)), "Kinds": errorOf(q.Kinds(ctx)),
			"Pause": q.Pause(ctx, "k"), "Resume": q.Resume(ctx, "k"), "SetLimit": q.SetLimit(ctx, "k", sched.Limit{Running: 1}),
			"Repeat": q.Repeat(ctx, "r", "@daily", job), "Unrepeat": q.Unrepeat(ctx, "r"), "Repeats": errorOf(q.Repeats(ctx)),
			"Hold": q.Hold(ctx, "k", time.Second), "SetOrdered": q.SetOrdered(ctx, "k", true), "Wait": errorOf(q.Wait(ctx, id)),
			"Tenants": errorOf(q.Tenants(ctx, "")), "Batch": errorOf(q.Batch(ctx, "b")), "Batches": errorOf(q.Batches(ctx)),
			"CancelAll": errorOf(q.CancelAll(ctx, durable.Filter{Kind: "k"})), "DeleteAll": errorOf(q.DeleteAll(ctx, durable.Filter{Kind: "k"})),
			"RepeatTx": tx.repeat("r", "@daily", job), "UnrepeatTx": tx.unrepeat("r"),
			"Run": q.Run(ctx),
		} {
			if !errors.Is(err, durable.ErrClosed) {
				t.Errorf("%s returned %v", name, err)
			}
		}
		_ = tx.rollback() // the store may have done that
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestWhatAHandlerSaysAfterTheGracePeriodIsKept(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		tests := map[string]struct {
			say      func(context.Context) error
			state    durable.State
			attempts int
			text     string // in its error, and in the log
			delay    time.Duration
		}{
			"nil":         {func(context.Context) error { return nil }, durable.Done, 1, "", 0},
			"canceled":    {context.Context.Err, durable.Waiting, 0, "", 0},
			"error":       {func(context.Context) error { return errors.New("disk full") }, durable.Waiting, 0, "disk full", 0},
			"panic":       {func(context.Context) error { panic("ouch") }, durable.Waiting, 1, "panic: ouch", 0},
			"permanent":   {func(context.Context) error { return sched.Permanent(errors.New("no such user")) }, durable.Dead, 1, "no such user", 0},
			"retry after": {func(context.Context) error { return sched.RetryAfter(errors.New("429"), time.Hour) }, durable.Waiting, 0, "429", time.Hour},
			"snooze":      {func(context.Context) error { return durable.Snooze(time.Hour) }, durable.Waiting, 0, "", time.Hour},
			"permanent because canceled": {
				func(ctx context.Context) error { return sched.Permanent(fmt.Errorf("upload: %w", ctx.Err())) }, durable.Waiting, 0, "upload", 0,
			},
		}
		var log lockedBuffer
		q, ids := db.queue(logTo(&log)), make(map[string]int64)
		for kind, test := range tests {
			q.Handle(kind, func(ctx context.Context, _ durable.JobInfo) error {
				<-ctx.Done()
				return test.say(ctx)
			})
			ids[kind] = q.add(durable.Job{Kind: kind})
		}
		stop := q.start()
		eventually(t, "all have started", func() bool { return q.stats().Running == len(tests) })
		check(t, stop())
		for kind, want := range tests {
			job := q.get(ids[kind])
			if job.State != want.state || job.Attempt != want.attempts || (job.Error == "") != (want.text == "") ||
				!strings.Contains(job.Error, want.text) || job.Due.Sub(job.Created) < want.delay {
				t.Errorf("%s: the job is %+v", kind, job)
			}
			if !strings.Contains(log.String(), want.text) {
				t.Errorf("%s: %q was not logged", kind, want.text)
			}
		}
	})
}

// No other test of the package runs beside this one, as it is not parallel.
func TestQueueUsesNoTimerOfTheDefaultWheel(t *testing.T) {
	before := tock.Default().Stats()
	q := sqliteDatabase(t).queue()
	q.Configure("k", durable.Policy{Timeout: time.Hour})
	runs := q.intercept("k")
	q.start()
	q.add(durable.Job{Kind: "k", Due: time.Now().Add(10 * time.Millisecond)})
	receive(t, runs)
	equal(t, "stats of the default wheel", tock.Default().Stats(), before)
}

func TestFinishedJobsAreDeletedAfterTheirRetention(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithRetention(0, time.Hour), durable.WithMaxAttempts(1))
		q.Handle("fails", func(context.Context, durable.JobInfo) error { return errBoom })
		q.Handle("succeeds", succeed)
		dead, waiting := q.add(durable.Job{Kind: "fails"}), q.add(durable.Job{Kind: "waits"})
		q.add(keyed("canceled"))
		_, err := q.Cancel(t.Context(), "k", "key")
		check(t, err)
		stop := q.start()
		q.await(dead, durable.Dead)
		done := q.add(durable.Job{Kind: "succeeds"})
		eventually(t, "two jobs are left", func() bool { return len(q.all()) == 2 })
		check(t, stop())
		equal(t, "state", q.get(dead).State, durable.Dead)

		restarted := db.queue(durable.WithRetention(time.Hour, 0))
		restarted.Handle("fails", fail)
		restarted.start()
		eventually(t, "one job is left", func() bool { return len(q.all()) == 1 })
		equal(t, "state", q.get(waiting).State, durable.Waiting)
		if id := q.add(durable.Job{Kind: "k"}); id <= done {
			t.Errorf("ID %d follows the deleted %d", id, done)
		}
	})
}

func TestFailuresAreLoggedWithoutKeyOrPayload(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		var log lockedBuffer
		q := db.queue(logTo(&log))
		q.Handle("k", func(context.Context, durable.JobInfo) error { return errors.New("no luck") })
		q.start()
		q.await(q.add(durable.Job{Kind: "k", Key: "secret", Payload: []byte("secret"), MaxAttempts: 2}), durable.Dead)
		for _, want := range []string{
			`level=WARN msg="durable: job failed" id=1 kind=k attempt=1 error="no luck" retry_in=`,
			`level=ERROR msg="durable: job failed for good" id=1 kind=k attempt=2 error="no luck"`,
		} {
			if text := log.String(); !strings.Contains(text, want) || strings.Contains(text, "secret") {
				t.Errorf("want %s and no secret in:\n%s", want, text)
			}
		}
	})
}

func TestMisusePanicsAtTheCall(t *testing.T) {
	t.Parallel()
	db := sqliteDatabase(t)
	q, s := db.queue(), db.open()
	q.Handle("taken", succeed)
	noHandler := durable.WithMiddleware(func(durable.Handler) durable.Handler { return nil })
	for cause, misuse := range map[string]func(){
		"nil store":                       func() { durable.New(nil) },
		"nil option":                      func() { durable.New(s, nil) },
		"nil store option":                func() { _, _ = db.tryOpen(nil) },
		"nil middleware":                  func() { durable.WithMiddleware(nil) },
		"middleware returned a nil":       func() { durable.New(s, noHandler).Handle("k", succeed) },
		"negative field in policy":        func() { q.Configure("k", durable.Policy{Timeout: -1}) },
		"longest backoff is shorter":      func() { q.Configure("k", durable.Policy{FirstBackoff: 2, LongestBackoff: 1}) },
		"kind of 256 bytes":               func() { q.Configure(noise(256), durable.Policy{}) },
		"nil queue":                       func() { durable.Kind[int]("k").Handle(nil, nil) },
		"nil function":                    func() { q.Handle("k", nil) },
		"empty kind":                      func() { q.Handle("", succeed) },
		`kind "taken" already has`:        func() { q.Handle("taken", succeed) },
		"non-positive number of workers":  func() { durable.WithWorkers(0) },
		"non-positive number of attempts": func() { durable.WithMaxAttempts(0) },
		"non-positive number of crashes":  func() { durable.WithMaxCrashes(0) },
		"lease outside":                   func() { durable.WithLease(15) },
		"negative grace":                  func() { durable.WithGrace(-1) },
		"longest backoff":                 func() { durable.WithBackoff(2, 1) },
		"negative retention":              func() { durable.WithRetention(0, -1) },
		"poll outside":                    func() { durable.WithPoll(0) },
		"nil logger":                      func() { durable.WithLogger(nil) },
		"payload limit":                   func() { durable.WithMaxPayload(0) },
	} {
		panics(t, "durable: "+cause, misuse)
	}
	panics(t, "durable: nil store", func() { durable.New((*sqlite.Store)(nil)) }) // as a failed Open returns
}

func panics(t *testing.T, cause string, f func()) {
	t.Helper()
	defer func() { mentions(t, fmt.Errorf("%v", recover()), cause) }()
	f()
}
