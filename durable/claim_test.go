package durable_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

func TestClaimTakesTheEarliestJobsOfManyKinds(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const kinds, each, limit = 300, 4, 100
		var (
			names []string
			jobs  []durable.Job
		)
		for k := range kinds {
			names = append(names, fmt.Sprint(k))
			for i := range each {
				// The kinds are interleaved in time, in no order of name or ID.
				jobs = append(jobs, durable.Job{Kind: names[k], Due: time.Unix(int64(1+(k*each+i)*7919%(kinds*each)), 0)})
			}
		}
		check(t, errorOf(db.queue().Enqueue(t.Context(), jobs...)))
		claimer := db.backend().NewClaimer()
		for taken := 0; taken < len(jobs); taken += limit {
			c := claim(t, claimer, wantOf(limit, names...))
			equal(t, "jobs claimed", len(c.Jobs), limit)
			for _, job := range c.Jobs {
				if job.Due.Unix() > int64(taken+limit) {
					t.Fatalf("job number %d was among the first %d", job.Due.Unix(), taken+limit)
				}
			}
		}
	})
}

func TestLargePayloadsAreClaimedAFewAtATimeAndAllRun(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const jobs = 20
		calls := &spy{Backend: db.backend()}
		q := db.queueThrough(calls, durable.WithWorkers(1000))
		q.addMany(jobs, durable.Job{Kind: "k", Payload: make([]byte, 1<<20)})
		runs := q.intercept("k")
		q.start()
		for range jobs {
			equal(t, "bytes of payload", len(receive(t, runs).Payload), 1<<20)
		}
		equal(t, "bytes in the largest claim", calls.largestClaim.Load(), 4<<20)
	})
}

func TestJobLargerThanAClaimStillRuns(t *testing.T) {
	onEachStore(t, func(_ *testing.T, db database) {
		q := db.queueOn(db.open(durable.WithMaxPayload(8 << 20)))
		q.addMany(2, durable.Job{Kind: "k", Payload: make([]byte, 5<<20)})
		q.Handle("k", succeed)
		q.start()
		q.awaitIdle()
	})
}

func TestClaimTakesOneSuspectAndNoneThatIsBarred(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, backend := db.queue(), db.backend()
		crashes := []int{4, 2, 0, 3, 1, 2, 0}
		ids := q.addMany(len(crashes), durable.Job{Kind: "k"})
		first := claim(t, backend.NewClaimer(), wantOf(len(ids), "k"))
		var outcomes []store.Outcome
		for i, id := range ids {
			outcomes = append(outcomes, store.Outcome{ID: id, Lease: first.Lease, Kind: "k", State: store.Waiting, Crashes: crashes[i]})
		}
		check(t, errorOf(backend.Finish(t.Context(), outcomes)))

		want := wantOf(100, "k")
		want.SuspectAt = 2
		takeAll := func(barredAt int) string {
			want.BarredAt = barredAt
			var taken []int
			for {
				c := claim(t, backend.NewClaimer(), want)
				if len(c.Jobs) == 0 {
					equal(t, "next claim", c.Next, time.Time{})
					return fmt.Sprint(slices.Sorted(slices.Values(taken)))
				}
				for _, job := range c.Jobs {
					taken = append(taken, job.Crashes)
				}
				if suspects := slices.DeleteFunc(c.Jobs, func(r store.Record) bool { return r.Crashes < 2 }); len(suspects) > 1 {
					t.Errorf("%d suspects in one claim", len(suspects))
				}
			}
		}
		equal(t, "crashes of the jobs taken", takeAll(3), "[0 0 1 2 2]")
		equal(t, "crashes of the rest", takeAll(math.MaxInt32), "[3 4]")
	})
}

func TestBacklogIsDrainedInBatches(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const jobs, kinds = 2000, 200
		calls := &spy{Backend: db.backend()}
		q := db.queueThrough(calls)
		for k := range kinds {
			q.Handle(fmt.Sprint(k), func(context.Context, durable.JobInfo) error { return nil })
		}
		backlog := make([]durable.Job, jobs)
		for i := range backlog {
			backlog[i].Kind = fmt.Sprint(i % kinds)
		}
		check(t, errorOf(q.Enqueue(t.Context(), backlog...)))
		q.start()
		q.awaitIdle()
		if claims, finishes := calls.claims.Load(), calls.finishes.Load(); claims > jobs/5 || finishes > jobs/5 {
			t.Errorf("%d jobs took %d claims and %d commits of results", jobs, claims, finishes)
		}
	})
}
