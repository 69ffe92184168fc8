package fair

import "time"

// overcommitGrace is how long more tasks may run than there are slots, before one of
// them gives way. Most tasks that start without a free slot are done by then, so no
// other has to park and lose its cache.
const overcommitGrace = 100 * time.Microsecond

// An overcommit tracks the time during which more tasks run than there are slots. That
// time uses up overcommitGrace and other time earns it back, so a chain of short
// overcommits runs out as one long one does. It is written under Scheduler.mu.
type overcommit struct {
	deadline atomicTime    // when a holder must give way; never if there is no overcommit
	used     time.Duration // of overcommitGrace
	changed  time.Duration // when the last overcommit began or ended
}

// set says whether more tasks run than there are slots.
func (o *overcommit) set(over bool, now time.Duration) {
	if over == (o.deadline.load() != never) {
		return
	}
	elapsed := max(now-o.changed, 0)
	o.changed = now
	if over {
		o.used = max(o.used-elapsed, 0)
		o.deadline.store(now + overcommitGrace - o.used)
	} else {
		o.used = min(o.used+elapsed, overcommitGrace)
		o.deadline.store(never)
	}
}

// setWithoutGrace begins an overcommit for which a holder must give way at once.
func (o *overcommit) setWithoutGrace(now time.Duration) {
	o.set(true, now)
	o.deadline.store(now)
}
