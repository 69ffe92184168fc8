package durable_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// served takes some full claims' worth of kind k, and counts the jobs of each tenant.
func served(t *testing.T, claimer store.Claimer, claims, limit int) map[string]int {
	t.Helper()
	jobs := make(map[string]int)
	for left := claims * limit; left > 0; {
		c := claim(t, claimer, wantOf(min(limit, left), "k"))
		left -= len(c.Jobs)
		if len(c.Jobs) == 0 || left > 0 && !c.More {
			t.Fatalf("the claims stopped after %v", jobs)
		}
		for _, job := range c.Jobs {
			jobs[job.Tenant]++
		}
	}
	return jobs
}

func TestSmallTenantIsServedAheadOfALargeOnesBacklog(t *testing.T) {
	for _, tenants := range [][2]string{{"a", "b"}, {"b", "a"}, {"", "small"}, {"large", ""}} {
		large, small := tenants[0], tenants[1]
		t.Run(large+"-"+small, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				// Nothing is watching, so a store knows at once only of its own jobs.
				backend := db.backend()
				q, claimer := db.queueThrough(backend), backend.NewClaimer()
				q.addMany(1500, durable.Job{Kind: "k", Tenant: large})
				equal(t, "jobs of a lone tenant", served(t, claimer, 2, 50)[large], 100)
				q.addMany(10, durable.Job{Kind: "k", Tenant: small})
				equal(t, "jobs of the small tenant", served(t, claimer, 2, 50)[small], 10)
			})
		})
	}
}

func TestTenantsGetEqualSharesWhateverTheSizeOfClaims(t *testing.T) {
	for _, limit := range []int{1, 3, 7, 40} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				q, tenants := db.queue(), []string{"", "a", "b", "c", "é", "A"}
				for _, tenant := range tenants {
					q.addMany(200, durable.Job{Kind: "k", Tenant: tenant})
				}
				const rounds = 4
				jobs := served(t, db.backend().NewClaimer(), rounds*len(tenants), limit)
				for _, tenant := range tenants {
					if n := jobs[tenant]; n < (rounds-1)*limit || n > (rounds+1)*limit {
						t.Fatalf("jobs by tenant: %v", jobs)
					}
				}
			})
		})
	}
}

func TestTenantsWithNothingDueTakeNoTurn(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, idle := db.queue(), make([]durable.Job, 3000)
		for i := range idle {
			idle[i] = durable.Job{Kind: "k", Tenant: fmt.Sprint("m", i), Due: nextWeek}
		}
		check(t, errorOf(q.Enqueue(t.Context(), idle...)))
		q.addMany(500, durable.Job{Kind: "k", Tenant: "a"})
		q.addMany(5, durable.Job{Kind: "k", Tenant: "z"})
		equal(t, "jobs by tenant", fmt.Sprint(served(t, db.backend().NewClaimer(), 2, 20)), "map[a:35 z:5]")
	})
}

func TestScheduledAndRetriedJobsTakeTurnsToo(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(1), quiet)
		runs := q.intercept("k")
		const backlog = 300
		q.addMany(backlog, durable.Job{Kind: "k", Tenant: "large"})
		due := time.Now().Add(300 * time.Millisecond)
		id := q.add(durable.Job{Kind: "k", Tenant: "small", Due: due})
		time.Sleep(time.Until(due))
		q.start()
		for attempt, others := 0, 0; attempt < 3; {
			r := receive(t, runs)
			if r.ID == id {
				attempt, others = r.Attempt, 0
				r.result <- errBoom
				continue
			}
			if job := q.get(id); job.State == durable.Waiting && job.Due.Before(r.Started) {
				others++
			}
			if others > 3 {
				t.Fatalf("after attempt %d, the large tenant had %d turns in a row", attempt, others)
			}
			r.result <- nil
		}
	})
}

func TestTenantsTakeTurnsUnderALimitEachInOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 1}))
		for _, tenant := range []string{"a", "b"} {
			for i := range 10 {
				q.add(durable.Job{Kind: "k", Tenant: tenant, Due: time.Unix(int64(tenant[0])*100-int64(i), 0)})
			}
		}
		runs := q.intercept("k")
		q.start()
		turns, last := make(map[string]int), make(map[string]time.Time)
		for range 20 {
			r := receive(t, runs)
			turns[r.Tenant]++
			if lead := turns["a"] - turns["b"]; lead > 2 || lead < -2 || r.Due.Before(last[r.Tenant]) {
				t.Fatalf("turns so far: %v; %s went from %v to %v", turns, r.Tenant, last[r.Tenant], r.Due)
			}
			last[r.Tenant] = r.Due
			r.result <- nil
		}
	})
}

func TestTenantWhoseJobWaitsForItsKeyHoldsUpNobody(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, claimer := db.queue(), db.backend().NewClaimer()
		blocked := durable.Job{Kind: "k", Key: "key", Tenant: "a"}
		q.add(blocked)
		served(t, claimer, 1, 1)
		q.add(blocked)
		q.add(durable.Job{Kind: "k", Tenant: "a"})
		q.addMany(20, durable.Job{Kind: "k", Tenant: "b"})
		equal(t, "jobs by tenant", fmt.Sprint(served(t, claimer, 3, 2)), "map[a:1 b:5]")
	})
}
