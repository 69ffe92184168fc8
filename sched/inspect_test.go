package sched_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

func TestStuckWorkersShowAsOverdue(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		g, l := limited(t, sched.Limit{}, sched.WithWorkers(1))
		l.Hold("a", time.Hour)
		g.Go(0, succeed, l.Key("a"))
		hung := g.Repeat(sched.Every(time.Hour), block, sched.Immediately(), sched.Context(ctx))
		started := time.Now()
		pass(time.Minute)
		equal(t, "overdue while only a limit holds a task", g.Stats().Overdue, 0)
		behind := g.Repeat(sched.Every(sec), succeed)
		pass(11 * sec)
		equal(t, "overdue of the group and the series", [2]time.Duration{g.Stats().Overdue, behind.Status().Overdue}, [2]time.Duration{10 * sec, 10 * sec})
		equal(t, "running since", hung.Status().RunningSince, started)
		g.Stop()
	})
}

func TestStatsSayHowTheGroupEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		ctx, cancel := context.WithCancel(t.Context())
		open, stopped, failed, canceled := sched.New(t.Context()), sched.New(t.Context()), sched.New(t.Context()), sched.New(ctx)
		stopped.Stop()
		failed.Go(0, fail)
		cancel()
		pass(0)
		for g, want := range map[*sched.Group]string{open: "false <nil>", stopped: "true <nil>", failed: "true boom", canceled: "true context canceled"} {
			equal(t, "ended", fmt.Sprint(g.Stats().Ended, g.Stats().Err), want)
		}
	})
}

func TestFailuresThatAreRetriedAreHeardOf(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithRecover())
		defer g.Stop()
		heard := 0
		g.Go(0, func(context.Context) error { panic(errBoom) }, sched.Name("crashes"), sched.Retry(1_000_000, time.Hour, time.Hour),
			sched.OnRetry(func(info sched.Info, err error) {
				heard++
				_, panicked := errors.AsType[*sched.PanicError](err)
				equal(t, "attempt, and whether it panicked", fmt.Sprint(info.Attempt, panicked), fmt.Sprint(heard, true))
			}))
		pass(sec)
		st := g.Stats()
		is(t, "last failure", st.LastFailure.Err, errBoom)
		equal(t, "stats", fmt.Sprint(heard, st.Retrying, st.FailuresInARow, st.LastFailure.Name, st.LastFailure.At.Sub(j.start)), "1 1 1crashes0s")
		g.Delay(0, nop)
		pass(sec)
		equal(t, "after a success", fmt.Sprint(g.Stats().FailuresInARow, g.Stats().LastFailure.Name), "0crashes")
	})
}

func TestOnRetryComesBeforeTheNextAttemptAndNotAfterTheLast(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithErrorHandler(j.outcome("handler")))
		onRetry := sched.OnRetry(func(info sched.Info, _ error) { j.note(fmt.Sprint("retry ", info.Attempt)); time.Sleep(sec) })
		g.Go(0, j.task("try", 0, errBoom), sched.Retry(3, 0, 0), onRetry)
		is(t, "Wait", g.Wait(), nil)
		g.Go(0, j.task("stopped", 2*sec, errBoom), sched.Retry(3, 0, 0), onRetry)
		pass(sec)
		g.Stop()
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "try@0s", "retry 1@0s", "try@1s", "retry 2@1s", "try@2s", "handler:boom@2s", "stopped@2s", "handler:boom@4s")
	})
}

func TestMostHeldNamesTheKeysThatHoldTasksBack(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g, hosts := limited(t, sched.Limit{Every: time.Hour})
		defer g.Stop()
		hosts.SetName("hosts")
		tenants := sched.NewLimiter[int](g, sched.Limit{})
		tenants.Hold(7, time.Hour)
		for i, host := range "aaaabbbcd" {
			g.Go(0, succeed, hosts.Key(string(host)), tenants.Key(i%2))
		}
		g.Go(0, succeed, tenants.Key(7))
		pass(sec)
		equal(t, "most held", fmt.Sprint(g.MostHeld(9)), "[{hosts a 3 0 1s 1 every 1h0m0s} {hosts b 2 0 1s 1 every 1h0m0s} {int 7 1 0 1s no limit}]")
		equal(t, "the worst", g.MostHeld(1)[0].Key, "a")
		equal(t, "none", len(g.MostHeld(0)), 0)
	})
}

func TestWorkQueuesShowTheirFailingKeys(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), ignoreErrors())
		defer g.Stop()
		q := sched.NewWorkQueue(g, func(context.Context, int) error { return errBoom }, sched.Name("pods"), sched.Retry(9, time.Hour, time.Hour))
		for key := range 20 {
			q.Add(key, 0)
		}
		q.Add(-1, time.Hour)
		pass(sec)
		q.Add(13, 0)
		pass(sec)
		st := g.WorkQueues()[0]
		equal(t, "stats", fmt.Sprintln(st.Name, st.Pending, st.Running, st.Failing, len(st.MostFailing), st.LastFailure.Err), "pods 21 0 20 10 13: boom\n")
		worst := st.MostFailing[0]
		equal(t, "the worst", fmt.Sprintln(worst.Key, worst.Failures, worst.Err, worst.Next.Sub(j.start) > 30*time.Minute), "13 2 boom true\n")
	})
}
