package tock_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func nop() {}

func panics(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "tock: ") || !strings.Contains(got, want) {
			t.Errorf("panic %q, want one from tock about %q", got, want)
		}
	}()
	f()
}

func TestMisusePanics(t *testing.T) {
	panics(t, "nil function", func() { tock.AfterFunc(0, nil) })
	panics(t, "nil function", func() { tock.NewTimeouts[int, int](nil) })
	panics(t, "nil function", func() { new(tock.Timer).Init(nil) })
	panics(t, "nil function", func() { tock.NewTimeouts(func(int, int) {}).Update(1, 1, nil) })
	panics(t, "nil Timer", func() { tock.Default().InitTimer(nil, nop) })
	panics(t, "uninitialized Wheel", func() { new(tock.Wheel).InitTimer(new(tock.Timer), nop) })
	pending := tock.AfterFunc(time.Hour, nop)
	panics(t, "Init called on pending Timer", func() { pending.Init(nop) })
	equal(t, "still pending", pending.Stop(), true)
	panics(t, "nil Option", func() { tock.NewWheel(nil) })
	panics(t, "non-positive period", func() { tock.NewTicker(0) })
	panics(t, "non-positive period", func() { new(tock.Ticker).Reset(-1) })
	panics(t, "non-positive period", func() { tock.NewTimeouts(func(int, int) {}).Repeat(1, 1, 0) })
	panics(t, "non-positive tick", func() { tock.WithTick(0) })
	panics(t, "non-positive number of workers", func() { tock.WithWorkers(0) })
	panics(t, "uninitialized Timer", func() { new(tock.Timer).Stop() })
	panics(t, "uninitialized Timer", func() { new(tock.Timer).Reset(0) })
	panics(t, "uninitialized Ticker", func() { new(tock.Ticker).Reset(1) })
	panics(t, "uninitialized Wheel", func() { new(tock.Wheel).AfterFunc(1, nop) })
	panics(t, "uninitialized Timeouts", func() { new(tock.Timeouts[int, int]).Set(1, 1, 1) })
	panics(t, "nil context", func() { _ = tock.SleepContext(nil, 1) }) //nolint:staticcheck // the misuse under test
	panics(t, "quantile", func() { tock.Histogram{}.Quantile(2) })
}

func TestStaleTimerLeavesItsSuccessorAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 10_000 // several chunks, all freed in between
		w := tock.NewWheel()
		var old []*tock.Timer
		for range n {
			old = append(old, w.AfterFunc(time.Second, nop))
		}
		pass(time.Second)
		var runs atomic.Int32
		for range n {
			w.AfterFunc(time.Second, func() { runs.Add(1) })
		}
		for _, timer := range old {
			equal(t, "Stop of a fired timer", timer.Stop(), false)
		}
		pass(time.Second)
		equal(t, "runs", runs.Load(), n)
	})
}

func TestStopWhileAnEarlierCallbackBlocks(t *testing.T) {
	for _, opts := range [][]tock.Option{nil, {tock.WithWorkers(1)}} {
		w := tock.NewWheel(opts...)
		blocked, release := make(chan struct{}), make(chan struct{})
		at := time.Now().Add(5 * time.Millisecond)
		w.AfterFunc(time.Until(at), func() { close(blocked); <-release })
		var outcomes sync.WaitGroup // panics if one is doubled
		var others []*tock.Timer
		for range 10 {
			outcomes.Add(1)
			others = append(others, w.AfterFunc(time.Until(at), outcomes.Done))
		}
		<-blocked
		for _, timer := range others {
			if timer.Stop() {
				outcomes.Done()
			}
		}
		close(release)
		outcomes.Wait()
		st := w.Stats()
		equal(t, "pending", st.Pending, 0)
		equal(t, "outcomes", st.Fired+st.Stopped, 11)
	}
}

func TestEveryTimerOnAnEmptyWheelFires(t *testing.T) {
	sleeps := func(t *testing.T, n int) {
		w := tock.NewWheel()
		var wg sync.WaitGroup
		for g := range uint64(8) {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(g, 0))
				for range n {
					fired := make(chan struct{})
					w.AfterFunc(time.Millisecond, func() { close(fired) })
					<-fired
					w.Sleep(100 * time.Microsecond)
					if rng.IntN(4) == 0 {
						time.Sleep(time.Duration(rng.IntN(2000)) * time.Microsecond)
					}
				}
			})
		}
		wg.Wait()
		equal(t, "fired", w.Stats().Fired, uint64(8*n))
	}
	synctest.Test(t, func(t *testing.T) { sleeps(t, 10_000) })
	sleeps(t, 500)
}

func TestWorkerLimitHoldsUpOnlyCallbacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := tock.NewWheel(tock.WithWorkers(3))
		start := time.Now()
		var wg sync.WaitGroup
		for range 12 {
			wg.Add(1)
			w.AfterFunc(0, func() { w.Sleep(time.Second); wg.Done() })
		}
		wg.Wait()
		equal(t, "twelve seconds of work on three workers", time.Since(start), 4*time.Second)

		st := w.Stats()
		equal(t, "fired", st.Fired, 12)
		equal(t, "lateness in all", st.Lateness.TotalSeconds(), 3*(1+2+3))
		equal(t, "least lateness", st.Lateness.Quantile(0.25), time.Microsecond)
		equal(t, "bound of the worst", st.Lateness.Quantile(1), 12*time.Microsecond<<18)
	})
}

func TestPostponedTimersFireAtTheirLastDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 20_000
		w, rng := tock.NewWheel(), rand.New(rand.NewPCG(2, 2))
		timers, due := make([]*tock.Timer, n), make([]time.Time, n)
		for i := range timers {
			timers[i] = w.AfterFunc(time.Minute, func() { equal(t, "lateness", time.Since(due[i]), 0) })
			due[i] = time.Now().Add(time.Minute)
		}
		for range 5 {
			pass(10 * time.Second)
			for _, i := range rng.Perm(n)[:n/2] {
				d := 51*time.Second + time.Duration(rng.IntN(3000))*time.Millisecond
				due[i] = time.Now().Add(d)
				timers[i].Reset(d)
			}
		}
		pass(time.Hour)
		equal(t, "fired", w.Stats().Fired, n)
	})
}

func TestPostponedTimersDoNotHideABacklog(_ *testing.T) {
	w, release := tock.NewWheel(), make(chan struct{})
	defer close(release)
	var started sync.WaitGroup
	for range 200 {
		started.Add(1)
		w.AfterFunc(100*time.Millisecond, func() { started.Done(); <-release })
		postponed := w.AfterFunc(100*time.Millisecond, nop)
		postponed.Reset(time.Hour)
		defer postponed.Stop()
	}
	started.Wait()
}

func TestSleepContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := tock.NewWheel()
		for _, sleep := range []func(context.Context, time.Duration) error{tock.SleepContext, w.SleepContext} {
			start := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			equal(t, "a whole sleep", sleep(ctx, 2*time.Second), nil)
			equal(t, "one cut short", sleep(ctx, time.Hour), context.DeadlineExceeded)
			equal(t, "one after the end", sleep(ctx, 0), context.DeadlineExceeded)
			equal(t, "slept", time.Since(start), 3*time.Second)
			cancel()
		}
	})
}

func TestCanceledSleepDoesNotWakeTheNext(t *testing.T) {
	for i := range time.Duration(1000) {
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		_ = tock.SleepContext(ctx, i%10*time.Microsecond) // either may win
		start := time.Now()
		tock.Sleep(50 * time.Microsecond)
		if time.Since(start) < 50*time.Microsecond {
			t.Fatal("woken early")
		}
	}
}

func TestTickerOfANanosecondCanBeStopped(t *testing.T) {
	w := tock.NewWheel()
	ticker := w.NewTicker(1)
	for range 100 {
		<-ticker.C
	}
	ticker.Stop()
	equal(t, "a tick after Stop", received(ticker.C), false)
}

func TestUseOutsideAndInsideBubblesInTurn(t *testing.T) {
	outer := tock.NewWheel()
	use := func(d time.Duration) {
		for _, w := range []*tock.Wheel{tock.Default(), outer, tock.NewWheel()} {
			start, done := time.Now(), make(chan struct{})
			w.Sleep(d)
			<-w.After(d)
			w.AfterFunc(d, func() { close(done) })
			if <-done; time.Since(start) < 3*d {
				t.Errorf("3 × %v took %v", d, time.Since(start))
			}
		}
	}
	use(time.Millisecond)
	synctest.Test(t, func(*testing.T) { use(time.Hour) })
	synctest.Test(t, func(*testing.T) { use(10 * 365 * 24 * time.Hour) }) // past the real date
	use(time.Millisecond)
}

func TestBubbleMovedToThePresentIsStillABubble(t *testing.T) {
	tock.AfterFunc(time.Hour, nop).Stop()
	present := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(present))
		w := tock.NewWheel()
		fired := make(chan time.Time)
		timer := w.AfterFunc(time.Minute, func() { fired <- time.Now() })
		timer.Reset(time.Hour)
		if waited := (<-fired).Sub(present); waited != time.Hour {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestDeadlineBeyondTheEndOfFakeTimeStaysPending(t *testing.T) {
	const year = 365 * 24 * time.Hour
	synctest.Test(t, func(t *testing.T) {
		timer := tock.NewWheel().AfterFunc(280*year, nop)
		time.Sleep(270 * year) // which the runtime cuts short
		synctest.Wait()
		if !timer.Stop() {
			t.Error("it fired")
		}
	})
}

func TestCrossingABubblePanicsClearly(t *testing.T) {
	timer, limited := tock.AfterFunc(time.Hour, nop), tock.NewWheel(tock.WithWorkers(1))
	timeouts := tock.NewTimeouts(func(int, int) {})
	var inner *tock.Wheel
	var innerTimer *tock.Timer
	synctest.Test(t, func(t *testing.T) {
		const want = "made outside a synctest bubble is used inside"
		panics(t, want, func() { timer.Reset(time.Second) })
		panics(t, want, func() { limited.AfterFunc(time.Second, nop) })
		panics(t, want, func() { timeouts.Set(1, 1, time.Second) })
		equal(t, "Stop of a real timer", timer.Stop(), true)
		inner = tock.NewWheel()
		inner.Sleep(time.Second)
		innerTimer = inner.AfterFunc(time.Hour, nop)
	})
	const want = "made inside a synctest bubble is used outside"
	panics(t, want, func() { inner.Sleep(time.Second) })
	panics(t, want, func() { innerTimer.Stop() })
	panics(t, want, func() { innerTimer.Reset(1000 * time.Hour) })
	synctest.Test(t, func(t *testing.T) {
		panics(t, want, func() { inner.Sleep(time.Second) })
	})
}
