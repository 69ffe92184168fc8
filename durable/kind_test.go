package durable_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

func TestPausedKindWaitsUntilAnyProcessResumesIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, operator := db.queue(durable.WithWorkers(2)), db.queue()
		runs := q.intercept("k")
		q.start()
		first := q.add(durable.Job{Kind: "k"})
		r := receive(t, runs)
		for range 2 {
			check(t, operator.Pause(t.Context(), "k"))
		}
		q.addMany(100, durable.Job{Kind: "k"})
		q.add(durable.Job{Kind: "k", Tenant: "t"})
		q.flush()
		r.result <- nil
		q.await(first, durable.Done)
		q.flush()
		equal(t, "jobs waiting", q.kind("k").Waiting, 101)

		for range 2 {
			check(t, operator.Resume(t.Context(), "k"))
		}
		receive(t, runs)
	})
}

func TestKindThatIsHeldBackCausesNoPolling(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		calls := &spy{Backend: db.backend()}
		q := db.queueThrough(calls)
		check(t, q.Pause(t.Context(), "paused"))
		check(t, q.SetLimit(t.Context(), "full", sched.Limit{Running: 1}))
		check(t, q.SetLimit(t.Context(), "spent", sched.Limit{Every: time.Hour}))
		for _, kind := range []string{"paused", "full", "spent"} {
			q.intercept(kind)
			q.addMany(20, durable.Job{Kind: kind})
		}
		other := q.intercept("other")
		q.start()
		eventually(t, "each limit is used up", func() bool { return q.stats().Running == 2 })

		before := calls.claims.Load()
		q.add(durable.Job{Kind: "other", Due: time.Now().Add(time.Second)})
		receive(t, other)
		if n := calls.claims.Load() - before; n > 10 {
			t.Errorf("%d claims while waiting for one job", n)
		}
		equal(t, "jobs running", q.stats().Store.Running, 3)
	})
}

func TestRunningLimitHoldsAcrossQueuesAndIsUsedInFull(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const limit = 3
		operator := db.queue()
		check(t, operator.SetLimit(t.Context(), "k", sched.Limit{Running: limit}))
		var running, starts atomic.Int32
		allStarted := make(chan struct{})
		for range 4 {
			q := db.queue(durable.WithWorkers(2), quiet)
			q.Handle("k", func(_ context.Context, job durable.JobInfo) error {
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
		for _, tenant := range []string{"", "a", "b"} {
			operator.addMany(40, durable.Job{Kind: "k", Tenant: tenant})
		}
		operator.awaitIdle()
	})
}

func TestFreedPlaceOrNewLimitIsNoticedWithoutAPoll(t *testing.T) {
	for name, shareStore := range map[string]bool{"two stores": false, "one store": true} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				s := db.open()
				leaving, staying := db.queueOn(s, durable.WithGrace(time.Hour)), db.queue()
				if shareStore {
					staying = db.queueOn(s)
				}
				check(t, leaving.SetLimit(t.Context(), "k", sched.Limit{Running: 1}))
				old, runs := leaving.intercept("k"), staying.intercept("k")
				leaving.add(durable.Job{Kind: "k"})
				ctx, leave := context.WithCancel(t.Context())
				left := make(chan error, 1)
				go func() { left <- leaving.Run(ctx) }()
				r := receive(t, old)
				leave()

				staying.addMany(5, durable.Job{Kind: "k"})
				staying.start()
				staying.flush()
				equal(t, "runs beyond the limit", len(runs), 0)
				r.result <- nil
				check(t, receive(t, left))
				receive(t, runs)

				check(t, leaving.SetLimit(t.Context(), "k", sched.Limit{Running: 2}))
				receive(t, runs)
				staying.flush()
				equal(t, "jobs running", staying.kind("k").Running, 2)
				check(t, leaving.SetLimit(t.Context(), "k", sched.Limit{}))
				for range 3 {
					receive(t, runs)
				}
			})
		})
	}
}

func TestLimitCountsTheJobsThatWereRunningBeforeIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		runs := q.intercept("k")
		q.start()
		q.addMany(3, durable.Job{Kind: "k"})
		first, second := receive(t, runs), receive(t, runs)
		receive(t, runs)
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Running: 2}))
		id := q.add(durable.Job{Kind: "k"})
		first.result <- nil
		q.await(first.ID, durable.Done)
		q.flush()
		equal(t, "state", q.get(id).State, durable.Waiting)
		second.result <- nil
		equal(t, "job run", receive(t, runs).ID, id)
	})
}

func TestRateHoldsAcrossQueues(t *testing.T) {
	for _, burst := range []int{0, 4} {
		t.Run(fmt.Sprint("burst ", burst), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				const every = 30 * time.Millisecond
				operator := db.queue()
				check(t, operator.SetLimit(t.Context(), "k", sched.Limit{Every: every, Burst: burst}))
				for range 3 {
					q := db.queue()
					q.Handle("k", succeed)
					q.start()
				}
				operator.addMany(20, durable.Job{Kind: "k"})
				operator.awaitIdle()
				jobs := operator.all()
				slices.SortFunc(jobs, func(a, b durable.JobInfo) int { return a.Started.Compare(b.Started) })
				for i := range jobs {
					for j := range i {
						if took := jobs[i].Started.Sub(jobs[j].Started); i-j+1 > max(burst, 1)+int(took/every) {
							t.Fatalf("%d jobs started within %v", i-j+1, took)
						}
					}
				}
			})
		})
	}
}

func TestBurstStartsAtOnceAndSettingTheLimitAgainEarnsNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, limit := db.queue(), sched.Limit{Every: time.Hour, Burst: 3}
		q.Handle("k", succeed)
		q.start()
		check(t, q.SetLimit(t.Context(), "k", limit))
		q.addMany(10, durable.Job{Kind: "k"})
		eventually(t, "the burst is done", func() bool { return q.kind("k").Done == 3 })
		check(t, q.SetLimit(t.Context(), "k", limit))
		check(t, q.Pause(t.Context(), "k"))
		check(t, q.Resume(t.Context(), "k"))
		q.flush()
		equal(t, "jobs waiting", q.kind("k").Waiting, 7)

		check(t, db.queue().SetLimit(t.Context(), "k", sched.Limit{Every: time.Millisecond}))
		q.awaitIdle()
	})
}

func TestBadLimitIsRefusedAndTheOldOneKept(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, good := db.queue(), sched.Limit{Running: math.MaxInt32, Every: time.Second, Burst: math.MaxInt32}
		check(t, q.SetLimit(t.Context(), "k", good))
		for limit, cause := range map[sched.Limit]string{
			{Running: -1}: "negative", {Every: -1}: "negative", {Burst: -1}: "negative",
			{Every: math.MaxInt64}: "100 years", {Every: time.Hour, Burst: math.MaxInt32}: "100 years",
		} {
			mentions(t, q.SetLimit(t.Context(), "k", limit), cause)
		}
		mentions(t, q.SetLimit(t.Context(), "", good), "empty kind")
		mentions(t, q.Pause(t.Context(), "\x00"), "NUL")
		mentions(t, q.Resume(t.Context(), noise(256)), "256 bytes")
		equal(t, "limit", q.kind("k").Limit, good)

		q.Handle("k", succeed)
		q.start()
		q.await(q.add(durable.Job{Kind: "k"}), durable.Done)
	})
}

func TestKindsShowsEachKindsJobsAndControls(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithBackoff(time.Hour, time.Hour), quiet)
		runs := q.intercept("busy")
		q.start()
		for _, result := range []error{nil, nil, errBoom, sched.Permanent(errBoom)} {
			q.add(durable.Job{Kind: "busy"})
			receive(t, runs).result <- result
		}
		q.add(durable.Job{Kind: "busy"})
		hung := receive(t, runs)
		check(t, errorOf(q.CancelID(t.Context(), q.add(durable.Job{Kind: "busy", Due: nextWeek}))))
		q.add(durable.Job{Kind: "Behind", Due: time.Now().Add(-2 * time.Hour)})
		q.add(durable.Job{Kind: "Behind", Due: nextWeek})
		limit := sched.Limit{Running: 2, Every: time.Second, Burst: 3}
		for _, kind := range []string{"controlled", "freed"} {
			check(t, q.SetLimit(t.Context(), kind, limit))
			check(t, q.Pause(t.Context(), kind))
		}
		check(t, q.SetLimit(t.Context(), "freed", sched.Limit{}))
		check(t, q.Resume(t.Context(), "freed"))
		eventually(t, "the results are stored", func() bool { s := q.stats(); return s.Done+s.Failed == 4 })

		backend := db.backend()
		before, err := backend.Now(t.Context())
		check(t, err)
		kinds, err := q.Kinds(t.Context())
		check(t, err)
		equal(t, "kinds", len(kinds), 3)
		if longest := kinds[1].LongestRunning; longest < before.Sub(hung.Started) || longest > time.Hour {
			t.Errorf("the longest run is %v, of a job that started %v ago", longest, before.Sub(hung.Started))
		}
		kinds[0].Lag, kinds[1].LongestRunning = kinds[0].Lag.Round(time.Hour), 0
		equal(t, "kinds", [3]durable.KindInfo(kinds), [3]durable.KindInfo{
			{Kind: "Behind", Waiting: 2, Due: 1},
			{Kind: "busy", Waiting: 1, Retrying: 1, Running: 1, Done: 2, Dead: 1, Canceled: 1, LongestRunningID: hung.ID},
			{Kind: "controlled", Paused: true, Limit: limit},
		})
	})
}
