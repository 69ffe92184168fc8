package tock

import (
	"time"

	"github.com/tocklib/tock/internal/histogram"
)

// Stats describes the callbacks of a [Wheel], or the keys of [Timeouts]. Shards are read
// one after another, so under load the figures are not of a single instant.
//
// Sleeps, channel timers and tickers are run by the runtime, and are not counted. Each
// [Deadline] that is set counts in the default Wheel.
type Stats struct {
	Pending int    // timers or keys that are waiting
	Fired   uint64 // expiries, each repeat included
	Stopped uint64 // those stopped or deleted while pending

	// Overdue is how long the oldest of those that wait for a worker has been due. It
	// grows while all workers are stuck, which Lateness cannot show.
	Overdue time.Duration

	// Lateness is the time from each deadline to its firing. While callbacks are
	// brief, up to 16 firings share a reading of the clock.
	Lateness Histogram
}

// add counts a shard in st.
func (st *Stats) add(pending int, stopped uint64, overdue time.Duration, lateness *histogram.Counts) {
	st.Pending += pending
	st.Stopped += stopped
	st.Overdue = max(st.Overdue, overdue)
	(*histogram.Counts)(&st.Lateness).Add(lateness)
	st.Fired = st.Lateness.Count()
}
