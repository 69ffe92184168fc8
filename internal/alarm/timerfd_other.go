//go:build !linux || tock_portable

package alarm

// Precise reports whether alarms can be more punctual than the runtime's own timers.
const Precise = false

// A timerfd does nothing here: the runtime timer is all there is.
type timerfd struct{}

func (*timerfd) open()     {}
func (*timerfd) set(int64) {}
