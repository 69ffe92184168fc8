package fair

import "time"

// briefTurn is the turn of a task that skips the queue or starts without a free slot.
const briefTurn = 200 * time.Microsecond

// An allocator decides which tasks hold the slots. It has no clock, lock or timer: its
// methods are told the time, so a test can drive it with numbers. In a Scheduler it is
// guarded by mu.
type allocator struct {
	overcommit overcommit
	_          [64]byte // every checkpoint reads the deadline above

	policy   policy
	slice    time.Duration
	slots    int
	holders  []*task // the running tasks, in no order
	brief    int     // how many of them have a brief turn
	counters counters
}

func (a *allocator) init(order Policy, slice, now time.Duration) {
	a.policy, a.slice, a.counters = newPolicy(order, slice), slice, newCounters(now)
	a.overcommit.deadline.store(never)
}

func (a *allocator) setSlots(n int) {
	a.slots = n
	a.policy.setSlots(n)
}

func (a *allocator) anyQueued() bool { return a.counters.tasks[queued] > 0 }

// fill hands out the free slots. An urgent task that finds none starts all the same,
// and when the overcommit has run out the first holder to notice gives way.
func (a *allocator) fill(now time.Duration) {
	for a.anyQueued() {
		t, g := a.policy.next()
		full := len(a.holders) >= a.slots
		if full && (!g.urgent || a.briefTurnsFill()) {
			break
		}
		t.grant = g
		t.express.Store(g.express)
		t.brief.Store(full || g.express)
		a.move(t, running, now)
		if full && !g.express {
			a.overcommit.setWithoutGrace(now) // this task is not about to leave
		}
	}
	a.overcommit.set(len(a.holders) > a.slots, now)
}

// briefTurnsFill reports whether as many tasks compute in a brief turn as there are
// slots. A holder that has entered Wait is about to lose its slot, and must not keep out
// a task that has just woken.
func (a *allocator) briefTurnsFill() bool {
	if a.brief < a.slots {
		return false // the usual case, which reads nothing that other cores write
	}
	computing := 0
	for _, t := range a.holders {
		if t.brief.Load() && t.waits.Load() == 0 {
			computing++
		}
	}
	return computing >= a.slots
}

// move is the only way that a task changes state, so that slots, queue and counters
// cannot disagree. A caller that frees a slot or queues a task must then call fill.
func (a *allocator) move(t *task, to state, now time.Duration) {
	from, spent := t.state, now-t.since
	a.counters.move(&t.inScheduler, from, to, now)
	t.class.counters.move(&t.inClass, from, to, now)
	t.state, t.since = to, now

	switch from {
	case queued:
		if to != running {
			a.policy.remove(t)
		} else if t.woken || t.fresh {
			a.counters.lateness.Observe(spent)
			t.class.counters.lateness.Observe(spent)
		}
	case running:
		a.vacate(t, min(max(now-t.began.load(), 0), spent))
	case waiting:
		t.history.waited += spent
		t.history.lastWait = spent
	}

	switch to {
	case queued:
		t.fresh, t.woken = from == outside, from == waiting
		t.turn.store(needsSlot)
		a.policy.push(t)
		if t.woken {
			t.history.burst = 0
		}
	case running:
		a.occupy(t, now)
	case slotless:
		t.turn.store(needsSlot)
	case waiting, outside:
		t.turn.store(unscheduled)
	}

	if from == queued && t.wakeup != nil {
		close(t.wakeup)
		t.wakeup, t.parked = nil, 0
	}
}

func (a *allocator) occupy(t *task, now time.Duration) {
	t.holder = len(a.holders)
	a.holders = append(a.holders, t)
	turn := a.slice
	if t.brief.Load() {
		a.brief++
		turn = min(turn, briefTurn)
	}
	a.policy.start(t, turn)
	t.began.store(now)
	t.frozen.Store(0)
	t.turn.store(turn)
	t.countdown.Store(0) // the work may have changed pace
	t.stride.Store(0)
}

func (a *allocator) vacate(t *task, ran time.Duration) {
	last := len(a.holders) - 1
	a.holders[t.holder] = a.holders[last]
	a.holders[t.holder].holder = t.holder
	a.holders[last] = nil
	a.holders = a.holders[:last]
	if t.brief.Load() {
		a.brief--
	}
	if t.frozen.Load() >= frozenChecks {
		ran = max(ran, t.turn.load())
	}
	t.history.ran += ran
	t.history.burst += ran
	// A turn runs longer than this only while nobody is queued, so the excess is not charged.
	a.policy.stop(t, min(ran, a.slice+longestSilence))
}
