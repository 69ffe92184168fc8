package tock

import "time"

// runtimeDelay is the delay from which After hands over to the runtime. Beyond it tock
// rounds a deadline about as much as the runtime is late, and so gains no precision.
const runtimeDelay = 50 * time.Millisecond

// After returns a channel that receives the time once d has passed.
//
// Nobody can stop such a timer, so a long one must not outlive its channel, and only the
// runtime can see to that. From 50 ms on, After therefore is [time.After], and the
// default Wheel's [Stats] do not count it.
func After(d time.Duration) <-chan time.Time {
	if d >= runtimeDelay {
		return time.After(d)
	}
	return defaultWheel.After(d)
}

// After returns w.NewTimer(d).C. Unlike the package's [After], it keeps its timer until
// that fires: where d is long and rarely reached, use NewTimer and Stop.
func (w *Wheel) After(d time.Duration) <-chan time.Time { return w.NewTimer(d).C }

// Tick returns a channel that receives the time every d, or nil if d is not positive.
//
// It is [time.Tick], so that a ticker which nobody can stop is collected with its
// channel, and the default Wheel's [Stats] do not count it. For ticks that are precise
// to less than a millisecond, use [NewTicker].
func Tick(d time.Duration) <-chan time.Time { return time.Tick(d) }
