package sched

import "context"

// lockedBatch is the most keys that a sweep handles under one hold of the lock.
const lockedBatch = 1024

// watchContext has t canceled if its own context ends while it is pending.
func (g *Group) watchContext(t *task) {
	if ctx := t.ownContext(); ctx != nil {
		t.stopWatch = context.AfterFunc(ctx, func() {
			g.queue.Lock()
			defer g.unlock()
			if t.state.pending() {
				g.drop(t, ctx.Err())
			}
		})
	}
}
