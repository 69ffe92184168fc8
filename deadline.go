package tock

import (
	"os"
	"sync"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A Deadline is what SetReadDeadline needs in a [net.Conn] that is not a socket: a
// multiplexed stream, a pipe, a QUIC stream. Read selects on Done, and returns Err.
//
// The zero value has no deadline. Moving a deadline does not allocate. A Deadline is
// safe for concurrent use, and must not be copied or overwritten after its first use.
// One that is set keeps the struct that holds it alive, so clear it on closing.
type Deadline struct {
	mu       sync.Mutex
	at       int64         // by clock; zero unless the timer is running for it
	done     chan struct{} // made on first use; closed if exceeded
	exceeded bool
	clock    clock.Clock
	timer    Timer
}

// Set moves the deadline to t, also for those who already wait. The zero time clears
// it. A deadline that has been exceeded is revived by a t that is zero or has not passed.
func (d *Deadline) Set(t time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t.IsZero() {
		d.stopTimer()
		d.revive()
		return
	}
	now, current := clock.Read()
	left := current.Until(t, now)
	if left <= 0 {
		d.stopTimer()
		d.exceed()
		return
	}
	if d.timer.loadAnchor() == nil {
		d.timer.Init(d.expire)
	}
	d.timer.resetFrom(now, current, left)
	d.at, d.clock = clock.Add(now, left), current
	d.revive()
}

// Done returns a channel that is closed when the deadline is exceeded: by the time that
// Set returns, if its time has passed. Call Done for each wait, since a revived
// Deadline has a new channel.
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

// Err returns [os.ErrDeadlineExceeded] if the channel that Done would return is closed,
// and otherwise nil.
func (d *Deadline) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.exceeded {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// expire is the timer's function. Set may have come between the firing and this call.
func (d *Deadline) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at != 0 && d.at <= d.clock.Now() {
		d.at = 0
		d.exceed()
	}
}

func (d *Deadline) stopTimer() {
	if d.at != 0 {
		d.timer.Stop()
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
