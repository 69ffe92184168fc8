package timers

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

// handleState returns the state that t has if it is a handle, and has not been copied.
func (t *Timer) handleState() state {
	return state(uintptr(unsafe.Pointer(t)))<<deadlineShift | stateCustom
}

// isHandle reports whether t is a handle, or the copy of one.
func (t *Timer) isHandle() bool { return t.loadAnchor() == nil && t.load() != 0 }

// entry returns the entry of a handle.
func (t *Timer) entry() *Timer { return (*Timer)(atomic.LoadPointer(&t.action)) }

// Init makes t the handle of a stopped entry that calls f.
func (w *Wheel) Init(t *Timer, f func()) {
	w.checkMade()
	action := actionOf(f)
	if !t.isHandle() {
		t.release()
		t.storeAnchor(nil)
		t.setEntry(w.makeEntry(new(Timer), action))
		return
	}
	entry := t.ownEntry()
	entry.release()
	entry.action = action
	entry.store(w.custom)
	entry.storeAnchor(w.unstarted)
}

// makeEntry makes t, which is new, an entry that has not been started. It returns t.
func (w *Wheel) makeEntry(t *Timer, action unsafe.Pointer) *Timer {
	t.action, t.state, t.anchor = action, uint64(w.custom), unsafe.Pointer(w.unstarted)
	return t
}

// setEntry makes t a handle. The atomic store of a pointer also keeps t off the stack, where
// its address could change.
func (t *Timer) setEntry(entry *Timer) {
	atomic.StorePointer(&t.action, unsafe.Pointer(entry))
	t.store(t.handleState())
}

// release ends the binding of t, if it has one. It panics if t is pending.
func (t *Timer) release() {
	if a := t.loadAnchor(); a != nil && !a.binding().release(t) {
		panic("tock: Init called on pending Timer")
	}
}

// copies orders the first calls on the copies of handles.
var copies sync.Mutex

// ownEntry returns the entry of a handle. A copy is first given one of its own, so that it
// shares nothing with the original. If the original is pending, ownEntry panics instead:
// the caller means to move or stop a timer that it no longer has.
func (t *Timer) ownEntry() *Timer {
	if t.load() == t.handleState() {
		return t.entry()
	}
	copies.Lock()
	defer copies.Unlock()
	if t.load() != t.handleState() {
		original := t.entry()
		b := original.loadAnchor().binding()
		if b.pending(original) {
			panic(copied)
		}
		t.setEntry(b.wheel.makeEntry(new(Timer), original.action))
	}
	return t.entry()
}

const copied = "tock: use of a copy of a pending Timer; was its struct copied, or moved by append?"
