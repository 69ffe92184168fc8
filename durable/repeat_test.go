package durable_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// skewed makes a store's clock differ from this process's by a constant.
type skewed struct {
	store.Backend
	by time.Duration
}

func (s skewed) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Backend.Now(ctx)
	return now.Add(s.by), err
}

func (s skewed) NewClaimer() store.Claimer {
	claimer := s.Backend.NewClaimer()
	return claimFunc(func(ctx context.Context, want store.Want) (store.Claim, error) {
		c, err := claimer.Claim(ctx, want)
		c.Now = c.Now.Add(s.by)
		if !c.Next.IsZero() {
			c.Next = c.Next.Add(s.by)
		}
		return c, err
	})
}

func (s skewed) Upcoming(ctx context.Context, kinds []string, after store.RepeatCursor, limit int) ([]store.Upcoming, time.Time, error) {
	if !after.Next.IsZero() {
		after.Next = after.Next.Add(-s.by)
	}
	repeats, now, err := s.Backend.Upcoming(ctx, kinds, after, limit)
	for i := range repeats {
		repeats[i].Next = repeats[i].Next.Add(s.by)
	}
	return repeats, now.Add(s.by), err
}

func (s skewed) Fire(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	var corrected []store.Firing
	for _, f := range firings {
		f.Next, f.MoveTo, f.Instants = f.Next.Add(-s.by), f.MoveTo.Add(-s.by), slices.Clone(f.Instants)
		for i := range f.Instants {
			f.Instants[i] = f.Instants[i].Add(-s.by)
		}
		corrected = append(corrected, f)
	}
	return s.Backend.Fire(ctx, corrected)
}

func (q queue) repeats() []durable.RepeatInfo {
	q.t.Helper()
	repeats, err := q.Repeats(q.t.Context())
	check(q.t, err)
	return repeats
}

func TestRepeatRunsOncePerInstantWhateverTheWorkersClocks(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		runs := make(chan durable.JobInfo, 1000)
		for _, by := range []time.Duration{-time.Hour, 2 * time.Second, time.Hour} {
			q := db.queueThrough(skewed{db.backend(), by})
			q.Handle("tick", func(_ context.Context, job durable.JobInfo) error { runs <- job; return nil })
			q.start()
			check(t, q.Repeat(t.Context(), "ticker", "* * * * * *", durable.Job{Kind: "tick"}))
		}
		for range 3 {
			receive(t, runs)
		}
		q := db.queue()
		check(t, q.Unrepeat(t.Context(), "ticker"))
		equal(t, "repeats", len(q.repeats()), 0)
		q.awaitIdle()
		var last time.Time
		for _, job := range q.all() {
			if !job.Due.After(last) || job.Due.Nanosecond() != 0 || job.Created.Before(job.Due) || job.Attempt != 1 {
				t.Errorf("after the run for %v came %+v", last, job)
			}
			last = job.Due
		}
	})
}

func TestRepeatKeepsItsNextRunUnlessItsSpecChanges(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const weekly = "@every 168h"
		planned := nextWeek.Add(-time.Hour)
		db.plant("r", weekly, store.Job{Kind: "old"}, planned)

		q := db.queue()
		check(t, q.Repeat(t.Context(), "r", weekly, keyed("new")))
		r := q.repeats()[0]
		equal(t, "next run", r.Next, planned)
		equal(t, "job", r.Job.Kind+r.Job.Key+string(r.Job.Payload), "kkeynew")

		check(t, q.Repeat(t.Context(), "r", "CRON_TZ=Asia/Tokyo 7 9 1 1 *", keyed("new")))
		equal(t, "next run", q.repeats()[0].Next.Format("Jan 2 15:04:05 MST"), "Jan 1 00:07:00 UTC")
	})
}

func TestMissedInstantsGetOneMakeUpRun(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const spec = "*/5 * * * * *"
		missed := nextWeek.Add(-21 * 24 * time.Hour)
		backend := db.backend()
		// More repeats than a worker reads at once are due before it, and cannot fire here.
		for i := range 40 {
			plant(t, backend, noise(i+2), "CRON_TZ=Mars/Olympus @daily", store.Job{Kind: "k"}, missed.Add(-time.Hour))
		}
		plant(t, backend, "r", spec, store.Job{Kind: "k"}, missed)
		restart, err := backend.Now(t.Context())
		check(t, err)

		q := db.queue(quiet)
		runs := q.intercept("k")
		check(t, q.Repeat(t.Context(), "r", spec, durable.Job{Kind: "k", Payload: []byte("payload"), MaxAttempts: 7}))
		q.start()
		r := receive(t, runs)
		equal(t, "payload", string(r.Payload), "payload")
		equal(t, "attempts allowed", r.MaxAttempts, 7)
		q.flush()
		equal(t, "due", q.all()[0].Due, missed)
		for _, job := range q.all()[1:] {
			if job.Due.Before(restart) {
				t.Fatalf("a second make-up run, for %v", job.Due)
			}
		}
	})
}

func TestBadRepeatIsRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, job := db.queue(), durable.Job{Kind: "k"}
		mentions(t, q.Repeat(t.Context(), "", "@daily", job), "empty name")
		mentions(t, q.Repeat(t.Context(), "r", "0 0 30 2 *", job), "never")
		mentions(t, q.Repeat(t.Context(), "r", "soon", job), "soon")
		mentions(t, q.Repeat(t.Context(), "r", "@daily", durable.Job{}), "empty kind")
		mentions(t, q.Repeat(t.Context(), "r", "@daily", durable.Job{Kind: "k", Due: nextWeek}), "due time")
		mentions(t, q.Repeat(t.Context(), "r", "@daily", durable.Job{Kind: "k", Key: "key", Once: true}), "Once")
		check(t, q.Unrepeat(t.Context(), "r"))
		equal(t, "repeats", len(q.repeats()), 0)
	})
}

// plant stores a repeat as some other program might have.
func (db database) plant(name, spec string, job store.Job, next time.Time) {
	db.Helper()
	plant(db.T, db.backend(), name, spec, job, next)
}

func plant(t *testing.T, backend store.Backend, name, spec string, job store.Job, next time.Time) {
	t.Helper()
	r, err := store.CheckRepeat(name, "aws: 0 0 1 1 ? 2001", durable.Job{Kind: job.Kind}, store.Configure[durable.StoreOption](nil))
	check(t, err)
	r.Spec, r.Job = spec, job
	check(t, errorOf(backend.PutRepeat(t.Context(), r)))
	// The spec that was checked has no more instants.
	firing := store.Firing{Upcoming: store.Upcoming{Name: name, Spec: spec, Kind: job.Kind, Next: store.Latest}, MoveTo: store.RoundUp(next)}
	verdicts, err := backend.Fire(t.Context(), []store.Firing{firing})
	check(t, err)
	equal(t, "verdict", verdicts[0], store.Stored)
}

// unbroken fails the test unless the jobs of each repeat are due one period apart,
// but for the first, which may be a make-up run.
func unbroken(t *testing.T, jobs []durable.JobInfo, period time.Duration) {
	t.Helper()
	instants := make(map[string][]time.Time)
	for _, job := range jobs {
		instants[job.Repeat] = append(instants[job.Repeat], job.Due)
	}
	for name, dues := range instants {
		slices.SortFunc(dues, time.Time.Compare)
		for i := 2; i < len(dues); i++ {
			if dues[i].Sub(dues[i-1]) != period {
				t.Fatalf("repeat %q went from %v to %v", name, dues[i-1], dues[i])
			}
		}
	}
}

// slowToFire is a store that takes several periods of a repeat to fire it.
type slowToFire struct{ store.Backend }

func (s slowToFire) Fire(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	time.Sleep(100 * time.Millisecond)
	return s.Backend.Fire(ctx, firings)
}

func TestRepeatsThatFallBehindDropNoInstantAndShareCalls(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const repeats, period = 200, 50 * time.Millisecond
		calls := &spy{Backend: slowToFire{db.backend()}}
		q := db.queueThrough(calls)
		q.Handle("k", succeed)
		check(t, q.Pause(t.Context(), "k")) // only the enqueueing matters
		for i := range repeats {
			check(t, q.Repeat(t.Context(), fmt.Sprint(i), "@every 50ms", durable.Job{Kind: "k"}))
		}
		stop := q.start()
		eventually(t, "each has fired several times", func() bool { return q.stats().Store.Waiting > 10*repeats })
		check(t, stop())
		jobs := q.all()
		unbroken(t, jobs, period)
		if n := int(calls.fires.Load()); n > len(jobs)/20 {
			t.Errorf("%d calls to fire %d jobs", n, len(jobs))
		}
	})
}

func TestKeyedRepeatRunsBehindASteadyBacklog(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithWorkers(1))
		// Each job takes a period of the repeat, and adds another behind the rest.
		q.Handle("bulk", func(ctx context.Context, _ durable.JobInfo) error {
			time.Sleep(20 * time.Millisecond)
			return errorOf(q.Enqueue(ctx, durable.Job{Kind: "bulk"}))
		})
		q.Handle("k", succeed)
		q.addMany(10, durable.Job{Kind: "bulk"})
		check(t, q.Repeat(t.Context(), "r", "@every 20ms", keyed("")))
		q.start()
		eventually(t, "the repeat has run three times", func() bool { return q.kind("k").Done >= 3 })
	})
}

func TestKeyedRepeatThatAlwaysFailsEndsDead(t *testing.T) {
	// An instant replaces the job either as it waits to be retried, or as it runs.
	for name, overrun := range map[string]bool{"waiting": false, "running": true} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, db database) {
				q := db.queue(durable.WithMaxAttempts(3), durable.WithBackoff(time.Hour, time.Hour), quiet)
				runs := q.intercept("k")
				q.start()
				check(t, q.Repeat(t.Context(), "r", "@every 200ms", keyed("")))
				var r run
				for attempt := 1; attempt <= 3; attempt++ {
					r = receive(t, runs)
					equal(t, "attempt", r.Attempt, attempt)
					equal(t, "repeat", r.Repeat, "r")
					if overrun {
						eventually(t, "it is replaced", func() bool { return q.kind("k").Waiting == 1 })
					}
					r.result <- fmt.Errorf("failure %d", attempt)
				}
				equal(t, "failures of the job", len(q.await(r.ID, durable.Dead).Failures), 3)
				last := q.repeats()[0]
				equal(t, "last outcome", fmt.Sprintf("%d %s, %d in a row", last.LastID, last.LastError, last.Failures), fmt.Sprint(r.ID, " failure 3, 3 in a row"))

				r = receive(t, runs)
				equal(t, "attempt after the dead job", r.Attempt, 1)
				r.result <- nil
				done := q.await(r.ID, durable.Done)
				check(t, q.Repeat(t.Context(), "r", "@daily", keyed("")))
				last = q.repeats()[0]
				if last.LastID != r.ID || last.LastError != "" || last.Failures != 0 || last.LastFinished.Before(done.Started) {
					t.Errorf("after a success, the repeat is %+v", last)
				}
			})
		})
	}
}

func TestBrokenRepeatShowsItsErrorAndHoldsUpNoOther(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		db.plant("broken", "CRON_TZ=Mars/Olympus @daily", store.Job{Kind: "k"}, time.Unix(1, 0))
		var log lockedBuffer
		q := db.queue(logTo(&log))
		q.Handle("k", succeed)
		check(t, q.Repeat(t.Context(), "sound", "@every 20ms", durable.Job{Kind: "k"}))
		q.start()
		eventually(t, "the sound one has run often", func() bool { return q.stats().Done >= 30 })
		unbroken(t, q.all(), 20*time.Millisecond)
		repeats := q.repeats()
		if !strings.Contains(repeats[0].Error, "Mars/Olympus") || repeats[1].Error != "" {
			t.Errorf("the repeats are %+v", repeats)
		}
		if n := strings.Count(log.String(), "cannot fire a repeat"); n < 1 || n > 8 { // a minute of backing off
			t.Errorf("the broken repeat was logged %d times", n)
		}
		check(t, q.Repeat(t.Context(), "broken", "@daily", durable.Job{Kind: "k"}))
		equal(t, "error once it is mended", q.repeats()[0].Error, "")
	})
}

func TestRepeatRecoversFromAClockThatWasAhead(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, backend := db.queue(durable.WithPoll(50*time.Millisecond), quiet), db.backend()
		check(t, q.Repeat(t.Context(), "r", "@every 50ms", keyed("")))
		runs := q.intercept("k")
		stepBack := func() { check(t, backend.Shift(t.Context(), -30*24*time.Hour)) }
		stepBack()
		q.start()
		r := receive(t, runs)

		check(t, q.Repeat(t.Context(), "during Run", "@every 50ms", durable.Job{Kind: "other"}))
		stepBack()
		receive(t, q.intercept("other"))
		r.result <- nil
	})
}

// Another replica's time zone data may put the next instant later than this one's does.
func TestRepeatIsMovedBackOnlyIfItWasLastMovedInTheFuture(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, backend := db.queue(durable.WithPoll(10*time.Millisecond), quiet), db.backend()
		check(t, q.Repeat(t.Context(), "wrong clock", "@every 50ms", keyed("")))
		check(t, backend.Shift(t.Context(), -time.Hour))
		plant(t, backend, "a small step", "@every 50ms", store.Job{Kind: "k"}, time.Now())
		check(t, backend.Shift(t.Context(), -55*time.Second))
		plant(t, backend, "other zone data", "@daily", store.Job{Kind: "k"}, nextWeek)
		was := q.repeats()
		runs := q.intercept("k")
		q.start()
		equal(t, "repeat that runs", receive(t, runs).Repeat, "wrong clock")
		for i, r := range q.repeats()[:2] {
			equal(t, "next run after "+r.Name, r.Next, was[i].Next)
		}
	})
}

func TestOwedRunSurvivesANewSpec(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		q.Handle("k", succeed)
		check(t, q.Repeat(t.Context(), "r", "0 3 1 1 *", durable.Job{Kind: "k"}))
		for i, spec := range []string{"0  3 1 JAN *", "0 4 1 1 *"} {
			q.advance(366 * 24 * time.Hour)
			check(t, q.Repeat(t.Context(), "r", spec, durable.Job{Kind: "k"}))
			q.drain()
			equal(t, "runs", q.LocalStats().Done, uint64(i+1))
		}
	})
}

func TestUnchangedRepeatWakesNobody(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		db.needWatch()
		s := db.open()
		q, job := db.queueOn(s), durable.Job{Kind: "k", Payload: []byte{}, Meta: map[string]string{"a": "1", "b": "2"}, ExpireAfter: time.Hour}
		check(t, q.Repeat(t.Context(), "r", "@yearly", job))
		check(t, q.SetLimit(t.Context(), "k", sched.Limit{Every: time.Second}))
		heard := listen(t, db.backend())
		receive(t, heard) // watching has begun
		_, config := store.Unseal(s)
		near := new(countingListener)
		config.Listeners.Add(near)
		for range 50 {
			check(t, q.Repeat(t.Context(), "r", "@yearly", job))
		}
		equal(t, "wake-ups in this process", near.wakes.Load(), 0)
		for range 50 {
			check(t, q.SetLimit(t.Context(), "k", sched.Limit{Every: time.Second}))
		}
		time.Sleep(100 * time.Millisecond) // for a wrong wake-up to arrive
		equal(t, "wake-ups in another process", len(heard), 0)
		job.Payload = []byte("changed")
		check(t, q.Repeat(t.Context(), "r", "@yearly", job))
		equal(t, "kind woken", receive(t, heard), "")
	})
}

type countingListener struct{ wakes atomic.Int64 }

func (l *countingListener) Wake(string)   { l.wakes.Add(1) }
func (*countingListener) JobEnded(string) {}

// readCounter counts the repeats that a worker reads.
type readCounter struct {
	store.Backend
	checks, most atomic.Int64
}

func (c *readCounter) Upcoming(ctx context.Context, kinds []string, after store.RepeatCursor, limit int) ([]store.Upcoming, time.Time, error) {
	repeats, now, err := c.Backend.Upcoming(ctx, kinds, after, limit)
	c.most.Store(max(c.most.Load(), int64(len(repeats))))
	return repeats, now, err
}

func (c *readCounter) MovedInFuture(ctx context.Context, kinds []string, limit int) ([]store.Upcoming, time.Time, error) {
	repeats, now, err := c.Backend.MovedInFuture(ctx, kinds, limit)
	c.most.Add(int64(len(repeats)))
	c.checks.Add(1)
	return repeats, now, err
}

func TestDistantRepeatsAreNotRead(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		reads := &readCounter{Backend: db.backend()}
		q := db.queueThrough(reads, durable.WithPoll(10*time.Millisecond))
		for i := range 60 {
			check(t, q.Repeat(t.Context(), fmt.Sprint(i), "aws: 0 0 1 1 ? 2099", durable.Job{Kind: "k"}))
		}
		q.Handle("k", succeed)
		q.start()
		awaitMore(t, &reads.checks, 2)
		if n := reads.most.Load(); n > 16 {
			t.Errorf("%d repeats were read at once", n)
		}
	})
}

func TestRepeatWithoutAWorkerIsOverdue(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		check(t, q.Repeat(t.Context(), "r", "@daily", durable.Job{Kind: "k"}))
		q.advance(10 * 24 * time.Hour)
		q.drain()
		equal(t, "whole days overdue", q.repeats()[0].Overdue/(24*time.Hour), 9)
		q.Handle("k", succeed)
		q.drain()
		equal(t, "overdue once it has run", q.repeats()[0].Overdue, 0)
	})
}

func TestInstantOutlastsRetriesAndSnoozes(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		instant := nextWeek.Add(-14 * 24 * time.Hour)
		db.plant("r", "aws: 0 0 1 1 ? 2099", store.Job{Kind: "k"}, instant)
		q := db.queue(quiet)
		runs := q.intercept("k")
		q.start()
		var r run
		for _, result := range []error{errBoom, durable.Snooze(0), sched.Permanent(errBoom)} {
			r = receive(t, runs)
			equal(t, "instant", r.Instant, instant)
			r.result <- result
		}
		equal(t, "due is the instant", q.await(r.ID, durable.Dead).Due.Equal(instant), false)
		check(t, q.Retry(t.Context(), r.ID))
		equal(t, "instant after Retry", receive(t, runs).Instant, instant)

		plain := q.get(q.add(durable.Job{Kind: "other"}))
		equal(t, "instant of a job that is due at once", plain.Instant, plain.Due)
	})
}

func TestRepeatInATransactionExistsOnlyAfterItsCommit(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s, q := db.open(), db.queue()
		runs := q.intercept("k")
		q.start()
		q.flush()
		tx := db.begin(s)
		check(t, tx.repeat("rolled back", "@every 10ms", keyed("")))
		check(t, tx.rollback())

		tx = db.begin(s)
		is(t, tx.repeat("r", "soon", keyed("")), durable.ErrInvalid)
		is(t, tx.unrepeat(""), durable.ErrInvalid)
		check(t, tx.repeat("r", "@every 10ms", keyed("")))
		equal(t, "repeats before the commit", len(q.repeats()), 0)
		check(t, tx.commit())
		equal(t, "repeat", receive(t, runs).Repeat, "r")

		for want, end := range []func(transaction) error{
			0: func(tx transaction) error { return tx.rollback() },
			1: func(tx transaction) error { return tx.commit() },
		} {
			tx = db.begin(s)
			check(t, tx.unrepeat("r"))
			check(t, end(tx))
			equal(t, "repeats removed", 1-len(q.repeats()), want)
		}
	})
}

func TestRepeatPassesOnAllOfItsJob(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		runs := q.intercept("k")
		q.start()
		check(t, q.Repeat(t.Context(), "r", "@every 50ms", durable.Job{Kind: "k", Tenant: "t", Meta: map[string]string{"a": "b"}, Batch: "b", After: "a", ExpireAfter: time.Hour}))
		for _, job := range []durable.Job{receive(t, runs).Job, q.repeats()[0].Job} {
			equal(t, "job", fmt.Sprintln(job.Tenant, job.Meta, job.Batch, job.After, job.ExpireAfter), "t map[a:b] b a 1h0m0s\n")
		}
	})
}

// failingToFire is a store that fails to fire repeats for as long as a test says.
type failingToFire struct {
	store.Backend
	down atomic.Bool
}

func (f *failingToFire) Fire(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	if f.down.Load() {
		return nil, errBoom
	}
	return f.Backend.Fire(ctx, firings)
}

func TestBriefOutageDropsNoInstant(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		outage := &failingToFire{Backend: db.backend()}
		calls := &spy{Backend: outage}
		q := db.queueThrough(calls, quiet)
		q.Handle("k", succeed)
		check(t, q.Repeat(t.Context(), "r", "@every 20ms", durable.Job{Kind: "k"}))
		q.start()
		for _, down := range []bool{false, true, false} {
			outage.down.Store(down)
			awaitMore(t, &calls.fires, 5)
		}
		unbroken(t, q.all(), 20*time.Millisecond)
	})
}

func TestRepeatTakesDialectsAndOutlivesItsLastYear(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const lastYear = "quartz: 0 0 12 1 1 ? 2020"
		db.plant("ending", lastYear, store.Job{Kind: "ending"}, time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC))
		q := db.queue()
		ending, spring := q.intercept("ending"), q.intercept("spring")
		check(t, q.Repeat(t.Context(), "spring", "spring: * * * * * *", durable.Job{Kind: "spring"}))
		q.start()
		receive(t, ending)
		receive(t, spring)
		for _, name := range []string{"ending", "ended"} {
			check(t, q.Repeat(t.Context(), name, lastYear, durable.Job{Kind: "ending"}))
		}
		receive(t, spring)
		for _, r := range q.repeats()[:2] {
			equal(t, "year of the next run, and error", fmt.Sprint(r.Next.Year(), r.Error), "9999")
		}
		equal(t, "further runs", len(ending), 0)
	})
}

func TestStoredSpecThatIsNowRefusedKeepsRunningWithAWarning(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		const spec = "* * * * ? *" // every second, as it has always been read
		db.plant("old", spec, store.Job{Kind: "k"}, time.Unix(1, 0))
		var workerLog, clientLog lockedBuffer
		q, client := db.queue(logTo(&workerLog)), db.queue(logTo(&clientLog))
		runs := q.intercept("k")
		q.start()
		for range 3 {
			receive(t, runs)
			check(t, client.Repeat(t.Context(), "old", spec, durable.Job{Kind: "k"}))
		}
		for _, log := range []string{workerLog.String(), clientLog.String()} {
			if strings.Count(log, `level=WARN msg="durable: repeat`) != 1 || !strings.Contains(log, "name=old") || !strings.Contains(log, "aws:") {
				t.Errorf("want one warning that names the repeat and the dialect in:\n%s", log)
			}
		}
		mentions(t, client.Repeat(t.Context(), "new", spec, durable.Job{Kind: "k"}), "aws:")
	})
}
