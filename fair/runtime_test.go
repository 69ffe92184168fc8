package fair_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/fair"
)

func TestSlotsFollowGOMAXPROCS(t *testing.T) {
	setProcs(t, 2)
	s := fair.New()
	spare := 2 - s.Stats().Slots // one where the network needs a P kept free
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() { _ = s.Do(ctx, repeat(fair.Yield)) })
	}
	for _, procs := range []int{4, 2, 3} {
		runtime.GOMAXPROCS(procs)
		eventually(t, "as many tasks run as there are Ps", func() bool {
			st := s.Stats()
			return st.Slots == procs-spare && st.Running == st.Slots
		})
	}
	cancel()
	wg.Wait()
	wantIdle(t, s)
}

// TestRandomTasksLeaveNothingBehind mixes every call and misuse on the real clock.
func TestRandomTasksLeaveNothingBehind(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy fair.Option) {
		const loops, tasks = 12, 60
		s := fair.New(policy, fair.WithSlots(2), fair.WithSlice(50*us), fair.WithMaxQueued(4))
		classes := []*fair.Class{s.NewClass("a", 1), s.NewClass("b", 5), s.NewClass("c", 2)}
		var (
			wg   sync.WaitGroup
			lock sync.Mutex
			act  func(ctx context.Context, seed uint64, depth int) error
		)
		act = func(ctx context.Context, seed uint64, depth int) error {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 5 - 2*depth {
				next, d := random.Uint64(), time.Duration(random.IntN(200))*us
				switch random.IntN(12) {
				case 0:
					_ = fair.Wait(ctx, func() error { return act(ctx, next, depth+1) })
				case 1:
					wg.Go(func() { _ = act(ctx, next, depth+1) })
				case 2:
					start := time.Now()
					if err := fair.Sleep(ctx, d); err == nil && time.Since(start) < d {
						t.Errorf("a sleep of %v took %v", d, time.Since(start))
					}
				case 3:
					inner, cancel := context.WithTimeout(ctx, d)
					_ = act(inner, next, depth+1)
					cancel()
				case 4:
					lock.Lock()
					_ = fair.Yield(ctx)
					lock.Unlock()
				case 5:
					func() {
						defer func() { _ = recover() }()
						_ = fair.Wait(ctx, func() error { panic(errTest) })
					}()
				case 6:
					classes[next%3].SetWeight(1 + random.IntN(9))
				case 7:
					time.Sleep(d)
				default:
					spin(d / 4)
					_ = fair.Yield(ctx)
				}
			}
			return ctx.Err()
		}
		var done, refused atomic.Uint64
		for i := range uint64(loops) {
			wg.Go(func() {
				for j := range uint64(tasks) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(j)*100*us)
					err := classes[i%3].Do(ctx, func(ctx context.Context) error { return act(ctx, i*tasks+j, 0) })
					cancel()
					if err == nil {
						done.Add(1)
					} else if errors.Is(err, fair.ErrFull) {
						refused.Add(1)
					}
				}
			})
		}
		wg.Wait()
		wantIdle(t, s)
		st := s.Stats()
		if st.Done != done.Load() || st.Refused != refused.Load() || st.Done+st.Refused+st.Canceled != loops*tasks {
			t.Errorf("%d done, %d refused and %d canceled; callers saw %d done and %d refused of %d",
				st.Done, st.Refused, st.Canceled, done.Load(), refused.Load(), loops*tasks)
		}
	})
}

func TestSleepersAreNotCountedAsTheUsersTimers(t *testing.T) {
	before := tock.Default().Stats()
	s := fair.New()
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for _, d := range []time.Duration{time.Hour, 48 * time.Hour} {
		wg.Go(func() { _ = s.Do(ctx, func(ctx context.Context) error { return fair.Sleep(ctx, d) }) })
	}
	eventually(t, "both tasks sleep", func() bool { return s.Stats().Waiting == 2 })
	_ = fair.Sleep(ctx, ms) // outside a task
	_ = s.Do(ctx, func(ctx context.Context) error { return fair.Sleep(ctx, ms) })
	during := tock.Default().Stats()
	cancel()
	wg.Wait()
	if during != before {
		t.Errorf("the default wheel's stats went from %+v to %+v", before, during)
	}
}

// Each task stops in its own function, after its slot has been through other hands.
func TestTaskCarriesOnlyItsCallersProfilerLabels(t *testing.T) {
	s := fair.New(fair.WithSlots(1), fair.WithSlice(us))
	var stopped, all sync.WaitGroup
	release := make(chan struct{})
	passSlot := func(ctx context.Context) error {
		_ = fair.Yield(ctx)
		_ = fair.Sleep(ctx, ms)
		return fair.Wait(ctx, func() error { stopped.Done(); <-release; return nil })
	}
	stopped.Add(2)
	all.Go(func() {
		pprof.Do(t.Context(), pprof.Labels("caller", "a"), func(ctx context.Context) {
			_ = s.Do(ctx, func(ctx context.Context) error { return labeledTask(ctx, passSlot) })
		})
	})
	all.Go(func() { _ = s.Do(t.Context(), func(ctx context.Context) error { return unlabeledTask(ctx, passSlot) }) })
	stopped.Wait()
	var profile strings.Builder
	err := pprof.Lookup("goroutine").WriteTo(&profile, 1)
	close(release)
	all.Wait()

	labeled := map[string]bool{}
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		for _, name := range []string{".labeledTask", ".unlabeledTask"} {
			if strings.Contains(stack, name) {
				labeled[name] = strings.Contains(stack, `"caller":"a"`)
			}
		}
	}
	if want := map[string]bool{".labeledTask": true, ".unlabeledTask": false}; err != nil || !maps.Equal(labeled, want) {
		t.Errorf("the tasks with the label are %v (%v), want %v", labeled, err, want)
	}
}

func labeledTask(ctx context.Context, f func(context.Context) error) error   { return f(ctx) }
func unlabeledTask(ctx context.Context, f func(context.Context) error) error { return f(ctx) }

func TestSleepIsNeverEarlyBesideCheckpoints(t *testing.T) {
	s := fair.New()
	ctx, cancel := context.WithCancel(t.Context())
	var hogs, sleepers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) + 1 {
		hogs.Go(func() { _ = s.Do(ctx, repeat(fair.Yield)) })
	}
	for i := range time.Duration(8) {
		sleepers.Go(func() {
			_ = s.Do(ctx, func(ctx context.Context) error {
				for j := range time.Duration(20) {
					start, d := time.Now(), (1+i*j)*7*us
					if err := fair.Sleep(ctx, d); err != nil || time.Since(start) < d {
						t.Errorf("a sleep of %v returned %v after %v", d, err, time.Since(start))
					}
				}
				return nil
			})
		})
	}
	sleepers.Wait()
	cancel()
	hogs.Wait()
	wantIdle(t, s)
}
