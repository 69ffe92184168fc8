package waker

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/engine"
)

func newWaker(t *testing.T, tick time.Duration) *Waker {
	if !alarm.Precise {
		t.Skip("alarms are no more punctual here than the runtime's timers")
	}
	var config engine.Config
	config.Init(1)
	config.Tick = tick
	w := new(Waker)
	w.Init(&config)
	return w
}

// items returns how many wake-ups and Beats w has, and how many of them are filed.
func items(w *Waker) (live, filed int) {
	w.queue.Lock()
	defer w.queue.Unlock()
	for id, ok := w.queue.LiveBelow(engine.MaxID); ok; id, ok = w.queue.LiveBelow(id) {
		if w.queue.Filed(id) {
			filed++
		}
	}
	return w.queue.Len(), filed
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for began := time.Now(); !ok(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("it never came true that " + what)
		}
	}
}

// granted asks for a wake-up and takes it back. It reports whether there was one.
func granted(w *Waker) bool {
	_, h := w.After(time.Hour)
	w.Cancel(h)
	return h != engine.Handle{}
}

func TestALoneDeadlineGetsAWakeUpThatCanBeCanceled(t *testing.T) {
	w := newWaker(t, engine.DefaultTick)
	left, h := w.After(time.Hour)
	if live, _ := items(w); live != 1 || left > time.Hour+alarm.Margin || left < 59*time.Minute {
		t.Errorf("%d wake-ups, and %v left", live, left)
	}
	w.Cancel(h)
	if live, _ := items(w); live != 0 || w.queue.ArmedBy(engine.Never-1) {
		t.Errorf("%d wake-ups are left, or the alarm is set", live)
	}
}

func TestACrowdIsLeftToTheRuntimeForAsLongAsItLasts(t *testing.T) {
	w := newWaker(t, engine.DefaultTick)
	eventually(t, "a crowd is noticed", func() bool {
		for range 2 * crowdSize {
			granted(w)
		}
		return !granted(w)
	})
	before := w.short.Load()
	if w.After(time.Millisecond); w.short.Load() == before {
		t.Error("a short delay got no wake-up")
	}
	eventually(t, "the crowd has ended", func() bool { live, _ := items(w); return live == 0 })
	if !granted(w) {
		t.Error("a lone deadline got no wake-up")
	}
}

func TestAFineTickGivesACrowdItsWakeUps(t *testing.T) {
	w := newWaker(t, 50*time.Microsecond)
	for range 100 * crowdSize {
		if !granted(w) {
			t.Fatal("a deadline got no wake-up")
		}
	}
}

func TestABubbleGetsNoWakeUp(t *testing.T) {
	w := newWaker(t, engine.DefaultTick)
	synctest.Test(t, func(t *testing.T) {
		var ticker Ticker
		ticker.Start(w, time.Millisecond)
		defer ticker.Stop()
		if left, _ := w.After(time.Millisecond); left != time.Millisecond {
			t.Errorf("%v is left", left)
		}
		if live, _ := items(w); live != 0 {
			t.Errorf("%d wake-ups", live)
		}
	})
}

func TestTickersAreFollowedWhileTheyAreFewAndInUse(t *testing.T) {
	w := newWaker(t, engine.DefaultTick)
	has := func(live, filed int) func() bool {
		return func() bool { l, f := items(w); return l == live && f == filed }
	}
	kept := new(Ticker)
	kept.Start(w, 5*time.Millisecond)
	<-kept.C
	eventually(t, "a lone ticker is followed", has(1, 1))

	crowd := make([]Ticker, 100)
	for i := range crowd {
		crowd[i].Start(w, 20*time.Millisecond)
	}
	eventually(t, "a crowd is not", has(101, 0))
	runtime.KeepAlive(crowd)
	eventually(t, "the ticker is followed again once the others are collected", func() bool {
		runtime.GC()
		return has(1, 1)()
	})

	kept.Reset(time.Hour)
	eventually(t, "a long period is not followed", has(0, 0))
	kept.Reset(time.Millisecond)
	eventually(t, "a short one is", has(1, 1))
	kept.Stop()
	eventually(t, "a stopped ticker is not", has(0, 0))
	if w.beats != (beats{}) {
		t.Errorf("in the end the Beats are counted as %+v", w.beats)
	}
}
