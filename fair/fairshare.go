package fair

import (
	"time"

	"github.com/tocklib/tock/internal/wfq"
)

// fairShare is the Fair policy. Package wfq picks a class, and this file picks a task
// of that class.
//
// Within a class, the task that has run least goes first. That alone would leave a
// task that wakes behind thousands of others that have run as little. So each class
// has two lanes: the bulk lane, in that order, and an express lane, in order of
// arrival, for tasks that wait much and run little. While its express lane is open, a
// class asks wfq for early turns. The lane closes when it has had its part of the
// class's time.
type fairShare struct {
	slice   time.Duration
	round   time.Duration // a slice for each slot, and one more
	classes wfq.Queue[*Class]
}

const (
	// expressShare is how much the express lane may run for each unit of time
	// that the other tasks of its class do.
	expressShare = 3

	// arrivalsPerSlice is how many newcomers fit in one slice of virtual time.
	arrivalsPerSlice = 32
)

// classShare is what fairShare keeps for a class.
type classShare struct {
	flow     wfq.Flow[*Class]
	lastStop time.Duration // when its last turn ended

	express queue[*task]
	bulk    queue[*task]
	line    timeline      // of the bulk tasks
	inBulk  int           // bulk tasks queued or running
	overrun time.Duration // how far the express lane is beyond its share
}

// taskShare is what fairShare keeps for a task.
type taskShare struct {
	started    bool          // virtual has a meaning
	virtual    time.Duration // its place on the timeline; advances as it runs in the bulk lane
	express    bool          // its lane
	longBursts int           // in a row
	turn       wfq.Turn      // while it runs
}

// A timeline places the bulk tasks of a class in virtual time. Its values may wrap
// around, so they are compared by subtraction.
type timeline struct {
	front   time.Duration // the furthest that a task has been when it started a turn
	arrival time.Duration // where the last newcomer was put
}

// behind returns how far v is behind the front.
func (l *timeline) behind(v time.Duration) time.Duration { return l.front - v }

// arrive places a newcomer within one slice after the front. Each goes a step behind
// the one before: if all went to the front, a stream of them would starve the rest.
func (l *timeline) arrive(slice time.Duration) time.Duration {
	step := max(slice/arrivalsPerSlice, 1)
	l.arrival = l.front + min(max(l.arrival-l.front, 0)+step, slice)
	return l.arrival
}

func (p *fairShare) setSlots(n int) {
	const mostSlots = 1 << 12 // against overflow
	p.round = p.slice * time.Duration(min(n, mostSlots)+1)
	p.classes.Configure(p.slice, min(p.slice, briefTurn), p.round)
}

// expressOpen reports whether the class has an express task that may go ahead.
func (p *fairShare) expressOpen(c *classShare) bool {
	return !c.express.empty() && c.overrun < expressShare*p.round
}

func (p *fairShare) demand(c *classShare) wfq.Demand {
	switch {
	case p.expressOpen(c):
		return wfq.Urgent
	case c.express.empty() && c.bulk.empty():
		return wfq.None
	}
	return wfq.Ordinary
}

// chooseLane puts a task that has just woken in the express lane if its bursts are
// short. One long burst is excused, since the kernel or the collector may have caused
// it. A wait that never blocked, as when a Reader has data, does not count.
func (s *taskShare) chooseLane(h history) {
	if h.burst < briefTurn {
		s.longBursts = 0
	} else {
		s.longBursts = min(s.longBursts+1, 2)
	}
	s.express = s.longBursts < 2 && h.lastWait >= min(h.burst, briefTurn)
}

func (p *fairShare) push(t *task) {
	c := &t.class.share
	t.share.express = false
	if t.woken {
		t.share.chooseLane(t.history)
	}
	if t.share.express {
		c.express.push(&t.place, 0)
	} else {
		// A task that left for a moment must not lose the turn that another took
		// meanwhile, but one that was away for long has saved nothing up.
		if !t.share.started || c.line.behind(t.share.virtual) > 2*p.slice {
			t.share.started, t.share.virtual = true, c.line.arrive(p.slice)
		}
		c.bulk.push(&t.place, int64(t.share.virtual))
		c.inBulk++
	}
	if !c.flow.Active() {
		p.classes.Join(&c.flow, t.since-c.lastStop < briefTurn)
	}
	p.classes.SetDemand(&c.flow, p.demand(c))
}

func (p *fairShare) remove(t *task) {
	c := &t.class.share
	c.dequeue(t)
	c.leaveLane(t)
	p.classes.SetDemand(&c.flow, p.demand(c))
}

func (p *fairShare) next() (*task, grant) {
	class, early := p.classes.Next()
	c := &class.share
	if early {
		return c.express.head(), grant{urgent: true, express: true, early: true}
	}
	if open := p.expressOpen(c); open || c.bulk.empty() {
		return c.express.head(), grant{urgent: open && p.classes.Lag(&c.flow) >= 0, express: true}
	}
	t := c.bulk.head()
	if !t.woken {
		return t, grant{}
	}
	// A task back from a short Wait takes up the turn that it gave away, if its class
	// is behind the other classes or it is behind the other tasks.
	lag := p.classes.Lag(&c.flow)
	return t, grant{urgent: lag > 0 || c.line.behind(t.share.virtual) > 0 && lag >= -p.round}
}

func (p *fairShare) start(t *task, turn time.Duration) {
	c := &t.class.share
	if !t.share.express && c.line.behind(t.share.virtual) < 0 {
		c.line.front = t.share.virtual
	}
	c.dequeue(t)
	t.share.turn = p.classes.Begin(&c.flow, turn, t.grant.early, p.demand(c))
}

func (p *fairShare) stop(t *task, ran time.Duration) {
	c := &t.class.share
	if t.share.express {
		c.overrun = min(c.overrun+ran, 2*expressShare*p.round)
	} else {
		// A long overrun is as likely a preemption as the task's own doing, and
		// each slice of it would cost the task a whole round.
		t.share.virtual += min(ran, 2*p.slice)
		c.overrun = max(c.overrun-expressShare*ran, 0)
	}
	c.leaveLane(t)
	c.lastStop = t.since
	p.classes.End(&c.flow, t.share.turn, ran, p.demand(c))
}

func (p *fairShare) reweigh(c *Class) { p.classes.SetWeight(&c.share.flow, c.weight) }

func (c *classShare) dequeue(t *task) {
	if t.share.express {
		c.express.remove(&t.place)
	} else {
		c.bulk.remove(&t.place)
	}
}

// leaveLane notes that a task is no longer queued or running.
func (c *classShare) leaveLane(t *task) {
	if !t.share.express {
		c.inBulk--
	} else if c.inBulk == 0 {
		c.overrun = 0 // it ran at nobody's expense
	}
}
