//go:build unix

package durable_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/pgtest"
	"github.com/tocklib/tock/sched"
)

var kills = flag.Int("durable.kills", 6, "how many worker processes the kill test kills on each store")

// fleetLimit is how many jobs of the kind "limited" may run at once. It is less
// than the workers that two processes have for them.
const fleetLimit = 3

func TestNoJobIsLostOrSharedWhileWorkersAreKilledOrFrozen(t *testing.T) {
	onEachStore(t, func(_ *testing.T, db database) {
		chaos(db, *kills, func(workers *fleet, children []child, round int) {
			i := round % len(children)
			children[i].kill()
			children[i] = workers.spawn()
			if round%5 == 1 { // for less than a lease, or for more
				children[(i+2)%len(children)].freeze(rand.N(2 * childLease))
			}
		})
	})
}

func TestNoJobIsLostOrSharedWhilePostgresCrashes(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	chaos(database{t, server.URL()}, 6, func(_ *fleet, _ []child, round int) {
		if round%3 == 0 {
			server.Crash()
			time.Sleep(time.Duration(round/3) * childLease) // one outage within the lease, one beyond it
			check(t, server.Resume())
		}
	})
}

func TestLimitHoldsAcrossProcessesAndKilledOnesLoseNoPlace(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, workers := db.queue(), &fleet{database: db}
		check(t, q.SetLimit(t.Context(), "limited", sched.Limit{Running: fleetLimit}))
		children := []child{workers.spawn(), workers.spawn(), workers.spawn()}
		ids := q.addMany(20, durable.Job{Kind: "limited", Payload: []byte("1h")})

		// holders waits for every place to be held by a process that is alive.
		holders := func() (alive []int) {
			eventually(t, "the limit is used in full", func() bool {
				running, err := q.List(t.Context(), durable.Filter{State: durable.Running})
				check(t, err)
				if len(running) > fleetLimit {
					t.Fatalf("%d jobs are running", len(running))
				}
				alive = nil
				for _, job := range running {
					if i := slices.IndexFunc(children, func(c child) bool { return job.Worker == workerName(t, c.Pid) }); i >= 0 {
						alive = append(alive, i)
					}
				}
				return len(alive) == fleetLimit
			})
			return alive
		}
		for range 3 {
			i := holders()[0]
			workers.await(children[i], 0, "start")
			children[i].kill()
			children[i] = workers.spawn()
		}
		holders()
		for _, c := range children {
			c.kill()
		}
		if n := mostAtOnce(liveSpans(workers.reported()), ids); n > fleetLimit {
			t.Errorf("%d handlers ran at once", n)
		}
	})
}

// meteredLimits is how many jobs of the kind "metered" each tenant may run at once. The
// first has a limit of its own.
var meteredLimits = map[string]int{"own": 1, "a": 2, "b": 2, "": 2}

// mixedJobs returns the jobs of one of the calls that chaos makes. None has an attempt to
// spare, so a crash that spent one would leave a dead job.
func mixedJobs() []durable.Job {
	// some returns n jobs of one tenant, which each fail once, die or enqueue if then says so.
	tenant := []string{"own", "a", "b", ""}[rand.N(4)]
	some := func(n int, kind, batch string, then ...string) (jobs []durable.Job) {
		for range n {
			job := durable.Job{Kind: kind, Tenant: tenant, Batch: batch, Payload: []byte(rand.N(40 * time.Millisecond).String()), MaxAttempts: 1}
			if job.Meta = map[string]string{"book": "yes", "then": then[rand.N(len(then))]}; job.Meta["then"] == "fail" {
				job.MaxAttempts = 2
			}
			if rand.N(3) == 0 {
				job.Key = fmt.Sprint(rand.Uint64())
			}
			jobs = append(jobs, job)
		}
		return jobs
	}
	job := durable.Job{Kind: fmt.Sprint(rand.N(plainKinds)), Payload: []byte(rand.N(150 * time.Millisecond).String()), MaxAttempts: 1}
	switch rand.N(24) {
	case 20:
		return some(5, "metered", "", "", "fail")
	case 21:
		return some(3, "ordered", "", "", "fail", "die")
	case 22:
		batch := fmt.Sprint(rand.Uint64())
		after := some(1, "k", "", "")
		after[0].After = batch
		return append(after, some(4, "k", batch, "", "fail", "die", "enqueue")...)
	case 23:
		return some(1, "k", "", "") // a payment
	case 0, 1:
		job.Kind, job.Tenant = "limited", fmt.Sprint(rand.N(3))
	case 2, 3, 4, 5:
		job.Kind, job.Tenant = "k", fmt.Sprint(rand.N(5))
	case 6, 7:
		job.Key, job.Once = fmt.Sprint(rand.Uint64()), true
	case 8, 9:
		job.Meta, job.MaxAttempts = map[string]string{"then": "fail"}, 2
	case 10, 11:
		job.Meta = map[string]string{"then": "enqueue"}
	case 12, 13:
		job.Due = time.Now().Add(rand.N(time.Second))
	case 14:
		job.Payload = fmt.Append(job.Payload, " ", noise(rand.N(256<<10)))
	}
	return []durable.Job{job}
}

// chaos keeps three worker processes busy with a mixed load, strikes while they
// are at work, and then checks what became of every job.
func chaos(db database, rounds int, strike func(workers *fleet, children []child, round int)) {
	t, q, workers := db.T, db.queue(), &fleet{database: db}
	check(t, q.SetLimit(t.Context(), "limited", sched.Limit{Running: fleetLimit}))
	check(t, q.SetLimit(t.Context(), "metered", sched.Limit{Running: 2, Every: childTick, Burst: 3}, durable.EachTenant()))
	check(t, q.SetLimit(t.Context(), "metered", sched.Limit{Running: 1}, durable.OfTenant("own")))
	check(t, q.SetOrdered(t.Context(), "ordered", true))
	db.exec(`CREATE TABLE ledger (job bigint NOT NULL, at bigint NOT NULL)`)
	check(t, q.Repeat(t.Context(), "plain", "@every 200ms", durable.Job{Kind: "k", Payload: []byte("0s")}))
	check(t, q.Repeat(t.Context(), "keyed", "@every 100ms", keyed("50ms")))
	children := []child{workers.spawn(), workers.spawn(), workers.spawn()}

	var (
		ordering sync.Mutex // so that no job joins a line ahead of one that has started
		mu       sync.Mutex
		accepted []int64
		clients  sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for range 8 {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rand.N(400 * time.Millisecond)) {
				jobs := mixedJobs()
				if jobs[0].Kind == "ordered" {
					ordering.Lock()
				}
				ids, _ := q.Enqueue(context.WithoutCancel(ctx), jobs...) // a job that is refused is owed nothing
				if jobs[0].Kind == "ordered" {
					ordering.Unlock()
				}
				mu.Lock()
				accepted = append(accepted, ids...)
				mu.Unlock()
			}
		})
	}
	for round := range rounds {
		workers.await(children[round%len(children)], len(workers.reported()), "start")
		time.Sleep(rand.N(100 * time.Millisecond))
		strike(workers, children, round)
	}
	stop()
	clients.Wait()
	q = db.queue() // with connections that no crash has cut
	check(t, q.Unrepeat(t.Context(), "plain"))
	check(t, q.Unrepeat(t.Context(), "keyed"))
	for left := q.stats().Store; left.Waiting+left.Running > 0; {
		was := left
		eventually(t, "another job ends", func() bool {
			left = q.stats().Store
			return left.Done+left.Canceled+left.Dead > was.Done+was.Canceled+was.Dead
		})
	}
	for _, c := range children {
		c.kill()
	}
	jobs, err := q.List(t.Context(), durable.Filter{Limit: 1 << 30})
	check(t, err)
	events := workers.reported()
	audit(t, jobs, accepted, events)
	auditLedger(t, jobs, db.ledger())
	auditTenants(t, jobs, events)
	auditBatches(t, jobs, events)
}
