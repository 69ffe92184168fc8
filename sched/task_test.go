package sched_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/sched"
)

func TestGoAtRunsAtItsTimeWithItsOptions(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), ignoreErrors())
		g.GoAt(j.start.Add(time.Hour), j.task("later", 0, sched.RetryAfter(errBoom, sec)), sched.Retry(2, 0, 0))
		g.GoAt(time.Time{}, j.task("past", 0, nil))
		equal(t, "Cancel", g.GoAt(j.start.AddDate(500, 0, 0), fail).Cancel(), true)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "past@0s", "later@1h0m0s", "later@1h0m1s")
	})
}

func TestTrySubmitRefusesItsCallerAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithMaxPending(1))
		_, err := g.TrySubmit(sec, j.task("first", 0, nil))
		is(t, "with room", err, nil)
		task, err := g.TrySubmit(0, fail, sched.OnDone(j.outcome("second")))
		is(t, "when full", err, sched.ErrFull)
		is(t, "Refused", task.Refused(), sched.ErrFull)
		is(t, "Wait", g.Wait(), nil)
		g.Stop()
		_, err = g.TrySubmit(0, fail)
		is(t, "after Stop", err, sched.ErrStopped)
		j.want(t, "second:sched: group is full@0s", "first@1s")
	})
}

func TestAbortEndsOneTaskWhereverItIs(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithErrorHandler(j.outcome("handler")))
		start := func(name string, d time.Duration, f func(context.Context) error) sched.Task {
			return g.Go(d, f, sched.Retry(5, time.Hour, time.Hour), sched.OnDone(j.outcome(name)))
		}
		tasks := []sched.Task{
			start("pending", time.Hour, fail),
			start("retrying", 0, fail),
			start("blocked", 0, block),
			start("polling", 0, func(ctx context.Context) error { time.Sleep(2 * sec); return ctx.Err() }),
			start("failing", 0, j.task("fails", 3*sec, errBoom)),
			start("succeeding", 0, j.task("succeeds", 4*sec, nil)),
		}
		start("bystander", 0, func(ctx context.Context) error { time.Sleep(5 * sec); return ctx.Err() })
		plain := g.Delay(0, func() { time.Sleep(5 * sec) })
		pass(sec)
		for _, task := range tasks {
			equal(t, "Abort, twice", [2]bool{task.Abort(), task.Abort()}, [2]bool{true, false})
		}
		equal(t, "Abort of a task that has no context", plain.Abort(), false)
		equal(t, "Abort of the zero Task", sched.Task{}.Abort(), false)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "fails@0s", "succeeds@0s", "pending:context canceled@1s", "blocked:context canceled@1s",
			"retrying:context canceled; the last attempt failed: boom@1s", "polling:context canceled@2s",
			"failing:boom@3s", "handler:boom@3s", "succeeding:<nil>@4s", "bystander:<nil>@5s")
		st := g.Stats()
		equal(t, "done, failed and canceled", [3]uint64{st.Done, st.Failed, st.Canceled}, [3]uint64{3, 1, 4})
	})
}

func TestAbortReachesATaskThatOutlastsStop(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g := sched.New(t.Context())
		task := g.Go(0, block)
		pass(sec)
		g.Stop()
		equal(t, "Abort", task.Abort(), true)
		is(t, "Wait", g.Wait(), nil)
	})
}

func TestAbortRacesTheStartAndAlwaysEndsTheTask(t *testing.T) {
	g := sched.New(t.Context())
	for range 2000 {
		equal(t, "Abort", g.Go(0, block, sched.Retry(3, 0, 0)).Abort(), true)
	}
	is(t, "Wait", g.Wait(), nil)
	equal(t, "canceled", g.Stats().Canceled, 2000)
}

func TestNamedErrorsAreTaskErrors(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		g.Go(0, succeed, sched.Name("fine"), sched.OnDone(j.outcome("done")))
		g.Go(sec, fail, sched.Name("backup"), sched.OnDone(j.outcome("done")))
		err := g.Wait()
		named, _ := errors.AsType[*sched.TaskError](err)
		equal(t, "error", *named, sched.TaskError{Name: "backup", Err: errBoom})
		is(t, "Wait", err, errBoom)
		j.want(t, "done:<nil>@0s", "done:backup: boom@1s")
	})
}

func TestInfoDescribesEachAttempt(t *testing.T) {
	_, ok := sched.InfoOf(t.Context())
	equal(t, "outside a task", ok, false)
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{}, ignoreErrors())
		describe := func(ctx context.Context) error {
			info, _ := sched.InfoOf(context.WithoutCancel(ctx))
			j.note(fmt.Sprint(info.Name, " ", info.Attempt, " due ", info.Due.Sub(j.start)))
			return sched.RetryAfter(errBoom, sec)
		}
		l.Hold("a", 5*sec)
		g.Go(sec, describe, sched.Name("task"), l.Key("a"), sched.Retry(2, 0, 0), sched.Timeout(sec))
		g.Repeat(until(10*sec, j.start.Add(20*sec)), describe, sched.Name("series"))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "task 1 due 1s@5s", "task 2 due 6s@6s", "series 1 due 10s@10s", "series 1 due 20s@20s")
	})
}

func TestTaskHasTheValuesAndDeadlineOfBothContexts(t *testing.T) {
	type key string
	inBubble(t, func(t *testing.T, j *journal) {
		values := func(name string) context.Context {
			return context.WithValue(context.WithValue(t.Context(), key("both"), name), key(name), "yes")
		}
		own, cancel := context.WithTimeout(values("task"), time.Minute)
		defer cancel()
		g := sched.New(values("group"))
		g.Go(0, func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			j.note(fmt.Sprintf("%v %v %v %v", ctx.Value(key("both")), ctx.Value(key("task")), ctx.Value(key("group")), deadline.Sub(j.start)))
			return nil
		}, sched.Context(own))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "task yes yes 1m0s@0s")
	})
}

func TestTaskEndsWithItsOwnContextAndTheGroupCarriesOn(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*sec)
		defer cancel()
		g, l := limited(t, sched.Limit{})
		l.Hold("a", time.Hour)
		own := sched.Context(ctx)
		g.Go(time.Hour, fail, own, sched.OnDone(j.outcome("pending")))
		g.Go(0, fail, own, l.Key("a"), sched.OnDone(j.outcome("held")))
		g.Go(0, block, own, sched.Retry(3, 0, 0), sched.OnDone(j.outcome("running")))
		g.Repeat(sched.Every(3*sec), j.task("run", 0, nil), own, sched.OnDone(j.outcome("series")))
		g.Go(10*sec, j.task("other", 0, nil))
		pass(7 * sec)
		g.Go(0, fail, own, sched.OnDone(j.outcome("late")))
		is(t, "Wait", g.Wait(), nil)
		const ended = ":context deadline exceeded"
		j.want(t, "run@3s", "pending"+ended+"@5s", "held"+ended+"@5s", "running"+ended+"@5s", "series"+ended+"@5s",
			"late"+ended+"@7s", "other@10s")
	})
}

func TestTaskWithItsOwnContextStillEndsWithTheGroup(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g := sched.New(t.Context())
		g.Go(0, block, sched.Context(context.WithoutCancel(t.Context())))
		g.Go(sec, fail)
		equal(t, "Wait", g.Wait(), errBoom)
	})
}

func TestBlockedTasksAmongBriefOnesHoldUpNoOther(t *testing.T) {
	const tasks = 50_000
	g, release := sched.New(t.Context()), make(chan struct{})
	var started sync.WaitGroup
	started.Add(tasks)
	for i := range tasks {
		g.Delay(time.Millisecond, func() {
			started.Done()
			if i%50 == 0 {
				<-release
			}
		})
	}
	started.Wait()
	close(release)
	is(t, "Wait", g.Wait(), nil)
}

func TestTasksInheritNoProfilerLabels(t *testing.T) {
	g := sched.New(t.Context(), sched.WithWorkers(1))
	var profile strings.Builder
	pprof.Do(t.Context(), pprof.Labels("owner", "caller"), func(context.Context) {
		g.Delay(0, func() { pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("owner", "task"))) })
	})
	g.Delay(0, func() { is(t, "profile", pprof.Lookup("goroutine").WriteTo(&profile, 1), nil) })
	is(t, "Wait", g.Wait(), nil)
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, "WriteTo") {
			equal(t, "the second task has a label", strings.Contains(stack, `"owner"`), false)
			return
		}
	}
	t.Errorf("the task is not in the profile:\n%s", &profile)
}

func TestOutcomesUseNoTimerOfTheDefaultWheel(t *testing.T) {
	before := tock.Default().Stats()
	g := sched.New(t.Context())
	g.Go(time.Hour, fail, sched.OnDone(func(error) {}))
	g.Stop()
	is(t, "Wait", g.Wait(), nil)
	equal(t, "Stats", tock.Default().Stats(), before)
}

// A countingContext counts the functions that wait for it to end.
type countingContext struct {
	context.Context
	watches atomic.Int64
}

func (c *countingContext) Value(any) any { return nil } // hides the context inside

func (c *countingContext) AfterFunc(f func()) func() bool {
	c.watches.Add(1)
	return context.AfterFunc(c.Context, f)
}

func TestTasksShareOneWatchOnTheirContext(t *testing.T) {
	const tasks = 50_000
	g, before := sched.New(t.Context()), liveHeap()
	inner, cancel := context.WithCancel(t.Context())
	ctx := &countingContext{Context: inner}
	g.Go(time.Hour, fail, sched.Context(ctx))
	for range tasks {
		g.Go(time.Hour, fail, sched.Context(ctx)).Cancel()
	}
	equal(t, "tasks that have ended are kept", liveHeap()-before > 100<<10, false)
	for range tasks {
		g.Go(time.Hour, fail, sched.Context(ctx))
	}
	cancel()
	is(t, "Wait", g.Wait(), nil)
	equal(t, "watches and canceled", [2]int64{ctx.watches.Load(), int64(g.Stats().Canceled)}, [2]int64{1, 2*tasks + 1})
	equal(t, "memory is kept", liveHeap()-before > 300<<10, false)
	runtime.KeepAlive(g)
}
