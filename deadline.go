package tock

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/timers"
)

// A Deadline is what SetReadDeadline needs in a [net.Conn] that is not a socket: a
// multiplexed stream, a pipe, a QUIC stream. Read selects on Done, and when that is closed
// returns [os.ErrDeadlineExceeded]. It must not return Err, which is nil again if the
// deadline has been moved meanwhile:
//
//	select {
//	case frame := <-s.frames:
//		return copy(p, frame), nil
//	case <-s.deadline.Done():
//		return 0, os.ErrDeadlineExceeded
//	}
//
// The zero value has no deadline. It allocates on first use, and not when it is moved. It
// does not keep the struct that holds it alive. A Deadline is safe for concurrent use,
// and must not be copied after its first use.
type Deadline struct {
	deadline atomic.Pointer[timers.Deadline]
}

func (d *Deadline) get() *timers.Deadline {
	if d.deadline.Load() == nil {
		d.deadline.CompareAndSwap(nil, defaultWheel.wheel.NewDeadline())
	}
	return d.deadline.Load()
}

// Set moves the deadline to t, also for those who already wait. The zero time clears
// it. A deadline that has been exceeded is revived by a t that is zero or has not passed.
func (d *Deadline) Set(t time.Time) {
	if !t.IsZero() || d.deadline.Load() != nil {
		d.get().Set(t)
	}
}

// Done returns a channel that is closed when the deadline is exceeded: by the time that
// Set returns, if its time has passed. Call Done for each wait, since a revived
// Deadline has a new channel.
func (d *Deadline) Done() <-chan struct{} { return d.get().Done() }

// Err returns [os.ErrDeadlineExceeded] if the deadline is exceeded at present, and
// otherwise nil. It suits a check before a read or write begins.
func (d *Deadline) Err() error {
	if deadline := d.deadline.Load(); deadline != nil && deadline.Exceeded() {
		return os.ErrDeadlineExceeded
	}
	return nil
}
