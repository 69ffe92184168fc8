package timers

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/waker"
)

// longTimeout is the delay from which a channel timer gets no wake-up. Such a timer is
// usually a timeout that is never reached, and beside it the runtime is punctual enough.
const longTimeout = 50 * time.Millisecond

// channelFlags are those of a channel timer. No entry has just these, as one that is keyed is filed.
const channelFlags = stateCustom | stateKeyed

// channelState returns the state of a channel timer with the given wake-up. One that does
// not fit is forgotten, and so is not canceled.
func channelState(wakeUp engine.Handle) uint64 {
	if n := wakeUp.Pack(); n <= farDeadline {
		return n<<deadlineShift | uint64(channelFlags)
	}
	return uint64(channelFlags)
}

// NewTimer makes t, which is new, a channel timer. It returns the channel.
func (w *Wheel) NewTimer(t *Timer, d time.Duration) <-chan time.Time {
	w.checkUse()
	std := time.NewTimer(d)
	t.action, t.state, t.anchor = unsafe.Pointer(std), channelState(w.wakeAfter(d)), unsafe.Pointer(w.channels)
	return std.C
}

// After returns the channel of a timer that cannot be stopped.
func (w *Wheel) After(d time.Duration) <-chan time.Time {
	w.checkUse()
	c := time.After(d)
	w.wakeAfter(d)
	return c
}

func (w *Wheel) wakeAfter(d time.Duration) (wakeUp engine.Handle) {
	if d < longTimeout {
		_, wakeUp = w.waker.After(d)
	}
	return wakeUp
}

func (w *Wheel) stopChannel(t *Timer) bool {
	w.replaceWakeUp(t, engine.Handle{})
	return (*time.Timer)(t.action).Stop()
}

// releaseChannel reports whether a channel timer has fired or been stopped. Package time
// tells that only to one who takes its value, or stops it.
func (w *Wheel) releaseChannel(t *Timer) bool {
	select {
	case <-(*time.Timer)(t.action).C:
		return true
	default:
		return !w.stopChannel(t)
	}
}

func (w *Wheel) resetChannel(t *Timer, d time.Duration) bool {
	pending := (*time.Timer)(t.action).Reset(d)
	w.replaceWakeUp(t, w.wakeAfter(d))
	return pending
}

func (w *Wheel) replaceWakeUp(t *Timer, wakeUp engine.Handle) {
	if next := channelState(wakeUp); next != uint64(t.load()) {
		w.waker.Cancel(engine.Unpack(atomic.SwapUint64(&t.state, next) >> deadlineShift))
	}
}

// NewTicker starts t, which is new.
func (w *Wheel) NewTicker(t *waker.Ticker, period time.Duration) {
	w.checkUse()
	t.Start(&w.waker, period)
}

// BeforeSleep returns how long the caller must now call time.Sleep for. It does not do that
// itself, since each frame under a sleeping goroutine is a cache miss when that wakes.
func (w *Wheel) BeforeSleep(d time.Duration) time.Duration {
	w.checkUse()
	left, _ := w.waker.After(d)
	return left
}

// SleepUnless reports whether d passed before done was closed.
func (w *Wheel) SleepUnless(done <-chan struct{}, d time.Duration) bool {
	w.checkUse()
	d, wakeUp := w.waker.After(d)
	if done == nil || d <= 0 {
		time.Sleep(d)
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-done:
		w.waker.Cancel(wakeUp)
		return false
	}
}
