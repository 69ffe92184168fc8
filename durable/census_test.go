package durable_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

func TestLagCountsOnlyTheWaitForAWorker(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, backend, ctx := db.queue(), db.backend(), t.Context()
		check(t, q.SetOrdered(ctx, "ordered", true))
		q.addAll(durable.Job{Kind: "keyed", Key: "key"}, durable.Job{Kind: "member", Batch: "b"}, durable.Job{Kind: "ordered"})
		running := claim(t, backend.NewClaimer(), wantOf(3, "keyed", "member", "ordered"))
		check(t, q.Pause(ctx, "paused"))
		check(t, q.Pause(ctx, "paused tenant", durable.OfTenant("t")))
		check(t, q.Hold(ctx, "held", 3*time.Hour))
		check(t, q.Hold(ctx, "held tenant", 3*time.Hour, durable.OfTenant("t")))
		q.addAll(
			durable.Job{Kind: "plain"}, durable.Job{Kind: "backdated", Due: time.Now().Add(-30 * day)}, durable.Job{Kind: "later", Due: time.Now().Add(time.Hour)},
			durable.Job{Kind: "keyed", Key: "key"}, durable.Job{Kind: "after", After: "b"}, durable.Job{Kind: "ordered"},
			durable.Job{Kind: "paused"}, durable.Job{Kind: "paused tenant", Tenant: "t"}, durable.Job{Kind: "held"}, durable.Job{Kind: "held tenant", Tenant: "t"},
		)
		hours := func() string {
			kinds, err := q.Kinds(ctx)
			check(t, err)
			lags := make(map[string]int)
			for _, k := range kinds {
				if n := int(k.Lag.Round(time.Hour).Hours()); n > 0 {
					lags[k.Kind] = n
				}
			}
			return fmt.Sprint(lags)
		}
		equal(t, "hours of lag at first", hours(), "map[]")
		q.advance(2 * time.Hour)
		equal(t, "hours of lag", hours(), "map[backdated:2 later:1 plain:2]")
		equal(t, "lag of the store", q.stats().Store.Lag.Round(time.Hour), 2*time.Hour)

		var outcomes []store.Outcome
		for _, job := range running.Jobs {
			outcomes = append(outcomes, store.Outcome{ID: job.ID, Lease: running.Lease, Kind: job.Kind, Batch: job.Batch, State: store.Done, Attempts: 1})
		}
		check(t, errorOf(backend.Finish(ctx, outcomes)))
		check(t, q.Resume(ctx, "paused"))
		check(t, q.Resume(ctx, "paused tenant", durable.OfTenant("t")))
		q.advance(2 * time.Hour)
		equal(t, "hours of lag once all are free", hours(),
			"map[after:2 backdated:4 held:1 held tenant:1 keyed:2 later:3 ordered:2 paused:2 paused tenant:2 plain:4]")
	})
}

func TestTenantsShowsBacklogsAndRules(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, ctx := db.queue(durable.WithBackoff(day, day), quiet), t.Context()
		drain := q.journal(map[string]error{"dies": sched.Permanent(errBoom), "fails": errBoom})
		each, own := sched.Limit{Every: time.Second, Burst: 10}, sched.Limit{Running: 3}
		check(t, q.SetLimit(ctx, "k", each, durable.EachTenant()))
		check(t, q.SetLimit(ctx, "rules", own, durable.OfTenant("limited")))
		check(t, q.Pause(ctx, "rules", durable.OfTenant("paused")))
		check(t, q.Hold(ctx, "rules", day, durable.OfTenant("held")))
		check(t, q.Hold(ctx, "lapsed", time.Minute, durable.OfTenant("was held")))
		q.addAll(durable.Job{Kind: "k", Tenant: "a", Payload: []byte("dies")}, durable.Job{Kind: "k", Tenant: "a", Payload: []byte("fails")}, durable.Job{Kind: "k", Tenant: "idle"})
		drain()
		q.addForTenants(1, "a")
		claim(t, db.backend().NewClaimer(), wantOf(1, "k"))
		q.addForTenants(2, "a", "")
		q.advance(time.Hour)

		list := func(kind string, scope durable.Scope) []durable.TenantInfo {
			tenants, err := q.Tenants(ctx, kind, scope)
			check(t, err)
			for i := range tenants {
				tenants[i].Lag = tenants[i].Lag.Round(time.Hour)
				if until := &tenants[i].HeldUntil; time.Until(*until).Round(time.Hour) == 23*time.Hour {
					*until = nextWeek
				}
			}
			return tenants
		}
		want := []durable.TenantInfo{
			{Kind: "k", Waiting: 2, Due: 2, Lag: time.Hour},
			{Kind: "k", Tenant: "a", Waiting: 3, Running: 1, Dead: 1, Retrying: 1, Due: 2, Lag: time.Hour},
			{Kind: "rules", Tenant: "held", HeldUntil: nextWeek},
			{Kind: "rules", Tenant: "limited", Limit: own},
			{Kind: "rules", Tenant: "paused", Paused: true},
		}
		equal(t, "all", fmt.Sprint(list("", durable.Scope{})), fmt.Sprint(want))
		equal(t, "of a kind", fmt.Sprint(list("rules", durable.Scope{})), fmt.Sprint(want[2:]))
		equal(t, "one", fmt.Sprint(list("", durable.OfTenant("a"))), fmt.Sprint(want[1:2]))
		equal(t, "the empty one", fmt.Sprint(list("k", durable.OfTenant(""))), fmt.Sprint(want[:1]))
		equal(t, "limit of each", q.kind("k").TenantLimit, each)
		equal(t, "a kind with only tenants' rules", q.kind("rules"), durable.KindInfo{Kind: "rules", PausedTenants: 1, HeldTenants: 1})
		equal(t, "a kind whose only hold has ended", q.kind("lapsed"), durable.KindInfo{})
	})
}

// Otherwise a key that is replaced often would hide that nobody serves it.
func TestReplacementThatKeepsItsPlaceKeepsItsLag(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		q.Handle("k", succeed)
		check(t, q.Repeat(t.Context(), "r", "@hourly", keyed("")))
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 1}))
		q.add(durable.Job{Kind: "k"})
		claim(t, db.backend().NewClaimer(), wantOf(1, "k")) // it takes the only place
		for range 4 {
			seen := q.get(q.add(durable.Job{Kind: "unhandled", Key: "key"}))
			equal(t, "version kept", q.get(q.add(seen.Job)).Version == seen.Version, false)
			q.advance(time.Hour)
			q.drain()
		}
		equal(t, "lag of a key", q.kind("unhandled").Lag.Round(time.Hour), 4*time.Hour)
		equal(t, "lag of a keyed repeat", q.kind("k").Lag.Round(time.Hour), 3*time.Hour)
	})
}
