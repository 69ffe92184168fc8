package durable_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// addForTenants enqueues n jobs of kind k for each tenant.
func (q queue) addForTenants(n int, tenants ...string) {
	q.t.Helper()
	for _, tenant := range tenants {
		q.addMany(n, durable.Job{Kind: "k", Tenant: tenant})
	}
}

// byTenant counts each tenant's jobs in a state.
func (q queue) byTenant(state durable.State) string {
	q.t.Helper()
	jobs := make(map[string]int)
	for _, job := range q.all() {
		if job.State == state && job.Kind == "k" {
			jobs[job.Tenant]++
		}
	}
	return fmt.Sprint(jobs)
}

func TestLimitsOfAKindAndItsTenantsHoldTogether(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, operator := db.queue(), db.queue()
		set := func(running int, scope durable.Scope) {
			check(t, operator.SetLimit(t.Context(), "k", sched.Limit{Running: running}, scope))
		}
		expect := func(want string) {
			t.Helper()
			eventually(t, want+" are running", func() bool { return q.byTenant(durable.Running) == want })
			q.flush()
			equal(t, "jobs running", q.byTenant(durable.Running), want)
		}
		set(2, durable.EachTenant())
		set(4, durable.OfTenant("large"))
		set(1, durable.OfTenant("small"))
		q.addForTenants(10, "", "a", "large", "small")
		q.intercept("k")
		q.start()
		expect("map[:2 a:2 large:4 small:1]")
		set(0, durable.OfTenant("small"))
		expect("map[:2 a:2 large:4 small:2]")
		set(13, durable.Scope{})
		set(0, durable.EachTenant())
		expect("map[:3 a:3 large:4 small:3]")
	})
}

func TestTenantsRunningLimitHoldsAcrossQueuesAndIsUsedInFull(t *testing.T) {
	for name, scope := range map[string]durable.Scope{"each": durable.EachTenant(), "own": durable.OfTenant("a")} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				const limit = 2
				operator := db.queue()
				check(t, operator.SetLimit(t.Context(), "k", sched.Limit{Running: limit}, scope))
				var running, starts atomic.Int32
				allStarted := make(chan struct{})
				for range 3 {
					q := db.queue(durable.WithWorkers(3), quiet)
					q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
						if job.Tenant != "a" {
							return nil
						}
						defer running.Add(-1)
						if n := running.Add(1); n > limit {
							t.Errorf("%d jobs run at once", n)
						}
						if starts.Add(1) == limit {
							close(allStarted)
						}
						<-allStarted
						time.Sleep(time.Duration(job.ID%3) * time.Millisecond)
						if job.ID%5 == 0 && job.Attempt == 1 {
							return errBoom
						}
						return nil
					})
					q.start()
				}
				operator.addForTenants(40, "", "a", "b")
				operator.awaitIdle()
			})
		})
	}
}

func TestEachTenantEarnsItsOwnStarts(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		q.Handle("k", succeed)
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Every: time.Hour, Burst: 2}, durable.EachTenant()))
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Every: 2 * time.Hour}, durable.OfTenant("slow")))
		q.addForTenants(10, "", "a", "slow")
		for _, want := range []string{"map[:2 a:2 slow:1]", "map[:3 a:3 slow:1]", "map[:4 a:4 slow:2]"} {
			q.drain()
			equal(t, "jobs done", q.byTenant(durable.Done), want)
			q.advance(time.Hour)
		}
	})
}

// A tenant whose backlog runs out must not come back with a new burst.
func TestTenantsSpentStartsOutlastItsJobs(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithRetention(0, 0))
		q.Handle("k", succeed)
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Every: time.Hour, Burst: 2}, durable.EachTenant()))
		for range 4 {
			q.addForTenants(1, "", "a")
			q.drain()
		}
		equal(t, "jobs waiting", q.byTenant(durable.Waiting), "map[:2 a:2]")
	})
}

func TestChangeOfRateNeitherMakesNorTakesStarts(t *testing.T) {
	fast, slow := sched.Limit{Every: 10 * time.Minute, Burst: 20}, sched.Limit{Every: 10 * time.Hour, Burst: 20}
	each, own := durable.EachTenant(), durable.OfTenant("a")
	for name, test := range map[string]struct {
		from, to      sched.Limit
		before, after durable.Scope
	}{
		"kind slower": {from: fast, to: slow}, "kind faster": {from: slow, to: fast},
		"each slower": {fast, slow, each, each}, "each faster": {slow, fast, each, each},
		"own slower": {fast, slow, own, own}, "each to own": {fast, slow, each, own},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				q := db.queue()
				q.Handle("k", succeed)
				check(t, q.SetLimit(t.Context(), "k", test.from, test.before))
				q.addForTenants(15, "a")
				q.drain()
				check(t, q.SetLimit(t.Context(), "k", test.to, test.after))
				q.addForTenants(30, "a")
				q.drain()
				equal(t, "jobs done", q.kind("k").Done, 20)
				q.advance(test.to.Every)
				q.drain()
				equal(t, "jobs done a period later", q.kind("k").Done, 21)
			})
		})
	}
}

func TestPauseAndHoldStopOnlyTheirScope(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, ctx := db.queue(), t.Context()
		q.Handle("k", succeed)
		expect := func(want string) {
			t.Helper()
			q.drain()
			equal(t, "jobs waiting", q.byTenant(durable.Waiting), want)
		}
		check(t, q.Pause(ctx, "k", durable.OfTenant("paused")))
		check(t, q.Pause(ctx, "k", durable.OfTenant("")))
		check(t, q.Pause(ctx, "other", durable.OfTenant("free")))
		for _, tenant := range []string{"held", "lifted"} {
			for _, d := range []time.Duration{time.Minute, 2 * time.Hour, time.Second, 0, -time.Hour} {
				check(t, q.Hold(ctx, "k", d, durable.OfTenant(tenant)))
			}
		}
		q.addForTenants(2, "", "free", "held", "lifted", "paused")
		expect("map[:2 held:2 lifted:2 paused:2]")
		k := q.kind("k")
		equal(t, "tenants paused and held", [2]int{k.PausedTenants, k.HeldTenants}, [2]int{2, 2})

		q.advance(time.Hour)
		check(t, q.Resume(ctx, "k"))
		check(t, q.Resume(ctx, "k", durable.OfTenant("lifted")))
		expect("map[:2 held:2 paused:2]")
		check(t, q.Hold(ctx, "k", 2*time.Hour))
		equal(t, "kind held", q.kind("k").HeldUntil.IsZero(), false)
		check(t, q.Resume(ctx, "k", durable.OfTenant("")))
		q.advance(time.Hour)
		expect("map[:2 held:2 paused:2]")
		q.advance(time.Hour)
		expect("map[paused:2]")
		equal(t, "kind held", q.kind("k").HeldUntil.IsZero(), true)

		check(t, q.Hold(ctx, "k", 1<<63-1, durable.OfTenant("paused")))
		check(t, q.Resume(ctx, "k", durable.OfTenant("paused")))
		expect("map[]")
	})
}

func TestHeldTenantStartsByItselfAndNeverEarly(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const hold = 200 * time.Millisecond
		q, operator, backend := db.queue(), db.queue(), db.backend()
		runs := q.intercept("k")
		q.start()
		for _, scope := range []durable.Scope{durable.OfTenant("a"), {}} {
			before, err := backend.Now(t.Context())
			check(t, err)
			check(t, operator.Hold(t.Context(), "k", hold, scope))
			operator.addForTenants(1, "a")
			if took := receive(t, runs).Started.Sub(before); took < hold {
				t.Errorf("the job started %v into the hold", took)
			}
		}
		check(t, operator.Pause(t.Context(), "k", durable.OfTenant("a")))
		operator.addForTenants(1, "a")
		q.flush()
		check(t, operator.Resume(t.Context(), "k", durable.OfTenant("a")))
		receive(t, runs)
	})
}

func TestTenantThatIsHeldBackCausesNoPolling(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		calls := &spy{Backend: db.backend()}
		q, ctx := db.queueThrough(calls), t.Context()
		check(t, q.Pause(ctx, "k", durable.OfTenant("paused")))
		check(t, q.Hold(ctx, "k", time.Hour, durable.OfTenant("held")))
		check(t, q.SetLimit(ctx, "k", sched.Limit{Running: 1}, durable.OfTenant("full")))
		check(t, q.SetLimit(ctx, "k", sched.Limit{Every: time.Hour}, durable.EachTenant()))
		check(t, q.SetOrdered(ctx, "ordered", true))
		q.addForTenants(200, "paused", "held", "full", "spent")
		q.addMany(5, durable.Job{Kind: "ordered"})
		q.addAll(durable.Job{Kind: "k", After: "b"}, durable.Job{Kind: "unhandled", Batch: "b"})
		q.intercept("k")
		q.intercept("ordered")
		other := q.intercept("other")
		q.start()
		eventually(t, "each limit is used up", func() bool { return q.LocalStats().Running == 3 })

		before := calls.claims.Load()
		q.add(durable.Job{Kind: "other", Due: time.Now().Add(time.Second)})
		receive(t, other)
		if n := calls.claims.Load() - before; n > 10 {
			t.Errorf("%d claims while waiting for one job", n)
		}
		equal(t, "jobs running", q.stats().Store.Running, 4)
	})
}

func TestNoJobIsClaimedOncePauseHasReturned(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		q.addForTenants(1000, "a")
		ctx, cancel := context.WithCancel(t.Context())
		var claimers sync.WaitGroup
		defer claimers.Wait()
		defer cancel()
		var claims atomic.Int64
		for range 2 {
			claimer := db.backend().NewClaimer()
			claimers.Go(func() {
				for ctx.Err() == nil {
					_, _ = claimer.Claim(ctx, wantOf(3, "k")) // it fails once ctx has ended
					claims.Add(1)
					time.Sleep(time.Millisecond)
				}
			})
		}
		for i := range 8 {
			scope := []durable.Scope{{}, durable.OfTenant("a")}[i%2]
			if i%4 < 2 {
				check(t, q.Pause(ctx, "k", scope))
			} else {
				check(t, q.Hold(ctx, "k", time.Hour, scope))
			}
			running := q.kind("k").Running
			awaitMore(t, &claims, 6)
			equal(t, "jobs running", q.kind("k").Running, running)
			check(t, q.Resume(ctx, "k", scope))
			awaitMore(t, &claims, 4)
		}
	})
}

func TestTurnsOutlastTheWorkers(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const tenants, restarts = 120, 12
		var jobs []durable.Job
		for i := range 3 * tenants {
			jobs = append(jobs, durable.Job{Kind: "k", Tenant: fmt.Sprint(i / 3)})
		}
		db.queue().addAll(jobs...)
		reached := make(map[string]bool)
		for range restarts {
			s := db.open()
			backend, _ := store.Unseal(s)
			for tenant := range served(t, backend.NewClaimer(), 1, tenants/restarts) {
				reached[tenant] = true
			}
			check(t, s.Close())
		}
		equal(t, "tenants served", len(reached), tenants)
	})
}

func TestScopeThatMakesNoSenseIsRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, ctx := db.queue(), t.Context()
		each, a := durable.EachTenant(), durable.OfTenant("a")
		for _, err := range []error{
			q.Pause(ctx, "k", each), q.Resume(ctx, "k", each), q.Hold(ctx, "k", time.Hour, each), q.Hold(ctx, "k", 0, each),
			errorOf(q.Batch(ctx, "b", each)), errorOf(q.Tenants(ctx, "k", each)),
		} {
			mentions(t, err, "only for SetLimit; give OfTenant(name), or no scope")
			is(t, err, durable.ErrInvalid)
		}
		mentions(t, q.SetLimit(ctx, "k", sched.Limit{Running: 1}, each, a), "make one call for each")
		mentions(t, q.Pause(ctx, "k", durable.OfTenant(noise(256))), "tenant of 256 bytes")
		mentions(t, q.SetOrdered(ctx, "", true), "empty kind")
		if err := q.Pause(ctx, noise(120_000)); len(err.Error()) > 400 {
			t.Errorf("the refusal has %d bytes", len(err.Error()))
		}
		equal(t, "kind", q.kind("k"), durable.KindInfo{})
	})
}
