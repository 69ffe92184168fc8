package tockprom

import (
	"context"
	"errors"
	"fmt"
	"math"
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

func TestAStallShowsAlthoughNothingIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		w, keys := tock.NewWheel(tock.WithWorkers(1)), tock.NewTimeouts(func(int, int) { <-release }, tock.WithWorkers(1))
		g := sched.New(t.Context(), sched.WithWorkers(1))
		for i := range 2 {
			w.AfterFunc(time.Duration(i)*time.Second, func() { <-release })
			keys.Set(i, 0, time.Duration(2*i)*time.Second)
			g.Go(time.Duration(3*i)*time.Second, func(context.Context) error { <-release; return nil })
		}
		g.Repeat(sched.Every(40*time.Second), succeed)
		pass(time.Minute)
		got := scrape(t, NewWheelCollector(w, "a"), NewTimeoutsCollector(keys, "a"), NewGroupCollector(g, "a"))
		for metric, want := range map[string]float64{"wheel": 59, "timeouts": 58, "group": 57, "group_series": 20} {
			if got := got["tock_"+metric+`_overdue_seconds{name="a"}`]; math.Abs(got-want) > 0.1 {
				t.Errorf("%s is overdue by %v s, want %v", metric, got, want)
			}
		}
	})
}

func TestHowAGroupEndedShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		going, stopped, failed := sched.New(t.Context()), sched.New(t.Context()), sched.New(t.Context())
		stopped.Stop()
		failed.Go(0, fail)
		pass(time.Second)
		expect(t, scrape(t, NewGroupCollector(going, "going"), NewGroupCollector(stopped, "stopped"), NewGroupCollector(failed, "failed")), map[string]float64{
			`tock_group_ended{cause="failure",name="going"}`:           0,
			`tock_group_ended{cause="stop",name="going"}`:              0,
			`tock_group_ended{cause="failure",name="stopped"}`:         0,
			`tock_group_ended{cause="stop",name="stopped"}`:            1,
			`tock_group_ended{cause="failure",name="failed"}`:          1,
			`tock_group_ended{cause="stop",name="failed"}`:             0,
			`tock_group_failures_in_a_row{name="failed"}`:              1,
			`tock_group_last_failure_timestamp_seconds{name="going"}`:  0,
			`tock_group_last_failure_timestamp_seconds{name="failed"}`: float64(time.Now().Unix() - 1),
		})
	})
}

func TestSeriesWorkQueuesAndKeysInTroubleShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sched.New(t.Context(), sched.WithErrorHandler(func(error) {}))
		daily := sched.Every(24 * time.Hour)
		g.Repeat(daily, func(ctx context.Context) error { <-ctx.Done(); return nil }, sched.Name("hangs\xff"), sched.Immediately())
		g.Repeat(daily, succeed).Pause()
		g.Repeat(sched.Every(time.Minute), fail)
		for i := range 2 * defaultLabelLimit {
			g.Repeat(daily, fail, sched.Name(fmt.Sprint("fails-", i)), sched.Immediately())
		}
		queue := sched.NewWorkQueue(g, func(context.Context, int) error { return errTask }, sched.Name("pods"), sched.Retry(2, 3*time.Hour, 3*time.Hour))
		queue.Add(1, 0)
		queue.Add(2, 0)
		limiter := sched.NewLimiter[int](g, sched.Limit{})
		limiter.Hold(1, 3*time.Hour)
		g.Go(0, succeed, limiter.Key(1))
		pass(time.Hour + time.Second)

		got := scrape(t, NewGroupCollector(g, "a"))
		expectSeries(t, got, "tock_group_series_failures", defaultLabelLimit+1)
		expect(t, got, map[string]float64{
			`tock_group_series{name="a",state="ok"}`:                                     1,
			`tock_group_series{name="a",state="paused"}`:                                 1,
			`tock_group_series{name="a",state="failing"}`:                                2*defaultLabelLimit + 1,
			`tock_group_series_failures{name="a",series="(unnamed)"}`:                    60,
			`tock_group_series_failures{name="a",series="(other)"}`:                      1,
			`tock_group_series_running_seconds{name="a",series="hangs` + "\ufffd" + `"}`: 3601,
			`tock_group_work_queue_failing_keys{name="a",queue="pods"}`:                  2,
			`tock_group_retrying_tasks{name="a"}`:                                        2,
			`tock_group_longest_held_seconds{name="a"}`:                                  3601,
		})
	})
}
