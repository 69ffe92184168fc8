package sched

import (
	"context"
	"time"
)

// A parentWatch interrupts a group that has work when its context ends. The context
// then refers to the group, so the watch must end for the group to be collected.
type parentWatch struct {
	stop    func() bool // nil unless the watch is on
	timer   *time.Timer // made on first use
	timerOn bool

	// shared has a place in the context too, and so ends with the watch. It is made on first use.
	shared       context.Context
	cancelShared context.CancelCauseFunc
}

// watchLinger is the longest that a group keeps its watch once it has run dry with
// nobody waiting for it. One that does so between any two tasks would otherwise make a
// new watch for each.
const watchLinger = 50 * time.Millisecond

func (g *Group) watchParent() {
	g.parentWatch.stop = context.AfterFunc(g.parent, func() {
		g.queue.Lock()
		defer g.unlock()
		g.checkParent()
	})
}

// sharedContext returns a context that ends when the group is interrupted, with its cause.
func (g *Group) sharedContext() context.Context {
	w := &g.parentWatch
	if w.shared == nil {
		w.shared, w.cancelShared = context.WithCancelCause(g.parent)
	}
	return w.shared
}

func (w *parentWatch) end() {
	if w.stop != nil {
		w.stop()
		w.stop = nil
	}
	if w.shared != nil {
		w.cancelShared(nil)
		w.shared, w.cancelShared = nil, nil
	}
	if w.timerOn {
		w.timer.Stop()
		w.timerOn = false
	}
}

// endParentWatchSoon ends the watch within watchLinger, unless the group has work then.
func (g *Group) endParentWatchSoon() {
	w := &g.parentWatch
	if w.stop == nil || w.timerOn {
		return
	}
	w.timerOn = true
	if w.timer != nil {
		w.timer.Reset(watchLinger)
		return
	}
	w.timer = time.AfterFunc(watchLinger, func() {
		g.queue.Lock()
		defer g.queue.Unlock()
		w.timerOn = false
		if g.idle() {
			w.end()
		}
	})
}

// checkParent interrupts the group if its context has ended. The watch alone would
// come too late: it runs on a goroutine of its own. A group that was closed and
// has finished keeps its result.
func (g *Group) checkParent() {
	if g.parentCanEnd {
		g.interruptIfParentEnded() // apart, so that the test above inlines
	}
}

func (g *Group) interruptIfParentEnded() {
	if err := g.parent.Err(); err != nil && (g.phase == open || !g.idle()) {
		g.interrupt(err, err)
	}
}
