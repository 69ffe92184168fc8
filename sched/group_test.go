package sched_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tocklib/tock/internal/leaktest"
	"github.com/tocklib/tock/sched"
)

type jobFunc func()

func (f jobFunc) Execute() { f() }

type countingJob struct{ runs atomic.Int64 }

func (j *countingJob) Execute() { j.runs.Add(1) }

func TestEveryKindOfTaskRunsOnTime(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		g.Delay(5*sec, j.plain("delay"))
		g.DelayJob(1*sec, jobFunc(j.plain("job")))
		g.Schedule(time.Now().Add(3*sec), j.plain("schedule"))
		g.Go(time.Hour, j.task("go", sec, nil))
		_, err := g.Submit(t.Context(), 2*sec, j.task("submit", 0, nil))
		is(t, "Submit", err, nil)
		is(t, "Wait", g.Wait(), nil)
		j.note("waited")
		j.want(t, "job@1s", "submit@2s", "schedule@3s", "delay@5s", "go@1h0m0s", "waited@1h0m1s")
		equal(t, "done", g.Stats().Done, 5)
	})
}

func TestExtremeTimes(t *testing.T) {
	test := func(t *testing.T) {
		g, job := sched.New(t.Context()), new(countingJob)
		for _, d := range []time.Duration{math.MinInt64, -1, 0} {
			g.DelayJob(d, job)
			g.Schedule(time.Now().Add(d), job.Execute)
			g.DelayJob(time.Hour, job).Reset(d)
		}
		g.Schedule(time.Time{}, job.Execute)
		endless := []sched.Task{
			g.DelayJob(math.MaxInt64, job),
			g.Go(math.MaxInt64, fail, sched.Jitter(math.MaxInt64)),
			g.Schedule(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), job.Execute),
			g.Schedule(time.Now().Add(math.MaxInt64), job.Execute),
			g.Schedule(time.Now().Add(100*365*24*time.Hour), job.Execute),
		}
		series := g.Repeat(sched.Every(math.MaxInt64), fail)
		time.Sleep(5 * time.Millisecond)
		for _, task := range endless {
			equal(t, "Cancel of an endless task", task.Cancel(), true)
		}
		series.Stop()
		is(t, "Wait", g.Wait(), nil)
		equal(t, "runs", job.runs.Load(), 10)
	}
	synctest.Test(t, test)
	test(t)
}

func TestNeverEarly(t *testing.T) {
	g := sched.New(t.Context(), sched.WithTick(5*time.Millisecond))
	for i := range time.Duration(1000) {
		d := i * i * 100
		at := time.Now().Add(d)
		check := func(at time.Time) func() {
			return func() { equal(t, "early", time.Now().Before(at), false) }
		}
		g.Delay(d, check(at))
		g.Schedule(at, check(at))
		g.Schedule(at.Round(0), check(at.Round(0)))
	}
	is(t, "Wait", g.Wait(), nil)
}

func TestEveryWaitReturns(t *testing.T) {
	const groups, side = 200_000, 200
	var wg sync.WaitGroup
	job := new(countingJob)
	for n := range uint64(side) {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(n, 0))
			for range groups / side {
				g := sched.New(context.Background())
				g.DelayJob(time.Duration(rng.IntN(1e6)), job)
				is(t, "Wait", g.Wait(), nil)
			}
		})
	}
	wg.Wait()
	equal(t, "runs", job.runs.Load(), groups)
}

func TestTaskSchedulesAnotherDuringWaitAndGroupIsReused(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		for range 2 {
			g.Delay(sec, func() { g.Delay(sec, j.plain("second")) })
			var waiters sync.WaitGroup
			for range 2 {
				waiters.Go(func() { j.outcome("wait")(g.Wait()) })
			}
			waiters.Wait()
		}
		j.want(t, "second@2s", "wait:<nil>@2s", "wait:<nil>@2s", "second@4s", "wait:<nil>@4s", "wait:<nil>@4s")
	})
}

func TestBacklogIsServedInDeadlineOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		type run struct {
			due time.Duration
			n   int
		}
		g, rng := sched.New(t.Context(), sched.WithWorkers(1)), rand.New(rand.NewPCG(1, 1))
		g.Delay(0, func() { time.Sleep(time.Hour) })
		var runs []run
		for n := range 20_000 {
			d := time.Duration(rng.IntN(200)) * 100 * time.Millisecond
			r := run{time.Since(j.start) + d, n}
			f := func() { runs = append(runs, r) }
			switch n % 3 {
			case 0:
				g.Delay(d, f)
			case 1:
				g.Go(d, func(context.Context) error { f(); return nil })
			case 2:
				g.DelayJob(time.Duration(rng.IntN(20))*sec, jobFunc(f)).Reset(d)
			}
			if n%100 == 0 {
				pass(100 * time.Millisecond)
			}
		}
		is(t, "Wait", g.Wait(), nil)
		equal(t, "runs", len(runs), 20_000)
		equal(t, "in order", slices.IsSortedFunc(runs, func(a, b run) int {
			return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.n, b.n))
		}), true)
	})
}

func TestEqualDelaysKeepTheirOrderOnTheRealClock(t *testing.T) {
	for _, d := range []time.Duration{0, 20 * time.Microsecond, 3 * time.Millisecond, 40 * time.Millisecond} {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		var order []int
		for i := range 30_000 {
			g.Delay(d, func() { order = append(order, i) })
		}
		is(t, "Wait", g.Wait(), nil)
		equal(t, fmt.Sprint("in order at ", d), len(order) == 30_000 && slices.IsSorted(order), true)
	}
}

func TestCancelAndResetSucceedUntilTheTaskStarts(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		running := g.Go(0, j.task("running", 10*sec, nil), sched.Retry(2, 0, 0))
		canceled := g.Go(sec, fail, sched.OnDone(j.outcome("canceled")))
		moved := g.Delay(sec, j.plain("moved"))
		pass(5 * sec) // both now queue for the worker
		equal(t, "Cancel or Reset while running", running.Cancel() || running.Reset(sec), false)
		equal(t, "Cancel", canceled.Cancel(), true)
		equal(t, "Cancel or Reset again", canceled.Cancel() || canceled.Reset(sec), false)
		equal(t, "Reset", moved.Reset(15*sec), true)
		is(t, "Wait", g.Wait(), nil)
		successor := g.Delay(sec, j.plain("successor"))
		equal(t, "Cancel or Reset when done", moved.Cancel() || running.Cancel() || moved.Reset(0), false)
		equal(t, "the zero Task", sched.Task{}.Cancel() || sched.Task{}.Reset(0), false)
		is(t, "Refused", successor.Refused(), nil)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "running@0s", "canceled:context canceled@5s", "moved@20s", "successor@21s")
	})
}

func TestCancelRacesStartAndEndingToOneOutcome(t *testing.T) {
	for round := range 300 {
		ctx, cancel := context.WithCancel(t.Context())
		g := sched.New(ctx, sched.WithWorkers(1+round%4))
		const n = 50
		var ran, canceled, told [n]atomic.Int32
		var wg sync.WaitGroup
		for i := range n {
			task := g.Go(time.Duration(i)*time.Microsecond,
				func(context.Context) error { ran[i].Add(1); return nil },
				sched.OnDone(func(error) { told[i].Add(1) }))
			wg.Go(func() {
				if task.Reset(0); task.Cancel() {
					canceled[i].Add(1)
				}
			})
		}
		wg.Go([]func(){cancel, g.Stop, nop}[round%3])
		_ = g.Wait() // either result may win
		st := g.Stats()
		wg.Wait()
		var runs uint64
		for i := range n {
			runs += uint64(ran[i].Load())
			equal(t, "ran and was canceled", ran[i].Load()+canceled[i].Load() > 1, false)
			equal(t, "told", told[i].Load(), 1)
		}
		equal(t, "done", st.Done, runs)
		equal(t, "outcomes", st.Done+st.Canceled, n)
		cancel()
	}
}

func TestWorkersReachTheirLimitAndNoMore(t *testing.T) {
	const limit = 300
	g := sched.New(t.Context(), sched.WithWorkers(limit))
	var running atomic.Int32
	var once sync.Once
	full := make(chan struct{})
	for range 5 * limit {
		g.Delay(0, func() {
			defer running.Add(-1)
			if n := running.Add(1); n == limit {
				once.Do(func() { close(full) })
			} else if n > limit {
				t.Errorf("%d tasks at once", n)
			}
			<-full
		})
	}
	is(t, "Wait", g.Wait(), nil)
}

func TestPlainTasksAreSmallAndTakeNoGoroutine(t *testing.T) {
	const n = 300_000
	goroutines, before := leaktest.Now(), liveHeap()
	g, job := sched.New(t.Context()), new(countingJob)
	g.Delay(time.Hour, nop)
	if used := liveHeap() - before; used > 16<<10 {
		t.Errorf("a group of one task takes %d bytes", used)
	}
	for i := range time.Duration(n) {
		g.Delay(time.Hour+i*time.Millisecond, nop)
	}
	if used := liveHeap() - before; used > 33*n {
		t.Errorf("%d bytes a task", used/n)
	}
	goroutines.Check(t)
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		g.Delay(time.Hour, nop).Cancel()
		g.DelayJob(time.Hour, job).Cancel()
	}), 0)
	g.Stop()
	if kept := liveHeap() - before; kept > 64<<10 {
		t.Errorf("%d bytes are kept after Stop", kept)
	}
	equal(t, "canceled", g.Stats().Canceled, n+1+2*101)
}

func TestIdleGroupIsCollected(t *testing.T) {
	use := func() weak.Pointer[sched.Group] {
		g := sched.New(t.Context())
		for range 20 {
			g.Delay(time.Hour, nop).Cancel()
		}
		g.Schedule(time.Now().Add(time.Hour).Round(0), nop).Cancel()
		g.Repeat(sched.Every(time.Hour), succeed).Stop()
		g.Go(0, succeed)
		is(t, "Wait", g.Wait(), nil)
		return weak.Make(g)
	}
	awaitCollected(t, use())
}

func TestMisusePanics(t *testing.T) {
	g := sched.New(t.Context())
	panics(t, "nil function", func() { g.Delay(0, nil) })
	panics(t, "nil function", func() { g.Schedule(time.Time{}, nil) })
	panics(t, "nil function", func() { g.Go(0, nil) })
	panics(t, "nil function", func() { g.Repeat(sched.Every(1), nil) })
	panics(t, "nil function", func() { sched.OnDone(nil) })
	panics(t, "nil function", func() { g.GoAt(time.Time{}, nil) })
	panics(t, "nil function", func() { _, _ = g.TrySubmit(0, nil) })
	panics(t, "nil Schedule", func() { new(sched.Series).Reschedule(nil) })
	panics(t, "nil Job", func() { g.DelayJob(0, nil) })
	panics(t, "nil Schedule", func() { g.Repeat(nil, succeed) })
	panics(t, "nil error handler", func() { sched.WithErrorHandler(nil) })
	panics(t, "nil Option", func() { sched.New(t.Context(), nil) })
	panics(t, "nil TaskOption", func() { g.Go(0, succeed, nil) })
	panics(t, "only for Repeat", func() { g.Go(0, succeed, sched.Immediately()) })
	panics(t, "workers", func() { sched.WithWorkers(0) })
	panics(t, "pending", func() { sched.WithMaxPending(0) })
	panics(t, "tick", func() { sched.WithTick(0) })
	panics(t, "period", func() { sched.Every(0) })
	panics(t, "timeout", func() { sched.Timeout(0) })
	panics(t, "attempts", func() { sched.Retry(0, 1, 1) })
	panics(t, "shorter than the first", func() { sched.Retry(2, 2, 1) })
	panics(t, "jitter", func() { sched.Jitter(-1) })
	panics(t, "Overlap", func() { sched.OnOverlap(3) })
	panics(t, "Series", func() { new(sched.Series).Stop() })
	var none context.Context
	panics(t, "nil context", func() { sched.New(none) })
	panics(t, "nil context", func() { _, _ = g.Submit(none, 0, succeed) })
	panics(t, "nil context", func() { _ = g.Shutdown(none) })
	panics(t, "nil context", func() { sched.Context(none) })
	panics(t, "nil context", func() { sched.InfoOf(none) })
	panics(t, "uninitialized Group", func() { new(sched.Group).Delay(0, nop) })
	synctest.Test(t, func(*testing.T) { panics(t, "made outside a synctest bubble", func() { g.Delay(0, nop) }) })
	var noGroup *sched.Group
	answer := func(context.Context) (int, error) { return 0, nil }
	flush := func(context.Context, int, []int) error { return nil }
	reconcile := func(context.Context, int) error { return nil }
	for _, use := range []func(){
		func() { noGroup.Delay(0, nop) },
		func() { noGroup.Go(0, succeed) },
		func() { noGroup.Go(0, succeed, sched.Priority(1)) },
		func() { noGroup.Repeat(sched.Every(sec), succeed) },
		func() { noGroup.Repeat(until(sec, time.Time{}), succeed) },
		func() { noGroup.Stats() },
		func() { noGroup.AllSeries() },
		func() { noGroup.MostHeld(1) },
		func() { noGroup.WorkQueues() },
		func() { _ = noGroup.Wait() },
		func() { _, _ = sched.Do(t.Context(), noGroup, answer) },
		func() { sched.NewWorkQueue(noGroup, reconcile) },
		func() { sched.NewBatcher(noGroup, 1, 0, flush) },
	} {
		panics(t, "nil or uninitialized Group", use)
	}
	coalesce := sched.NewLimiter[int](g, sched.Limit{}).Coalesce(0)
	panics(t, "nil Series", func() { (*sched.Series)(nil).Stop() })
	panics(t, "nil function", func() { sched.OnRetry(nil) })
	panics(t, "nil function", func() { sched.NewWorkQueue[int](g, nil) })
	panics(t, "nil function", func() { sched.NewBatcher[int, int](g, 1, 0, nil) })
	panics(t, "nil function", func() { _, _ = sched.Do[int](t.Context(), g, nil) })
	panics(t, "nil context", func() { _, _ = sched.Do(none, g, answer) })
	panics(t, "as an argument", func() { _, _ = sched.Do(t.Context(), g, answer, sched.Context(t.Context())) })
	panics(t, "Coalesce is not for Do", func() { _, _ = sched.Do(t.Context(), g, answer, coalesce) })
	panics(t, "Coalesce is not for a WorkQueue", func() { sched.NewWorkQueue(g, reconcile).Add(0, 0, coalesce) })
	panics(t, "only for Repeat", func() { sched.NewBatcher(g, 1, 0, flush, sched.Immediately()) })
	panics(t, "under 1", func() { sched.NewBatcher(g, 0, 0, flush) })
	panics(t, "uninitialized WorkQueue", func() { new(sched.WorkQueue[int]).Add(0, 0) })
	panics(t, "uninitialized Batcher", func() { _ = new(sched.Batcher[int, int]).Add(0, 0) })
	is(t, "Wait after all that", g.Wait(), nil)
}
