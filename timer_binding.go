package tock

import (
	"math"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/wheel"
)

// An anchor says where a Timer is. All the timers in a page share one, which is how a
// single word of a Timer tells both its shard and its page. Anchors never change.
type anchor struct {
	*binding
	page wheel.Page // noPage unless the timer is filed
}

const noPage = math.MaxUint32

// A binding is what runs a Timer, from its first start until Init is called again.
// Exactly one field is set. Its methods are all that Stop, Reset and Init do beyond
// changing the timer's state.
type binding struct {
	shard *timerShard
	std   *time.Timer // if the timer was started in a bubble, and its Wheel is outside
	wheel *Wheel      // if it has not been started, and so is not yet bound to either
}

func stdAnchor(std *time.Timer) *anchor { return &anchor{binding: &binding{std: std}} }

// stdAfterFunc hands a callback over to package time.
func (w *Wheel) stdAfterFunc(d time.Duration, f func()) *anchor {
	if w.config.Workers != unlimited {
		panic(engine.UsedInBubble("tock: Wheel with a limit on workers"))
	}
	return stdAnchor(time.AfterFunc(d, f))
}

// binding returns the binding of t, for a call of the given method.
func (t *Timer) binding(method string) *binding {
	a := t.anchor.Load()
	if a == nil {
		panic("tock: " + method + " called on uninitialized Timer; use Init, AfterFunc or NewTimer")
	}
	return a.binding
}

// shard returns the shard of a timer that has one.
func (t *Timer) shard() *timerShard { return t.anchor.Load().shard }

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
		return b.std.Reset(d)
	}
	b.wheel.bind(t)
	return t.Reset(d)
}

// bind gives an unstarted timer its binding, unless another call has just done so.
func (w *Wheel) bind(t *Timer) {
	now, ok := w.now()
	if ok {
		s := w.callbacks.lock(now)
		t.anchor.CompareAndSwap(&w.unstarted, &s.idle)
		s.Unlock()
		return
	}
	a := w.stdAfterFunc(math.MaxInt64, t.action.function())
	a.std.Stop()
	t.anchor.CompareAndSwap(&w.unstarted, a)
}

// release ends the binding, unless t is pending. It reports whether it did.
func (b *binding) release(t *Timer) bool {
	switch {
	case b.shard != nil:
		return b.shard.release(t)
	case b.std != nil:
		// Package time cannot be asked without stopping the timer.
		return !b.std.Stop()
	}
	return true
}

// An action is what a Timer does when it fires: a func(), or a chan time.Time to send
// on. A Timer has no room for both. The kind of its shard says which it is.
type action struct{ p unsafe.Pointer }

func funcAction(f func()) action {
	if f == nil {
		panic("tock: nil function")
	}
	return *(*action)(unsafe.Pointer(&f))
}

func channelAction(c chan time.Time) action { return *(*action)(unsafe.Pointer(&c)) }

func (a action) function() func()        { return *(*func())(unsafe.Pointer(&a)) }
func (a action) channel() chan time.Time { return *(*chan time.Time)(unsafe.Pointer(&a)) }
