package durable_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
)

func TestKindWithItsOwnWorkersNeitherWaitsForOthersNorTakesTheirs(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(3))
		q.Configure("urgent", durable.Policy{Workers: 2})
		bulk, urgent := q.intercept("bulk"), q.intercept("urgent")
		q.addMany(50, durable.Job{Kind: "bulk"})
		q.start()
		r := receive(t, bulk)
		q.addMany(5, durable.Job{Kind: "urgent", Due: time.Unix(1, 0)})
		receive(t, urgent)
		u := receive(t, urgent)

		r.result <- nil
		u.result <- nil
		for range 3 {
			receive(t, bulk)
		}
		receive(t, urgent)
		eventually(t, "two jobs are done", func() bool { return q.stats().Done == 2 })
		equal(t, "bulk jobs running", q.kind("bulk").Running, 3)
		equal(t, "urgent jobs running", q.kind("urgent").Running, 2)
	})
}

func TestConfigureTakesEffectDuringRun(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(1))
		runs := q.intercept("k")
		q.addMany(10, durable.Job{Kind: "k"})
		q.start()
		shared := receive(t, runs)
		for workers := 1; workers <= 2; workers++ {
			q.Configure("k", durable.Policy{Workers: workers})
			receive(t, runs)
		}
		shared.result <- nil
		q.flush() // the shared worker is free, and passes over the kind
		equal(t, "jobs running", q.kind("k").Running, 2)

		q.Configure("k", durable.Policy{})
		receive(t, runs)
		equal(t, "jobs running", q.kind("k").Running, 3)
	})
}

func TestPolicySetsAKindsTimeoutAttemptsAndBackoff(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithMaxAttempts(7), quiet)
		q.Configure("slow", durable.Policy{Timeout: time.Millisecond, MaxAttempts: 2})
		q.Configure("patient", durable.Policy{FirstBackoff: 2 * time.Hour})
		q.intercept("slow")
		patient := q.intercept("patient")
		q.start()

		for own, attempts := range map[int]int{0: 2, 3: 3} {
			job := q.await(q.add(durable.Job{Kind: "slow", MaxAttempts: own}), durable.Dead)
			equal(t, "attempts", job.Attempt, attempts)
			equal(t, "error", job.Error, "timed out after 1ms: context deadline exceeded")
		}

		id := q.add(durable.Job{Kind: "patient"})
		r := receive(t, patient)
		_, timed := r.ctx.Deadline()
		equal(t, "has a deadline", timed, false)
		equal(t, "attempts allowed", r.MaxAttempts, 7)
		r.result <- errBoom
		if job := q.await(id, durable.Waiting); job.Due.Sub(job.Started) < time.Hour {
			t.Errorf("started at %v, and is due again at %v", job.Started, job.Due)
		}
	})
}

func TestSnoozeSpendsNoAttemptAndYieldsToAReplacement(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithMaxAttempts(1))
		runs := q.intercept("k")
		q.start()
		id := q.add(keyed("old"))
		for _, d := range []time.Duration{-time.Hour, 0, 30 * time.Millisecond, time.Hour} {
			r := receive(t, runs)
			equal(t, "attempt", r.Attempt, 1)
			r.result <- fmt.Errorf("not yet: %w", durable.Snooze(d))
		}
		eventually(t, "the snoozes are counted", func() bool { return q.stats().Snoozed == 4 })
		job := q.get(id)
		if job.State != durable.Waiting || job.Error != "" || len(job.Failures) > 0 || job.Due.Sub(job.Started) < time.Hour {
			t.Errorf("the snoozed job is %+v", job)
		}

		check(t, q.Retry(t.Context(), id))
		r := receive(t, runs)
		q.add(keyed("new"))
		r.result <- durable.Snooze(time.Hour)
		equal(t, "payload", string(receive(t, runs).Payload), "new")
		equal(t, "state of the old job", q.get(id).State, durable.Canceled)
	})
}

func workerName(t *testing.T, pid int) string {
	host, err := os.Hostname()
	check(t, err)
	return fmt.Sprintf("%s:%d", host, pid)
}

func TestJobKeepsItsWorkerAndItsLatestFailures(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		worker := workerName(t, os.Getpid())
		q := db.queue(durable.WithMaxAttempts(12), quiet)
		q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
			if job.Worker != worker || len(job.Failures) != min(job.Attempt-1, 10) {
				t.Errorf("attempt %d is on %q, with %d failures", job.Attempt, job.Worker, len(job.Failures))
			}
			return fmt.Errorf("%02d\xff%s", job.Attempt, strings.Repeat("é", 1000))
		})
		q.start()
		job := q.await(q.add(durable.Job{Kind: "k"}), durable.Dead)
		equal(t, "worker", job.Worker, worker)
		equal(t, "failures", len(job.Failures), 10)
		for i, f := range job.Failures {
			equal(t, "error", f.Error, fmt.Sprintf("%02d\xff%s", i+3, strings.Repeat("é", 510)))
			equal(t, "worker", f.Worker, worker)
			equal(t, "number", f.Number, i+3)
			equal(t, "cut", f.Cut, true)
			if f.Time.Before(job.Created) || f.Time.After(job.Finished) {
				t.Errorf("failure at %v of a job that lived from %v to %v", f.Time, job.Created, job.Finished)
			}
		}
	})
}

func TestMiddlewareWrapsEveryHandlerInOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		named := func(name string) durable.Option {
			return durable.WithMiddleware(func(next durable.Handler) durable.Handler {
				return func(ctx context.Context, job durable.JobInfo) error {
					if job.Key == name {
						panic(name)
					}
					return fmt.Errorf("%s: %w", name, next(ctx, job))
				}
			})
		}
		q := db.queue(named("outer"), named("inner"), durable.WithMaxAttempts(1), quiet)
		q.Handle("plain", fail)
		durable.Kind[int]("typed").Handle(q.Queue, func(context.Context, durable.JobInfo, int) error { return errBoom })
		q.start()
		for _, kind := range []string{"plain", "typed"} {
			equal(t, "error", q.await(q.add(durable.Job{Kind: kind, Payload: []byte("1")}), durable.Dead).Error, "outer: inner: boom")
		}
		mentions(t, errors.New(q.await(q.add(durable.Job{Kind: "plain", Key: "inner"}), durable.Dead).Error), "panic: inner")
	})
}

func TestTypedKindDecodesItsPayloadOrFailsTheAttempt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		type mail struct {
			To string
			ID int64
			At time.Time
		}
		const kind durable.Kind[mail] = "mail"
		var log lockedBuffer
		q, got := db.queue(logTo(&log), durable.WithMaxAttempts(2)), make(chan mail, 10)
		kind.Handle(q.Queue, func(_ context.Context, _ durable.JobInfo, m mail) error { got <- m; return nil })
		q.start()

		for _, payload := range []string{"", "{", `{"ID": "secret"}`, `{"ID": 4111.1111}`, `{"At": "secret"}`, "[]", "{} {}", "~"} {
			job := q.await(q.add(durable.Job{Kind: "mail", Payload: []byte(payload)}), durable.Dead)
			mentions(t, errors.New(job.Error), "decode the payload as durable_test.mail")
			equal(t, "attempts", job.Attempt, 2)
			equal(t, "payload", string(job.Payload), payload)
		}
		for _, value := range []string{"secret", "4111.", "~"} {
			equal(t, "the log has "+value, strings.Contains(log.String(), value), false)
		}
		sent := mail{To: "<ann>", ID: 1<<63 - 1}
		job, err := kind.Job(sent)
		check(t, err)
		q.add(job)
		equal(t, "arguments", receive(t, got), sent)

		mentions(t, errorOf(durable.Kind[chan int]("k").Job(nil)), `encode job of kind "k"`)
		mentions(t, errorOf(durable.Kind[int]("").Job(1)), "empty kind")
	})
}
