package sched

import (
	"time"

	"github.com/tocklib/tock"
)

// Stats describes a Group at one instant. Every task that it accepted is counted
// in exactly one of Pending, Running, Done, Failed and Canceled. Each run of a
// series or a [WorkQueue], each batch and each call of [Do] counts as a task. A series
// counts as one pending task until it ends, together with one of its runs that is pending.
type Stats struct {
	Pending int // waiting for their time, their keys, a worker or a retry
	Running int

	Done     uint64 // returned nil
	Failed   uint64 // returned an error from their last attempt
	Canceled uint64 // ended while pending, or returned the error of their canceled context
	Refused  uint64 // never accepted
	Retried  uint64 // attempts that failed with another to follow

	// Lateness is the time from each deadline until a worker took it up. While tasks
	// are brief, several share a reading of the clock. The time that a key's limit
	// holds a task back is not lateness.
	Lateness tock.Histogram

	Held      int    // the part of Pending that is due, and waits for a key's limit or turn
	Coalesced uint64 // not accepted, because their key had a task pending
	Skipped   uint64 // instants of series that got no run; see [SeriesStatus]

	// Overdue is the longest that a task has now waited for a worker. Unlike Lateness,
	// it grows while all workers are stuck.
	Overdue time.Duration

	Retrying       int     // the part of Pending that follows a failed attempt
	FailuresInARow uint64  // attempts that have failed since one succeeded
	LastFailure    Failure // kept after a success

	Ended bool  // the group refuses new tasks
	Err   error // what Wait will return as things stand; nil after Stop or Shutdown alone
}

// A Failure is an attempt that failed, whether or not it was retried. The zero Failure
// stands for none.
type Failure struct {
	Name string // of its task, from the option [Name]
	Err  error
	At   time.Time
}

// health is how the latest attempts of a group, a series or a work queue have gone.
type health struct {
	failuresInARow uint64
	lastFailure    Failure
}

func (h *health) succeeded() { h.failuresInARow = 0 }

func (h *health) failed(t *task, err error) {
	h.failuresInARow++
	h.lastFailure = Failure{Name: t.name(), Err: t.client.explain(err), At: time.Now()}
}

// Stats returns the Group's present figures.
func (g *Group) Stats() Stats {
	g.lockToRead()
	defer g.queue.Unlock()
	c := &g.counts
	stats := Stats{
		Pending: c.pending(), Running: c.running(), Held: int(c.in[held]), Retrying: c.retrying,
		Done: uint64(c.in[done]), Failed: uint64(c.in[failed]), Canceled: uint64(c.in[canceled]),
		Refused: g.refused, Retried: g.retried, Coalesced: g.coalesced, Skipped: g.skipped,
		Lateness: tock.Histogram(g.queue.Lateness), Overdue: g.overdue(),
		FailuresInARow: g.health.failuresInARow, LastFailure: g.health.lastFailure,
		Ended: g.phase != open, Err: g.outcome(),
	}
	if err := g.parent.Err(); err != nil && g.phase == open { // An idle group does not watch its context.
		stats.Ended, stats.Err = true, err
	}
	return stats
}

func (g *Group) overdue() time.Duration {
	now := g.now()
	longest := g.queue.Overdue(now)
	for i := range g.ranking.tasks {
		longest = max(longest, time.Duration(now-g.ranking.tasks[i].at))
	}
	return longest
}
