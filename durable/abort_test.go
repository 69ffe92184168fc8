package durable_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

func (q queue) abort(id int64) bool {
	q.t.Helper()
	aborted, err := q.Abort(q.t.Context(), id)
	check(q.t, err)
	return aborted
}

func TestAbortEndsOneRunningJobFromAnyProcess(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		runs := q.intercept("k")
		q.start()
		for _, operator := range []queue{q, db.queue()} {
			q.addMany(2, durable.Job{Kind: "k"})
			aborted, bystander := receive(t, runs), receive(t, runs)
			equal(t, "aborted", operator.abort(aborted.ID), true)
			receive(t, aborted.ctx.Done())
			is(t, context.Cause(aborted.ctx), durable.ErrAborted)
			equal(t, "error", q.await(aborted.ID, durable.Canceled).Error, "the job was aborted")
			equal(t, "aborted again", operator.abort(aborted.ID), false)

			check(t, operator.Retry(t.Context(), aborted.ID))
			again := receive(t, runs)
			again.result <- errBoom // it is retried like any other job
			for _, r := range []run{bystander, receive(t, runs)} {
				check(t, r.ctx.Err())
				r.result <- nil
				q.await(r.ID, durable.Done)
			}
		}
		equal(t, "runs counted as aborted", q.stats().Aborted, 2)
	})
}

func TestAbortCancelsAWaitingJob(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		id := q.add(keyed(""))
		equal(t, "aborted", q.abort(id), true)
		equal(t, "state", q.get(id).State, durable.Canceled)
		is(t, errorOf(q.Abort(t.Context(), id+1)), durable.ErrNotFound)
	})
}

func TestAbortReachesAWorkerThatOnlyPolls(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queueOn(db.open(durable.PollOnly()), durable.WithPoll(20*time.Millisecond), quiet)
		runs := q.intercept("k")
		q.start()
		id := q.add(durable.Job{Kind: "k"})
		receive(t, runs)
		db.queue().abort(id)
		q.await(id, durable.Canceled)
	})
}

// deaf is a store that never reports an aborted job.
type deaf struct{ store.Backend }

func (deaf) Aborted(context.Context) ([]int64, error) { return nil, nil }

func TestAbortedJobIsNeverRetriedWhetherOrNotItsWorkerHears(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queueThrough(deaf{db.backend()}, quiet)
		runs := q.intercept("k")
		stop := q.start()
		for result, state := range map[error]durable.State{
			nil: durable.Done, errBoom: durable.Canceled, sched.Permanent(errBoom): durable.Canceled, durable.Snooze(0): durable.Canceled,
		} {
			id := q.add(keyed(""))
			r := receive(t, runs)
			q.abort(id)
			r.result <- result
			q.await(id, state)
		}
		check(t, stop())

		orphan := q.add(keyed(""))
		abandon(t, db.backend())
		q.abort(orphan)
		q.start()
		q.await(orphan, durable.Canceled)
		equal(t, "further runs", len(runs), 0)
	})
}

func TestAbortedJobKeepsItsKeyUntilItsHandlerReturns(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithGrace(time.Hour), quiet)
		heard, release := make(chan struct{}), make(chan struct{})
		q.Handle("k", func(ctx context.Context, job durable.JobInfo) error {
			if string(job.Payload) == "new" {
				return nil
			}
			<-ctx.Done()
			close(heard)
			<-release
			return errors.New("rolled back")
		})
		q.start()
		old := q.add(keyed("old"))
		eventually(t, "it runs", func() bool { return q.stats().Running == 1 })
		q.abort(old)
		receive(t, heard)
		replacement := q.add(keyed("new"))
		q.flush()
		state := q.get(replacement).State
		close(release)
		equal(t, "state of the replacement", state, durable.Waiting)
		q.await(replacement, durable.Done)
		equal(t, "error", q.get(old).Error, "the job was aborted: rolled back")
	})
}

func TestAbortFreesTheWorkerOfAHandlerThatHangs(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, release := db.queue(durable.WithWorkers(1), quiet), make(chan struct{})
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 1}))
		q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
			if string(job.Payload) == "hang" {
				<-release
			}
			return nil
		})
		q.start()
		hung := q.add(keyed("hang"))
		eventually(t, "it runs", func() bool { return q.stats().Running == 1 })
		next := q.add(keyed("next"))
		db.queue().abort(hung)
		q.await(next, durable.Done)
		equal(t, "handlers that have not returned", q.stats().Running, 1)

		close(release)
		eventually(t, "it has returned", func() bool { return q.stats().Running == 0 })
		q.flush()
		equal(t, "state", q.get(hung).State, durable.Canceled)
	})
}

// abortOnClaim is a store whose jobs are aborted before their claim has returned.
type abortOnClaim struct {
	store.Backend
	abort func(id int64)
}

func (a *abortOnClaim) NewClaimer() store.Claimer {
	claimer := a.Backend.NewClaimer()
	return claimFunc(func(ctx context.Context, want store.Want) (store.Claim, error) {
		c, err := claimer.Claim(ctx, want)
		for _, job := range c.Jobs {
			a.abort(job.ID)
		}
		return c, err
	})
}

func TestAbortDuringAClaimIsNotMissed(t *testing.T) {
	onEachStore(t, func(_ *testing.T, db database) {
		backend, _ := store.Unseal(db.open(durable.PollOnly()))
		racing := &abortOnClaim{Backend: backend}
		q := db.queueThrough(racing, quiet)
		racing.abort = func(id int64) { q.abort(id) }
		q.intercept("k")
		q.start()
		q.await(q.add(durable.Job{Kind: "k"}), durable.Canceled)
	})
}

func TestAbortedJobShowsItAndKeepsItsKeyFromARetry(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		old := db.kill(keyed("old"))[0]
		id := q.add(keyed("new"))
		claim(t, db.backend().NewClaimer(), wantOf(1, "k"))
		equal(t, "aborting at first", q.get(id).Aborting, false)
		q.abort(id)
		job := q.get(id)
		equal(t, "state", job.State, durable.Running)
		equal(t, "aborting", job.Aborting, true)
		is(t, q.Retry(t.Context(), old), durable.ErrKeyInUse)
		equal(t, "jobs retried", q.retryAll(durable.Filter{}), 0)
	})
}
