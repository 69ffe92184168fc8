package tock

import "github.com/tocklib/tock/internal/histogram"

// Stats describes a [Wheel] or [Timeouts]. Its shards are read one after
// another, so under load the figures are not of a single instant.
//
// The default Wheel's leave out what the package's [After] and [Tick] hand to the
// runtime, and the timers that tock's other packages keep for themselves.
type Stats struct {
	Pending int    // timers, tickers, sleeps or keys that are waiting
	Fired   uint64 // expiries, each tick and repeat included
	Stopped uint64 // those stopped or deleted while pending

	// Lateness is the time from each deadline, after rounding, to its firing.
	// While callbacks are brief, up to 16 firings share a reading of the clock.
	Lateness Histogram
}

// add counts a shard in st.
func (st *Stats) add(pending int, stopped uint64, lateness *histogram.Counts) {
	st.Pending += pending
	st.Stopped += stopped
	(*histogram.Counts)(&st.Lateness).Add(lateness)
	st.Fired = st.Lateness.Count()
}
