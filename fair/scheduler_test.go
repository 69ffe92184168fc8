package fair_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tocklib/tock/fair"
)

var errTest = errors.New("test error")

func TestNoMoreTasksComputeThanSlots(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy fair.Option) {
		simulate(t, func(t *testing.T, s *sim) {
			var computing atomic.Int32
			for range 10 {
				s.start(s, repeat(func(ctx context.Context) error {
					if n := computing.Add(1); n > 3 && ctx.Err() == nil {
						t.Errorf("%d tasks compute at once", n)
					}
					time.Sleep(step)
					computing.Add(-1)
					return fair.Yield(ctx)
				}))
			}
			time.Sleep(30*ms + step/2)
			synctest.Wait()
			if n := computing.Load(); n != 3 {
				t.Errorf("%d tasks compute, want 3", n)
			}
		}, policy, fair.WithSlots(3))
	})
}

func TestCanceledQueuedTaskNeverRuns(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy fair.Option) {
		simulate(t, func(t *testing.T, s *sim) {
			s.start(s, forever)
			ctx, cancel := context.WithTimeout(s.ctx, 5*ms)
			defer cancel()
			start := time.Now()
			for range 2 { // queued, then ended beforehand
				err := s.Do(ctx, func(context.Context) error { t.Error("it ran"); return nil })
				if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 5*ms {
					t.Errorf("Do returned %v after %v", err, time.Since(start))
				}
			}
			if st := s.Stats(); st.Canceled != 2 || st.Pending != 0 {
				t.Errorf("%d canceled and %d pending, want 2 and 0", st.Canceled, st.Pending)
			}
		}, policy, fair.WithSlots(1), fair.WithSlice(time.Hour))
	})
}

func TestCanceledTaskUnwindsAtOnce(t *testing.T) {
	for name, body := range map[string]func(context.Context) error{
		"Yield":         forever,
		"Sleep":         func(ctx context.Context) error { return fair.Sleep(ctx, time.Minute) },
		"endless Sleep": func(ctx context.Context) error { return fair.Sleep(ctx, math.MaxInt64) },
		"Wait": func(ctx context.Context) error {
			return fair.Wait(ctx, func() error { <-ctx.Done(); return ctx.Err() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				ctx, cancel := context.WithTimeout(s.ctx, 15*ms)
				defer cancel()
				start := time.Now()
				err := s.Do(ctx, func(ctx context.Context) error {
					for range 50 {
						s.start(s, forever)
					}
					return body(ctx)
				})
				if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 15*ms {
					t.Errorf("Do returned %v after %v", err, time.Since(start))
				}
			}, fair.WithSlots(1), fair.WithPolicy(fair.FIFO))
		})
	}
}

func TestTaskQueuesAgainAfterAnInnerContextEnds(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.start(s, func(ctx context.Context) error {
			inner, cancel := context.WithTimeout(ctx, 3*ms)
			defer cancel()
			start := time.Now()
			if err := forever(inner); err == nil || time.Since(start) != 3*ms {
				t.Errorf("the inner work returned %v after %v", err, time.Since(start))
			}
			if err := fair.Yield(ctx); err != nil || time.Since(start) != 4*ms {
				t.Errorf("Yield returned %v at %v, want the end of the other's slice", err, time.Since(start))
			}
			return nil
		})
		s.start(s, forever)
		time.Sleep(10 * ms)
	}, fair.WithSlots(1))
}

func TestQueueLimitIsPerClass(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		class := s.NewClass("", 1)
		for range 3 {
			s.start(class, forever)
		}
		time.Sleep(20 * ms) // all have started; two are between turns
		err := class.Do(s.ctx, func(context.Context) error { t.Error("it ran"); return nil })
		if !errors.Is(err, fair.ErrFull) || class.Stats().Refused != 1 {
			t.Errorf("Do returned %v, with %d refused", err, class.Stats().Refused)
		}
		if err := s.Do(s.ctx, nothing); err != nil {
			t.Errorf("another class got %v", err)
		}
	}, fair.WithSlots(1), fair.WithMaxQueued(2))
}

func TestPanicAndGoexitLoseNoSlot(t *testing.T) {
	for name, end := range map[string]func(){"panic": func() { panic(errTest) }, "Goexit": runtime.Goexit} {
		for where, call := range map[string]func(context.Context, func() error) error{
			"task": func(_ context.Context, f func() error) error { return f() },
			"Wait": fair.Wait,
		} {
			t.Run(name+" in "+where, func(t *testing.T) {
				simulate(t, func(t *testing.T, s *sim) {
					s.wg.Go(func() {
						defer func() {
							if r := recover(); (r != nil) != (name == "panic") {
								t.Errorf("recovered %v", r)
							}
						}()
						_ = s.Do(s.ctx, func(ctx context.Context) error {
							s.start(s, nothing)
							return call(ctx, func() error { end(); return nil })
						})
						t.Error("Do returned")
					})
					s.wg.Wait()
					if st := s.Stats(); st.Failed != 1 || st.Done != 1 || st.Stalls != 0 {
						t.Errorf("%d failed, %d done, %d stalls", st.Failed, st.Done, st.Stalls)
					}
				}, fair.WithSlots(1))
			})
		}
	}
}

func TestCallsPassThrough(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		passes := func(where string, ctx context.Context) {
			start := time.Now()
			for range 1000 {
				if err := fair.Yield(ctx); err != nil {
					t.Errorf("%s: Yield returned %v", where, err)
				}
			}
			if err := fair.Wait(ctx, func() error { return errTest }); !errors.Is(err, errTest) {
				t.Errorf("%s: Wait returned %v", where, err)
			}
			if err := fair.Sleep(ctx, ms); err != nil || time.Since(start) != ms {
				t.Errorf("%s: Sleep returned %v, and all took %v", where, err, time.Since(start))
			}
		}
		var finished context.Context
		_ = s.Do(s.ctx, func(ctx context.Context) error { finished = ctx; return nil })
		s.start(s, func(ctx context.Context) error {
			return fair.Wait(ctx, func() error {
				time.Sleep(ms)
				passes("inside Wait", ctx)
				return nil
			})
		})
		s.start(s, forever)
		passes("outside a task", s.ctx)
		passes("after Do", finished)
		time.Sleep(ms)
	}, fair.WithSlots(1), fair.WithSlice(time.Hour))
}

func TestNestedDoIsPartOfItsTask(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		other := fair.New()
		err := s.Do(s.ctx, func(ctx context.Context) error {
			return s.NewClass("", 1).Do(ctx, func(ctx context.Context) error {
				return other.Do(ctx, func(context.Context) error { return errTest })
			})
		})
		if st := s.Stats(); !errors.Is(err, errTest) || st.Failed != 1 || st.Stalls != 0 || other.Stats().Failed != 0 {
			t.Errorf("Do returned %v, with %d failed and %d stalls", err, st.Failed, st.Stalls)
		}
	}, fair.WithSlots(1))
}

func TestDoWithTheContextOfAFinishedTaskIsANewTask(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		var finished context.Context
		_ = s.Do(s.ctx, func(ctx context.Context) error { finished = ctx; return nil })
		if err := s.Do(finished, nothing); err != nil || s.Stats().Done != 2 {
			t.Errorf("Do returned %v, with %d done", err, s.Stats().Done)
		}
	})
}

func TestDoInsideWaitIsANewTask(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		start := time.Now()
		s.start(s, func(ctx context.Context) error {
			return fair.Wait(ctx, func() error {
				var children sync.WaitGroup
				for range 4 {
					children.Go(func() {
						_ = s.Do(ctx, func(ctx context.Context) error { return compute(ctx, 10*ms) })
					})
				}
				children.Wait()
				return nil
			})
		})
		s.wg.Wait()
		if took, done := time.Since(start), s.Stats().Done; took != 40*ms || done != 5 {
			t.Errorf("%d tasks took %v, want 5 and 40ms", done, took)
		}
	}, fair.WithSlots(1))
}

func TestChildrenShareTheTasksSlot(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		var child, other meter
		s.start(s, func(ctx context.Context) error {
			s.wg.Go(func() { _ = child.hog(ctx) })
			return forever(ctx)
		})
		s.start(s, other.hog)
		time.Sleep(200 * ms)
		s.stop()
		wantShare(t, &child, &other, 50, 3)
	}, fair.WithSlots(1))
}

func TestChildInWaitFreesTheTasksSlot(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.start(s, func(ctx context.Context) error {
			s.wg.Go(func() { _ = fair.Sleep(ctx, 10*ms) })
			return forever(ctx)
		})
		s.start(s, forever)
		time.Sleep(9 * ms)
		if st := s.Stats(); st.Running != 1 || st.Waiting != 1 {
			t.Errorf("while the child sleeps, %d run and %d wait", st.Running, st.Waiting)
		}
		time.Sleep(20*ms + step/2)
		if st := s.Stats(); st.Running != 1 || st.Pending != 1 {
			t.Errorf("after that, %d run and %d are queued", st.Running, st.Pending)
		}
	}, fair.WithSlots(1), fair.WithPolicy(fair.FIFO))
}

func TestChildOutlivesItsQueuedTask(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		childDone := make(chan error)
		s.start(s, func(ctx context.Context) error {
			go func() { childDone <- compute(ctx, 3*ms) }()
			time.Sleep(2500 * us) // the child has given up the slot by then
			return nil
		})
		s.start(s, forever)
		if err := <-childDone; err != nil {
			t.Error(err)
		}
	}, fair.WithSlots(1))
}

func TestYieldTakesTurnsOnAFrozenClock(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy fair.Option) {
		simulate(t, func(t *testing.T, s *sim) {
			var ran atomic.Bool
			err := s.Do(s.ctx, func(ctx context.Context) error {
				s.start(s, func(context.Context) error { ran.Store(true); return nil })
				for range 100_000 {
					_ = fair.Yield(ctx)
				}
				if !ran.Load() {
					return errors.New("the other task never ran")
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		}, policy, fair.WithSlots(1))
	})
}

func TestSchedulerFromOutsideABubbleWorksInside(t *testing.T) {
	s := fair.New(fair.WithSlots(1))
	nap := func(d time.Duration) func(context.Context) error {
		return func(ctx context.Context) error { return fair.Sleep(ctx, d) }
	}
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			if err := s.Do(t.Context(), nap(time.Hour)); err != nil || s.Stats().Load < 0 {
				t.Errorf("Do returned %v, with a load of %v", err, s.Stats().Load)
			}
		})
		if err := s.Do(t.Context(), nap(us)); err != nil {
			t.Error(err)
		}
	}
}

func TestSchedulerFromOneBubbleWorksInTheNext(t *testing.T) {
	shared := sync.OnceValue(func() *fair.Scheduler { return fair.New(fair.WithSlots(1)) })
	for _, block := range []time.Duration{us, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s, start := shared(), time.Now()
			var wg sync.WaitGroup
			wg.Go(func() { _ = s.Do(t.Context(), func(context.Context) error { time.Sleep(block); return nil }) })
			synctest.Wait()
			if err := s.Do(t.Context(), nothing); err != nil || time.Since(start) > 2*ms {
				t.Errorf("behind a task that blocks for %v, Do returned %v after %v", block, err, time.Since(start))
			}
			wg.Wait()
		})
	}
}

func TestClassKeepsItsSchedulersClock(t *testing.T) {
	s := fair.New()
	var class *fair.Class
	synctest.Test(t, func(*testing.T) { class = s.NewClass("", 1) })
	_ = class.Do(t.Context(), func(context.Context) error { spin(ms); return nil })
	// The class is no older and is read first, so its load cannot be the lower.
	if own, all := class.Stats().Load, s.Stats().Load; own < all {
		t.Errorf("the only class has a load of %v, and its scheduler %v", own, all)
	}
}

func TestSleepIsExactAndFreesTheSlot(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		for _, d := range []time.Duration{48 * time.Hour, time.Hour, 1, 3 * ms, 3 * ms, 0, math.MinInt64} {
			s.start(s, func(ctx context.Context) error {
				start := time.Now()
				_ = fair.Sleep(ctx, d)
				err := fair.Sleep(ctx, d)
				if want := 2 * max(d, 0); time.Since(start) != want {
					t.Errorf("two sleeps of %v took %v", d, time.Since(start))
				}
				return err
			})
		}
		s.wg.Wait()
		if ran := s.Stats().RunningSeconds; ran != 0 {
			t.Errorf("sleepers held a slot for %v s", ran)
		}
	}, fair.WithSlots(1))
}

func TestStatsAccountForAllTime(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		class := s.NewClass("tenant", 1)
		s.start(s, func(ctx context.Context) error { return compute(ctx, 10*ms) })
		s.start(class, func(ctx context.Context) error {
			_ = compute(ctx, 5*ms)
			return fair.Sleep(ctx, 25*ms)
		})
		show := func(st fair.Stats) string {
			return fmt.Sprintf("%d/%d/%d of %d, done %d, seconds %.3f/%.3f/%.3f, load %.3f, %d late by %.3f",
				st.Running, st.Pending, st.Waiting, st.Slots, st.Done,
				st.RunningSeconds, st.PendingSeconds, st.WaitingSeconds, st.Load,
				st.Lateness.Count(), st.Lateness.TotalSeconds())
		}
		check := func(after time.Duration, all, one string) {
			time.Sleep(after)
			synctest.Wait()
			if got := show(s.Stats()); got != all {
				t.Errorf("scheduler:\n got %s\nwant %s", got, all)
			}
			if got := show(class.Stats()); got != one {
				t.Errorf("%s:\n got %s\nwant %s", class.Name(), got, one)
			}
		}
		check(4*ms,
			"1/1/0 of 1, done 0, seconds 0.004/0.004/0.000, load 1.000, 1 late by 0.000",
			"0/1/0 of 1, done 0, seconds 0.000/0.004/0.000, load 0.000, 0 late by 0.000")
		check(16*ms,
			"0/0/1 of 1, done 1, seconds 0.015/0.010/0.005, load 0.750, 2 late by 0.010",
			"0/0/1 of 1, done 0, seconds 0.005/0.010/0.005, load 0.250, 1 late by 0.010")
		check(30*ms,
			"0/0/0 of 1, done 2, seconds 0.015/0.010/0.025, load 0.300, 3 late by 0.010",
			"0/0/0 of 1, done 1, seconds 0.005/0.010/0.025, load 0.100, 2 late by 0.010")
	}, fair.WithSlots(1), fair.WithSlice(time.Second))
}

func TestTaskContextIsItsParents(t *testing.T) {
	type key struct{}
	parent, cancel := context.WithCancelCause(context.WithValue(t.Context(), key{}, "value"))
	err := fair.New().Do(parent, func(ctx context.Context) error {
		child, stop := context.WithCancel(ctx)
		defer stop()
		cancel(errTest)
		if ctx.Value(key{}) != "value" || !errors.Is(context.Cause(child), errTest) {
			t.Errorf("%v has the value %v and the cause %v", ctx, ctx.Value(key{}), context.Cause(child))
		}
		return fair.Yield(ctx)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Do returned %v", err)
	}
}

func TestUnusedClassIsCollected(t *testing.T) {
	s := fair.New()
	class := s.NewClass("", 1)
	if err := class.Do(t.Context(), func(ctx context.Context) error { return fair.Sleep(ctx, us) }); err != nil {
		t.Fatal(err)
	}
	ref := weak.Make(class)
	eventually(t, "the class is collected", func() bool { runtime.GC(); return ref.Value() == nil })
	runtime.KeepAlive(s)
}

// A goroutine or a timer would keep the scheduler alive.
func TestIdleSchedulerIsCollected(t *testing.T) {
	s := fair.New(fair.WithSlots(1))
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for _, f := range []func(context.Context) error{
		func(ctx context.Context) error { return fair.Sleep(ctx, time.Hour) },
		repeat(fair.Yield),
		repeat(func(ctx context.Context) error { return fair.Wait(ctx, ctx.Err) }),
	} {
		wg.Go(func() { _ = s.Do(ctx, f) })
	}
	eventually(t, "one task sleeps and one is queued", func() bool {
		st := s.Stats()
		return st.Waiting == 1 && st.Pending == 1
	})
	cancel()
	wg.Wait()
	ref := weak.Make(s)
	s = nil
	eventually(t, "the scheduler is collected", func() bool { runtime.GC(); return ref.Value() == nil })
}

func TestMisusePanicsAtTheCall(t *testing.T) {
	s, ctx := fair.New(), t.Context()
	var none context.Context
	for _, tt := range []struct {
		cause string
		call  func()
	}{
		{"slots", func() { fair.WithSlots(0) }},
		{"slice", func() { fair.WithSlice(-1) }},
		{"policy", func() { fair.WithPolicy(7) }},
		{"queue limit", func() { fair.WithMaxQueued(0) }},
		{"nil Option", func() { fair.New(nil) }},
		{"uninitialized Scheduler", func() { _ = new(fair.Scheduler).Do(ctx, nothing) }},
		{"uninitialized Scheduler", func() { new(fair.Scheduler).NewClass("", 1) }},
		{"uninitialized Scheduler", func() { new(fair.Scheduler).Stats() }},
		{"uninitialized Class", func() { _ = new(fair.Class).Do(ctx, nothing) }},
		{"uninitialized Class", func() { new(fair.Class).SetWeight(1) }},
		{"uninitialized Class", func() { new(fair.Class).Weight() }},
		{"uninitialized Class", func() { new(fair.Class).Stats() }},
		{"uninitialized Scheduler", func() { _ = (*fair.Scheduler)(nil).Do(ctx, nothing) }},
		{"uninitialized Class", func() { _ = (*fair.Class)(nil).Do(ctx, nothing) }},
		{"nil context", func() { _ = s.Do(none, nothing) }},
		{"nil context", func() { _ = fair.Yield(none) }},
		{"nil context", func() { _ = fair.Wait(none, func() error { return nil }) }},
		{"nil context", func() { _ = fair.Sleep(none, ms) }},
		{"nil context", func() { fair.Reader(none, strings.NewReader("")) }},
		{"nil context", func() { fair.Writer(none, io.Discard) }},
		{"weight", func() { s.NewClass("", 0) }},
		{"weight", func() { s.NewClass("", 1).SetWeight(-1) }},
		{"nil function", func() { _ = s.Do(ctx, nil) }},
		{"nil function", func() { _ = fair.Wait(ctx, nil) }},
		{"nil reader", func() { fair.Reader(ctx, io.Reader(nil)) }},
		{"nil writer", func() { fair.Writer(ctx, io.Writer(nil)) }},
	} {
		func() {
			defer func() {
				if r, _ := recover().(string); !strings.HasPrefix(r, "fair: ") || !strings.Contains(r, tt.cause) {
					t.Errorf("panicked with %q, want a word of %q", r, tt.cause)
				}
			}()
			tt.call()
		}()
	}
}
