package durable_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// journal makes kind k note the payload of each run, and fail as the test says. It returns a
// function that drains the queue, and gives the payloads that were run.
func (q queue) journal(results map[string]error) (drain func() string) {
	var (
		mu   sync.Mutex
		runs []string
	)
	q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, string(job.Payload))
		return results[string(job.Payload)]
	})
	return func() string {
		q.t.Helper()
		runs = nil
		q.drain()
		return fmt.Sprint(runs)
	}
}

func TestOrderedJobKeepsItsPlaceUntilItEnds(t *testing.T) {
	for _, tenant := range []string{"", "a"} {
		t.Run("tenant "+tenant, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				q := db.queue(durable.WithBackoff(time.Hour, time.Hour), durable.WithMaxAttempts(2), quiet)
				check(t, q.SetOrdered(t.Context(), "k", true))
				equal(t, "ordered", q.kind("k").Ordered, true)
				results := map[string]error{"2": errBoom, "3": durable.Snooze(time.Hour), "5": errBoom, "6": errBoom, "7": errBoom}
				drain := q.journal(results)
				ids := make(map[int]int64)
				for _, n := range []int{8, 3, 4, 1, 2, 5, 6, 7} {
					ids[n] = q.add(durable.Job{Kind: "k", Key: fmt.Sprint(n), Tenant: tenant, Payload: fmt.Append(nil, n), Due: time.Unix(int64(n+1)/2, 0)})
				}
				equal(t, "runs until a failure", drain(), "[1 2]")
				q.add(durable.Job{Kind: "k", Tenant: "other", Payload: []byte("other")})
				equal(t, "runs of another tenant", drain(), "[other]")
				q.advance(time.Hour)
				equal(t, "runs until a snooze", drain(), "[2 3]")
				delete(results, "3")
				q.advance(time.Hour)
				equal(t, "runs after the snooze", drain(), "[3 4 5]")
				check(t, errorOf(q.CancelID(t.Context(), ids[5])))
				equal(t, "runs after a cancel", drain(), "[6]")
				check(t, q.Delete(t.Context(), ids[6]))
				equal(t, "runs after a delete", drain(), "[8 7]")

				q.add(durable.Job{Kind: "k", Tenant: tenant, Payload: []byte("9")})
				equal(t, "runs behind a retry", drain(), "[]")
				check(t, q.SetOrdered(t.Context(), "k", false))
				equal(t, "runs without an order", drain(), "[9]")
			})
		})
	}
}

func TestNextInOrderStartsWithoutAPollWhenTheFirstIsRemoved(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, operator, ctx := db.queue(durable.WithBackoff(time.Hour, time.Hour), quiet), db.queue(), t.Context()
		check(t, q.SetOrdered(ctx, "k", true))
		runs := q.intercept("k")
		q.start()
		job := func(n int) durable.Job { return durable.Job{Kind: "k", Key: fmt.Sprint(n), Tenant: "a"} }
		q.add(job(0))
		r := receive(t, runs)
		for n, remove := range []func(run) error{
			func(r run) error { return errorOf(operator.Cancel(ctx, "k", r.Key)) },
			func(r run) error { return errorOf(q.Cancel(ctx, "k", r.Key)) },
			func(r run) error { return operator.Delete(ctx, r.ID) },
			func(run) error { return errorOf(operator.CancelAll(ctx, durable.Filter{Retrying: true})) },
			func(r run) error {
				return errorOf(operator.Enqueue(ctx, durable.Job{Kind: "k", Key: r.Key, Tenant: "a", Due: time.Now().Add(time.Minute)}))
			},
		} {
			next := q.add(job(n + 1))
			r.result <- errBoom
			q.await(r.ID, durable.Waiting)
			q.flush()
			equal(t, "state of the next", q.get(next).State, durable.Waiting)
			check(t, remove(r))
			r = receive(t, runs)
			equal(t, "job run", r.ID, next)
		}
	})
}

func TestOrderHoldsAcrossQueuesFailuresAndLimits(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const tenants, each = 5, 20
		operator := db.queue()
		check(t, operator.SetOrdered(t.Context(), "k", true))
		check(t, operator.SetLimit(t.Context(), "k", sched.Limit{Running: 3, Every: time.Millisecond, Burst: 5}, durable.EachTenant()))
		var (
			mu   sync.Mutex
			done = make(map[string]int)
			busy = make(map[string]bool)
		)
		for range 3 {
			q := db.queue(durable.WithWorkers(3), quiet)
			q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
				mu.Lock()
				if busy[job.Tenant] || done[job.Tenant] != int(job.Payload[0]) {
					t.Errorf("job %d of tenant %s started after %d; another running: %v", job.Payload[0], job.Tenant, done[job.Tenant], busy[job.Tenant])
				}
				busy[job.Tenant] = true
				mu.Unlock()
				time.Sleep(time.Duration(job.ID%3) * time.Millisecond)
				mu.Lock()
				defer mu.Unlock()
				if busy[job.Tenant] = false; job.ID%7 == 0 && job.Attempt < 3 {
					return errBoom
				}
				done[job.Tenant]++
				return nil
			})
			q.start()
		}
		for n := range byte(each) {
			var jobs []durable.Job
			for tenant := range tenants {
				jobs = append(jobs, durable.Job{Kind: "k", Tenant: fmt.Sprint(tenant), Payload: []byte{n}})
			}
			operator.addAll(jobs...)
		}
		operator.awaitIdle()
		equal(t, "jobs done", operator.kind("k").Done, tenants*each)
	})
}

func TestCrashedJobKeepsItsPlaceInOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		check(t, q.SetOrdered(t.Context(), "k", true))
		q.addAll(durable.Job{Kind: "k", Tenant: "a", Payload: []byte("1")}, durable.Job{Kind: "k", Tenant: "a", Payload: []byte("2")})
		backend := db.backend()
		equal(t, "jobs claimed", len(claim(t, backend.NewClaimer(), wantOf(10, "k")).Jobs), 1)
		drain := q.journal(nil)
		equal(t, "runs while another worker has the first", drain(), "[]")
		db.exec(`DELETE FROM tock_leases`)
		equal(t, "runs once that has died", drain(), "[1 2]")
	})
}

func TestBlockedOrExpiredJobHoldsNoPlaceInOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		check(t, q.SetOrdered(t.Context(), "k", true))
		drain := q.journal(nil)
		q.addAll(
			durable.Job{Kind: "k", Payload: []byte("expired"), Due: time.Unix(1, 0), ExpireAfter: time.Second},
			durable.Job{Kind: "k", Payload: []byte("after"), After: "b"},
			durable.Job{Kind: "k", Payload: []byte("1"), Batch: "b"},
			durable.Job{Kind: "k", Payload: []byte("2"), Batch: "b"},
		)
		equal(t, "runs", drain(), "[1 2 after]")
	})
}

func TestJobsOfOneCallRunInTheOrderGivenWithOrWithoutKeys(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		q := db.queueOn(s)
		check(t, q.SetOrdered(t.Context(), "k", true))
		drain := q.journal(nil)
		jobs := func(prefix string) (jobs []durable.Job) {
			for i, key := range []string{"z", "", "once", "a", "", "m"} {
				job := durable.Job{Kind: "k", Tenant: "t", Payload: fmt.Append(nil, i), Once: key == "once"}
				if key != "" {
					job.Key = prefix + key
				}
				jobs = append(jobs, job)
			}
			return jobs
		}
		q.addAll(jobs("call ")...)
		equal(t, "runs", drain(), "[0 1 2 3 4 5]")
		tx := db.begin(s)
		check(t, errorOf(tx.enqueue(jobs("tx ")...)))
		check(t, errorOf(tx.enqueue(durable.Job{Kind: "k", Tenant: "t", Payload: []byte("6")})))
		check(t, tx.commit())
		equal(t, "runs of a transaction", drain(), "[0 1 2 3 4 5 6]")
	})
}
