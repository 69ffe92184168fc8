package durable_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

func TestCompleteTxMakesTheJobDoneWhateverTheHandlerReturns(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		var log lockedBuffer
		s := db.open()
		q := db.queueOn(s, logTo(&log))
		runs := q.intercept("k")
		q.start()
		results := []error{nil, errBoom, sched.Permanent(errBoom), durable.Snooze(0)}
		for i, result := range results {
			id := q.add(keyed(""))
			r := receive(t, runs)
			check(t, durable.SetResult(r.ctx, []byte("receipt")))
			tx := db.begin(s)
			check(t, tx.complete(r.ctx))
			equal(t, "state before the commit", q.get(id).State, durable.Running)
			check(t, tx.commit())
			equal(t, "result after the commit", string(q.get(id).Result), "receipt")

			again := db.begin(s)
			is(t, again.complete(r.ctx), durable.ErrLeaseLost)
			_ = again.rollback() // the store may have done that
			r.result <- result
			eventually(t, "the run is counted", func() bool { return q.LocalStats().Done == uint64(i+1) })
			if job := q.get(id); job.State != durable.Done || job.Attempt != 1 || job.Error != "" || string(job.Result) != "receipt" {
				t.Errorf("after %v, the job is %+v", result, job)
			}
		}
		equal(t, "further runs", len(runs), 0)
		equal(t, "lines logged of jobs", strings.Count(log.String(), "kind=k"), 3)
		equal(t, "errors logged as too late", strings.Count(log.String(), "after the commit"), 3)
	})
}

func TestJobIsNotDoneIfItsTransactionRollsBack(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		q := db.queueOn(s, quiet)
		runs := q.intercept("k")
		q.start()
		q.add(durable.Job{Kind: "k"})
		r := receive(t, runs)
		for result, text := range map[error]string{nil: "did not commit", errBoom: "boom"} {
			tx := db.begin(s)
			check(t, tx.complete(r.ctx))
			check(t, tx.rollback())
			r.result <- result
			r = receive(t, runs)
			mentions(t, errors.New(r.Error), text)
		}
		equal(t, "attempt", r.Attempt, 3)

		// A handler may try its transaction again, as after a serialization failure.
		for _, commit := range []bool{false, true} {
			tx := db.begin(s)
			check(t, tx.complete(r.ctx))
			if !commit {
				tx.commit = tx.rollback
			}
			check(t, tx.commit())
		}
		check(t, durable.SetResult(r.ctx, []byte("late")))
		r.result <- nil
		eventually(t, "the run is counted", func() bool { return q.LocalStats().Done == 1 })
		equal(t, "result that was set after the commit", string(q.get(r.ID).Result), "late")
	})
}

func TestOutcomeWaitsForATransactionThatOutlivesItsHandler(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s, calls := db.open(), &spy{Backend: db.backend()}
		q := db.queueThrough(calls)
		runs := q.intercept("k")
		q.start()
		id := q.add(durable.Job{Kind: "k"})
		r := receive(t, runs)
		tx := db.begin(s)
		check(t, tx.complete(r.ctx))
		r.result <- nil
		eventually(t, "the outcome is offered", func() bool { return calls.finishes.Load() > 0 })
		check(t, tx.commit())
		eventually(t, "the run is counted", func() bool { return q.LocalStats().Done == 1 })
		equal(t, "failures", len(q.get(id).Failures), 0)
	})
}

// A caller that ignores the error must not be able to commit its writes.
func TestCompleteTxWithoutTheJobSpoilsTheTransaction(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		db.exec(`CREATE TABLE ledger (id integer PRIMARY KEY)`)
		s, backend := db.open(), db.backend()
		q := db.queueThrough(deaf{backend}, quiet)
		runs := q.intercept("k")
		q.start()
		for want, takeAway := range map[error]func(run){
			durable.ErrAborted: func(r run) { q.abort(r.ID) },
			durable.ErrLeaseLost: func(r run) {
				db.exec(`DELETE FROM tock_leases`)
				orphans, _, err := backend.Expire(t.Context(), 10)
				check(t, err)
				check(t, errorOf(backend.Finish(t.Context(), []store.Outcome{{ID: r.ID, Lease: orphans[0].Lease, Kind: "k", State: store.Dead}})))
			},
		} {
			id := q.add(durable.Job{Kind: "k"})
			r := receive(t, runs)
			takeAway(r)
			tx := db.begin(s)
			check(t, tx.exec(`INSERT INTO ledger VALUES (1)`))
			is(t, tx.complete(r.ctx), want)
			if tx.commit() == nil {
				t.Errorf("the transaction committed after %v", want)
			}
			r.result <- nil
			q.awaitIdle()
			equal(t, "done", q.get(id).State == durable.Done, false)
		}
		db.exec(`INSERT INTO ledger VALUES (1)`)
	})
}

func TestCompleteTxNeedsAHandlerThatIsRunning(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		tx := db.begin(s)
		mentions(t, tx.complete(t.Context()), "not that of a job's handler")
		check(t, tx.commit())

		q := db.queueOn(s, durable.WithBackoff(time.Hour, time.Hour), quiet)
		runs := q.intercept("k")
		q.start()
		id := q.add(durable.Job{Kind: "k"})
		r := receive(t, runs)
		r.result <- errBoom
		q.await(id, durable.Waiting)
		tx = db.begin(s)
		is(t, tx.complete(context.WithoutCancel(r.ctx)), durable.ErrLeaseLost)
		_ = tx.rollback() // the store may have done that
		equal(t, "state", q.get(id).State, durable.Waiting)
	})
}

func TestCompleteTxFreesAllThatTheJobHeld(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		q := db.queueOn(s)
		check(t, q.SetOrdered(t.Context(), "k", true))
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 1}))
		q.Configure("k", durable.Policy{Timeout: time.Hour})
		db.plant("r", "aws: 0 0 1 1 ? 2099", store.Job{Kind: "k", Key: "key", Tenant: "t"}, time.Unix(1, 0))
		runs := q.intercept("k")
		q.start()
		first := receive(t, runs)
		next := q.add(durable.Job{Kind: "k", Key: "key", Tenant: "t"})
		q.add(durable.Job{Kind: "k", Tenant: "t"})
		for i, r := 0, first; i < 2; i++ {
			tx := db.begin(s)
			check(t, tx.complete(r.ctx))
			check(t, tx.commit())
			r.result <- nil
			r = receive(t, runs)
			equal(t, "the replacement is next", r.ID == next, i == 0)
		}
		eventually(t, "the repeat has its outcome", func() bool { return q.repeats()[0].LastID == first.ID })
		equal(t, "failures of the repeat", q.repeats()[0].Failures, 0)
	})
}
