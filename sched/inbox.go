package sched

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/tocklib/tock/internal/engine"
)

// inboxLen is the most calls that an inbox holds.
const inboxLen = 256

// An inbox lets a burst of calls of WorkQueue.Add pass without the group's lock, which
// they would otherwise fight over with the workers. The calls are only noted, and are
// carried out together before anybody could tell the difference:
//
//   - whenever an exported method takes the lock;
//   - before the alarm makes anything due, and before the group drops its tasks;
//   - before a task of the queue starts, and before one that has failed is retried.
//
// So that one of those is sure to come in time, an inbox is open only while it has a
// sentinel: a scheduled task of the queue, due no later than any call that is noted. A
// group has at most one open, and none for calls that could be refused or have options.
type inbox[K comparable] struct {
	mu    sync.Mutex
	from  atomic.Int64 // the sentinel's deadline, or engine.Never if closed; changed under mu
	calls []addCall[K]

	_ [64]byte // keeps the callers' cache line from the workers

	// These are guarded by the group's lock.
	sentinel *task
	spare    []addCall[K]
}

// An addCall is a call of WorkQueue.Add.
type addCall[K comparable] struct {
	key      K
	hash     uint32
	now, due int64
}

// note takes a call and reports true, if it can. It needs no lock.
func (in *inbox[K]) note(call addCall[K]) bool {
	if call.due < in.from.Load() || call.due == engine.Never {
		return false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if call.due < in.from.Load() || len(in.calls) == inboxLen {
		return false
	}
	in.calls = append(in.calls, call)
	return true
}

// openInbox opens the inbox with t as its sentinel, if it may. All inboxes must be closed.
func (q *WorkQueue[K]) openInbox(t *task) {
	if o := q.options; t != nil && t.state == scheduled && q.g.maxPending == math.MaxInt && len(o.claims) == 0 && o.jitter == 0 {
		q.g.inbox, q.inbox.sentinel = q, t
		q.inbox.from.Store(t.due)
	}
}

// emptyInbox carries out the calls that are noted. starting is a task that is about to
// call the queue's function, or nil. The inbox stays open if it has or gets a sentinel.
func (q *WorkQueue[K]) emptyInbox(starting *task) {
	in := &q.inbox
	if in.sentinel == nil {
		return
	}
	closes := in.sentinel.state != scheduled
	var latest *task
	for _, call := range q.takeCalls(closes) {
		item := q.keys.find(call.key, call.hash)
		if item != nil && item.current == starting {
			q.g.coalesceWithStarting(starting)
		} else if t := q.add(item, call, q.options, q.settings); t.state == scheduled {
			latest = t
		}
	}
	clear(in.spare)
	if closes {
		q.openInbox(latest)
	}
}

// closeInbox carries out the calls that are noted, and takes no more.
func (q *WorkQueue[K]) closeInbox() {
	for _, call := range q.takeCalls(true) {
		q.add(q.keys.find(call.key, call.hash), call, q.options, q.settings)
	}
	clear(q.inbox.spare)
}

// takeCalls returns the calls that are noted, which are then in spare.
func (q *WorkQueue[K]) takeCalls(closes bool) []addCall[K] {
	in := &q.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if closes {
		q.g.inbox, in.sentinel = nil, nil
		in.from.Store(engine.Never)
	}
	in.calls, in.spare = in.spare[:0], in.calls
	return in.spare
}

// closeInbox closes the inbox that is open, if one is.
func (g *Group) closeInbox() {
	if g.inbox != nil {
		g.inbox.closeInbox()
	}
}

// coalesceWithStarting counts a change that t, which has yet to call its function, will see.
func (g *Group) coalesceWithStarting(t *task) {
	g.coalesced++
	if t.lastFailure != nil {
		t.lastFailure.attempts = 0
		g.move(t, t.runningState())
	}
}
