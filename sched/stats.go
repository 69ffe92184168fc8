package sched

import "github.com/tocklib/tock"

// Stats describes a Group at one instant. Every task that it accepted is counted
// in exactly one of Pending, Running, Done, Failed and Canceled. Each run of a
// series counts as a task, and the series itself is in Pending until it ends.
type Stats struct {
	Pending int // waiting for their time, their key, a worker or a retry
	Running int

	Done     uint64 // returned nil
	Failed   uint64 // returned an error from their last attempt
	Canceled uint64 // ended while pending, or returned the error of their cancelled context
	Refused  uint64 // never accepted
	Retried  uint64 // attempts that failed with another to follow

	// Lateness is the time from each deadline, after rounding, until a worker
	// took it up. While tasks are brief, several share a reading of the clock.
	// The time that a key's limit holds a task back is not lateness.
	Lateness tock.Histogram

	Held      int    // the part of Pending that is due, and waits for its key's limit or turn
	Coalesced uint64 // not accepted, because their key had a task pending
	Skipped   uint64 // instants of series that got no run; see [SeriesStatus]
}

// Stats returns the Group's present figures.
func (g *Group) Stats() Stats {
	g.mustExist()
	g.queue.Lock()
	defer g.queue.Unlock()
	c := &g.counts
	return Stats{
		Pending: c.pending(), Running: c.running(), Held: int(c.in[held]),
		Done: uint64(c.in[done]), Failed: uint64(c.in[failed]), Canceled: uint64(c.in[canceled]), Refused: g.refused,
		Retried: g.retried, Coalesced: g.coalesced, Skipped: g.skipped,
		Lateness: tock.Histogram(g.queue.Lateness),
	}
}
