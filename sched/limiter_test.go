package sched_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/tocklib/tock/internal/leaktest"
	"github.com/tocklib/tock/sched"
)

func limited(t *testing.T, limit sched.Limit, opts ...sched.Option) (*sched.Group, *sched.Limiter[string]) {
	g := sched.New(t.Context(), opts...)
	return g, sched.NewLimiter[string](g, limit)
}

func ignoreErrors() sched.Option { return sched.WithErrorHandler(func(error) {}) }

func TestLimitsOfOneKey(t *testing.T) {
	const forever = time.Duration(math.MaxInt64)
	for _, test := range []struct {
		name   string
		limit  sched.Limit
		length time.Duration
		want   []int // the seconds at which five tasks start
	}{
		{"no bound", sched.Limit{}, 3 * sec, []int{0, 0, 0, 0, 0}},
		{"Burst alone", sched.Limit{Burst: 2}, 3 * sec, []int{0, 0, 0, 0, 0}},
		{"Running", sched.Limit{Running: 2}, 3 * sec, []int{0, 0, 3, 3, 6}},
		{"Every", sched.Limit{Every: 2 * sec}, 3 * sec, []int{0, 2, 4, 6, 8}},
		{"Every counts from the start", sched.Limit{Every: 100 * sec}, sec, []int{0, 100, 200, 300, 400}},
		{"Burst", sched.Limit{Every: 2 * sec, Burst: 3}, 0, []int{0, 0, 0, 2, 4}},
		{"Running is tighter", sched.Limit{Running: 1, Every: 2 * sec}, 3 * sec, []int{0, 3, 6, 9, 12}},
		{"each is tighter in turn", sched.Limit{Running: 1, Every: 4 * sec, Burst: 3}, sec, []int{0, 1, 2, 4, 8}},
		{"never earned back", sched.Limit{Every: forever, Burst: 3}, 0, []int{0, 0, 0}},
		{"vast burst", sched.Limit{Every: forever, Burst: math.MaxInt, Running: math.MaxInt}, 0, []int{0, 0, 0, 0, 0}},
	} {
		t.Run(test.name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, j *journal) {
				g, l := limited(t, test.limit)
				var want []string
				for _, key := range []string{"a", "b"} {
					for i := range 5 {
						g.Go(0, j.task(fmt.Sprint(key, i), test.length, nil), l.Key(key))
					}
					for i, at := range test.want {
						want = append(want, fmt.Sprint(key, i, "@", time.Duration(at)*sec))
					}
				}
				pass(time.Hour)
				g.Stop()
				j.want(t, want...)
			})
		})
	}
}

func TestIntervalCountsFromALateStart(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: 10 * sec}, sched.WithWorkers(1))
		g.Go(0, j.task("other", 25*sec, nil))
		for range 3 {
			g.Go(sec, j.task("a", 0, nil), l.Key("a"))
		}
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "other@0s", "a@25s", "a@35s", "a@45s")
	})
}

func TestIntervalOutlastsAnIdleGroup(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: time.Hour})
		for range 2 {
			g.Go(0, j.task("a", 0, nil), l.Key("a"))
			j.outcome("wait")(g.Wait())
			pass(time.Hour - 1)
		}
		j.want(t, "a@0s", "wait:<nil>@0s", "a@1h0m0s", "wait:<nil>@1h0m0s")
	})
}

// A start lies between the call of Go and the task's first reading of the clock, so
// no noise can make the nth start of a key seem too soon after that call.
func TestLimitsHoldOnTheRealClock(t *testing.T) {
	const keys, each, every = 50, 20, time.Millisecond
	g := sched.New(t.Context(), sched.WithWorkers(8))
	l := sched.NewLimiter[int](g, sched.Limit{Running: 1, Every: every})
	var started [keys]int // unguarded, so that the race detector checks Running too
	var producers sync.WaitGroup
	for key := range keys {
		producers.Go(func() {
			began := time.Now()
			for n := range each {
				g.Go(0, func(context.Context) error {
					equal(t, "too soon", time.Since(began) < time.Duration(n)*every, false)
					equal(t, "place in the order", started[key], n)
					started[key]++
					return nil
				}, l.Key(key))
			}
		})
	}
	producers.Wait()
	is(t, "Wait", g.Wait(), nil)
	equal(t, "done", g.Stats().Done, keys*each)
}

func TestTasksOfAKeyStartInOrderOfDeadline(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: sec}, sched.WithWorkers(1))
		g.Go(0, j.task("other", 10*sec, nil)) // What follows comes due with no worker to see it.
		g.Go(3*sec, j.task("third", 0, nil), l.Key("a"))
		g.GoAt(j.start.Add(2*sec), j.task("second", 0, nil), l.Key("a"))
		moved := g.Go(sec/2, j.task("fifth", 0, nil), l.Key("a"))
		g.Go(sec, j.task("first", 0, nil), l.Key("a"))
		pass(4 * sec)
		g.Go(0, j.task("fourth", 0, nil), l.Key("a"))
		moved.Reset(sec)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "other@0s", "first@10s", "second@11s", "third@12s", "fourth@13s", "fifth@14s")
	})
}

func TestFloodOnOneKeyDelaysNoOther(t *testing.T) {
	for _, limit := range []sched.Limit{{}, {Running: 1}, {Running: 100}, {Every: 1, Burst: 1000}} {
		for _, delay := range []time.Duration{0, sec} {
			for _, workers := range []int{1, 3} {
				t.Run(fmt.Sprint(limit, delay, workers), func(t *testing.T) {
					inBubble(t, func(t *testing.T, _ *journal) { testFlood(t, limit, delay, workers) })
				})
			}
		}
	}
}

func testFlood(t *testing.T, limit sched.Limit, delay time.Duration, workers int) {
	g, l := limited(t, limit, sched.WithWorkers(workers))
	var flooded atomic.Int64
	for range 500 {
		g.Go(delay, func(context.Context) error {
			flooded.Add(1)
			time.Sleep(sec)
			return nil
		}, l.Key("flood"))
	}
	probe := func(d time.Duration, opts ...sched.TaskOption) {
		due := time.Now().Add(d)
		g.Go(d, func(context.Context) error {
			if late := time.Since(due); late > 2*sec { // a task that runs, and one whose turn it is
				t.Errorf("started %v late, after %d of the flood", late, flooded.Load())
			}
			return nil
		}, opts...)
	}
	probe(delay, l.Key("at the same time"))
	probe(delay)
	pass(20*sec + sec/2)
	probe(0, l.Key("later"))
	probe(0)
	is(t, "Wait", g.Wait(), nil)
	equal(t, "tasks of the flood", flooded.Load(), 500)
}

func TestKeysTakeTurns(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g, l := limited(t, sched.Limit{}, sched.WithWorkers(1))
		g.Delay(0, func() { time.Sleep(sec) })
		order := ""
		for _, key := range "aaaabbbcc" {
			g.Go(0, func(context.Context) error { order += string(key); return nil }, l.Key(string(key)))
		}
		is(t, "Wait", g.Wait(), nil)
		equal(t, "order", order, "abcabcaba")
	})
}

func TestHeldTaskIsPending(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: time.Minute}, sched.WithMaxPending(4), sched.WithWorkers(1))
		g.Go(0, j.task("first", 0, nil), l.Key("a"))
		pass(0)
		canceled := g.Go(0, j.task("canceled", 0, nil), l.Key("a"))
		g.Go(0, j.task("second", 0, nil), l.Key("a"))
		g.Go(sec, j.task("third", 0, nil), l.Key("a"))
		g.Go(time.Hour, j.task("not due", 0, nil), l.Key("a"))
		pass(sec)
		st := g.Stats()
		equal(t, "pending, held and running", [3]int{st.Pending, st.Held, st.Running}, [3]int{4, 3, 0})
		_, err := g.TrySubmit(0, succeed)
		is(t, "TrySubmit", err, sched.ErrFull)

		equal(t, "Cancel", canceled.Cancel(), true)
		g.Go(0, j.task("no key", 0, nil))
		j.outcome("shutdown")(g.Shutdown(t.Context()))
		j.want(t, "first@0s", "no key@1s", "second@1m0s", "third@2m0s", "not due@1h0m0s", "shutdown:<nil>@1h0m0s")
		equal(t, "held at the end", g.Stats().Held, 0)
	})
}

func TestRetriesAndSeriesObeyTheLimit(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: 10 * sec}, ignoreErrors())
		g.Go(0, j.task("retry", 0, errBoom), l.Key("a"), sched.Retry(3, 0, 0))
		s := g.Repeat(sched.Every(3*sec), j.task("series", 0, nil), l.Key("b"))
		pass(25 * sec)
		equal(t, "skipped while a run was held", s.Status().Skipped, 4)
		s.Stop()
		j.outcome("wait")(g.Wait())
		j.want(t, "retry@0s", "retry@10s", "retry@20s", "series@3s", "series@13s", "series@23s", "wait:<nil>@25s")
	})
}

func TestEveryEndOfAnAttemptFreesItsPlace(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Running: 1}, ignoreErrors(), sched.WithRecover())
		aborted := g.Go(0, block, l.Key("a"))
		g.Go(0, func(context.Context) error { panic(errBoom) }, l.Key("a"))
		g.Go(0, func(context.Context) error { runtime.Goexit(); return nil }, l.Key("a"))
		g.Go(0, block, l.Key("a"), sched.Timeout(sec))
		g.Go(0, fail, l.Key("a"), sched.Retry(2, time.Hour, time.Hour))
		g.Go(0, j.task("last", 0, nil), l.Key("a"))
		pass(sec)
		aborted.Abort()
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "last@2s")
	})
}

func TestChangeOfLimitAppliesToHeldTasks(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: 10 * sec})
		for range 6 {
			g.Go(0, j.task("a", time.Hour, nil), l.Key("a"))
		}
		pass(5 * sec)
		l.SetLimit("a", sched.Limit{Every: 20 * sec})
		pass(20 * sec)
		l.SetLimit("a", sched.Limit{Running: 2})
		pass(time.Minute)
		l.SetLimit("a", sched.Limit{Running: 4})
		pass(sec)
		l.ClearLimit("a")
		l.ClearLimit("never seen")
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "a@0s", "a@20s", "a@1m25s", "a@1m25s", "a@1m35s", "a@1m45s")
	})
}

func TestSettingTheSameLimitEarnsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		limit := sched.Limit{Every: 10 * sec, Burst: 2}
		g, l := limited(t, limit)
		for range 4 {
			g.Go(0, j.task("a", 0, nil), l.Key("a"))
		}
		for range 10 {
			pass(3 * sec)
			l.SetLimit("a", limit)
			l.ClearLimit("a")
		}
		j.want(t, "a@0s", "a@0s", "a@10s", "a@20s")
	})
}

func TestHold(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Running: 1})
		g.Go(0, func(context.Context) error {
			time.Sleep(sec)
			l.Hold("a", time.Minute)
			l.Hold("a", sec) // does not shorten it
			l.Hold("a", -sec)
			l.ClearLimit("a")
			return nil
		}, l.Key("a"))
		g.Go(0, j.task("behind", 0, nil), l.Key("a"))
		g.Go(2*sec, j.task("other", 0, nil), l.Key("b"))
		is(t, "Wait", g.Wait(), nil)

		l.Hold("idle", time.Hour)
		l.Hold("for ever", math.MaxInt64)
		j.outcome("wait")(g.Wait())
		pass(time.Minute)
		g.Go(0, j.task("idle", 0, nil), l.Key("idle"))
		g.Go(0, j.task("for ever", 0, nil), l.Key("for ever"))
		pass(1000 * time.Hour)
		g.Stop()
		j.want(t, "other@2s", "behind@1m1s", "wait:<nil>@1m1s", "idle@1h1m1s")
	})
}

func TestHoldStopsATaskThatWaitsForAWorker(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{}, sched.WithWorkers(1))
		g.Delay(0, func() { time.Sleep(2 * sec) })
		g.Go(0, j.task("a", 0, nil), l.Key("a"))
		pass(sec)
		l.Hold("a", 5*sec)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "a@6s")
	})
}

func TestCoalesceKeepsOneTaskAtTheEarlierDeadline(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Running: 1}, sched.WithMaxPending(1))
		add := func(name string, d time.Duration) sched.Task {
			return g.Go(d, j.task(name, 10*sec, nil), l.Coalesce("a"), sched.OnDone(func(err error) {
				if err != nil {
					is(t, name, err, sched.ErrCoalesced)
					j.note(name + " coalesced")
				}
			}))
		}
		kept := add("kept", 5*sec)
		equal(t, "task of a later one", add("later", time.Hour), kept)
		equal(t, "task of an earlier one", add("earlier", 2*sec), kept)
		pass(3 * sec)
		second := add("while it runs", 0)
		equal(t, "same task while it runs", second == kept, false)
		task, err := g.Submit(t.Context(), 0, fail, l.Coalesce("a")) // The group is full.
		is(t, "Submit", err, nil)
		equal(t, "task of Submit", task, second)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "later coalesced@0s", "earlier coalesced@0s", "kept@2s", "while it runs@12s")
		st := g.Stats()
		equal(t, "done, coalesced, canceled and refused", [4]uint64{st.Done, st.Coalesced, st.Canceled, st.Refused}, [4]uint64{2, 3, 0, 0})
	})
}

func TestCoalesceAcrossKindsOfTask(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{})
		g.Go(time.Hour, j.task("by Key", 0, nil), l.Key("a"))
		g.Go(sec, fail, l.Coalesce("a"))

		g.GoAt(j.start.Add(time.Hour), j.task("by the wall clock", 0, nil), l.Coalesce("b"))
		g.Go(3*sec, fail, l.Coalesce("b"))
		g.GoAt(j.start.Add(2*sec), fail, l.Coalesce("b"))

		g.Go(time.Hour, fail, l.Coalesce("c")).Cancel()
		g.Go(sec, j.task("after Cancel", 0, nil), l.Coalesce("c"))

		ctx, cancel := context.WithCancel(t.Context())
		g.Go(time.Hour, fail, l.Coalesce("d"), sched.Context(ctx))
		cancel()
		g.Go(sec, j.task("after its context ended", 0, nil), l.Coalesce("d"))

		go func() { _ = g.Shutdown(t.Context()) }() // Wait returns the same.
		pass(0)
		is(t, "Coalesce during Shutdown", g.Go(0, fail, l.Coalesce("a")).Refused(), sched.ErrStopped)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "by Key@1s", "by the wall clock@2s", "after Cancel@1s", "after its context ended@1s")
	})
}

func TestRetryIsCoalescedToo(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Running: 1}, ignoreErrors())
		retry := sched.Retry(2, 0, 0)
		g.Go(0, j.task("yields", 2*sec, sched.RetryAfter(errBoom, 5*sec)), l.Coalesce("a"), retry, sched.OnDone(func(err error) {
			is(t, "outcome", err, sched.ErrCoalesced)
			is(t, "outcome", err, errBoom)
		}))
		g.Go(0, j.task("held", 0, sched.RetryAfter(errBoom, time.Hour)), l.Coalesce("b"), retry)
		pass(sec)
		g.Go(time.Hour, j.task("newer", 0, nil), l.Coalesce("a"))
		g.Go(sec, fail, l.Coalesce("b"))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "yields@0s", "newer@7s", "held@0s", "held@1h0m0s", "held@2h0m0s")
	})
}

func TestRunsOfASeriesAreCoalesced(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: time.Minute})
		s := g.Repeat(sched.Every(7*sec), j.task("run", 0, nil), l.Coalesce("a"), sched.OnOverlap(sched.Allow))
		pass(66 * sec)
		equal(t, "held", g.Stats().Held, 1)
		equal(t, "skipped", s.Status().Skipped, 7)
		pass(2 * sec)
		g.Stop()
		j.want(t, "run@7s", "run@1m7s")
	})
}

func TestWorkQueueSeesEveryChangeOnTheRealClock(t *testing.T) {
	const objects, changes = 20, 2000
	g := sched.New(t.Context(), sched.WithWorkers(4))
	l := sched.NewLimiter[int](g, sched.Limit{Running: 1})
	var versions [objects]atomic.Int64
	var seen [objects]int64 // unguarded, so that the race detector checks Running too
	var producers sync.WaitGroup
	for range 4 {
		producers.Go(func() {
			for i := range changes {
				key := i % objects
				versions[key].Add(1)
				g.Go(0, func(context.Context) error { seen[key] = versions[key].Load(); return nil }, l.Coalesce(key))
			}
		})
	}
	producers.Wait()
	is(t, "Wait", g.Wait(), nil)
	equal(t, "versions seen", slices.Min(seen[:]), 4*changes/objects)
	st := g.Stats()
	equal(t, "done and coalesced", st.Done+st.Coalesced, 4*changes)
}

func TestHeldTasksAreSmallAndIdleKeysAreFreed(t *testing.T) {
	const keys = 20_000
	for _, limit := range []sched.Limit{{Running: 1}, {Every: time.Minute}, {Every: 20 * sec, Burst: 3}} {
		inBubble(t, func(t *testing.T, _ *journal) {
			goroutines, before := leaktest.Now(), liveHeap()
			g := sched.New(t.Context(), sched.WithWorkers(1))
			l := sched.NewLimiter[int](g, limit)
			for key := range keys {
				l.Hold(key, sec)
				g.Go(0, succeed, l.Key(key))
				g.Go(0, succeed, l.Key(key))
			}
			if used := liveHeap() - before; used > 600*keys {
				t.Errorf("%v: %d bytes for a key with two tasks", limit, used/keys)
			}
			goroutines.Check(t)
			l.SetLimit(-1, limit) // One key survives.
			is(t, "Wait", g.Wait(), nil)
			pass(time.Duration(max(limit.Burst, 1))*limit.Every + sec/10)
			if kept := liveHeap() - before; kept > 300<<10 {
				t.Errorf("%v: %d bytes are kept for idle keys", limit, kept)
			}
			runtime.KeepAlive(l)
		})
	}
}

func TestCoalescingDoesNotAllocate(t *testing.T) {
	g, l := limited(t, sched.Limit{})
	defer g.Stop()
	opts := []sched.TaskOption{l.Coalesce("a"), sched.Retry(3, sec, sec)}
	equal(t, "allocations", testing.AllocsPerRun(1000, func() { g.Go(time.Hour, succeed, opts...) }), 0)
}

func TestKeyOnHoldKeepsNoGroupAlive(t *testing.T) {
	awaitCollected(t, func() weak.Pointer[sched.Group] {
		g, l := limited(t, sched.Limit{Every: time.Hour})
		l.Hold("a", 24*time.Hour)
		g.Go(0, succeed, l.Key("b"))
		is(t, "Wait", g.Wait(), nil)
		return weak.Make(g)
	}())
}

func TestKeysAreToldApartWhileTheTableGrowsAndShrinks(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g := sched.New(t.Context())
		defer g.Stop()
		l := sched.NewLimiter[int](g, sched.Limit{})
		tasks := map[int]sched.Task{}
		for round := range 3 {
			for key := range 20_000 {
				task := g.Go(time.Hour, succeed, l.Coalesce(key))
				if old, ok := tasks[key]; ok != (task == old) {
					t.Fatalf("round %d: key %d had a task: %v; got the same: %v", round, key, ok, task == old)
				}
				tasks[key] = task
			}
			equal(t, "pending", g.Stats().Pending, len(tasks))
			for key, task := range tasks {
				if key%100 != round {
					task.Cancel()
					delete(tasks, key)
				}
			}
		}
	})
}

func TestMisuseOfALimiterPanics(t *testing.T) {
	g, l := limited(t, sched.Limit{})
	other := sched.New(t.Context())
	panics(t, "negative Limit.Running", func() { sched.NewLimiter[int](g, sched.Limit{Running: -1}) })
	panics(t, "negative Limit.Every", func() { sched.NewLimiter[int](g, sched.Limit{Every: -1}) })
	panics(t, "negative Limit.Burst", func() { l.SetLimit("a", sched.Limit{Burst: -1}) })
	panics(t, "needs a Group", func() { sched.NewLimiter[int](nil, sched.Limit{}) })
	panics(t, "uninitialized Limiter", func() { new(sched.Limiter[int]).Hold(1, sec) })
	panics(t, "uninitialized Limiter", func() { g.Go(0, succeed, new(sched.Limiter[int]).Key(1)) })
	panics(t, "another Group", func() { other.Go(0, succeed, l.Key("a")) })
	panics(t, "another Group", func() { other.Repeat(sched.Every(sec), succeed, l.Coalesce("a")) })
	panics(t, "only one key of each", func() { g.Go(0, succeed, l.Key("a"), l.Cost("b", 2)) })
	panics(t, "negative cost", func() { l.Cost("a", -1) })
	panics(t, "non-positive limit", func() { l.SetMaxPending(0) })
	panics(t, "nil or uninitialized Limiter", func() { (*sched.Limiter[int])(nil).SetMaxPending(1) })
	var nine []sched.TaskOption
	for range 9 {
		nine = append(nine, sched.NewLimiter[int](g, sched.Limit{}).Key(0))
	}
	g.Go(0, succeed, nine[:8]...)
	panics(t, "at most eight keys", func() { g.Go(0, succeed, nine...) })
	panics(t, "coalesce on only one", func() { g.Go(0, succeed, l.Coalesce("a"), sched.NewLimiter[int](g, sched.Limit{}).Coalesce(0)) })
	panics(t, "nil function", func() { g.Go(0, nil, l.Coalesce("a")) })
	panics(t, "not equal to itself", func() { sched.NewLimiter[float64](g, sched.Limit{}).Hold(math.NaN(), sec) })
	func() {
		defer func() { equal(t, "a slice as a key panics", recover() != nil, true) }()
		g.Go(0, succeed, sched.NewLimiter[any](g, sched.Limit{}).Key([]int{1}))
	}()
	g.Go(0, succeed, l.Key("a"))
	is(t, "Wait after all that", g.Wait(), nil)
}
