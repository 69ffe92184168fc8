package sched_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

// An adder adds the one key of a test.
type adder func(d time.Duration, opts ...sched.TaskOption)

// eachQueue runs test on a WorkQueue and on Coalesce, whose rules on retries are the same.
// open makes the queue, which calls f.
func eachQueue(t *testing.T, test func(t *testing.T, j *journal, g *sched.Group, open func(f func(context.Context) error, opts ...sched.TaskOption) adder)) {
	for _, name := range []string{"WorkQueue", "Coalesce"} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, j *journal) {
				g, l := limited(t, sched.Limit{Running: 1}, ignoreErrors())
				defer g.Stop()
				test(t, j, g, func(f func(context.Context) error, all ...sched.TaskOption) adder {
					if name == "Coalesce" {
						return func(d time.Duration, opts ...sched.TaskOption) {
							g.Go(d, f, slices.Concat(all, opts, []sched.TaskOption{l.Coalesce("a")})...)
						}
					}
					q := sched.NewWorkQueue(g, func(ctx context.Context, _ string) error { return f(ctx) }, all...)
					return func(d time.Duration, opts ...sched.TaskOption) { q.Add("a", d, opts...) }
				})
			})
		})
	}
}

type opener = func(func(context.Context) error, ...sched.TaskOption) adder

var controllerRetry = sched.Retry(15, 5*time.Millisecond, time.Minute)

func TestKeyThatAddsItselfAndFailsBacksOff(t *testing.T) {
	for _, d := range []time.Duration{10 * time.Minute, 0} {
		eachQueue(t, func(t *testing.T, _ *journal, _ *sched.Group, open opener) {
			var add adder
			runs, heard := 0, 0
			add = open(func(ctx context.Context) error {
				info, _ := sched.InfoOf(ctx)
				equal(t, "failures in a row", info.Failures, runs)
				if runs++; runs < 100 {
					add(d)
				}
				return errBoom
			}, controllerRetry, sched.OnRetry(func(_ sched.Info, err error) { is(t, "OnRetry", err, errBoom); heard++ }))
			add(0)
			pass(time.Minute)
			if runs < 14 || runs > 15 || heard != runs {
				t.Errorf("%d runs in a minute, and %d heard of; want 14 or 15 of both", runs, heard)
			}
		})
	}
}

func TestChangesDuringAnOutageAreReconciledAfterIt(t *testing.T) {
	eachQueue(t, func(t *testing.T, j *journal, g *sched.Group, open opener) {
		reconciled := 0
		add := open(func(context.Context) error {
			if time.Since(j.start) < 5*sec {
				return errBoom
			}
			reconciled++
			return nil
		}, controllerRetry)
		for range 15 {
			add(0)
			pass(sec / 3)
		}
		is(t, "Wait", g.Wait(), nil)
		equal(t, "reconciled", reconciled, 1)
	})
}

func TestSuccessStartsThePausesAfresh(t *testing.T) {
	eachQueue(t, func(t *testing.T, _ *journal, g *sched.Group, open opener) {
		var add adder
		var failures []int
		add = open(func(ctx context.Context) error {
			info, _ := sched.InfoOf(ctx)
			if failures = append(failures, info.Failures); len(failures) == 3 {
				add(0)
			} else if len(failures) < 5 {
				return errBoom
			}
			return nil
		}, controllerRetry)
		add(0)
		is(t, "Wait", g.Wait(), nil)
		equal(t, "failures before each run", fmt.Sprint(failures), "[0 1 2 0 1]")
	})
}

func TestRetryAfterHoldsTheKey(t *testing.T) {
	eachQueue(t, func(t *testing.T, j *journal, _ *sched.Group, open opener) {
		add := open(j.task("run", sec, sched.RetryAfter(errBoom, time.Minute)), controllerRetry)
		for range 200 {
			add(0)
			pass(sec / 2)
		}
		j.want(t, "run@0s", "run@1m1s")
	})
}

func TestJoinedTaskOutlivesTheFirstContext(t *testing.T) {
	eachQueue(t, func(t *testing.T, j *journal, g *sched.Group, open opener) {
		add := open(func(ctx context.Context) error { j.outcome("run")(ctx.Err()); return nil })
		for _, second := range []string{"none", "same", "other"} {
			first, cancel := context.WithCancel(t.Context())
			add(time.Minute, sched.Context(first))
			add(time.Hour, map[string][]sched.TaskOption{"same": {sched.Context(first)}, "other": {sched.Context(t.Context())}}[second]...)
			cancel()
			is(t, "Wait", g.Wait(), nil)
		}
		j.want(t, "run:<nil>@1m0s", "run:<nil>@2m0s")
	})
}

func TestJoiningRaisesPriorityAndAttempts(t *testing.T) {
	eachQueue(t, func(t *testing.T, j *journal, g *sched.Group, open opener) {
		add := open(j.task("run", 0, errBoom))
		add(sec, sched.Retry(1, 0, 0))
		add(sec, sched.Retry(2, 0, 0))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "run@1s", "run@1s")
	})
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{}, sched.WithWorkers(1))
		g.Go(0, j.task("busy", sec, nil))
		pass(0)
		q := sched.NewWorkQueue(g, func(ctx context.Context, key string) error { return j.task(key, sec, nil)(ctx) })
		q.Add("first", 0, sched.Priority(1))
		q.Add("raised", 0)
		g.Go(0, j.task("coalesced", sec, nil), l.Coalesce("a"), sched.Priority(-1))
		q.Add("raised", 0, sched.Priority(3))
		q.Add("raised", 0, sched.Priority(-5))
		g.Go(0, fail, l.Coalesce("a"), sched.Priority(2))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "busy@0s", "raised@1s", "coalesced@2s", "first@3s")
	})
}

func TestJoinedRunOutlivesItsSeries(t *testing.T) {
	for _, end := range []func(*sched.Series){(*sched.Series).Stop, (*sched.Series).Pause} {
		inBubble(t, func(t *testing.T, j *journal) {
			g, l := limited(t, sched.Limit{})
			defer g.Stop()
			l.Hold("a", time.Minute)
			s := g.Repeat(sched.Every(sec), j.task("run", 0, nil), l.Coalesce("a"))
			pass(sec)
			g.Go(0, fail, l.Coalesce("a"))
			end(s)
			pass(time.Hour)
			j.want(t, "run@1m0s")
		})
	}
}

func TestWorkQueueRunsAKeyOnceForAllThatWaits(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithMaxPending(2))
		q := sched.NewWorkQueue(g, func(ctx context.Context, key string) error { return j.task(key, 10*sec, nil)(ctx) })
		q.Add("a", time.Hour)
		q.Add("a", 2*sec)
		q.Add("a", time.Minute)
		q.Add("removed", time.Minute)
		pass(3 * sec)
		equal(t, "Remove while it runs", q.Remove("a"), false)
		q.Add("a", 0) // The group is full, but the key has its room.
		equal(t, "Len", q.Len(), 2)
		equal(t, "Remove, twice", [2]bool{q.Remove("removed"), q.Remove("removed")}, [2]bool{true, false})
		pass(10 * sec)
		q.Add("a", time.Minute)
		is(t, "Shutdown", g.Shutdown(t.Context()), nil)
		q.Add("a", 0)
		j.want(t, "a@2s", "a@12s", "a@1m13s")
		st := g.Stats()
		equal(t, "done, coalesced, canceled and refused", [4]uint64{st.Done, st.Coalesced, st.Canceled, st.Refused}, [4]uint64{3, 2, 1, 1})
	})
}

func TestWorkQueueRetriesForEverAndSomebodyHears(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	for _, listener := range []string{"OnRetry", "handler", "slog"} {
		inBubble(t, func(t *testing.T, _ *journal) {
			heard, runs := map[string]int{}, 0
			var groupOpts []sched.Option
			opts := []sched.TaskOption{sched.Name("pods")}
			hear := func(who string, err error) {
				failed, _ := errors.AsType[*sched.KeyError[int]](err)
				equal(t, "error", *failed, sched.KeyError[int]{Key: 7, Err: errBoom})
				heard[who]++
			}
			if listener != "slog" {
				groupOpts = append(groupOpts, sched.WithErrorHandler(func(err error) { hear("handler", err) }))
			}
			if listener == "OnRetry" {
				opts = append(opts, sched.OnRetry(func(_ sched.Info, err error) { hear("OnRetry", err) }))
			}
			g := sched.New(t.Context(), groupOpts...)
			last := time.Now()
			q := sched.NewWorkQueue(g, func(context.Context, int) error {
				equal(t, "a pause is over 5 minutes", time.Since(last) > 5*time.Minute, false)
				if last, runs = time.Now(), runs+1; runs <= 100 {
					return errBoom
				}
				return nil
			}, opts...)
			q.Add(7, 0)
			is(t, "Wait", g.Wait(), nil)
			if n := strings.Count(logged.String(), `error="pods: 7: boom"`); n > 0 {
				heard["slog"] = n
			}
			equal(t, "heard", fmt.Sprint(heard), "map["+listener+":100]")
		})
	}
}

func TestLastFailureOfAKeyIsHeardAndStopsNoOtherKey(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		q := sched.NewWorkQueue(g, func(_ context.Context, key string) error {
			j.note(key)
			return map[string]error{"bad": sched.Permanent(errBoom)}[key]
		})
		q.Add("bad", 0)
		q.Add("good", sec)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "bad@0s", "good@1s")
		equal(t, "lines in the log", strings.Count(logged.String(), `error="bad: boom"`), 1)
	})
}

func TestRetryAfterHoldsAKeyAlsoAfterItsLastAttempt(t *testing.T) {
	eachQueue(t, func(t *testing.T, j *journal, _ *sched.Group, open opener) {
		add := open(j.task("run", 0, sched.RetryAfter(errBoom, time.Minute)), sched.Retry(1, sec, sec))
		for range 30 {
			add(0)
			pass(sec)
		}
		pass(time.Hour)
		add(0)
		pass(0)
		j.want(t, "run@0s", "run@1m0s", "run@1h0m30s")
	})
}

func TestRemoveDoesNotLiftTheHoldOfRetryAfter(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), ignoreErrors())
		defer g.Stop()
		q := sched.NewWorkQueue(g, func(_ context.Context, key string) error {
			j.note(key)
			return sched.RetryAfter(errBoom, time.Minute)
		})
		for range 5 {
			q.Add("a", 0)
			pass(sec)
			q.Remove("a")
		}
		q.Add("a", 0)
		pass(time.Minute)
		j.want(t, "a@0s", "a@1m0s")
	})
}

func TestWorkQueueObeysItsLimits(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, api := limited(t, sched.Limit{Every: sec})
		tenants := sched.NewLimiter[string](g, sched.Limit{Every: time.Minute})
		q := sched.NewWorkQueue(g, func(_ context.Context, key string) error { j.note(key); return nil }, api.Key(""))
		q.Add("a1", 0, tenants.Key("a"))
		q.Add("a2", 0, tenants.Key("a"))
		pass(0)
		q.Add("b", 0)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "a1@0s", "b@1s", "a2@1m0s")
	})
}

func TestAddDoesNotAllocate(t *testing.T) {
	g := sched.New(t.Context())
	defer g.Stop()
	var runs atomic.Int64
	q := sched.NewWorkQueue(g, func(context.Context, int) error { runs.Add(1); return nil })
	equal(t, "allocations for a key that waits", testing.AllocsPerRun(1000, func() { q.Add(1, time.Hour) }), 0)
	q.Remove(1)
	equal(t, "allocations for a key that runs", testing.AllocsPerRun(1000, func() {
		before := runs.Load()
		for q.Add(2, 0); runs.Load() == before; {
			runtime.Gosched()
		}
	}), 0)
}

func TestWorkQueueSeesEveryChangeFromManyGoroutines(t *testing.T) {
	const objects, changes = 20, 2000
	g := sched.New(t.Context(), sched.WithWorkers(4))
	var versions [objects]atomic.Int64
	var seen [objects]int64 // unguarded, so that the race detector checks that no key runs twice at once
	q := sched.NewWorkQueue(g, func(_ context.Context, key int) error { seen[key] = versions[key].Load(); return nil })
	var producers sync.WaitGroup
	for range 4 {
		producers.Go(func() {
			for i := range changes {
				versions[i%objects].Add(1)
				q.Add(i%objects, 0)
			}
		})
	}
	producers.Wait()
	is(t, "Wait", g.Wait(), nil)
	equal(t, "versions seen", slices.Min(seen[:]), 4*changes/objects)
}

// A burst of calls of Add is noted, and carried out later. None of that may show.
func TestBurstOfAddsIsLikeSingleOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1), ignoreErrors())
		var q *sched.WorkQueue[string]
		q = sched.NewWorkQueue(g, func(ctx context.Context, key string) error {
			if info, _ := sched.InfoOf(ctx); key == "fails" && info.Failures == 0 {
				q.Add("sentinel", 0)
				q.Add(key, 0)
				return j.task(key, 0, sched.RetryAfter(errBoom, time.Minute))(ctx)
			}
			return j.task(key, sec, nil)(ctx)
		})
		add := func(d time.Duration, keys ...string) {
			for _, key := range keys {
				q.Add(key, d)
			}
		}
		g.Go(0, j.task("busy", sec, nil))
		add(time.Hour, "late", "later")
		add(0, "a", "b", "a", "b")
		add(10*sec, "late")
		pass(20 * sec)
		add(0, "fails")
		pass(2 * time.Minute)
		add(sec, "c", "d")
		equal(t, "Len", q.Len(), 3)
		add(sec, "c", "e")
		equal(t, "pending", g.Stats().Pending, 4)
		add(sec, "c", "f")
		g.Stop()
		j.want(t, "busy@0s", "a@1s", "b@2s", "late@10s", "fails@20s", "sentinel@20s", "fails@1m20s")
		equal(t, "canceled and coalesced", [2]uint64{g.Stats().Canceled, g.Stats().Coalesced}, [2]uint64{6, 5})
	})
}

func TestChangeDuringAFailingRunWaitsOutThePauseBehindABacklog(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g := sched.New(t.Context(), ignoreErrors())
		defer g.Stop()
		var runs atomic.Int64
		var q *sched.WorkQueue[int]
		q = sched.NewWorkQueue(g, func(_ context.Context, key int) error {
			if key == 0 && runs.Add(1) < 100 {
				q.Add(1, sec)
				q.Add(0, sec)
				return errBoom
			}
			return nil
		}, sched.Retry(9, time.Hour, time.Hour))
		q.Add(0, 0)
		pass(time.Minute)
		equal(t, "runs", runs.Load(), 1)
	})
}

func TestAddsSurviveTheEndOfTheTaskBeforeThem(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		q := sched.NewWorkQueue(g, func(_ context.Context, key string) error { j.note(key); return nil })
		ctx, cancel := context.WithCancel(t.Context())
		q.Add("canceled", sec, sched.Context(ctx))
		q.Add("a", sec)
		cancel()
		pass(time.Minute)
		j.want(t, "a@1s")

		g.Go(0, func(context.Context) error {
			q.Add("dropped", sec)
			q.Add("dropped too", sec)
			return errBoom
		})
		pass(time.Minute)
		equal(t, "canceled and refused", [2]uint64{g.Stats().Canceled, g.Stats().Refused}, [2]uint64{3, 0})
	})
}

func TestBurstOfAddsKeepsItsPlaceAheadOfALaterDeadline(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		q := sched.NewWorkQueue(g, func(ctx context.Context, key string) error { return j.task(key, sec, nil)(ctx) })
		g.Go(0, j.task("busy", 10*sec, nil))
		g.Go(sec, j.task("later", sec, nil))
		q.Add("a", 0)
		q.Add("b", 0)
		pass(time.Minute)
		j.want(t, "busy@0s", "a@10s", "b@11s", "later@12s")
	})
}
