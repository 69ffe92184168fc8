package sched_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

// answer makes a function for Do out of a task.
func answer(f func(context.Context) error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		info, _ := sched.InfoOf(ctx)
		return info.Attempt, f(ctx)
	}
}

func TestDoReturnsItsLastAttemptToTheCallerAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: sec}, sched.WithRecover(), sched.WithMaxPending(1))
		n, err := sched.Do(t.Context(), g, answer(j.task("try", 0, errBoom)), l.Key("a"), sched.Retry(3, 0, 0))
		equal(t, "attempt", n, 3)
		equal(t, "error", err, errBoom)
		_, err = sched.Do(t.Context(), g, answer(func(context.Context) error { panic(errBoom) }))
		_, panicked := errors.AsType[*sched.PanicError](err)
		equal(t, "a panic is returned", panicked, true)

		g.Delay(sec, nop)
		_, err = sched.Do(t.Context(), g, answer(succeed))
		is(t, "when full", err, sched.ErrFull)
		is(t, "Wait", g.Wait(), nil)
		l.Hold("a", time.Hour)
		time.AfterFunc(sec, g.Stop)
		_, err = sched.Do(t.Context(), g, answer(succeed), l.Key("a"))
		is(t, "when dropped", err, sched.ErrStopped)
		j.want(t, "try@0s", "try@1s", "try@2s")
	})
}

func TestDoGivesUpWithItsContext(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{})
		l.Hold("a", time.Hour)
		do := func(name string, f func(context.Context) error, opts ...sched.TaskOption) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*sec)
			defer cancel()
			_, err := sched.Do(ctx, g, answer(f), opts...)
			j.outcome(name)(err)
		}
		do("held", fail, l.Key("a"))
		equal(t, "pending", g.Stats().Pending, 0)
		do("deaf", j.task("sleeps", time.Minute, errBoom), sched.Retry(2, 0, 0))
		do("retried", j.task("try", 0, sched.RetryAfter(errBoom, 6*sec)), sched.Retry(9, 0, 0))
		is(t, "Wait", g.Wait(), nil)
		const late = ":context deadline exceeded"
		j.want(t, "held"+late+"@10s", "sleeps@10s", "deaf"+late+"@20s", "try@20s", "try@26s", "retried:boom@26s")
	})
}

func TestDoAllocatesLittle(t *testing.T) {
	g, l := limited(t, sched.Limit{Running: 4})
	f := func(context.Context) (int, error) { return 1, nil }
	if n := testing.AllocsPerRun(1000, func() { _, _ = sched.Do(t.Context(), g, f, l.Key("a")) }); n > 8 {
		t.Errorf("%v allocations", n)
	}
}

func TestDoMakesUpNoResultForAFunctionThatExits(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		_, err := sched.Do(t.Context(), sched.New(t.Context()), func(context.Context) (int, error) {
			runtime.Goexit()
			return 1, nil
		})
		equal(t, "error", fmt.Sprint(err), "sched: the function of Do called runtime.Goexit")
	})
}
