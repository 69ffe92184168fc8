//go:build unix

package durable_test

import (
	"cmp"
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

func TestNoJobIsLostOrSharedWhileWorkersAreKilled(t *testing.T) {
	onEachStore(t, func(_ *testing.T, db database) {
		chaos(db, *kills, func(workers *fleet, children []child, round int) {
			i := round % len(children)
			children[i].kill()
			children[i] = workers.spawn()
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

// mixedJob returns one of the jobs that chaos enqueues. None has an attempt to
// spare, so a crash that spent one would leave a dead job.
func mixedJob() durable.Job {
	job := durable.Job{Kind: fmt.Sprint(rand.N(plainKinds)), Payload: []byte(rand.N(150 * time.Millisecond).String()), MaxAttempts: 1}
	switch rand.N(20) {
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
	return job
}

// chaos keeps three worker processes busy with a mixed load, strikes while they
// are at work, and then checks what became of every job.
func chaos(db database, rounds int, strike func(workers *fleet, children []child, round int)) {
	t, q, workers := db.T, db.queue(), &fleet{database: db}
	check(t, q.SetLimit(t.Context(), "limited", sched.Limit{Running: fleetLimit}))
	check(t, q.Repeat(t.Context(), "plain", "@every 200ms", durable.Job{Kind: "k", Payload: []byte("0s")}))
	check(t, q.Repeat(t.Context(), "keyed", "@every 100ms", keyed("50ms")))
	children := []child{workers.spawn(), workers.spawn(), workers.spawn()}

	var (
		mu       sync.Mutex
		accepted []int64
		clients  sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for range 8 {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rand.N(200 * time.Millisecond)) {
				ids, _ := q.Enqueue(ctx, mixedJob()) // a job that is refused is owed nothing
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
	audit(q, accepted, workers.reported())
}

// audit checks that every accepted job ran to its end, and that no runs
// overlapped that may not.
func audit(q queue, accepted []int64, events []event) {
	t, ranToEnd := q.t, make(map[int64]bool)
	for _, e := range events {
		switch e.what {
		case "done":
			ranToEnd[e.job] = true
		case "enqueued":
			accepted = append(accepted, e.job)
		}
	}
	jobs, err := q.List(t.Context(), durable.Filter{Limit: 1 << 30, Brief: true})
	check(t, err)
	var (
		limited, ofOneKey []int64
		crashes           int
		done              = make(map[int64]bool)
		instants          = make(map[time.Time]bool)
		spans             = liveSpans(events)
	)
	for _, job := range jobs {
		done[job.ID] = job.State == durable.Done
		crashes += job.Crashes
		if n := mostAtOnce(spans, []int64{job.ID}); n > 1 {
			t.Errorf("job %d ran %d times at once: %v", job.ID, n, spans[job.ID])
		}
		switch {
		case job.Kind == "limited":
			limited = append(limited, job.ID)
		case job.Repeat == "keyed":
			ofOneKey = append(ofOneKey, job.ID)
		case job.Repeat == "plain":
			accepted = append(accepted, job.ID)
			// A retry after a second crash is due at another time than its instant.
			if job.Crashes < 2 && instants[job.Due] {
				t.Errorf("two jobs for the instant %v", job.Due)
			}
			instants[job.Due] = job.Crashes < 2
		}
	}
	for _, id := range accepted {
		if !done[id] || !ranToEnd[id] {
			t.Errorf("job %d is %s; ran to its end: %v", id, q.get(id).State, ranToEnd[id])
		}
	}
	if n := mostAtOnce(spans, limited); n > fleetLimit {
		t.Errorf("%d jobs of the limited kind ran at once", n)
	}
	if n := mostAtOnce(spans, ofOneKey); n > 1 {
		t.Errorf("%d jobs of one key ran at once", n)
	}
	t.Logf("%d jobs were accepted, and %d runs crashed", len(accepted), crashes)
}

// A span is a time in which a run vouched for being live, in Unix nanoseconds.
type span struct{ from, to int64 }

// liveSpans returns a span for each run, by job.
func liveSpans(events []event) map[int64][]span {
	spans := make(map[int64][]span)
	for _, e := range events {
		if e.what != "live" {
			continue
		}
		if i := slices.IndexFunc(spans[e.job], func(s span) bool { return s.from == e.from }); i >= 0 {
			spans[e.job][i].to = e.to
		} else {
			spans[e.job] = append(spans[e.job], span{e.from, e.to})
		}
	}
	return spans
}

// mostAtOnce returns the most runs of some jobs that were live together.
func mostAtOnce(spans map[int64][]span, jobs []int64) int {
	type edge struct {
		at     int64
		change int
	}
	var edges []edge
	for _, job := range jobs {
		for _, s := range spans[job] {
			edges = append(edges, edge{s.from, +1}, edge{s.to, -1})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), a.change-b.change) })
	live, most := 0, 0
	for _, e := range edges {
		live += e.change
		most = max(most, live)
	}
	return most
}
