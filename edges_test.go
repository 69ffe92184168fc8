package tock_test

import (
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
)

// Only on the real clock does Reset take its quickest path.
func TestLongTimersResetOnTheRealClockFireOnceAndNeverEarly(t *testing.T) {
	const n = 2000
	w, rng := tock.NewWheel(), rand.New(rand.NewPCG(3, 3))
	timers, earliest := make([]*tock.Timer, n), make([]time.Time, n)
	fired := make([]chan time.Time, n)
	for i := range timers {
		fired[i] = make(chan time.Time, 1)
		timers[i] = w.AfterFunc(time.Minute, func() { fired[i] <- time.Now() })
	}
	for _, least := range []int{90_000, 30_000, 40_000, 35_000, 100} { // later, and sooner in both ways
		for i, timer := range timers {
			d := time.Duration(least+rng.IntN(700)) * time.Millisecond
			earliest[i] = time.Now().Add(d)
			equal(t, "Reset", timer.Reset(d), true)
		}
	}
	for i := range timers {
		select {
		case at := <-fired[i]:
			equal(t, "early", at.Before(earliest[i]), false)
		case <-time.After(20 * time.Second):
			t.Fatal("a timer that was moved earlier waits for a later deadline")
		}
	}
	equal(t, "pending", w.Stats().Pending, 0)
}

func TestStoppedTimerLeavesASuccessorOfTheSameDeadlineAlone(t *testing.T) {
	w := tock.NewWheel()
	old := w.AfterFunc(time.Hour, nop)
	old.Stop()
	successor := w.AfterFunc(time.Hour, nop)
	equal(t, "Stop again", old.Stop(), false)
	equal(t, "Reset after Stop", old.Reset(2*time.Hour), false)
	equal(t, "both pending", successor.Stop() && old.Stop(), true)
}

func TestCallbackThatPanicsCrashesTheProgram(t *testing.T) {
	const variable = "TOCK_TEST_PANIC"
	if os.Getenv(variable) != "" {
		tock.AfterFunc(0, func() { panic("boom") })
		time.Sleep(time.Minute)
		return
	}
	if runtime.GOOS == "js" {
		t.Skip("cannot start a process")
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "panic: boom") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestKeysWithExtremeDurations(t *testing.T) {
	test := func(t *testing.T) {
		var expired sync.WaitGroup // panics if a key expires twice, or an endless one does
		ts := tock.NewTimeouts(func(int, int) { expired.Done() })
		ts.Repeat(-1, 0, math.MaxInt64)
		ts.Set(-2, 0, math.MaxInt64)
		ts.Set(-3, 0, time.Hour)
		ts.Reset(-3, math.MaxInt64)
		for i, d := range []time.Duration{math.MinInt64, -1, 0} {
			expired.Add(3)
			ts.Set(3*i, 0, d)
			ts.Set(3*i+1, 0, math.MaxInt64)
			ts.Set(3*i+2, 0, math.MaxInt64)
			equal(t, "Reset and SetIfSooner", ts.Reset(3*i+1, d) && ts.SetIfSooner(3*i+2, 0, d), true)
		}
		expired.Wait()
		equal(t, "endless keys", ts.Len(), 3)
	}
	synctest.Test(t, test)
	test(t)
}

func TestUnhashableKeyPanicsAndLeavesNoLockHeld(t *testing.T) {
	ts := tock.NewTimeouts(func(any, int) {})
	defer func() {
		_, ok := recover().(runtime.Error)
		equal(t, "a runtime error, as from a map", ok, true)
		equal(t, "Len", ts.Len(), 0)
	}()
	ts.Reset([]int{1}, time.Hour)
}

func TestKeysThatWaitForAWorkerCanBeResetAndDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExpiries()
		ts := tock.NewTimeouts(func(k, v string) {
			e.record(k, v)
			time.Sleep(10 * time.Second)
		}, tock.WithWorkers(1))
		for i, key := range []string{"first", "reset", "deleted", "last"} {
			ts.Set(key, "v", time.Duration(i)*time.Second)
		}
		pass(5 * time.Second)
		_, deleted := ts.Delete("deleted")
		equal(t, "Delete and Reset", deleted && ts.Reset("reset", 55*time.Second), true)
		pass(time.Hour)
		e.want(t, "first=v@0s", "last=v@10s", "reset=v@1m0s")
	})
}

func TestOverdueGrowsWhileEveryWorkerIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		w := tock.NewWheel(tock.WithWorkers(1))
		ts := tock.NewTimeouts(func(int, int) { <-release }, tock.WithWorkers(1))
		var timers []*tock.Timer
		for i := range 5 {
			timers = append(timers, w.AfterFunc(time.Duration(i+1)*time.Second, func() { <-release }))
			ts.Set(i, i, time.Duration(i+1)*time.Second)
		}
		check := func(when string, want time.Duration) {
			t.Helper()
			equal(t, "the Wheel, "+when, w.Stats().Overdue, want)
			equal(t, "the Timeouts, "+when, ts.Stats().Overdue, want)
		}
		pass(time.Second)
		check("with none waiting", 0)
		pass(time.Minute)
		check("after a minute", 59*time.Second)

		timers[1].Reset(time.Hour)
		timers[2].Stop()
		_, found := ts.Get(1)
		equal(t, "an overdue key is found and renewed", found && ts.Reset(1, time.Hour), true)
		ts.Delete(2)
		check("without the two oldest", 57*time.Second)
		close(release)
		pass(0)
		check("once they run", 0)
	})
}
