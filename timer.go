package tock

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// A Timer is a single event: a call, if made by [AfterFunc] or [Timer.Init], or a
// send on C, if made by [NewTimer]. Stop and Reset are safe for concurrent use.
//
// The wheel points at a Timer, also for a moment after it is stopped. So once used it
// must not be copied or overwritten. To reuse one, call Init again.
type Timer struct {
	C <-chan time.Time // nil unless made by NewTimer

	// A Timer is 32 bytes. Its state and anchor are read and written atomically, except
	// by the call that makes it, where each atomic store would make it 5% slower.
	action action
	_      [0]atomic.Uint64 // aligns state, and makes go vet report a copy
	state  uint64           // a state
	anchor unsafe.Pointer   // an *anchor, whose page counts only while the timer is filed
}

const timerName = "tock: Timer"

// AfterFunc calls f once d has passed, on a goroutine other than the caller's.
// f may block, or call [runtime.Goexit], without holding up other timers. If it
// panics, the program crashes. AfterFunc panics if f is nil.
func AfterFunc(d time.Duration, f func()) *Timer { return defaultWheel.AfterFunc(d, f) }

// AfterFunc is [AfterFunc] on w.
func (w *Wheel) AfterFunc(d time.Duration, f func()) *Timer {
	t := &Timer{action: funcAction(f)}
	if now, ok := w.now(); ok {
		s := w.callbacks.lock(now)
		s.start(t, now, d)
		s.Unlock()
	} else {
		t.storeAnchor(w.stdAfterFunc(d, f))
	}
	return t
}

// NewTimer returns a Timer that sends the time on C once d has passed.
func NewTimer(d time.Duration) *Timer { return defaultWheel.NewTimer(d) }

// NewTimer is [NewTimer] on w.
func (w *Wheel) NewTimer(d time.Duration) *Timer {
	t := new(Timer)
	if now, ok := w.now(); ok {
		c := make(chan time.Time, 1)
		t.C, t.action = c, channelAction(c)
		s := w.channels.lock(now)
		s.start(t, now, d)
		s.Unlock()
	} else {
		std := time.NewTimer(d)
		t.C = std.C
		t.storeAnchor(stdAnchor(std, d))
	}
	return t
}

// Init makes t a stopped timer that calls f, as one of [AfterFunc] would. It lets a
// Timer be a field of the caller's own struct, so that Reset and Stop never allocate.
//
// Init may be called again once t has fired or been stopped, but not at the same time
// as another of its methods. It panics if t is pending or f is nil.
func (t *Timer) Init(f func()) { defaultWheel.InitTimer(t, f) }

// InitTimer is [Timer.Init] on w.
func (w *Wheel) InitTimer(t *Timer, f func()) {
	if t == nil {
		panic("tock: nil Timer")
	}
	w.checkMade()
	call := funcAction(f)
	if a := t.loadAnchor(); a != nil && !a.binding().release(t) {
		panic("tock: Init called on pending Timer")
	}
	t.C, t.action = nil, call
	t.storeAnchor(w.unstarted)
}

// Stop keeps the timer from firing, and reports whether it did so: false means
// that it was already stopped, or that its function has been started or its
// value received. Stop does not wait for the function. After Stop returns, no
// value can be received from C.
func (t *Timer) Stop() bool {
	if s := t.load(); s.filed() && !s.custom() {
		if old := t.tryStop(); old.filed() {
			return old.pending()
		}
	}
	return t.binding("Stop").stop(t)
}

// Reset makes the timer fire once d has passed, and reports what Stop would
// have. If that is false for a timer that calls a function, the function will run
// again, perhaps while its last run goes on. After Reset returns, no value from
// before it can be received from C.
func (t *Timer) Reset(d time.Duration) bool {
	now, current := clock.Read()
	return t.resetFrom(now, current, d)
}

// resetFrom is Reset for a caller that has read its clock.
func (t *Timer) resetFrom(now int64, current clock.Clock, d time.Duration) bool {
	if s := t.load(); !s.custom() && current == clock.Real && d > 0 {
		if old, ok := t.tryPostpone(s, engine.DefaultDeadline(now, d)); ok {
			return old.pending()
		}
	}
	return t.binding("Reset").reset(t, now, current, d)
}
