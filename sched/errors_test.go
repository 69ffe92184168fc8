package sched_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

func TestFirstErrorCancelsTheGroup(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		g.Go(sec, fail)
		for range 99 {
			g.Delay(sec, j.plain("started"))
		}
		equal(t, "Wait", g.Wait(), errBoom)
		j.want(t)
		st := g.Stats()
		equal(t, "failed and canceled", [2]uint64{st.Failed, st.Canceled}, [2]uint64{1, 99})
	})
}

func TestEveryKindOfAttemptEndsWithTheGroupAndItsCause(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		timeout, own := sched.Timeout(time.Hour), sched.Context(t.Context())
		for _, opts := range []keys{nil, {timeout}, {own}, {timeout, own}} {
			g.Go(0, func(ctx context.Context) error {
				derived, cancel := context.WithCancel(ctx)
				defer cancel()
				<-derived.Done()
				j.outcome("cause")(context.Cause(derived))
				return context.Cause(derived)
			}, opts...)
		}
		g.Go(sec, fail)
		equal(t, "Wait", g.Wait(), errBoom)
		equal(t, "canceled", g.Stats().Canceled, 4)
		j.want(t, "cause:boom@1s", "cause:boom@1s", "cause:boom@1s", "cause:boom@1s")
	})
}

func TestRunningTasksSeeTheFirstErrorAsTheCause(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g := sched.New(t.Context())
		g.Go(0, func(ctx context.Context) error {
			<-ctx.Done()
			is(t, "cause", context.Cause(ctx), errBoom)
			return context.Cause(ctx) // as net/http does
		})
		g.Go(sec, fail)
		equal(t, "Wait", g.Wait(), errBoom)
		st := g.Stats()
		equal(t, "failed and canceled", [2]uint64{st.Failed, st.Canceled}, [2]uint64{1, 1})
	})
}

func panicHere() { panic(errBoom) }

func TestGoexitAndPanicLoseNoWorker(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1), sched.WithRecover(), sched.WithErrorHandler(func(err error) {
			p, ok := errors.AsType[*sched.PanicError](err)
			equal(t, "a PanicError with its stack", ok && strings.Contains(string(p.Stack), "panicHere"), true)
			is(t, "the panic's value", err, errBoom)
			j.note("reported")
			runtime.Goexit()
		}))
		g.Delay(0, runtime.Goexit)
		g.Delay(0, panicHere)
		g.Go(0, func(context.Context) error { runtime.Goexit(); return errBoom }, sched.OnDone(j.outcome("exited")))
		g.Go(0, func(context.Context) error { panicHere(); return nil }, sched.OnDone(func(error) { j.note("told") }))
		g.Go(0, j.task("last", time.Hour, nil))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "reported@0s", "exited:<nil>@0s", "reported@0s", "told@0s", "last@0s")
		st := g.Stats()
		equal(t, "done and failed", [2]uint64{st.Done, st.Failed}, [2]uint64{3, 2})
	})
}

func TestPanicCrashesTheProgramBeforeWaitReturns(t *testing.T) {
	const variable = "TOCK_TEST_PANIC"
	report := func(error) { panicHere() }
	places := map[string]func(*sched.Group){
		"plain":   func(g *sched.Group) { g.Delay(0, panicHere) },
		"go":      func(g *sched.Group) { g.Go(0, func(context.Context) error { panicHere(); return nil }) },
		"handler": func(g *sched.Group) { g.Go(0, fail) },
		"OnDone":  func(g *sched.Group) { g.Go(0, succeed, sched.OnDone(report)) },
		"dropped": func(g *sched.Group) { g.Go(time.Hour, succeed, sched.OnDone(report)); g.Stop() },
		"series":  func(g *sched.Group) { g.Repeat(sched.Every(time.Hour), succeed, sched.OnDone(report)).Stop() },
	}
	if place := os.Getenv(variable); place != "" {
		g := sched.New(t.Context(), sched.WithErrorHandler(report))
		places[place](g)
		fmt.Println("Wait returned", g.Wait())
		return
	}
	if runtime.GOOS == "js" {
		t.Skip("cannot start a process")
	}
	for place := range places {
		for range 5 {
			cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), variable+"="+place)
			out, err := cmd.CombinedOutput()
			if s := string(out); err == nil || !strings.Contains(s, "panic: boom") || !strings.Contains(s, "panicHere") || strings.Contains(s, "Wait returned") {
				t.Fatalf("%s: %v\n%s", place, err, out)
			}
		}
	}
}

func TestTypedNilErrorIsAFailureWhereverItGoes(t *testing.T) {
	var typedNil *fs.PathError // whose Error and Unwrap panic
	inBubble(t, func(t *testing.T, _ *journal) {
		ctx, cancel := context.WithCancel(t.Context())
		var reported []error
		g := sched.New(ctx, sched.WithRecover(), sched.WithErrorHandler(func(err error) { reported = append(reported, err) }))
		g.Go(0, func(context.Context) error { return typedNil }, sched.Retry(2, 0, 0))
		waiting := g.Go(0, func(context.Context) error { return typedNil }, sched.Retry(2, time.Hour, time.Hour), sched.OnDone(func(err error) {
			equal(t, "outcome", err.Error(), "context canceled; the last attempt failed: <nil>")
		}))
		g.Go(0, func(ctx context.Context) error { <-ctx.Done(); return typedNil }, sched.Name("late"))
		pass(sec)
		waiting.Cancel()
		cancel()
		is(t, "Wait", g.Wait(), context.Canceled)
		equal(t, "reported", fmt.Sprint(reported), "[<nil> late: <nil>]")
	})
}

func TestFailureAfterTheContextEndedIsInWaitsErrorToo(t *testing.T) {
	for _, opts := range [][]sched.TaskOption{nil, {sched.Retry(3, 0, 0)}, {sched.Name("save")}} {
		for _, join := range []bool{false, true} {
			inBubble(t, func(t *testing.T, _ *journal) {
				ctx, cancel := context.WithTimeout(t.Context(), sec)
				defer cancel()
				g := sched.New(ctx)
				g.Go(0, func(ctx context.Context) error {
					if err := block(ctx); join {
						return errors.Join(err, errBoom)
					}
					return errBoom
				}, opts...)
				is(t, "Wait", g.Wait(), context.DeadlineExceeded)
				is(t, "Wait", g.Wait(), errBoom)
			})
		}
	}
}

func TestRetryBacksOffAndFreesItsWorker(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1), sched.WithErrorHandler(func(err error) {
			equal(t, "reported", err.Error(), "attempt 6")
		}))
		var starts []time.Time
		g.Go(0, func(context.Context) error {
			starts = append(starts, time.Now())
			return fmt.Errorf("attempt %d", len(starts))
		}, sched.Retry(6, 2*sec, 10*sec))
		g.Delay(sec/2, j.plain("other"))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "other@500ms")
		for i, most := range []time.Duration{2 * sec, 4 * sec, 8 * sec, 10 * sec, 10 * sec} {
			if pause := starts[i+1].Sub(starts[i]); pause < most/2 || pause > most {
				t.Errorf("pause %d is %v, want the upper half of %v", i+1, pause, most)
			}
		}
		st := g.Stats()
		equal(t, "failed and retried", [2]uint64{st.Failed, st.Retried}, [2]uint64{1, 5})
	})
}

func TestPermanentAndRetryAfter(t *testing.T) {
	is(t, "Permanent(nil)", sched.Permanent(nil), nil)
	is(t, "RetryAfter(nil)", sched.RetryAfter(nil, sec), nil)
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithErrorHandler(func(err error) { is(t, "reported", err, errBoom) }))
		retry := sched.Retry(2, sec, sec)
		g.Go(0, j.task("permanent", 0, fmt.Errorf("wrapped: %w", sched.Permanent(errBoom))), retry)
		g.Go(0, j.task("after", 0, sched.RetryAfter(errBoom, time.Minute)), retry)
		waiting := g.Go(0, j.task("canceled", 0, sched.RetryAfter(errBoom, time.Hour)), retry, sched.OnDone(j.outcome("done")))
		pass(sec)
		equal(t, "Cancel between attempts", waiting.Cancel(), true)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "permanent@0s", "after@0s", "after@1m0s", "canceled@0s", "done:context canceled; the last attempt failed: boom@1s")
	})
}

// A nosyError uses its group whenever it is looked into.
type nosyError struct{ g *sched.Group }

func (nosyError) Error() string   { return "nosy" }
func (e nosyError) Unwrap() error { e.g.Stats(); return nil }

func TestErrorsAreNotLookedIntoUnderTheLock(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	g, attempts := sched.New(ctx), 0
	g.Go(0, func(context.Context) error {
		if attempts++; attempts == 2 {
			cancel()
		}
		return nosyError{g}
	}, sched.Retry(2, 0, 0))
	is(t, "Wait", g.Wait(), context.Canceled)
	equal(t, "attempts", attempts, 2)
}

func TestTimeoutIsForEachAttempt(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		g.Go(sec, block, sched.Timeout(5*sec), sched.Retry(3, 0, 0), sched.OnDone(j.outcome("a")), sched.OnDone(j.outcome("b")))
		is(t, "Wait", g.Wait(), context.DeadlineExceeded)
		j.want(t, "a:context deadline exceeded@16s", "b:context deadline exceeded@16s")
	})
}

func TestJitterOnlyDelays(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, starts := sched.New(t.Context(), sched.WithWorkers(1)), map[time.Duration]bool{}
		for range 100 {
			g.Go(10*sec, func(context.Context) error {
				at := time.Since(j.start)
				starts[at] = true
				equal(t, "within the jitter", at >= 10*sec && at < 11*sec, true)
				return nil
			}, sched.Jitter(sec))
		}
		is(t, "Wait", g.Wait(), nil)
		equal(t, "spread out", len(starts) > 90, true)
	})
}
