//go:build !tock_portable

package alarm

import (
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tocklib/tock/internal/clock"
)

// Precise reports whether alarms can be more punctual than the runtime's own timers.
const Precise = true

// A timerfd is registered with the runtime's poller and never read. The poller
// is edge-triggered, so each expiry ends its sleep once and wakes no goroutine.
type timerfd struct {
	file    *os.File // keeps fd open and registered; nil until open succeeds
	fd      int
	offset  int64 // from clock.Real to CLOCK_MONOTONIC, erring late
	at      int64 // what fd is set for
	retryAt int64
}

// open makes the descriptor if there is none, trying at most once a second.
func (t *timerfd) open() {
	if t.file != nil {
		return
	}
	now := clock.Real.Now()
	if now < t.retryAt {
		return
	}
	t.retryAt = clock.Add(now, time.Second)

	t.offset = math.MaxInt64
	for range 4 { // the least is the least disturbed
		var ts unix.Timespec
		before := clock.Real.Now()
		if unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) != nil {
			return
		}
		t.offset = min(t.offset, ts.Nano()-before)
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return
	}
	t.fd, t.file = fd, os.NewFile(uintptr(fd), "tock timerfd")
}

// set makes the descriptor expire at the given time, or not at all for zero.
func (t *timerfd) set(at int64) {
	if t.file == nil || at == t.at {
		return
	}
	expired := t.at < clock.Real.Now()
	if t.at = at; at == 0 && expired {
		return
	}
	var spec unix.ItimerSpec
	if at != 0 {
		const latest = math.MaxInt32 * int64(time.Second) // that a 32-bit timespec holds
		spec.Value = unix.NsecToTimespec(min(at, latest-t.offset) + t.offset)
	}
	// A failure costs only punctuality.
	_ = unix.TimerfdSettime(t.fd, unix.TFD_TIMER_ABSTIME, &spec, nil)
}
