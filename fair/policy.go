package fair

import (
	"strconv"
	"time"
)

// A Policy is an order in which queued tasks get a slot.
type Policy int

const (
	// Fair shares the CPU among classes by weight, and evenly among the tasks of
	// a class. A task that waits much and computes little runs as soon as it
	// wakes, within a bounded share. Nothing starves. It is the default.
	Fair Policy = iota

	// FIFO is round robin: a task that wakes, or whose slice ends, goes to the
	// back of the queue.
	FIFO

	// Waitness gives a free slot to the task with the highest wait/(wait+run),
	// counting its time in [Wait] and its time in a slot; a new task counts as
	// one half. Tasks that only compute may starve.
	Waitness
)

// String returns the name of the policy's constant.
func (p Policy) String() string {
	switch p {
	case Fair:
		return "Fair"
	case FIFO:
		return "FIFO"
	case Waitness:
		return "Waitness"
	}
	return "Policy(" + strconv.Itoa(int(p)) + ")"
}

// A policy keeps the queued tasks in order. It has no clock, and is called with
// Scheduler.mu held. Each push is followed by a remove, or by a start and a stop.
type policy interface {
	push(t *task)
	remove(t *task)
	next() (*task, grant) // whom to start; there is at least one
	start(t *task, turn time.Duration)
	stop(t *task, ran time.Duration)
	reweigh(c *Class) // its weight has changed
	setSlots(n int)
}

// A grant is the terms on which a task is next.
type grant struct {
	urgent  bool // it may start though no slot is free
	express bool // it goes ahead of the other tasks of its class, and gets only a brief turn
	early   bool // its class goes ahead of the other classes
}

func newPolicy(order Policy, slice time.Duration) policy {
	switch order {
	case FIFO:
		return &ranked{rank: func(history) int64 { return 0 }}
	case Waitness:
		return &ranked{rank: runShare}
	}
	return &fairShare{slice: slice}
}

// ranked is a policy that orders tasks by their own history, lowest rank first.
type ranked struct {
	rank  func(history) int64
	tasks queue[*task]
}

func (p *ranked) push(t *task)                   { p.tasks.push(&t.place, p.rank(t.history)) }
func (p *ranked) remove(t *task)                 { p.tasks.remove(&t.place) }
func (p *ranked) next() (*task, grant)           { return p.tasks.head(), grant{} }
func (p *ranked) start(t *task, _ time.Duration) { p.remove(t) }
func (p *ranked) stop(*task, time.Duration)      {}
func (p *ranked) reweigh(*Class)                 {}
func (p *ranked) setSlots(int)                   {}

// runShare is one minus the waitness, in fixed point.
func runShare(h history) int64 {
	const one = 1 << 40
	if h.ran+h.waited == 0 {
		return one / 2
	}
	return int64(float64(h.ran) / float64(h.ran+h.waited) * one)
}
