package tockprom

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
)

// The figures of each test differ, so that two metrics cannot be swapped unseen.

var errTask = errors.New("the task failed")

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errTask }

func times(n int, f func()) {
	for range n {
		f()
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestWheelMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := tock.NewWheel(tock.WithWorkers(1))
		c := NewWheelCollector(w, "a")
		w.AfterFunc(time.Hour, func() {})
		times(2, func() { w.AfterFunc(time.Second, func() { time.Sleep(4 * time.Second) }) })
		times(3, func() { w.AfterFunc(time.Hour, func() {}).Stop() })
		pass(time.Minute)
		expect(t, scrape(t, c), map[string]float64{
			`tock_wheel_pending_timers{name="a"}`:                 1,
			`tock_wheel_timers_total{name="a",outcome="fired"}`:   2,
			`tock_wheel_timers_total{name="a",outcome="stopped"}`: 3,
			`tock_wheel_lateness_seconds_sum{name="a"}`:           4,
		})
	})
}

func TestTimeoutsMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := tock.NewTimeouts(func(int, string) {})
		for i := range 6 {
			keys.Set(i, "", time.Duration(i)*time.Minute)
		}
		keys.Delete(5)
		pass(90 * time.Second)
		expect(t, scrape(t, NewTimeoutsCollector(keys, "a")), map[string]float64{
			`tock_timeouts_keys_total{name="a",outcome="stopped"}`: 1,
			`tock_timeouts_keys_total{name="a",outcome="fired"}`:   2,
			`tock_timeouts_lateness_seconds_count{name="a"}`:       2,
			`tock_timeouts_pending_keys{name="a"}`:                 3,
		})
	})
}

func TestLimiterAndSeriesMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sched.New(t.Context())
		limiter := sched.NewLimiter[int](g, sched.Limit{})
		limiter.Hold(1, time.Hour)
		times(2, func() { g.Go(0, succeed, limiter.Key(1)) })
		times(3, func() { g.Go(0, succeed, limiter.Coalesce(1)) })
		g.Repeat(sched.Every(time.Second), func(ctx context.Context) error { <-ctx.Done(); return nil })
		pass(61*time.Second + time.Second/2)
		expect(t, scrape(t, NewGroupCollector(g, "a")), map[string]float64{
			`tock_group_held_tasks{name="a"}`:         2,
			`tock_group_coalesced_total{name="a"}`:    3,
			`tock_group_skipped_runs_total{name="a"}`: 60,
		})
	})
}

func TestGroupMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sched.New(t.Context(), sched.WithMaxPending(7), sched.WithErrorHandler(func(error) {}))
		g.Go(0, func(ctx context.Context) error { <-ctx.Done(); return nil })
		times(2, func() { g.Go(0, fail, sched.Retry(4, 0, 0)) })
		times(3, func() { g.Go(0, succeed) })
		pass(time.Second)
		times(4, func() { g.Go(time.Hour, succeed).Cancel() })
		times(7+5, func() { g.Go(time.Hour, succeed) })
		expect(t, scrape(t, NewGroupCollector(g, "a")), map[string]float64{
			`tock_group_running_tasks{name="a"}`:                  1,
			`tock_group_tasks_total{name="a",outcome="failed"}`:   2,
			`tock_group_tasks_total{name="a",outcome="done"}`:     3,
			`tock_group_tasks_total{name="a",outcome="canceled"}`: 4,
			`tock_group_tasks_total{name="a",outcome="refused"}`:  5,
			`tock_group_retries_total{name="a"}`:                  6,
			`tock_group_pending_tasks{name="a"}`:                  7,
			`tock_group_lateness_seconds_count{name="a"}`:         12,
		})
	})
}

func TestSchedulerAndClassMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fair.New(fair.WithSlots(2), fair.WithSlice(time.Hour), fair.WithMaxQueued(3))
		gold := s.NewClass("gold", 1)
		do := func(ctx context.Context, f func(context.Context) error) func() {
			return func() {
				go func() { _ = gold.Do(ctx, f) }() // the metrics tell the outcome
				synctest.Wait()
			}
		}
		ctx := t.Context()
		ended, cancel := context.WithCancel(ctx)
		cancel()
		must(t, s.Do(ctx, succeed))
		times(5, do(ctx, succeed))
		times(7, do(ctx, fail))
		times(8, do(ended, succeed))
		times(4, do(ctx, func(ctx context.Context) error { return fair.Sleep(ctx, time.Hour) }))
		times(2+3+9, do(ctx, func(ctx context.Context) error { <-ctx.Done(); return nil }))
		pass(time.Microsecond)

		expect(t, scrape(t, NewSchedulerCollector(s, "a"), NewClassCollector(gold, "a")), map[string]float64{
			`tock_scheduler_slots{name="a"}`:                                   2,
			`tock_scheduler_running_tasks{name="a"}`:                           2,
			`tock_scheduler_pending_tasks{name="a"}`:                           3,
			`tock_scheduler_waiting_tasks{name="a"}`:                           4,
			`tock_scheduler_tasks_total{name="a",outcome="done"}`:              6,
			`tock_scheduler_task_seconds_total{name="a",state="running"}`:      2e-6,
			`tock_scheduler_task_seconds_total{name="a",state="pending"}`:      3e-6,
			`tock_scheduler_task_seconds_total{name="a",state="waiting"}`:      4e-6,
			`tock_scheduler_stalls_total{name="a"}`:                            0,
			`tock_class_tasks_total{class="gold",name="a",outcome="done"}`:     5,
			`tock_class_tasks_total{class="gold",name="a",outcome="failed"}`:   7,
			`tock_class_tasks_total{class="gold",name="a",outcome="canceled"}`: 8,
			`tock_class_tasks_total{class="gold",name="a",outcome="refused"}`:  9,
			`tock_class_lateness_seconds_count{class="gold",name="a"}`:         5 + 7 + 4 + 2,
		})
	})
}

func TestStallIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fair.New(fair.WithSlots(1))
		go func() { _ = s.Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil }) }()
		synctest.Wait()
		must(t, s.Do(t.Context(), succeed))
		expect(t, scrape(t, NewSchedulerCollector(s, "a")), map[string]float64{`tock_scheduler_stalls_total{name="a"}`: 1})
	})
}
