package sched

// A state is where a task is in its life:
//
//	absent → waiting → scheduled → held → retained or running → done, failed or canceled
//
// A pending task may skip a state or go back to an earlier one, as it does when it is
// reset, and may be canceled in any. A retry goes back to waiting.
type state uint8

const (
	absent    state = iota // not accepted yet, or a series that has ended
	waiting                // pending, with no deadline until its client gives it one
	scheduled              // pending until its time and, if it has no key, a worker
	held                   // pending and due, until its keys and a worker allow it
	retained               // running, and keeps its room for a retry
	running
	done
	failed
	canceled
	stateCount
)

func (s state) pending() bool   { return s >= waiting && s <= held }
func (s state) takesRoom() bool { return s >= waiting && s <= retained }
func (s state) started() bool   { return s == retained || s == running }

// counts is the number of a group's tasks in each state. Only [counts.move] and
// [Group.move] change it.
type counts struct {
	in [stateCount]int64

	// These are parts of the pending tasks.
	retrying    int
	prioritized int
	borrowers   int // runs that have the room of their series
}

// move counts n tasks as having gone from one state to another. A plain task has no
// field for its state, so this is all that moving it takes.
func (c *counts) move(n int64, from, to state) {
	c.in[from] -= n
	c.in[to] += n
}

func (c *counts) pending() int { return int(c.in[waiting]+c.in[scheduled]+c.in[held]) - c.borrowers }
func (c *counts) running() int { return int(c.in[retained] + c.in[running]) }

// room returns how much is taken of what WithMaxPending allows.
func (c *counts) room() int { return c.pending() + int(c.in[retained]) }

// move changes the state of t, and with it everything that counts tasks.
func (g *Group) move(t *task, to state) {
	from := t.state
	g.counts.move(1, from, to)
	t.state = to
	if from.pending() != to.pending() {
		g.counts.addPending(t, sign(to.pending()))
	}
	if t.wall != nil && (from == scheduled) != (to == scheduled) {
		g.watchWall(sign(to == scheduled))
	}
	if t.link == nil {
		return
	}
	if (from == held) != (to == held) {
		t.link.lane.held += int32(sign(to == held))
	}
	if from.takesRoom() != to.takesRoom() && t.marks&borrowing == 0 {
		g.addRoom(t.link.lane, sign(to.takesRoom()))
	}
}

// amend calls change, which may alter what move reads of t: its last failure, priority,
// lane, and whether it borrows. Elsewhere those change only where they are not counted.
func (g *Group) amend(t *task, change func()) {
	state := t.state
	g.move(t, absent)
	change()
	g.move(t, state)
}

func (c *counts) addPending(t *task, n int) {
	if t.lastFailure != nil {
		c.retrying += n
	}
	if t.priority != 0 {
		c.prioritized += n
	}
	if t.marks&borrowing != 0 {
		c.borrowers += n
	}
}

// addRoom adds n to the room that is taken of each key of l.
func (g *Group) addRoom(l *lane, n int) {
	for i := range l.stands {
		k := l.stands[i].key
		k.room += int32(n)
		if n < 0 {
			g.submitters.checkKey(k)
		}
	}
}

func sign(positive bool) int {
	if positive {
		return 1
	}
	return -1
}
