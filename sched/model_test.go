package sched_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/sched"
)

// A world drives one group at random, and keeps its own account of each task.
type world struct {
	t             *testing.T
	g             *sched.Group
	rng           *rand.Rand
	workers, room int

	mu       sync.Mutex
	running  int
	tasks    []*account
	series   []*sched.Series
	told     int // series whose OnDone has been called
	reported uint64
}

type account struct {
	task      sched.Task
	notBefore time.Time
	plain     bool
	allowed   int
	attempts  int
	canceled  bool
	outcomes  []error
}

func (w *world) delay() time.Duration { return time.Duration(w.rng.IntN(20)) * sec }

// work is the body of every task. It holds a worker for d.
func (w *world) work(a *account, d time.Duration) {
	w.mu.Lock()
	w.running++
	if a != nil {
		a.attempts++
		equal(w.t, "early", time.Now().Before(a.notBefore), false)
		equal(w.t, "started after Cancel or its outcome", a.canceled || len(a.outcomes) > 0, false)
	}
	equal(w.t, "over the worker limit", w.running > w.workers, false)
	w.mu.Unlock()
	time.Sleep(d)
	w.mu.Lock()
	w.running--
	w.mu.Unlock()
}

// body returns a task that ends in one of the ways that tasks can.
func (w *world) body(a *account) func(context.Context) error {
	d, ending := w.delay()/4, w.rng.IntN(12)
	return func(ctx context.Context) error {
		w.work(a, d)
		switch ending {
		case 0, 1:
			return errBoom
		case 2:
			return sched.Permanent(errBoom)
		case 3:
			panic(errBoom)
		case 4:
			runtime.Goexit()
		}
		return ctx.Err()
	}
}

func (w *world) add() {
	d, length := w.delay(), w.delay()/4
	a := &account{notBefore: time.Now().Add(d), allowed: 1}
	w.tasks = append(w.tasks, a)
	f := func() { w.work(a, length) }
	kind := w.rng.IntN(6)
	if a.plain = kind < 3; a.plain {
		a.task = []func() sched.Task{
			func() sched.Task { return w.g.Delay(d, f) },
			func() sched.Task { return w.g.DelayJob(d, jobFunc(f)) },
			func() sched.Task { return w.g.Schedule(a.notBefore, f) },
		}[kind]()
		return
	}
	a.allowed += w.rng.IntN(3)
	opts := []sched.TaskOption{sched.Retry(a.allowed, sec, 4*sec), sched.OnDone(func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		a.outcomes = append(a.outcomes, err)
	})}
	if kind > 3 {
		a.task = w.g.Go(d, w.body(a), opts...)
		return
	}
	ctx, cancel := context.WithTimeout(w.t.Context(), w.delay())
	defer cancel()
	a.task, _ = w.g.Submit(ctx, d, w.body(a), opts...) // the error is in Refused too
}

func (w *world) step() {
	var a *account
	if len(w.tasks) > 0 {
		a = w.tasks[max(0, len(w.tasks)-1-w.rng.IntN(10))]
	}
	switch op := w.rng.IntN(10); {
	case op < 5 || a == nil:
		w.add()
	case op == 5:
		if a.task.Cancel() {
			w.mu.Lock()
			equal(w.t, "cancelled twice", a.canceled, false)
			a.canceled = true
			w.mu.Unlock()
		}
	case op == 6:
		w.mu.Lock()
		if d := w.delay(); a.task.Reset(d) {
			a.notBefore = time.Now().Add(d)
		}
		w.mu.Unlock()
	default:
		time.Sleep(w.delay() / 4)
	}
}

func (w *world) stepSeries() {
	if len(w.series) > 0 && w.rng.IntN(4) > 0 {
		s := w.series[w.rng.IntN(len(w.series))]
		[]func(){s.Pause, s.Resume, s.Resume, s.Stop}[w.rng.IntN(4)]()
		return
	}
	schedule := until(sec+w.delay()/4, time.Now().Add(4*w.delay()))
	w.series = append(w.series, w.g.Repeat(schedule, w.body(nil), sched.Retry(2, sec, sec),
		sched.OnOverlap(sched.Overlap(w.rng.IntN(3))), sched.OnDone(func(error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.told++
		})))
}

// audit checks the accounts of a group that has finished, and returns its totals.
func (w *world) audit() (want sched.Stats) {
	for _, a := range w.tasks {
		equal(w.t, "too many attempts", a.attempts > a.allowed, false)
		if !a.plain {
			equal(w.t, "outcomes", len(a.outcomes), 1)
		}
		switch err := errors.Join(a.outcomes...); {
		case a.task.Refused() != nil:
			equal(w.t, "a refused task ran", a.attempts > 0, false)
			want.Refused++
		case a.attempts == 0 || a.canceled || errors.Is(err, context.Canceled) || errors.Is(err, sched.ErrStopped):
			want.Canceled++
		case err != nil:
			want.Failed++
		default:
			want.Done++
		}
	}
	return want
}

func TestEveryTaskHasExactlyOneOutcome(t *testing.T) {
	for seed := range uint64(900) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { explore(t, seed) })
		})
	}
}

func explore(t *testing.T, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := &world{t: t, rng: rng, workers: 1 + rng.IntN(4), room: 3 + rng.IntN(30)}
	handled, withSeries := rng.IntN(4) > 0, rng.IntN(3) == 0
	if seed >= 600 {
		w.room = math.MaxInt
	}
	opts := []sched.Option{sched.WithWorkers(w.workers), sched.WithMaxPending(w.room), sched.WithRecover()}
	if handled {
		opts = append(opts, sched.WithErrorHandler(func(err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if !errors.Is(err, sched.ErrFull) {
				w.reported++
			}
		}))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.g = sched.New(ctx, opts...)

	for range 100 {
		if w.step(); withSeries {
			w.stepSeries()
			continue
		}
		st := w.g.Stats()
		equal(t, "over the limit on pending tasks", st.Pending > w.room, false)
		equal(t, "tasks in Stats", st.Pending+st.Running+int(st.Done+st.Failed+st.Canceled+st.Refused), len(w.tasks))
	}
	switch rng.IntN(4) {
	case 0:
		cancel()
	case 1:
		w.g.Stop()
	case 2:
		patience, giveUp := context.WithTimeout(ctx, w.delay())
		defer giveUp()
		_ = w.g.Shutdown(patience) // it may or may not be in time
	default:
		for _, s := range w.series {
			s.Resume()
		}
	}
	for range 10 {
		w.step()
	}
	_ = w.g.Wait() // what it returns in each case has a test of its own

	want, got := w.audit(), w.g.Stats()
	equal(t, "pending and running", got.Pending+got.Running, 0)
	equal(t, "series told", w.told, len(w.series))
	if handled {
		equal(t, "errors reported", w.reported, got.Failed)
	}
	if !withSeries {
		if !handled && want.Failed > 1 { // a later errBoom looks like the first, given as the cause
			want.Failed, want.Canceled = got.Failed, want.Canceled+want.Failed-got.Failed
		}
		want.Retried, want.Lateness = got.Retried, got.Lateness
		equal(t, "Stats", got, want)
	}
}
