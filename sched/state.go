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
}

// move counts n tasks as having gone from one state to another. A plain task has no
// field for its state, so this is all that moving it takes.
func (c *counts) move(n int64, from, to state) {
	c.in[from] -= n
	c.in[to] += n
}

func (c *counts) pending() int { return int(c.in[waiting] + c.in[scheduled] + c.in[held]) }
func (c *counts) running() int { return int(c.in[retained] + c.in[running]) }

// room returns how much is taken of what WithMaxPending allows.
func (c *counts) room() int { return c.pending() + int(c.in[retained]) }

// move changes the state of t, and with it everything that counts tasks. What tally
// reads of a task may change only while it is in a state where that is not counted.
func (g *Group) move(t *task, to state) {
	g.tally(t, -1)
	g.counts.move(1, t.state, to)
	t.state = to
	g.tally(t, 1)
}

// tally adds n to each count, apart from that of its state, which t is part of.
func (g *Group) tally(t *task, n int) {
	if t.state == scheduled && t.wall != nil {
		g.watchWall(n)
	}
}
