package sched_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

func TestRunNowKeepsThePhaseAndTheOverlapRule(t *testing.T) {
	for overlap, want := range map[sched.Overlap][]string{
		sched.Skip:     {"run@1s", "true@1s", "false@2s", "false@3s", "run@10s"},
		sched.QueueOne: {"run@1s", "true@1s", "true@2s", "true@3s", "run@4s", "run@10s"},
		sched.Allow:    {"run@1s", "true@1s", "true@2s", "run@2s", "true@3s", "run@3s", "run@10s"},
	} {
		inBubble(t, func(t *testing.T, j *journal) {
			g := sched.New(t.Context())
			s := g.Repeat(until(10*sec, j.start.Add(10*sec)), j.task("run", 3*sec, nil), sched.OnOverlap(overlap))
			for range 3 {
				pass(sec)
				j.note(fmt.Sprint(s.RunNow()))
			}
			is(t, "Wait", g.Wait(), nil)
			equal(t, "RunNow after the end", s.RunNow(), false)
			j.want(t, want...)
		})
	}
}

func TestRunNowLeavesAPauseInPlace(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		defer g.Stop()
		s := g.Repeat(sched.Every(sec), j.task("run", 0, nil))
		s.Pause()
		equal(t, "RunNow", s.RunNow(), true)
		pass(time.Hour)
		j.want(t, "run@0s")
	})
}

func TestRescheduleKeepsTheOverlapRuleAcrossTheChange(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		s := g.Repeat(sched.Every(10*sec), j.task("run", 8*sec, nil), sched.OnDone(j.outcome("done")))
		pass(12 * sec)
		s.Reschedule(until(5*sec, j.start.Add(22*sec))) // at 17 s, while the first run goes on, and at 22 s
		equal(t, "Next", s.Next().Sub(j.start), 17*sec)
		is(t, "Wait", g.Wait(), nil)
		s.Reschedule(sched.Every(sec))
		equal(t, "Next after the end", s.Next(), time.Time{})
		equal(t, "skipped", s.Status().Skipped, 1)
		j.want(t, "run@10s", "run@22s", "done:<nil>@30s")
	})
}

func TestRescheduleWhilePausedAndFromARun(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		var s *sched.Series
		s = g.Repeat(sched.Every(sec), func(context.Context) error {
			j.note("run")
			s.Reschedule(until(sec, j.start)) // which has no instant left
			return nil
		})
		s.Pause()
		s.Reschedule(sched.Every(10 * sec))
		pass(25 * sec)
		s.Resume()
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "run@30s")
	})
}

func TestSteeringFromManyGoroutinesNeverOverlapsRuns(t *testing.T) {
	g := sched.New(t.Context())
	var running atomic.Int32
	s := g.Repeat(sched.Every(time.Microsecond), func(context.Context) error {
		defer running.Add(-1)
		equal(t, "runs at once", running.Add(1), 1)
		return nil
	}, sched.OnOverlap(sched.QueueOne))
	var steering sync.WaitGroup
	for _, steer := range []func(){s.Pause, s.Resume, func() { s.RunNow() }, func() { s.Reschedule(sched.Every(time.Microsecond)) }} {
		steering.Go(func() {
			for range 2000 {
				steer()
			}
		})
	}
	steering.Wait()
	s.Resume()
	for runs := s.Status().Runs; s.Status().Runs < runs+3; {
		time.Sleep(time.Millisecond)
	}
	s.Stop()
	is(t, "Wait", g.Wait(), nil)
}

func TestStatusFollowsTheRuns(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), ignoreErrors())
		result := sched.RetryAfter(errBoom, sec)
		failAtFirst := func(context.Context) error {
			time.Sleep(2 * sec)
			if time.Since(j.start) > 20*sec {
				return nil
			}
			return result
		}
		s := g.Repeat(sched.Every(10*sec), failAtFirst, sched.Name("sync"), sched.Retry(2, 0, 0))
		at := func(n time.Duration) time.Time { return j.start.Add(n * sec) }
		want := sched.SeriesStatus{Name: "sync", Next: at(10)}
		equal(t, "at first", s.Status(), want)

		pass(14 * sec)
		want.Next, want.Running, want.Runs, want.LastStart = at(20), 1, 1, at(10)
		want.RunningSince, want.FailuresInARow = at(10), 1
		want.LastFailure = sched.Failure{Name: "sync", Err: result, At: at(12)}
		equal(t, "in the second attempt", s.Status(), want)
		pass(sec)
		want.Running, want.Failures, want.LastDuration, want.LastErr = 0, 1, 5*sec, result
		want.RunningSince, want.FailuresInARow, want.LastFailure.At = time.Time{}, 2, at(15)
		equal(t, "after a failure", s.Status(), want)

		pass(10 * sec)
		s.Pause()
		want = sched.SeriesStatus{Name: "sync", Paused: true, Runs: 2, Failures: 1, LastStart: at(20), LastDuration: 2 * sec, LastFailure: want.LastFailure}
		equal(t, "paused after a success", s.Status(), want)
		s.Stop()
		want.Paused = false
		equal(t, "after the end", s.Status(), want)
	})
}

func TestRunThatHangsCountsEachInstantAsSkipped(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		g := sched.New(ctx)
		s := g.Repeat(sched.Every(sec), block)
		pass(61 * sec)
		equal(t, "skipped by the series and the group", [2]uint64{s.Status().Skipped, g.Stats().Skipped}, [2]uint64{60, 60})
		equal(t, "last skip", s.Status().LastSkip.Sub(j.start), 61*sec)
	})
}

func TestAllSeriesYieldsTheLiveOnesOldestFirst(t *testing.T) {
	g := sched.New(t.Context())
	add := func() *sched.Series { return g.Repeat(sched.Every(time.Hour), succeed) }
	first, stopped, paused := add(), add(), add()
	stopped.Stop()
	paused.Pause()
	equal(t, "series", slices.Equal(slices.Collect(g.AllSeries()), []*sched.Series{first, paused}), true)
	for s := range g.AllSeries() {
		s.Stop()
		add()
	}
	equal(t, "series after each was replaced", len(slices.Collect(g.AllSeries())), 2)
	g.Stop()
	equal(t, "series after Stop", len(slices.Collect(g.AllSeries())), 0)
}

func TestReloadingDropsNoRun(t *testing.T) {
	const day = 24 * time.Hour
	for _, schedule := range []sched.Schedule{onTheClock(day, 3*time.Hour), sched.Every(day)} {
		inBubble(t, func(t *testing.T, j *journal) {
			g := sched.New(t.Context())
			defer g.Stop()
			s := g.Repeat(schedule, succeed, sched.Jitter(time.Hour))
			for time.Since(j.start) < 30*day+2*time.Hour {
				pass(5 * time.Minute)
				s.Reschedule(schedule)
			}
			equal(t, "runs and skipped", [2]uint64{s.Status().Runs, s.Status().Skipped}, [2]uint64{30, 0})
		})
	}
}

func TestRunThatWaitsForAWorkerSurvivesReschedule(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		g.Go(0, j.task("busy", time.Minute, nil))
		s := g.Repeat(sched.Every(10*sec), j.task("run", 0, nil))
		pass(15 * sec)
		s.Reschedule(until(time.Hour, j.start.Add(2*time.Hour)))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "busy@0s", "run@1m0s", "run@1h0m15s")
	})
}
