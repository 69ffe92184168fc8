package sched_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

type scheduleFunc func(time.Time) time.Time

func (f scheduleFunc) Next(after time.Time) time.Time { return f(after) }

// until is Every, but ends after the given time.
func until(period time.Duration, end time.Time) sched.Schedule {
	return scheduleFunc(func(after time.Time) time.Time {
		if next := after.Add(period); !next.After(end) {
			return next
		}
		return time.Time{}
	})
}

func TestOverlap(t *testing.T) {
	tests := []struct {
		overlap sched.Overlap
		workers int
		want    []string
	}{
		{sched.Skip, 10, []string{"run@10s", "run@40s", "run@1m10s"}},
		{sched.Skip, 1, []string{"run@10s", "run@40s", "run@1m10s"}},
		{sched.QueueOne, 10, []string{"run@10s", "run@35s", "run@1m0s"}},
		{sched.QueueOne, 1, []string{"run@10s", "run@35s", "run@1m0s"}},
		{sched.Allow, 10, []string{"run@10s", "run@20s", "run@30s", "run@40s", "run@50s", "run@1m0s", "run@1m10s"}},
	}
	for _, test := range tests {
		t.Run(fmt.Sprintf("%d on %d workers", test.overlap, test.workers), func(t *testing.T) {
			inBubble(t, func(t *testing.T, j *journal) {
				g := sched.New(t.Context(), sched.WithWorkers(test.workers))
				s := g.Repeat(sched.Every(10*sec), j.task("run", 25*sec, nil), sched.OnOverlap(test.overlap))
				pass(75 * sec)
				s.Stop()
				is(t, "Wait", g.Wait(), nil)
				j.want(t, test.want...)
			})
		})
	}
}

func TestPauseKeepsThePhase(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		for _, schedule := range []sched.Schedule{sched.Every(5 * sec), until(5*sec, j.start.Add(time.Hour))} {
			j := &journal{start: time.Now()}
			s := g.Repeat(schedule, j.task("run", 0, nil))
			pass(7 * sec)
			s.Pause()
			s.Resume() // before the next instant
			equal(t, "Next", s.Next().Sub(j.start), 10*sec)
			s.Pause()
			equal(t, "Next while paused", s.Next(), time.Time{})
			pass(15 * sec)
			equal(t, "pending while paused", g.Stats().Pending, 1)
			s.Resume()
			equal(t, "Next after the pause", s.Next().Sub(j.start), 25*sec)
			pass(4 * sec)
			s.Stop()
			s.Resume()
			is(t, "Wait", g.Wait(), nil)
			j.want(t, "run@5s", "run@25s")
		}
	})
}

func TestSeriesDoesNotDrift(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, runs := sched.New(t.Context()), time.Duration(0)
		g.Repeat(until(10*sec, j.start.Add(10_000*sec)), func(context.Context) error {
			late := time.Since(j.start) - runs*10*sec
			equal(t, "within the jitter", late >= 0 && late < 5*sec, true)
			runs++
			time.Sleep(3 * sec)
			return nil
		}, sched.Immediately(), sched.Jitter(5*sec), sched.OnDone(func(err error) { is(t, "OnDone", err, nil) }))
		is(t, "Wait", g.Wait(), nil)
		equal(t, "runs", runs, 1001)
	})
}

func TestSeriesIsNeverEarlyOnTheRealClock(t *testing.T) {
	g, start, runs := sched.New(t.Context()), time.Now(), time.Duration(0)
	g.Repeat(sched.Every(time.Millisecond), func(context.Context) error {
		if runs++; runs == 50 {
			g.Stop()
		}
		equal(t, "early", time.Since(start) < runs*time.Millisecond, false)
		return nil
	})
	is(t, "Wait", g.Wait(), nil)
	equal(t, "runs", runs, 50)
}

func TestBacklogGetsOneMakeUpRun(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		g.Delay(6*sec, func() { time.Sleep(time.Hour) })
		g.Repeat(sched.Every(5*sec), j.task("makes up", 0, nil))
		g.Repeat(sched.Every(5*sec), j.task("skips", 0, nil), sched.SkipMissed())
		pass(time.Hour + 11*sec)
		g.Stop()
		j.want(t, "makes up@5s", "skips@5s", "makes up@1h0m6s", "makes up@1h0m10s", "skips@1h0m10s")
	})
}

func TestRunsOfASeriesRetryAndFail(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithErrorHandler(j.outcome("handler")))
		s := g.Repeat(sched.Every(10*sec), j.task("run", 0, sched.RetryAfter(errBoom, 12*sec)),
			sched.Retry(2, 0, 0), sched.OnDone(j.outcome("done")))
		pass(35 * sec)
		s.Stop()
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "run@10s", "run@22s", "handler:boom@22s", "run@30s", "done:context canceled@35s")
	})
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		g.Repeat(sched.Every(sec), fail, sched.OnDone(j.outcome("done")))
		equal(t, "Wait without a handler", g.Wait(), errBoom)
		j.want(t, "done:boom@1s")
	})
}

func TestSeriesStopsItselfAndIsToldAfterTheRun(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		self := make(chan *sched.Series, 1)
		self <- g.Repeat(sched.Every(sec), func(context.Context) error {
			(<-self).Stop()
			time.Sleep(5 * sec)
			return nil
		}, sched.OnDone(j.outcome("done")))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "done:context canceled@6s")
	})
}

func TestSeriesThatNeverStarts(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		g.Repeat(until(sec, j.start), fail, sched.OnDone(j.outcome("empty")))
		is(t, "Wait", g.Wait(), nil)
		g.Stop()
		s := g.Repeat(sched.Every(sec), fail, sched.OnDone(j.outcome("refused")))
		s.Pause()
		s.Resume()
		s.Stop()
		equal(t, "Next", s.Next(), time.Time{})
		j.want(t, "empty:<nil>@0s", "refused:sched: group has stopped@0s")
	})
}

func TestBadScheduleEndsItsSeries(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		g.Repeat(scheduleFunc(func(after time.Time) time.Time {
			if after.After(j.start) {
				runtime.Goexit()
			}
			return after.Add(sec)
		}), succeed)
		is(t, "Wait after Goexit", g.Wait(), nil)

		g.Repeat(scheduleFunc(func(time.Time) time.Time { return j.start.Add(time.Minute) }), succeed)
		if err := g.Wait(); err == nil || !strings.Contains(err.Error(), "does not advance") {
			t.Errorf("Wait returned %v", err)
		}
	})
}

func TestRunsThatPileUpKeepToTheBound(t *testing.T) {
	for _, bounded := range []string{"group", "key", "retries"} {
		inBubble(t, func(t *testing.T, _ *journal) {
			g, l := limited(t, sched.Limit{}, sched.WithMaxPending(map[bool]int{true: 10_000, false: 100}[bounded == "key"]))
			defer g.Stop()
			l.SetMaxPending(100)
			l.Hold("a", time.Hour)
			opt := l.Key("a")
			if bounded == "retries" {
				opt = sched.Retry(2, time.Hour, time.Hour)
			}
			s := g.Repeat(sched.Every(time.Millisecond), fail, sched.OnOverlap(sched.Allow), opt)
			pass(2 * sec)
			equal(t, "pending and skipped", [2]int{g.Stats().Pending, int(s.Status().Skipped)}, [2]int{51, 1949})
			is(t, "another task", g.Go(0, succeed, l.Key("a")).Refused(), nil)
		})
	}
}

func TestSeriesRunsInAGroupThatItFills(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: sec}, sched.WithMaxPending(1), ignoreErrors())
		defer g.Stop()
		g.Repeat(sched.Every(10*sec), j.task("run", 0, errBoom), l.Key("a"), sched.Retry(2, 0, 0))
		pass(10 * sec)
		equal(t, "pending", g.Stats().Pending, 1)
		pass(11 * sec)
		j.want(t, "run@10s", "run@11s", "run@20s", "run@21s")
	})
}
