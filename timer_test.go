package tock_test

import (
	"bytes"
	"context"
	"crypto/fips140"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
)

// initializers are the ways to make a Timer of one's own. Each is called in the test's bubble.
var initializers = map[string]func() func(*tock.Timer, func()){
	"Init":      func() func(*tock.Timer, func()) { return (*tock.Timer).Init },
	"InitTimer": func() func(*tock.Timer, func()) { return tock.NewWheel().InitTimer },
}

func TestInitMakesAStoppedTimerThatCanBeUsedAgain(t *testing.T) {
	for name, initializer := range initializers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var first, second atomic.Int32
				var timer tock.Timer
				initTimer := initializer()
				initTimer(&timer, func() { first.Add(1) })
				pass(time.Hour)
				equal(t, "Stop after Init", timer.Stop(), false)
				equal(t, "first Reset", timer.Reset(time.Second), false)
				pass(time.Second)
				equal(t, "runs", first.Load(), 1)

				timer.Reset(time.Second)
				timer.Stop()
				initTimer(&timer, func() { second.Add(1) }) // before the sweep
				timer.Reset(time.Minute)
				panics(t, "Init called on pending Timer", func() { initTimer(&timer, nop) })
				pass(time.Minute - 1)
				equal(t, "runs just before", second.Load(), 0)
				pass(time.Hour)
				equal(t, "runs of the first function", first.Load(), 1)
				equal(t, "runs of the second", second.Load(), 1)
			})
		})
	}
}

func TestInitMovesAStoppedTimerToAnotherWheel(t *testing.T) {
	from, to, fired := tock.NewWheel(), tock.NewWheel(), make(chan struct{})
	timer := from.AfterFunc(time.Hour, nop)
	timer.Stop()
	to.InitTimer(timer, func() { close(fired) })
	timer.Reset(time.Hour)
	timer.Stop()
	timer.Reset(time.Millisecond)
	<-fired
	equal(t, "the first wheel", [3]uint64{uint64(from.Stats().Pending), from.Stats().Stopped, from.Stats().Fired}, [3]uint64{0, 1, 0})
	equal(t, "the second", [3]uint64{uint64(to.Stats().Pending), to.Stats().Stopped, to.Stats().Fired}, [3]uint64{0, 1, 1})
}

func TestInitTurnsAChannelTimerThatIsNotPendingIntoACallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped, unread := tock.NewTimer(time.Hour), tock.NewTimer(0)
		stopped.Stop()
		for _, timer := range []*tock.Timer{stopped, unread} {
			fired := make(chan struct{})
			timer.Init(func() { close(fired) })
			timer.Reset(time.Second)
			<-fired
			equal(t, "C", timer.C, nil)
		}
		panics(t, "Init called on pending Timer", func() { tock.NewTimer(time.Hour).Init(nop) })
	})
}

func TestFirstResetsOfOneTimerRaceToOneRun(t *testing.T) {
	for range 2000 {
		var timer tock.Timer
		var inactive atomic.Int32
		var wg sync.WaitGroup
		timer.Init(nop)
		for range 3 {
			wg.Go(func() {
				if !timer.Reset(time.Hour) {
					inactive.Add(1)
				}
			})
		}
		wg.Wait()
		if inactive.Load() != 1 || !timer.Stop() {
			t.Fatalf("%d Resets found the timer stopped", inactive.Load())
		}
	}
}

func TestEveryStopIsCounted(t *testing.T) {
	w := tock.NewWheel()
	timer, other := w.AfterFunc(time.Hour, nop), w.AfterFunc(time.Hour, nop)
	defer other.Stop()
	var stops uint64
	for n := range 40 {
		for range n {
			timer.Reset(time.Hour)
			timer.Stop()
			timer.Stop()
			stops++
		}
		if st := w.Stats(); n > 0 && (st.Stopped != stops || st.Pending != 1) {
			t.Fatalf("%d stopped and %d pending, want %d and 1", st.Stopped, st.Pending, stops)
		}
	}
}

func TestDeadlinesOfManyYearsAreExact(t *testing.T) {
	const year = 365 * 24 * time.Hour
	synctest.Test(t, func(t *testing.T) {
		fired := make(chan time.Time)
		timer := tock.NewWheel().AfterFunc(math.MaxInt64, func() { fired <- time.Now() })
		for _, d := range []time.Duration{10*year + 1, 1, time.Second + 1, 100*year + 3, 7} {
			start := time.Now()
			timer.Reset(d / 2)
			timer.Reset(2 * d)
			timer.Stop()
			timer.Reset(d)
			equal(t, "waited", (<-fired).Sub(start), d)
		}
	})
}

func TestExportedChannelDecidesNothing(t *testing.T) {
	other, done := make(chan time.Time, 1), make(chan struct{})
	other <- time.Now()
	calling := tock.AfterFunc(time.Hour, func() {
		tock.AfterFunc(time.Hour, nop).Stop() // would deadlock under the shard's lock
		close(done)
	})
	calling.C = other
	calling.Reset(0)
	<-done
	equal(t, "Stop after the call", calling.Stop(), false)

	sending, ticker := tock.NewTimer(0), tock.NewTicker(time.Hour)
	c := sending.C
	sending.C, ticker.C = nil, other
	equal(t, "Stop of an unread timer", sending.Stop(), true)
	equal(t, "received after Stop", received(c), false)
	ticker.Reset(time.Hour)
	ticker.Stop()
	equal(t, "the other channel's value is there", received(other), true)
}

// hasLabels reports whether the calling goroutine has profiler labels.
func hasLabels(t *testing.T) bool {
	var profile bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		t.Error(err)
	}
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, "hasLabels") {
			return strings.Contains(record, "# labels:")
		}
	}
	t.Error("the profile lacks the calling goroutine")
	return false
}

func TestCallbacksInheritNothingFromCallers(t *testing.T) {
	if os.Getenv("GODEBUG") != "fips140=only" && runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "GODEBUG=fips140=only")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("with FIPS 140 enforced: %v\n%s", err, out)
		}
	}
	enforced := fips140.Enforced()
	w, done := tock.NewWheel(tock.WithWorkers(1)), make(chan struct{})
	check := func() {
		equal(t, "has labels", hasLabels(t), false)
		equal(t, "FIPS 140 is enforced", fips140.Enforced(), enforced)
		done <- struct{}{}
	}
	keys := tock.NewTimeouts(func(int, int) { check() })
	pprof.Do(t.Context(), pprof.Labels("caller", "A"), func(ctx context.Context) {
		fips140.WithoutEnforcement(func() {
			w.AfterFunc(0, func() {
				w.AfterFunc(0, check)
				pprof.Do(ctx, pprof.Labels("step", "1"), func(context.Context) {}) // leaves A's
			})
			<-done
			keys.Set(1, 1, 0)
			<-done
		})
	})
}

func TestBlockedCallbacksAmongBriefOnesHoldUpNoOther(_ *testing.T) {
	const n = 100_000
	w, at := tock.NewWheel(), time.Now().Add(50*time.Millisecond)
	var started sync.WaitGroup
	started.Add(n)
	block := func() { started.Done(); started.Wait() }
	for i := range n {
		if i%50 == 0 {
			w.AfterFunc(time.Until(at), block)
		} else {
			w.AfterFunc(time.Until(at), started.Done)
		}
	}
	started.Wait()
}

func TestAfterAndTick(t *testing.T) {
	equal(t, "Tick(0)", tock.Tick(0), nil)
	synctest.Test(t, func(t *testing.T) {
		start, ticks := time.Now(), tock.Tick(time.Second)
		for i := range time.Duration(3) {
			equal(t, "tick", (<-ticks).Sub(start), (i+1)*time.Second)
		}
	})
}

func TestVetReportsCopies(t *testing.T) {
	goTool, err := exec.LookPath("go")
	if err != nil {
		t.Skip("no go command")
	}
	out, _ := exec.Command(goTool, "vet", "./"+filepath.Join("testdata", "copies")).CombinedOutput()
	for _, name := range []string{"tock.Timer", "tock.Deadline"} {
		if !strings.Contains(string(out), "passes lock by value: github.com/tocklib/"+name) {
			t.Errorf("go vet does not report a copied %s:\n%s", name, out)
		}
	}
}
