package soak

import (
	"context"
	"errors"
	"time"

	"github.com/tocklib/tock/sched"
)

var errAttempt = errors.New("the attempt failed")

func (r *round) newGroup(ctx context.Context, opts ...sched.Option) *sched.Group {
	return sched.New(ctx, append(opts, sched.WithTick(r.tick()), sched.WithWorkers(r.spread(1, 1000)))...)
}

// onGroup plays f on the shared group, or on a new one that it then waits for.
func (r *round) onGroup(f func(*sched.Group)) {
	if r.oneIn(2) {
		f(r.group)
		return
	}
	g := r.newGroup(context.Background())
	f(g)
	if err := r.await(g); err != nil {
		r.failf("Wait: %v", err)
	}
}

// await waits for g, which must then owe nothing, and returns Wait's error.
func (r *round) await(g *sched.Group) error {
	err := g.Wait()
	for _, a := range r.accounts {
		if !a.close() {
			r.failf("lost: Wait returned before a run that is owed")
		}
	}
	if st := g.Stats(); st.Pending != 0 || st.Running != 0 {
		r.failf("%d pending and %d running after Wait", st.Pending, st.Running)
	}
	return err
}

func playTasks(r *round) {
	r.onGroup(func(g *sched.Group) {
		r.churn(func(a *account, d time.Duration, f func()) handle {
			var task sched.Task
			switch r.IntN(10) {
			case 0:
				task = g.Schedule(time.Now().Add(d), f)
			case 1:
				task = g.Go(d, func(context.Context) error { f(); return nil }, sched.Timeout(r.period()))
			default:
				task = g.Delay(d, f)
			}
			return handle{a, task.Cancel, task.Reset, false}
		})
	})
}

// playRetries submits failing tasks to a group with little room, and ends the
// group in one of its ways while they are under way.
func playRetries(r *round) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	n := r.spread(1, 3000)
	g := r.newGroup(ctx, sched.WithMaxPending(1+n/r.spread(1, 4)), sched.WithErrorHandler(func(error) {}))
	for range n {
		if task := r.submitFlaky(ctx, g); r.oneIn(10) {
			r.ops.Add(1)
			task.Cancel()
		}
	}
	var want error
	switch r.IntN(4) {
	case 0:
		g.Stop()
	case 1:
		cancel()
		want = context.Canceled
	case 2:
		if err := g.Shutdown(context.Background()); err != nil {
			r.failf("Shutdown: %v", err)
		}
	}
	if err := r.await(g); !errors.Is(err, want) {
		r.failf("Wait returned %v, want %v", err, want)
	}
	if st := g.Stats(); st.Done+st.Failed+st.Canceled != uint64(n) {
		r.failf("%d tasks, but %d done, %d failed and %d canceled", n, st.Done, st.Failed, st.Canceled)
	}
}

// submitFlaky submits a task that fails a few times, perhaps too many.
func (r *round) submitFlaky(ctx context.Context, g *sched.Group) sched.Task {
	const attempts = 3
	runs, outcome := r.open(), r.open()
	d, pause, failures, mischief := r.delay(), r.period(), r.IntN(attempts+1), r.mischief()
	attempt := 0 // unguarded, so that the race detector checks that attempts are ordered
	run := func(context.Context) error {
		defer runs.record(now())
		if attempt++; attempt > failures {
			mischief()
			return nil
		}
		if attempt < attempts {
			runs.Lock()
			defer runs.Unlock()
			runs.owe(after(pause / 2))
		}
		return errAttempt
	}
	done := func(err error) {
		defer outcome.record(now())
		switch finished := attempt > failures || attempt == attempts; {
		case !finished && err != nil:
			runs.drop()
		case !finished, (err == nil) != (attempt > failures):
			r.failf("outcome %v after %d attempts of a task that fails %d times", err, attempt, failures)
		}
	}
	outcome.owe(0) // no lock is needed before the task exists
	runs.owe(after(d))
	r.ops.Add(1)
	task, err := g.Submit(ctx, d, run, sched.Retry(attempts, pause, 2*pause), sched.OnDone(done))
	if err != nil {
		r.failf("Submit: %v", err)
	}
	return task
}

func playSeries(r *round) {
	r.onGroup(func(g *sched.Group) {
		for range r.spread(1, 500) {
			var series *sched.Series
			a, n, period := r.open(), 1+r.IntN(5), r.period()+100*time.Microsecond
			f := r.repeater(a, n, func() { series.Stop() })
			overlap := sched.OnOverlap([...]sched.Overlap{sched.Skip, sched.QueueOne}[r.IntN(2)])
			a.startRepeating(n, period, func() {
				series = g.Repeat(sched.Every(period), func(context.Context) error { f(); return nil }, overlap)
			})
			if r.oneIn(5) {
				r.ops.Add(2)
				series.Pause()
				series.Resume()
			}
		}
	})
}
