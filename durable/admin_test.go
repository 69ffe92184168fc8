package durable_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
)

func TestListFiltersAndPages(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		for i := range 6 {
			q.add(durable.Job{Kind: fmt.Sprint("kind", i%2), Key: fmt.Sprint("key", i/2), Tenant: fmt.Sprint("tenant", i%3)})
		}
		_, err := q.CancelID(t.Context(), 3)
		check(t, err)
		for filter, want := range map[durable.Filter]string{
			{}:                                      "[1 2 3 4 5 6]",
			{After: 2, Limit: 3}:                    "[3 4 5]",
			{After: 6}:                              "[]",
			{Kind: "kind1"}:                         "[2 4 6]",
			{Key: "key1"}:                           "[3 4]",
			{State: durable.Canceled}:               "[3]",
			{Kind: "kind0", State: durable.Waiting}: "[1 5]",
			{Kind: "kind1", Key: "key1", State: durable.Waiting}:  "[4]",
			{Kind: "kind0", Key: "key1", State: durable.Waiting}:  "[]",
			{Kind: "kind0", Key: "key1", State: durable.Canceled}: "[3]",
			{Tenant: "tenant2"}:                                            "[3 6]",
			{Tenant: "tenant2", State: durable.Waiting}:                    "[6]",
			{Descending: true, Limit: 2}:                                   "[6 5]",
			{Descending: true, After: 5, Kind: "kind0"}:                    "[3 1]",
			{Descending: true, After: 6, State: durable.Waiting, Limit: 3}: "[5 4 2]",
			{Descending: true, Key: "key2"}:                                "[6 5]",
			{Descending: true, After: 6, Tenant: "tenant2"}:                "[3]",
			{Descending: true, After: 1}:                                   "[]",
			{Kind: "kind%"}:                                                "[]",
		} {
			jobs, err := q.List(t.Context(), filter)
			check(t, err)
			var ids []int64
			for _, job := range jobs {
				ids = append(ids, job.ID)
			}
			equal(t, fmt.Sprintf("%+v", filter), fmt.Sprint(ids), want)
		}
		for cause, filter := range map[string]durable.Filter{
			"negative limit": {Limit: -1}, "unknown state": {State: "asleep"}, "NUL": {Key: "\x00"},
		} {
			_, err := q.List(t.Context(), filter)
			mentions(t, err, cause)
		}
	})
}

func TestUnknownIDIsNotFound(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		deleted, _ := q.add(durable.Job{Kind: "k"}), q.add(durable.Job{Kind: "k"})
		check(t, q.Delete(t.Context(), deleted))
		for _, id := range []int64{deleted, 0, math.MinInt64, math.MaxInt64} {
			_, err := q.Get(t.Context(), id)
			is(t, err, durable.ErrNotFound)
			_, err = q.CancelID(t.Context(), id)
			is(t, err, durable.ErrNotFound)
			is(t, q.Retry(t.Context(), id), durable.ErrNotFound)
			is(t, q.Delete(t.Context(), id), durable.ErrNotFound)
		}
	})
}

func TestRetryStartsAJobAfreshUnlessItOrItsKeyIsBusy(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, operator := db.queue(durable.WithMaxAttempts(1)), db.queue()
		runs := q.intercept("k")
		q.start()
		id := q.add(keyed("old"))
		r := receive(t, runs)
		is(t, operator.Retry(t.Context(), id), durable.ErrRunning)
		is(t, operator.Delete(t.Context(), id), durable.ErrRunning)
		canceled, err := operator.CancelID(t.Context(), id)
		check(t, err)
		equal(t, "canceled while running", canceled, false)

		replacement := q.add(durable.Job{Kind: "k", Key: "key", Due: nextWeek})
		r.result <- errBoom
		q.await(id, durable.Dead)
		is(t, operator.Retry(t.Context(), id), durable.ErrKeyInUse)

		for _, next := range []int64{replacement, id} {
			check(t, operator.Retry(t.Context(), next))
			r = receive(t, runs)
			equal(t, "job run", r.ID, next)
			equal(t, "attempt", r.Attempt, 1)
			r.result <- nil
			q.await(next, durable.Done)
		}
	})
}

func TestStatsCountTheStoreAndThisQueue(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithMaxAttempts(1))
		equal(t, "stats when empty", q.stats(), durable.Stats{})
		runs := q.intercept("k")
		q.start()
		for _, result := range []error{nil, nil, nil, errBoom, errBoom} {
			q.add(durable.Job{Kind: "k"})
			receive(t, runs).result <- result
		}
		q.add(durable.Job{Kind: "k", Due: time.Now().Add(-time.Hour)})
		receive(t, runs)
		q.add(durable.Job{Kind: "other", Due: nextWeek})
		q.add(durable.Job{Kind: "other", Due: time.Now().Add(-2 * time.Hour)})
		_, err := q.CancelID(t.Context(), q.add(durable.Job{Kind: "other"}))
		check(t, err)
		eventually(t, "the results are counted", func() bool { s := q.stats(); return s.Done == 3 && s.Failed == 2 })

		s := q.stats()
		equal(t, "local stats", q.LocalStats().Done, 3)
		s.Store.Lag = s.Store.Lag.Round(time.Hour)
		equal(t, "store", s.Store, durable.StoreStats{Waiting: 2, Running: 1, Done: 3, Dead: 2, Canceled: 1, Due: 1})
		equal(t, "running", s.Running, 1)
		equal(t, "starts timed", s.Lateness.Count(), 6)
		equal(t, "hours of lateness, from before a job was stored", math.Round(s.Lateness.TotalSeconds()/3600), 0)
		ended, end := context.WithCancel(t.Context())
		end()
		own, err := q.Stats(ended)
		is(t, err, context.Canceled)
		s.Store = durable.StoreStats{}
		equal(t, "stats without the store", own, s)
		equal(t, "another queue's view", db.queue().stats().Done, 0)
	})
}

func TestBriefListLeavesOutWhatMayBeLarge(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		q.Handle("k", func(context.Context, durable.JobInfo) error { return errors.New(noise(100_000)) })
		q.start()
		q.await(q.add(durable.Job{Kind: "k", Payload: []byte(noise(1 << 20)), Meta: map[string]string{"a": "b"}, MaxAttempts: 1}), durable.Dead)
		jobs, err := q.List(t.Context(), durable.Filter{Brief: true})
		check(t, err)
		equal(t, "payload, meta and failures", len(jobs[0].Payload)+len(jobs[0].Meta)+len(jobs[0].Failures), 0)
		equal(t, "size of the payload", jobs[0].PayloadSize, 1<<20)
		equal(t, "error", jobs[0].Error, noise(1<<10))
	})
}

// kill runs a job until it is dead, and leaves nothing running.
func (db database) kill(jobs ...durable.Job) (ids []int64) {
	db.Helper()
	q, handled := db.queue(durable.WithMaxAttempts(1), quiet), make(map[string]bool)
	stop := q.start()
	for _, job := range jobs {
		if !handled[job.Kind] {
			handled[job.Kind] = true
			q.Handle(job.Kind, fail)
		}
		ids = append(ids, q.await(q.add(job), durable.Dead).ID)
	}
	check(db.T, stop())
	return ids
}

func fail(context.Context, durable.JobInfo) error { return errBoom }

// retryAll also checks that Retryable foretells the count.
func (q queue) retryAll(f durable.Filter) int {
	q.t.Helper()
	foretold, err := q.Retryable(q.t.Context(), f)
	check(q.t, err)
	n, err := q.RetryAll(q.t.Context(), f)
	check(q.t, err)
	equal(q.t, "jobs counted as retryable", foretold, n)
	return n
}

func (q queue) states() string {
	var states []string
	for _, job := range q.all() {
		states = append(states, string(job.State))
	}
	return strings.Join(states, " ")
}

func TestRetryKeepsThePlaceOfAJobThatIsDue(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, due := db.queue(), time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC)
		id := q.add(durable.Job{Kind: "k", Due: due})
		check(t, q.Retry(t.Context(), id))
		equal(t, "jobs retried", q.retryAll(durable.Filter{State: durable.Waiting}), 1)
		equal(t, "due", q.get(id).Due, due)
	})
}

func TestRetryAllRunsOnlyTheNewestJobOfAKey(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		job := func(key string) durable.Job { return durable.Job{Kind: "k", Key: key} }
		ids := db.kill(job("twice"), job("twice"), job(""), job(""), job("replaced"), job("withdrawn"), job("revived"), job("revived"))
		q.add(job("replaced"))
		check(t, errorOf(q.CancelID(t.Context(), q.add(job("withdrawn")))))
		check(t, q.Retry(t.Context(), ids[6]))

		equal(t, "jobs retried", q.retryAll(durable.Filter{}), 3)
		equal(t, "states", q.states(), "dead waiting waiting waiting dead dead waiting dead waiting canceled")
		equal(t, "attempts", q.get(ids[1]).Attempt, 0)
		equal(t, "jobs retried a second time", q.retryAll(durable.Filter{}), 0)
	})
}

func TestRetryAllHeedsItsFilterAndWakesWorkers(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		a, b := durable.Job{Kind: "a"}, durable.Job{Kind: "b"}
		ids := db.kill(a, b, durable.Job{Kind: "b", Tenant: "t"}, b, b, b)
		for _, step := range []struct {
			filter durable.Filter
			want   string
		}{
			{durable.Filter{Tenant: "t"}, "dead dead waiting dead dead dead"},
			{durable.Filter{Kind: "b", Limit: 1}, "dead waiting waiting dead dead dead"},
			{durable.Filter{After: ids[4]}, "dead waiting waiting dead dead waiting"},
			{durable.Filter{Kind: "b", After: ids[4], Descending: true}, "dead waiting waiting waiting dead waiting"},
		} {
			equal(t, "jobs retried", q.retryAll(step.filter), 1)
			equal(t, "states", q.states(), step.want)
		}
		is(t, errorOf(q.RetryAll(t.Context(), durable.Filter{State: durable.Running})), durable.ErrRunning)
		mentions(t, errorOf(q.RetryAll(t.Context(), durable.Filter{State: "gone"})), "unknown state")

		worker := db.queue()
		worker.Handle("later", succeed)
		worker.start()
		later := q.add(durable.Job{Kind: "later", Key: "key", Tenant: "t", Due: nextWeek})
		worker.flush()
		equal(t, "jobs retried", q.retryAll(durable.Filter{Kind: "later", State: durable.Waiting}), 1)
		q.await(later, durable.Done)
	})
}

func TestRetryAllRetriesEachOfManyJobsOnceThoughTheyFailAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const jobs = 1200
		q := db.queue(durable.WithMaxAttempts(1), quiet)
		q.Handle("k", fail)
		q.addMany(jobs, durable.Job{Kind: "k"})
		q.start()
		for _, descending := range []bool{false, true} {
			q.awaitIdle()
			equal(t, "jobs retried", q.retryAll(durable.Filter{Descending: descending}), jobs)
		}
	})
}
