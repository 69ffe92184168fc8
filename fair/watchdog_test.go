package fair_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/fair"
)

func TestTasksThatBlockWithoutWaitLoseTheirSlots(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy fair.Option) {
		simulate(t, func(t *testing.T, s *sim) {
			for range 2 {
				s.start(s, func(ctx context.Context) error {
					time.Sleep(100 * ms)
					return compute(ctx, ms)
				})
			}
			var others meter
			for range 4 {
				s.start(s, others.hog)
			}
			time.Sleep(120 * ms)
			st := s.Stats()
			s.stop()
			if others.worked < 2*115*ms || st.Stalls != 2 || st.Done != 2 || st.Running != 2 {
				t.Errorf("the others worked %v, with %d stalls, %d done and %d running",
					others.worked, st.Stalls, st.Done, st.Running)
			}
		}, policy, fair.WithSlots(2))
	})
}

func TestSilentTaskKeepsASlotThatNobodyWants(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.start(s, func(context.Context) error { time.Sleep(time.Second); return nil })
		s.wg.Wait()
		if stalls := s.Stats().Stalls; stalls != 0 {
			t.Errorf("%d stalls", stalls)
		}
	}, fair.WithSlots(1))
}

func TestSliceEndsThoughCheckpointsSlowDown(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		s.start(s, func(ctx context.Context) error {
			for range 130 {
				_ = fair.Yield(ctx)
			}
			return repeat(func(ctx context.Context) error {
				time.Sleep(400 * us)
				return fair.Yield(ctx)
			})(ctx)
		})
		start := time.Now()
		if err := s.Do(s.ctx, nothing); err != nil || time.Since(start) > 3*ms {
			t.Errorf("Do returned %v after %v", err, time.Since(start))
		}
	}, fair.WithSlots(1))
}

func TestTaskThatComputesWithoutYieldLosesItsSlot(t *testing.T) {
	s := fair.New(fair.WithSlots(1))
	var (
		ran atomic.Bool
		wg  sync.WaitGroup
	)
	_ = s.Do(t.Context(), func(context.Context) error {
		wg.Go(func() { _ = s.Do(t.Context(), func(context.Context) error { ran.Store(true); return nil }) })
		for !ran.Load() {
			runtime.Gosched()
		}
		return nil
	})
	wg.Wait()
	if stalls := s.Stats().Stalls; stalls != 1 {
		t.Errorf("%d stalls, want 1", stalls)
	}
	wantIdle(t, s)
}

// This needs the real clock: a bubble's stands still while a mutex is awaited.
func TestMutexHeldAcrossYield(t *testing.T) {
	for name, hogs := range map[string]int{"alone": 0, "beside goroutines that hide the block": 3} {
		t.Run(name, func(t *testing.T) {
			eachPolicy(t, func(t *testing.T, policy fair.Option) {
				var (
					s            = fair.New(policy, fair.WithSlots(1))
					mu           sync.Mutex
					wg           sync.WaitGroup
					locking, end atomic.Bool
				)
				for range hogs {
					wg.Go(func() {
						for !end.Load() {
							spin(10 * us)
						}
					})
				}
				_ = s.Do(t.Context(), func(ctx context.Context) error {
					mu.Lock()
					defer mu.Unlock()
					wg.Go(func() {
						_ = s.Do(t.Context(), func(context.Context) error {
							locking.Store(true)
							mu.Lock()
							defer mu.Unlock()
							return nil
						})
					})
					for !locking.Load() {
						_ = fair.Yield(ctx)
					}
					return nil
				})
				end.Store(true)
				wg.Wait()
				if st := s.Stats(); st.Done != 2 || st.Stalls == 0 {
					t.Errorf("%d done after %d stalls", st.Done, st.Stalls)
				}
				wantIdle(t, s)
			})
		})
	}
}
