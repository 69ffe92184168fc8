package timers

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
)

// A binding is what runs a Timer that is no handle. With only its wheel set, it is that
// of an entry that has not been started. Its methods are all that Stop, Reset and Init do
// beyond changing the state.
type binding struct {
	wheel   *Wheel
	shard   *shard
	bubble  *bubbleTimer // if the entry was started in a bubble, and its Wheel is outside
	channel bool
}

// binding returns the binding of t, for a call of the given method.
func (t *Timer) binding(method string) *binding {
	a := t.loadAnchor()
	if a == nil {
		panic("tock: " + method + " called on uninitialized Timer; use Init, AfterFunc or NewTimer")
	}
	return a.binding()
}

// shard returns the shard of an entry that has one.
func (t *Timer) shard() *shard { return t.loadAnchor().binding().shard }

func (t *Timer) stopByBinding() bool {
	if t.isHandle() {
		return t.ownEntry().Stop()
	}
	switch b := t.binding("Stop"); {
	case b.shard != nil:
		b.shard.Config().CheckBubble(timerName)
		return t.tryStop(t.load())
	case b.bubble != nil:
		return b.bubble.stop()
	}
	return false
}

func (t *Timer) resetByBinding(d time.Duration) bool {
	if t.isHandle() {
		return t.ownEntry().Reset(d)
	}
	b := t.binding("Reset")
	now, current := b.wheel.config.Read()
	return b.reset(t, now, current, clock.Add(now, d))
}

// reset is for an entry. It is given the caller's reading of its clock.
func (b *binding) reset(t *Timer, now int64, current clock.Clock, deadline int64) bool {
	switch {
	case b.shard != nil:
		b.shard.Config().Check(timerName, now, current)
		return b.shard.reset(t, now, deadline)
	case b.bubble != nil:
		return b.bubble.reset(time.Duration(deadline - now))
	}
	b.wheel.bind(t)
	return t.loadAnchor().binding().reset(t, now, current, deadline)
}

// bind gives an unstarted entry its binding, unless another call has just done so.
func (w *Wheel) bind(t *Timer) {
	var a *anchor
	if now, ok := w.now(); ok {
		s := w.shards.lock(now)
		a = s.anchors.unfiled
		s.Unlock()
	} else {
		a = w.handToBubble(t)
	}
	stepAtAnchor(t)
	atomic.CompareAndSwapPointer(&t.anchor, unsafe.Pointer(w.unstarted), unsafe.Pointer(a))
}

// pending is for an entry.
func (b *binding) pending(t *Timer) bool {
	if b.bubble != nil {
		return b.bubble.pending()
	}
	return t.load().pending()
}

// release ends the binding, unless t is pending. It reports whether it did.
func (b *binding) release(t *Timer) bool {
	switch {
	case b.shard != nil:
		return b.shard.release(t)
	case b.channel:
		return b.wheel.releaseChannel(t)
	}
	return !b.pending(t)
}
