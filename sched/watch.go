package sched

import (
	"context"
	"slices"

	"github.com/tocklib/tock/internal/engine"
)

// lockedBatch is the most tasks or keys that a long job handles under one hold of the lock.
const lockedBatch = 1024

// A watch cancels the tasks that were given one context, when that ends. They share
// it so that its end takes one goroutine, however many they are.
type watch struct {
	slot  slot
	stop  func() bool
	live  int             // tasks that it watches
	items []engine.Handle // of those, and of at most as many that it no longer watches
}

// watchContext has t canceled if its own context ends while it is pending.
func (g *Group) watchContext(t *task) {
	ended := t.ownContextDone()
	if ended == nil {
		return
	}
	hash := hashOf(ended)
	w := g.active.watches.find(ended, hash)
	if w == nil {
		w = new(watch)
		w.slot = g.active.watches.add(ended, hash, w)
		w.stop = context.AfterFunc(t.ownContext(), func() { g.contextEnded(w) })
	} else if len(w.items) == 0 { // The context has ended, and the others are dealt with.
		go g.contextEnded(w)
	}
	w.items = append(w.items, t.item)
	w.live++
	t.marks |= watched
}

func (g *Group) unwatchContext(t *task) {
	if t.marks&watched == 0 {
		return
	}
	t.marks &^= watched
	ended := t.ownContextDone()
	w := g.active.watches.find(ended, hashOf(ended))
	w.live--
	if w.live == 0 {
		w.stop()
		w.items = nil
		g.active.watches.remove(w.slot)
	} else if len(w.items) > 2*w.live+lockedBatch {
		w.items = slices.Clone(slices.DeleteFunc(w.items, func(h engine.Handle) bool { return g.watchedTask(h) == nil }))
	}
}

// watchedTask returns the task of h, or nil if it is not watched any more.
func (g *Group) watchedTask(h engine.Handle) *task {
	if t, _ := g.find(h); t != nil && t.marks&watched != 0 {
		return t
	}
	return nil
}

// contextEnded cancels the pending tasks of w. It takes the lock itself.
func (g *Group) contextEnded(w *watch) {
	g.queue.Lock()
	defer g.unlock()
	g.checkParent()
	items := w.items
	w.items = nil
	for i, h := range items {
		if i%lockedBatch == lockedBatch-1 {
			g.settle()
			g.queue.Yield()
		}
		if t := g.watchedTask(h); t != nil && t.state.pending() {
			g.drop(t, t.ownContextErr())
		}
	}
}
