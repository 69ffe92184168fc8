package tock

import (
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
)

// A binding is what runs a Timer, from its first start until Init is called again or
// it moves to another shard of its Wheel (see lockFor). Exactly one field is set. Its
// methods are all that Stop, Reset and Init do beyond changing the timer's state.
type binding struct {
	shard *timerShard
	std   *stdTimer // if the timer was started in a bubble, and its Wheel is outside
	wheel *Wheel    // if it has not been started, and so is not yet bound to either
}

// binding returns the binding of t, for a call of the given method.
func (t *Timer) binding(method string) *binding {
	a := t.loadAnchor()
	if a == nil {
		panic("tock: " + method + " called on uninitialized Timer; use Init, AfterFunc or NewTimer")
	}
	return a.binding()
}

// shard returns the shard of a timer that has one.
func (t *Timer) shard() *timerShard { return t.loadAnchor().binding().shard }

func (b *binding) stop(t *Timer) bool {
	switch {
	case b.shard != nil:
		return b.shard.stop(t)
	case b.std != nil:
		return b.std.Stop()
	}
	return false
}

// reset is given the caller's reading of its clock.
func (b *binding) reset(t *Timer, now int64, current clock.Clock, d time.Duration) bool {
	switch {
	case b.shard != nil:
		return b.shard.reset(t, b.shard.Config().Check(timerName, now, current), d)
	case b.std != nil:
		return b.std.reset(d)
	}
	b.wheel.bind(t)
	return t.Reset(d)
}

// bind gives an unstarted timer its binding, unless another call has just done so.
func (w *Wheel) bind(t *Timer) {
	var a *anchor
	if now, ok := w.now(); ok {
		s := w.callbacks.lock(now)
		a = s.anchors.unfiled
		s.Unlock()
	} else {
		a = w.stdAfterFunc(math.MaxInt64, t.action.function())
		a.binding().std.Stop()
	}
	atomic.CompareAndSwapPointer(&t.anchor, unsafe.Pointer(w.unstarted), unsafe.Pointer(a))
}

// release ends the binding, unless t is pending. It reports whether it did.
func (b *binding) release(t *Timer) bool {
	switch {
	case b.shard != nil:
		return b.shard.release(t)
	case b.std != nil:
		return !b.std.pending()
	}
	return true
}
