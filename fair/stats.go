package fair

import (
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/histogram"
)

// Stats is a snapshot of a [Scheduler] or of one [Class]. Counters and times run
// from when that was made. Calls of Do that pass through are not counted.
type Stats struct {
	Slots    int // of the whole scheduler
	Running  int // tasks that hold a slot; above Slots for a moment when a task wakes
	Pending  int // tasks queued for a slot, for their first turn or a later one
	Waiting  int // tasks that have given up their slot in Wait or Sleep
	Slotless int // tasks that carry on without a slot, having stalled or been canceled

	// Overdue is how long the task that has been queued longest has waited for its
	// turn. Unlike Lateness, it grows while nothing starts.
	Overdue time.Duration

	Done     uint64 // tasks that returned nil
	Failed   uint64 // tasks that returned an error of their own, panicked or called Goexit
	Canceled uint64 // tasks that ended with their context's error, started or not
	Refused  uint64 // calls of Do that returned ErrFull

	// Stalls counts the slots taken back from tasks that blocked outside Wait or
	// computed for long without Yield.
	Stalls uint64

	// The time that tasks have spent running, queued and waiting, summed over
	// tasks and up to this moment. It is in seconds because, with thousands of
	// tasks, it soon outgrows a [time.Duration].
	RunningSeconds, PendingSeconds, WaitingSeconds float64

	// Load is the average number of slots in use: RunningSeconds over the time
	// elapsed. For a class's share of the CPU, compare its RunningSeconds with
	// those of [Class.Scheduler], which include the tasks of [Scheduler.Do].
	Load float64

	// Lateness is the delay from being ready to getting a slot, for each task
	// that starts or comes back from Wait. The pauses between the turns of a task
	// that keeps computing count only in PendingSeconds.
	Lateness tock.Histogram
}

// An outcome is how a call of Do ended.
type outcome int

const (
	done outcome = iota
	failed
	canceled
	refused
	outcomes
)

// counters is what Stats is made from. It is guarded by Scheduler.mu.
type counters struct {
	opened, updated time.Duration
	tasks           [states]int     // now in each state; meaningless for outside
	spent           [states]float64 // nanoseconds in each state, up to updated
	outcomes        [outcomes]uint64
	stalls          uint64
	lateness        histogram.Counts
	arrivals        arrivals
}

func newCounters(now time.Duration) counters { return counters{opened: now, updated: now} }

func (c *counters) update(now time.Duration) {
	if elapsed := float64(now - c.updated); elapsed > 0 {
		for st := queued; st <= waiting; st++ {
			c.spent[st] += elapsed * float64(c.tasks[st])
		}
		c.updated = now
	}
}

// move counts a task's change of state. The link is the task's own, for these counters.
func (c *counters) move(link *arrival, from, to state, now time.Duration) {
	c.update(now)
	c.tasks[from]--
	c.tasks[to]++
	if from == queued {
		c.arrivals.remove(link)
	}
	if to == queued {
		c.arrivals.add(link, now)
	}
}

// stats reads the counters of the scheduler or of one of its classes.
func (s *Scheduler) stats(c *counters) Stats {
	now := s.lock()
	defer s.mu.Unlock()
	if !s.onOtherClock() {
		s.dispatch(now) // to follow GOMAXPROCS
		c.update(now)
	}
	const second = float64(time.Second)
	return Stats{
		Slots:          s.slots,
		Running:        c.tasks[running],
		Pending:        c.tasks[queued],
		Waiting:        c.tasks[waiting],
		Slotless:       c.tasks[slotless],
		Overdue:        c.arrivals.longestWait(c.updated),
		Done:           c.outcomes[done],
		Failed:         c.outcomes[failed],
		Canceled:       c.outcomes[canceled],
		Refused:        c.outcomes[refused],
		Stalls:         c.stalls,
		RunningSeconds: c.spent[running] / second,
		PendingSeconds: c.spent[queued] / second,
		WaitingSeconds: c.spent[waiting] / second,
		Load:           c.spent[running] / float64(max(c.updated-c.opened, 1)),
		Lateness:       tock.Histogram(c.lateness),
	}
}
