package tock_test

import (
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
)

type conn struct {
	idle tock.Timer
	_    [64]byte
}

// copyOf copies a Timer in a way that go vet does not see, as append does.
func copyOf(t *tock.Timer) *tock.Timer {
	c := new(tock.Timer)
	reflect.ValueOf(c).Elem().Set(reflect.ValueOf(t).Elem())
	return c
}

// onEachWheel runs test on the default Wheel in a bubble, on a bubble's Wheel, and in real time.
func onEachWheel(t *testing.T, test func(*testing.T, *tock.Wheel)) {
	synctest.Test(t, func(t *testing.T) { test(t, tock.Default()) })
	synctest.Test(t, func(t *testing.T) { test(t, tock.NewWheel()) })
	test(t, tock.NewWheel())
}

func TestAPendingTimerThatAppendHasMovedPanicsAndHarmsNoOther(t *testing.T) {
	onEachWheel(t, func(t *testing.T, w *tock.Wheel) {
		unrelated := w.AfterFunc(time.Hour, nop)
		conns := make([]conn, 1)
		original := &conns[0].idle
		w.InitTimer(original, nop)
		original.Reset(time.Hour)
		conns = append(conns, conn{})

		const want = "copy of a pending Timer"
		panics(t, want, func() { conns[0].idle.Stop() })
		panics(t, want, func() { conns[0].idle.Reset(time.Second) })
		panics(t, want, func() { w.InitTimer(&conns[0].idle, nop) })
		equal(t, "both are still pending", unrelated.Stop() && original.Stop(), true)
	})
}

func TestACopyOfAStoppedTimerIsATimerOfItsOwn(t *testing.T) {
	onEachWheel(t, func(t *testing.T, w *tock.Wheel) {
		fired := make(chan struct{})
		var original tock.Timer
		w.InitTimer(&original, func() { fired <- struct{}{} })
		unstarted := copyOf(&original)
		original.Reset(time.Hour)
		original.Stop()
		for _, c := range []*tock.Timer{unstarted, copyOf(&original)} {
			equal(t, "Reset of the copy", c.Reset(time.Hour), false)
			equal(t, "Reset of the original", original.Reset(time.Millisecond), false)
			<-fired
			equal(t, "the copy is still pending", c.Reset(0), true)
			<-fired
		}
	})
}

func TestACopyOfWhatAfterFuncReturnsHarmsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 100
		w := tock.NewWheel()
		var runs atomic.Int32
		var copies []*tock.Timer
		for range n {
			copies = append(copies, copyOf(w.AfterFunc(time.Hour, func() { runs.Add(1) })))
		}
		for _, c := range copies[:n/2] {
			c.Stop()
		}
		panics(t, "copy of a pending Timer", func() { copies[n/2].Reset(time.Second) })
		pass(2 * time.Hour)
		for _, c := range copies[n/2:] { // whose pages are gone
			c.Stop()
		}
		pass(time.Hour)
		equal(t, "runs", runs.Load(), n)
		equal(t, "the rules", w.Verify(), nil)
	})
}

// This one is on the real clock, so that the race detector sees the sweep beside the overwriting.
func TestOverwrittenTimersLeaveNothingBehind(t *testing.T) {
	const n = 200_000
	w, conns := tock.NewWheel(), make([]conn, 100)
	before := liveHeap()
	for i := range n {
		c := &conns[i%len(conns)]
		w.InitTimer(&c.idle, nop)
		c.idle.Reset(time.Hour)
		c.idle.Stop()
		*c = conn{}
	}
	awaitHeap(t, before+1<<18)
	st := w.Stats()
	equal(t, "pending", st.Pending, 0)
	equal(t, "stopped", st.Stopped, n)
}

func TestAPendingTimerThatIsOverwrittenFiresOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, c := tock.NewWheel(), new(conn)
		var runs [3]atomic.Int32
		for i := range runs {
			*c = conn{}
			w.InitTimer(&c.idle, func() { runs[i].Add(1) })
			c.idle.Reset(time.Minute)
		}
		equal(t, "Stop of the last", c.idle.Stop(), true)
		pass(time.Hour)
		equal(t, "runs", [...]int32{runs[0].Load(), runs[1].Load(), runs[2].Load()}, [...]int32{1, 1, 0})
		equal(t, "pending", w.Stats().Pending, 0)
	})
}

func TestAPooledTimerGoesFromBubbleToBubbleAndOutside(t *testing.T) {
	var pooled conn
	use := func(t *testing.T) {
		fired := make(chan struct{})
		equal(t, "Stop of a timer that has fired", pooled.idle.Stop(), false)
		pooled.idle.Init(func() { close(fired) })
		pooled.idle.Reset(time.Millisecond)
		<-fired
	}
	pooled.idle.Init(nop)
	synctest.Test(t, use)
	synctest.Test(t, use)
	use(t)
}
