package durable_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// Two claimers work through backlogs that begin and end at random, often just at the
// end of a claim, while kinds are paused and limited behind their backs.
func TestEveryClaimReturnsAndEveryJobIsClaimedOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const limit = 40
		var (
			q, backend = db.queue(), db.backend()
			operator   = db.backend()
			kinds      = []string{"a", "b", "c"}
			claimers   = []store.Claimer{backend.NewClaimer(), backend.NewClaimer()}
			waiting    = map[int64]bool{}
			paused     = map[string]bool{}
		)
		claimAndFinish := func(claimer store.Claimer) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			c, err := claimer.Claim(ctx, wantOf(limit, kinds...))
			check(t, err)
			var outcomes []store.Outcome
			for _, job := range c.Jobs {
				if !waiting[job.ID] || paused[job.Kind] {
					t.Fatalf("job %d was claimed twice, early or while paused", job.ID)
				}
				delete(waiting, job.ID)
				outcomes = append(outcomes, store.Outcome{ID: job.ID, Lease: c.Lease, Kind: job.Kind, Tenant: job.Tenant, State: store.Done, Attempts: 1})
			}
			if outcomes != nil {
				check(t, errorOf(backend.Finish(ctx, outcomes)))
			}
		}

		for seed := range uint64(6) {
			r := rand.New(rand.NewPCG(seed, 0))
			for range 60 {
				switch kind := kinds[r.IntN(1+int(seed)%len(kinds))]; r.IntN(8) {
				case 0, 1:
					jobs := make([]durable.Job, limit*(1+r.IntN(4))-r.IntN(2)*r.IntN(limit))
					tenants, due := r.IntN(2)*r.IntN(60), time.Now().Add(-time.Duration(r.IntN(2)*r.IntN(100))*time.Second)
					for i := range jobs {
						jobs[i] = durable.Job{Kind: kind, Due: due}
						if n := r.IntN(tenants + 1); n > 0 {
							jobs[i].Tenant = fmt.Sprint(n)
						}
					}
					ids, err := q.Enqueue(t.Context(), jobs...)
					check(t, err)
					for _, id := range ids {
						waiting[id] = true
					}
					q.add(durable.Job{Kind: kind, Tenant: jobs[0].Tenant, Due: time.Now().Add(time.Hour)})
				case 2:
					paused[kind] = r.IntN(3) == 0
					change := store.Change{Op: store.Resume}
					if paused[kind] {
						change.Op = store.Pause
					}
					check(t, operator.ChangeRule(t.Context(), kind, change))
					check(t, q.SetLimit(t.Context(), kind, sched.Limit{Running: r.IntN(2) * r.IntN(2*limit)}))
				default:
					claimer := claimers[r.IntN(len(claimers))]
					for range 1 + r.IntN(5) {
						claimAndFinish(claimer)
					}
				}
			}
			for _, kind := range kinds {
				check(t, q.Resume(t.Context(), kind))
				check(t, q.SetLimit(t.Context(), kind, sched.Limit{}))
			}
			clear(paused)
			eventually(t, "every job is claimed", func() bool {
				claimAndFinish(claimers[seed%2])
				return len(waiting) == 0
			})
		}
	})
}
