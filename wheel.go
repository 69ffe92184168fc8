package tock

import "github.com/tocklib/tock/internal/timers"

// A Wheel is a set of timers with its own options and [Stats]. It is safe for
// concurrent use, holds no goroutine while it waits, and needs no closing.
//
// A Wheel made inside a [testing/synctest] bubble lives on that bubble's time
// and must stay there. One made outside hands the timers that a bubble asks it
// for to package time, and does not count them; if it has a limit on workers,
// which it could not keep there, starting a callback panics instead.
type Wheel struct {
	wheel timers.Wheel
}

var defaultWheel = NewWheel()

// Default returns the Wheel behind the package's functions.
func Default() *Wheel { return defaultWheel }

// NewWheel returns an empty Wheel.
func NewWheel(opts ...Option) *Wheel {
	w := new(Wheel)
	w.wheel.Setup(newConfig(opts))
	return w
}

// Stats returns the Wheel's present figures.
func (w *Wheel) Stats() Stats {
	var st Stats
	w.wheel.Count(st.add)
	return st
}
