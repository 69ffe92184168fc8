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

func (s skewed) PutRepeat(ctx context.Context, r store.Repeat) error {
	r.Next = r.Next.Add(-s.by)
	return s.Backend.PutRepeat(ctx, r)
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
		check(t, db.backend().PutRepeat(t.Context(), store.Repeat{Name: "r", Spec: weekly, Job: store.Job{Kind: "old"}, Next: planned}))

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
			r := store.Repeat{Name: noise(i + 2), Spec: "CRON_TZ=Mars/Olympus @daily", Job: store.Job{Kind: "k"}, Next: missed.Add(-time.Hour)}
			check(t, backend.PutRepeat(t.Context(), r))
		}
		check(t, backend.PutRepeat(t.Context(), store.Repeat{Name: "r", Spec: spec, Job: store.Job{Kind: "k"}, Next: missed}))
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
	check(db.T, db.backend().PutRepeat(db.Context(), store.Repeat{Name: name, Spec: spec, Job: job, Next: next}))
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
		nextMonth := nextWeek.AddDate(0, 1, 0)
		db.plant("before Run", "@every 50ms", store.Job{Kind: "before"}, nextMonth)
		db.plant("slightly ahead", "@every 50ms", store.Job{Kind: "slightly"}, time.Now().Add(55*time.Second))
		q := db.queue(durable.WithPoll(50*time.Millisecond), quiet)
		check(t, q.Repeat(t.Context(), "yearly", "@yearly", durable.Job{Kind: "slightly"}))
		was := q.repeats()
		before, during := q.intercept("before"), q.intercept("during")
		q.Handle("slightly", succeed)
		q.start()
		receive(t, before)
		now := q.repeats()
		equal(t, "next run of the repeat that a small step left ahead", now[1].Next, was[1].Next)
		equal(t, "next run of the yearly repeat", now[2].Next, was[2].Next)
		check(t, q.Unrepeat(t.Context(), "before Run"))

		db.plant("during Run", "@every 50ms", store.Job{Kind: "during"}, nextMonth)
		receive(t, during)
	})
}

func TestRepeatPassesOnItsTenantAndMeta(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		runs := q.intercept("k")
		q.start()
		check(t, q.Repeat(t.Context(), "r", "@every 50ms", durable.Job{Kind: "k", Tenant: "t", Meta: map[string]string{"a": "b"}}))
		for _, job := range []durable.Job{receive(t, runs).Job, q.repeats()[0].Job} {
			equal(t, "tenant and meta", fmt.Sprint(job.Tenant, job.Meta), "tmap[a:b]")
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
			if strings.Count(log, "level=WARN") != 1 || !strings.Contains(log, "name=old") || !strings.Contains(log, "aws:") {
				t.Errorf("want one warning that names the repeat and the dialect in:\n%s", log)
			}
		}
		mentions(t, client.Repeat(t.Context(), "new", spec, durable.Job{Kind: "k"}), "aws:")
	})
}
