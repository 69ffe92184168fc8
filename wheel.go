package tock

import (
	"slices"
	"sync"
)

// A Wheel is a set of timers with its own options and [Stats]. It is safe for
// concurrent use, holds no goroutine while it waits, and needs no closing.
//
// A Wheel made inside a [testing/synctest] bubble lives on that bubble's time
// and must stay there. One made outside hands the timers that a bubble asks it
// for to package time, and does not count them; if it has a limit on workers,
// which it could not keep there, starting a callback panics instead.
type Wheel struct {
	config options

	// Sends on channels never block, so they are made under the shard's lock,
	// where Stop and Reset cannot overtake them. They have shards of their own
	// so as never to queue behind callbacks.
	callbacks, channels, tickers shardSet

	unstarted *anchor   // of timers that InitTimer has made and Reset has yet to start
	sleepers  sync.Pool // of idle channel timers
}

var defaultWheel = NewWheel()

// Default returns the Wheel behind the package's functions.
func Default() *Wheel { return defaultWheel }

// NewWheel returns an empty Wheel.
func NewWheel(opts ...Option) *Wheel {
	w := new(Wheel)
	w.config.init(opts)
	w.callbacks.init(&w.config.Config, callsBack, w.config.sharded())
	w.channels.init(&w.config.Config, sends, w.config.MayShard)
	w.tickers.init(&w.config.Config, ticks, w.config.MayShard)
	w.unstarted = newAnchor(&binding{wheel: w})
	return w
}

// Stats returns the Wheel's present figures.
func (w *Wheel) Stats() Stats {
	var st Stats
	for _, s := range slices.Concat(w.callbacks.list(), w.channels.list(), w.tickers.list()) {
		s.addStats(&st)
	}
	return st
}

// now returns the time, or false if the caller is in a bubble and w is not.
func (w *Wheel) now() (int64, bool) {
	w.checkMade()
	return w.config.TryNow("tock: Wheel")
}

func (w *Wheel) checkMade() {
	if w.unstarted == nil {
		panic("tock: uninitialized Wheel; use NewWheel")
	}
}
