package tock

import (
	"time"

	"github.com/tocklib/tock/internal/timers"
)

// A Timer is a single event: a call, if made by [AfterFunc] or [Timer.Init], or a
// send on C, if made by [NewTimer]. Stop and Reset are safe for concurrent use.
//
// A Timer must not be copied while it is pending.
type Timer struct {
	C <-chan time.Time // nil unless made by NewTimer

	timer timers.Timer
}

// AfterFunc calls f once d has passed, on a goroutine other than the caller's.
// f may block, or call [runtime.Goexit], without holding up other timers. If it
// panics, the program crashes. AfterFunc panics if f is nil.
func AfterFunc(d time.Duration, f func()) *Timer { return defaultWheel.AfterFunc(d, f) }

// AfterFunc is [AfterFunc] on w.
func (w *Wheel) AfterFunc(d time.Duration, f func()) *Timer {
	t := new(Timer)
	w.wheel.AfterFunc(&t.timer, d, f)
	return t
}

// NewTimer returns a Timer that sends the time on C once d has passed. As in package
// time, one that is dropped is collected, whether or not it was stopped.
func NewTimer(d time.Duration) *Timer { return defaultWheel.NewTimer(d) }

// NewTimer is [NewTimer] on w.
func (w *Wheel) NewTimer(d time.Duration) *Timer {
	t := new(Timer)
	t.C = w.wheel.NewTimer(&t.timer, d)
	return t
}

// After returns the channel of NewTimer(d).
func After(d time.Duration) <-chan time.Time { return defaultWheel.After(d) }

// After is [After] on w.
func (w *Wheel) After(d time.Duration) <-chan time.Time { return w.wheel.After(d) }

// Init makes t a stopped timer that calls f, as one of [AfterFunc] would. It lets a
// Timer be a field of the caller's own struct. The first Init allocates 24 bytes, and
// Reset and Stop never allocate.
//
// The struct may be overwritten at any time, as before it goes back to a pool, though a
// timer that was not stopped still fires. A copy of a stopped timer is a stopped timer
// of its own. The methods of a copy panic while the original is pending.
//
// Init may be called again once t has fired or been stopped, but not at the same time
// as another of its methods. It panics if t is pending or f is nil.
func (t *Timer) Init(f func()) { defaultWheel.InitTimer(t, f) }

// InitTimer is [Timer.Init] on w.
func (w *Wheel) InitTimer(t *Timer, f func()) {
	if t == nil {
		panic("tock: nil Timer")
	}
	w.wheel.Init(&t.timer, f)
	t.C = nil
}

// Stop keeps the timer from firing, and reports whether it did so: false means
// that it was already stopped, or that its function has been started or its
// value received. Stop does not wait for the function. After Stop returns, no
// value can be received from C.
func (t *Timer) Stop() bool { return t.timer.Stop() }

// Reset makes the timer fire once d has passed, and reports what Stop would
// have. If that is false for a timer that calls a function, the function will run
// again, perhaps while its last run goes on. After Reset returns, no value from
// before it can be received from C.
func (t *Timer) Reset(d time.Duration) bool { return t.timer.Reset(d) }
