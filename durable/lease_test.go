package durable_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// abandon claims the due jobs of kind k as a worker does that dies at once.
func abandon(t *testing.T, backend store.Backend) (c store.Claim) {
	t.Helper()
	want := wantOf(10_000, "k")
	want.Lease = time.Millisecond
	eventually(t, "a job can be claimed", func() bool {
		var err error
		c, err = backend.NewClaimer().Claim(t.Context(), want)
		check(t, err)
		return len(c.Jobs) > 0
	})
	return c
}

// unreliable is a store that a test can cut off. Its claims can also fail after
// they were committed.
type unreliable struct {
	store.Backend
	down, loseClaim, refuseResults atomic.Bool
}

func (u *unreliable) NewClaimer() store.Claimer {
	claimer := u.Backend.NewClaimer()
	return claimFunc(func(ctx context.Context, want store.Want) (store.Claim, error) {
		c, err := claimer.Claim(ctx, want)
		if len(c.Jobs) > 0 && u.loseClaim.Swap(false) {
			return store.Claim{}, errBoom
		}
		return c, err
	})
}

func (u *unreliable) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	if u.refuseResults.Load() {
		return nil, errBoom
	}
	return u.Backend.Finish(ctx, outcomes)
}

func (u *unreliable) Renew(ctx context.Context, leases []int64, lease time.Duration) ([]int64, error) {
	if u.down.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return u.Backend.Renew(ctx, leases, lease)
}

func TestJobOutlivesItsLeaseOnHeartbeats(t *testing.T) {
	onEachStore(t, func(_ *testing.T, db database) {
		const lease = time.Second
		for range 2 {
			q := db.queue(durable.WithLease(lease))
			q.Handle("k", func(ctx context.Context, _ durable.JobInfo) error {
				select {
				case <-time.After(5 * lease / 2):
				case <-ctx.Done():
				}
				return ctx.Err()
			})
			q.start()
		}
		// A stall can rightly cost a run its lease. Without heartbeats every run would,
		// and the job would be dead.
		q := db.queue()
		q.await(q.add(durable.Job{Kind: "k"}), durable.Done)
	})
}

func TestOwnerThatCannotRenewIsCanceledAndItsResultRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		cut := &unreliable{Backend: db.backend()}
		cut.down.Store(true)
		q := db.queueThrough(cut, durable.WithLease(500*time.Millisecond), durable.WithMaxCrashes(1000))
		causes := make(chan error, 1000)
		q.Handle("k", func(ctx context.Context, _ durable.JobInfo) error {
			<-ctx.Done()
			causes <- context.Cause(ctx)
			if cut.down.Load() {
				return nil // which must not pass for success
			}
			return ctx.Err()
		})
		id := q.add(durable.Job{Kind: "k"})
		q.start()
		is(t, receive(t, causes), durable.ErrLeaseLost)
		is(t, receive(t, causes), durable.ErrLeaseLost)
		eventually(t, "the refusal is counted", func() bool { return q.stats().Refused > 0 })
		if job := q.get(id); job.State == durable.Done || job.Attempt > 1 {
			t.Errorf("the job is %s, at attempt %d", job.State, job.Attempt)
		}
		cut.down.Store(false)
	})
}

func TestStaleOwnerIsFencedOff(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, backend := db.queue(), db.backend()
		id := q.add(durable.Job{Kind: "k", MaxAttempts: 1})
		stale := abandon(t, backend)
		runs := q.intercept("k")
		q.start()
		r := receive(t, runs)
		equal(t, "attempt", r.Attempt, 1)
		equal(t, "crashes", r.Crashes, 1)

		held, err := backend.Renew(t.Context(), []int64{stale.Lease}, time.Hour)
		check(t, err)
		equal(t, "leases renewed", len(held), 0)
		verdicts, err := backend.Finish(t.Context(), []store.Outcome{{ID: id, Lease: stale.Lease, Kind: "k", State: store.Done}})
		check(t, err)
		equal(t, "verdict", verdicts[0], store.Refused)
		equal(t, "state", q.get(id).State, durable.Running)
	})
}

func TestClaimWhoseAnswerIsLostIsRescued(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		lossy := &unreliable{Backend: db.backend()}
		lossy.loseClaim.Store(true)
		q := db.queueThrough(lossy, durable.WithLease(500*time.Millisecond), durable.WithMaxCrashes(1000))
		q.Handle("k", succeed)
		q.start()
		if job := q.await(q.add(durable.Job{Kind: "k"}), durable.Done); job.Crashes == 0 {
			t.Error("no claim was lost")
		}
	})
}

// narrow is a store from which a large claim takes longer than its lease.
type narrow struct{ store.Backend }

func (n narrow) NewClaimer() store.Claimer {
	claimer := n.Backend.NewClaimer()
	return claimFunc(func(ctx context.Context, want store.Want) (store.Claim, error) {
		c, err := claimer.Claim(ctx, want)
		if len(c.Jobs) > 8 {
			time.Sleep(want.Lease)
		}
		return c, err
	})
}

func TestJobsTooBulkyToClaimTogetherStillRun(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queueThrough(narrow{db.backend()}, durable.WithLease(time.Second), durable.WithMaxCrashes(1000), quiet)
		q.Handle("k", succeed)
		_, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: "k"}}, 12)...)
		check(t, err)
		q.start()
		q.awaitIdle()
		equal(t, "jobs done", q.stats().Store.Done, 12)
	})
}

func TestResultsThatCannotBeStoredAreKeptAndStopTheClaims(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const workers, jobs = 3, 50
		full := &unreliable{Backend: db.backend()}
		calls := &spy{Backend: full}
		full.refuseResults.Store(true)
		q := db.queueThrough(calls, durable.WithWorkers(workers), quiet)
		var runs atomic.Int32
		q.Handle("k", func(context.Context, durable.JobInfo) error { runs.Add(1); return nil })
		_, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: "k"}}, jobs)...)
		check(t, err)
		q.start()
		eventually(t, "the queue holds all it may", func() bool { return runs.Load() >= 2*workers })
		awaitMore(t, &calls.finishes, 2)
		equal(t, "jobs claimed", q.stats().Store.Running, 2*workers)

		full.refuseResults.Store(false)
		q.awaitIdle()
		equal(t, "runs", runs.Load(), jobs)
	})
}

func TestJobThatKeepsLosingItsWorkerEndsDead(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, backend := db.queue(durable.WithMaxCrashes(3), durable.WithLease(100*time.Millisecond)), db.backend()
		q.start()
		id := q.add(durable.Job{Kind: "k", MaxAttempts: 1})
		for range 3 {
			abandon(t, backend)
		}
		job := q.await(id, durable.Dead)
		equal(t, "attempts", job.Attempt, 0)
		equal(t, "error", job.Error, "its worker died or lost touch with the store (crash 3 of 3)")
	})
}

func TestReplacementRunsAfterItsPredecessorsWorkerDies(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		old := q.add(keyed("old"))
		abandon(t, db.backend())
		q.add(keyed("new"))
		runs := q.intercept("k")
		q.start()
		equal(t, "payload", string(receive(t, runs).Payload), "new")
		equal(t, "state of the old job", q.get(old).State, durable.Canceled)
	})
}

func TestMoreOrphansThanABatchAreAllRescued(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		ids, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: "k"}}, 1100)...)
		check(t, err)
		abandon(t, db.backend())
		q.start()
		eventually(t, "all wait again", func() bool { return q.stats().Store.Waiting == len(ids) })
	})
}

func TestJobThatKeepsLosingItsLeaseEndsDead(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		// The store's leases outlast the test, so no rescue counts these crashes.
		cut := &unreliable{Backend: longLeases{db.backend()}}
		cut.down.Store(true)
		q := db.queueThrough(cut, durable.WithLease(300*time.Millisecond), durable.WithMaxCrashes(3), quiet)
		var calls atomic.Int32
		q.Handle("k", func(ctx context.Context, _ durable.JobInfo) error {
			calls.Add(1)
			<-ctx.Done()
			return errBoom
		})
		q.start()
		job := q.await(q.add(durable.Job{Kind: "k"}), durable.Dead)
		equal(t, "calls", calls.Load(), 3)
		equal(t, "attempts", job.Attempt, 0)
		equal(t, "error", job.Error, "its worker died or lost touch with the store (crash 3 of 3); the handler returned: boom")
	})
}

// longLeases is a store whose leases last an hour, whatever is asked for.
type longLeases struct{ store.Backend }

func (l longLeases) NewClaimer() store.Claimer {
	claimer := l.Backend.NewClaimer()
	return claimFunc(func(ctx context.Context, want store.Want) (store.Claim, error) {
		want.Lease = time.Hour
		return claimer.Claim(ctx, want)
	})
}

func TestLeaseFromAClockThatWasAheadRunsOut(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(quiet)
		id := q.add(durable.Job{Kind: "k"})
		want := wantOf(1, "k")
		want.Lease = 30 * 24 * time.Hour
		equal(t, "jobs claimed", len(claim(t, db.backend().NewClaimer(), want).Jobs), 1)
		q.Handle("k", succeed)
		q.start()
		job := q.await(id, durable.Done)
		equal(t, "worker that crashed", job.Failures[0].Worker, want.Worker)
	})
}

// mortal is the store of a simulated process. Once that has died, nothing that it
// says is stored. It leaves rescues to others.
type mortal struct {
	store.Backend
	dead atomic.Bool
}

func (m *mortal) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	if m.dead.Load() {
		return make([]store.Verdict, len(outcomes)), nil
	}
	return m.Backend.Finish(ctx, outcomes)
}

func (*mortal) Expire(context.Context, int) ([]store.Orphan, time.Duration, error) {
	return nil, 0, nil
}

func TestJobThatKillsItsWorkerDiesAlone(t *testing.T) {
	// 200 ms is twice the lease, over which rescues scatter jobs.
	for maxCrashes, length := range map[int]time.Duration{2: 20 * time.Millisecond, 5: 200 * time.Millisecond} {
		t.Run(fmt.Sprint(maxCrashes), func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				const good = 99
				backend, limit := db.backend(), durable.WithMaxCrashes(maxCrashes)
				rescuer := db.queue(limit, durable.WithLease(100*time.Millisecond), quiet)
				rescuer.start()
				rescuer.addMany(good/2, durable.Job{Kind: "good"})
				killer := rescuer.add(durable.Job{Kind: "killer"})
				rescuer.addMany(good-good/2, durable.Job{Kind: "good"})

				for range maxCrashes {
					process, started := &mortal{Backend: backend}, make(chan struct{}, 1)
					q := db.queueThrough(process, limit, quiet)
					q.Handle("killer", func(ctx context.Context, _ durable.JobInfo) error {
						started <- struct{}{}
						<-ctx.Done()
						return nil
					})
					q.Handle("good", func(ctx context.Context, _ durable.JobInfo) error {
						select {
						case <-time.After(length):
						case <-ctx.Done():
						}
						return ctx.Err()
					})
					stop := q.start()
					receive(t, started)
					process.dead.Store(true)
					check(t, stop())
					db.exec(`DELETE FROM tock_leases`)
					eventually(t, "all are rescued", func() bool { return rescuer.stats().Store.Running == 0 })
				}
				equal(t, "state of the killer", rescuer.get(killer).State, durable.Dead)
				q := db.queue(limit)
				q.Handle("good", succeed)
				q.start()
				q.awaitIdle()
				equal(t, "good jobs done", q.kind("good").Done, good)
			})
		})
	}
}

// slowToFinish is a store that holds results back until resume is closed.
type slowToFinish struct {
	store.Backend
	called, resume chan struct{}
}

func (s *slowToFinish) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	select {
	case s.called <- struct{}{}:
		<-s.resume
	case <-s.resume:
	}
	return s.Backend.Finish(ctx, outcomes)
}

// A crash would still be charged to a job that has returned, if its result is not stored.
func TestJobOnItsLastChanceIsAloneUntilItsResultIsStored(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		backend := &slowToFinish{db.backend(), make(chan struct{}), make(chan struct{})}
		q := db.queueThrough(backend)
		suspects := q.addMany(2, durable.Job{Kind: "k"})
		db.exec(`UPDATE tock_jobs SET crashes = 4`)
		runs := q.intercept("k")
		q.start()
		resume := sync.OnceFunc(func() { close(backend.resume) })
		defer resume()

		receive(t, runs).result <- nil
		receive(t, backend.called)
		later := q.add(durable.Job{Kind: "k"})
		r := receive(t, runs)
		equal(t, "job that starts while the result waits", r.ID, later)
		equal(t, "state of the other suspect", q.get(suspects[1]).State, durable.Waiting)
		r.result <- nil

		resume()
		r = receive(t, runs)
		equal(t, "job that starts once it is stored", r.ID, suspects[1])
		r.result <- nil
	})
}

func TestSurvivorWithALongLeaseRescuesAtItsPoll(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithPoll(20*time.Millisecond), quiet)
		q.start()
		q.flush()
		id := q.add(durable.Job{Kind: "k"})
		for crashes := 1; crashes <= 2; crashes++ {
			abandon(t, db.backend())
			job := q.await(id, durable.Waiting)
			equal(t, "crashes", job.Crashes, crashes)
			if wait := job.Due.Sub(job.Started); wait > time.Minute {
				t.Errorf("the job is due %v after it started", wait)
			}
		}
	})
}

// lockedRows is a store in which a transaction has locked the jobs that a test names.
type lockedRows struct {
	store.Backend
	locked sync.Map // by ID
}

func (l *lockedRows) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	verdicts := make([]store.Verdict, len(outcomes))
	for i, o := range outcomes {
		verdicts[i] = store.Busy
		if _, locked := l.locked.Load(o.ID); !locked {
			one, err := l.Backend.Finish(ctx, outcomes[i:i+1])
			if err != nil {
				return nil, err
			}
			verdicts[i] = one[0]
		}
	}
	return verdicts, nil
}

func TestOutcomesThatWaitForALockStopThePoolOnlyOnceTheyFillMemory(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		backend := &lockedRows{Backend: db.backend()}
		calls := &spy{Backend: backend}
		q := db.queueThrough(calls, durable.WithWorkers(2))
		q.Handle("k", func(ctx context.Context, job durable.JobInfo) error {
			return durable.SetResult(ctx, make([]byte, len(job.Payload)<<20))
		})
		addLocked := func(n int, job durable.Job) {
			check(t, q.Pause(t.Context(), "k"))
			for _, id := range q.addMany(n, job) {
				backend.locked.Store(id, true)
			}
			check(t, q.Resume(t.Context(), "k"))
		}
		addLocked(20, durable.Job{Kind: "k"})
		q.start()
		q.flush()
		equal(t, "jobs running", q.kind("k").Running, 20)

		addLocked(22, durable.Job{Kind: "k", Payload: []byte{0}})
		eventually(t, "the pool is full", func() bool { return q.kind("k").Running >= 20+16+4 })
		awaitMore(t, &calls.finishes, 10)
		equal(t, "jobs waiting", q.kind("k").Waiting, 2)
		backend.locked.Clear()
		q.awaitIdle()
		q.flush()
		equal(t, "jobs done", q.kind("k").Done, 42)
	})
}
