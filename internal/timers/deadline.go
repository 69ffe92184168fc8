package timers

import (
	"sync"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
)

// A Deadline is what a tock.Deadline points at. The wheel refers to this, and so not to
// the struct that holds the other.
type Deadline struct {
	entry Timer // first, and with no function, which saves allocating one

	mu       sync.Mutex
	at       int64         // by clock; zero unless the entry is running for it
	done     chan struct{} // made on first use; closed if exceeded
	exceeded bool
	clock    clock.Clock
}

// NewDeadline returns a Deadline that is not set.
func (w *Wheel) NewDeadline() *Deadline {
	d := new(Deadline)
	w.makeEntry(&d.entry, nil)
	return d
}

// callback returns what an entry calls.
func (t *Timer) callback() func() {
	if f := t.function(); f != nil {
		return f
	}
	return (*Deadline)(unsafe.Pointer(t)).expire
}

// Set is tock.Deadline.Set.
func (d *Deadline) Set(t time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t.IsZero() {
		d.stop()
		d.revive()
		return
	}
	now, current, at := clock.At(t)
	if at <= now {
		d.stop()
		d.exceed()
		return
	}
	d.entry.resetAt(now, current, at)
	d.at, d.clock = at, current
	d.revive()
}

// Done is tock.Deadline.Done.
func (d *Deadline) Done() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.done == nil {
		d.done = make(chan struct{})
		if d.exceeded {
			close(d.done)
		}
	}
	return d.done
}

// Exceeded reports whether the channel that Done would return is closed.
func (d *Deadline) Exceeded() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.exceeded
}

// expire is the entry's callback. Set may have come between the firing and this call.
func (d *Deadline) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at != 0 && d.at <= d.clock.Now() {
		d.at = 0
		d.exceed()
	}
}

func (d *Deadline) stop() {
	if d.at != 0 {
		d.entry.Stop()
		d.at = 0
	}
}

func (d *Deadline) exceed() {
	if !d.exceeded && d.done != nil {
		close(d.done)
	}
	d.exceeded = true
}

func (d *Deadline) revive() {
	if d.exceeded {
		d.exceeded, d.done = false, nil
	}
}
