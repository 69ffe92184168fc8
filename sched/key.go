package sched

import "github.com/tocklib/tock/internal/engine"

// A keyState is what a Limiter knows of one key.
//
// Each pending task of the key is in one of two lists. A task in scheduled is filed
// under its own deadline, like any other. When that comes, it starts or joins held.
// The queue fires in order of deadline, so held is in that order too.
//
// Only the first task in held is filed, for when the limit will next allow a start,
// and not even that one while Limit.Running are running. The others are parked. As
// the first starts, the next is filed behind everything that already waits for a
// worker. That is how keys take turns.
type keyState struct {
	users     int // tasks and series that have not ended
	held      taskList
	scheduled taskList
	running   int

	limit       *Limit
	hasOwnLimit bool
	bucket      tokenBucket
	holdUntil   int64

	owner interface{ forgetWhenIdle() }
}

// A keyLink is the part of a task that only one with a key has.
type keyLink struct {
	key        *keyState
	prev, next *task
	list       listName
	coalesces  bool
}

// A listName says which list of its key a task is in.
type listName uint8

const (
	inNoList listName = iota
	inScheduled
	inHeld
)

// joinKey makes a new task a user of k.
func (t *task) joinKey(k *keyState, coalesces bool) {
	t.link.key, t.link.coalesces = k, coalesces
	k.users++
}

// leaveKey undoes joinKey, for a task that has ended.
func (t *task) leaveKey() {
	k := t.link.key
	if wasFirst := k.unlist(t); wasFirst && k.held.first != nil {
		k.fileFirst(t.g, t.g.config.Clock.Now())
	}
	k.release()
}

// release takes one off k.users.
func (k *keyState) release() {
	k.users--
	if k.unused() {
		k.owner.forgetWhenIdle()
	}
}

func (k *keyState) unused() bool { return k.users == 0 && !k.hasOwnLimit }

// forgetAt returns the time from which an unused key is the same as a new one.
func (k *keyState) forgetAt() int64 { return max(k.holdUntil, k.bucket.fullAt(k.limit)) }

// firstPending returns the task that Coalesce keeps, or nil if there is none. One
// whose own context has ended is about to be cancelled, and does not count.
func (k *keyState) firstPending() *task {
	for _, first := range [...]*task{k.held.first, k.scheduled.first} {
		for t := first; t != nil; t = t.link.next {
			if t.ownContextErr() == nil {
				return t
			}
		}
	}
	return nil
}

// place puts a task whose deadline has been set in a list, and reports whether that
// is held. If not, the caller files the task under its deadline.
//
// A task that is due goes straight to held, so that a flood of them is never in the
// way of other keys. But not past a scheduled one, which may have been due before it.
func (k *keyState) place(t *task, now int64) (held bool) {
	if wasFirst := k.unlist(t); wasFirst {
		k.fileFirst(t.g, now)
	}
	if t.due <= now && k.scheduled.first == nil {
		k.hold(t, now)
		return true
	}
	t.link.list = inScheduled
	k.scheduled.push(t)
	return false
}

// hold adds a task that is due to the end of held.
func (k *keyState) hold(t *task, now int64) {
	t.link.list = inHeld
	k.held.push(t)
	t.g.held++
	if k.held.first == t {
		k.fileFirst(t.g, now)
	} else {
		t.g.park(t, now)
	}
}

// unlist takes t out of its list, if any, and reports whether it was the first in held.
func (k *keyState) unlist(t *task) (wasFirst bool) {
	switch t.link.list {
	case inScheduled:
		k.scheduled.remove(t)
	case inHeld:
		wasFirst = k.held.first == t
		k.held.remove(t)
		t.g.held--
	}
	t.link.list = inNoList
	return wasFirst
}

// startAt returns the time, no earlier than now, from which a task may start. That
// is engine.Never while only the end of a running task can allow it.
func (k *keyState) startAt(now int64) int64 {
	if k.limit.Running > 0 && k.running >= k.limit.Running {
		return engine.Never
	}
	return max(now, k.holdUntil, k.bucket.nextStart(k.limit, now))
}

// fileFirst files or parks the first task in held, as the limit now requires.
func (k *keyState) fileFirst(g *Group, now int64) {
	first := k.held.first
	if first == nil || g.dropReason != nil { // In the second case all of held is being dropped.
		return
	}
	if at := k.startAt(now); at == engine.Never {
		g.park(first, now)
	} else {
		g.file(first, now, g.round(now, at))
	}
}

// refileFirst is fileFirst after a change of limit. A task that already waits for a
// worker keeps its turn, since tryStart asks the limit again.
func (k *keyState) refileFirst(g *Group, now int64) {
	if first := k.held.first; first != nil {
		if id := first.item.ID(); !g.queue.Filed(id) || g.queue.Deadline(id) > now {
			k.fileFirst(g, now)
		}
	}
}

// tryStart counts a start of t, which a worker has taken up, and reports true. If
// the limit forbids that, or it is not t's turn, it leaves t in held.
func (k *keyState) tryStart(t *task, now int64) bool {
	allowed := k.startAt(now) == now
	if t.link.list == inHeld && !allowed {
		k.fileFirst(t.g, now)
		return false
	}
	if t.link.list == inScheduled {
		// A key that has had a start since t came due has had its turn.
		if !allowed || k.held.first != nil || k.bucket.startedSince(t.due) {
			k.unlist(t)
			k.hold(t, now)
			return false
		}
	}
	k.unlist(t)
	k.running++
	k.bucket.take(k.limit, now)
	k.fileFirst(t.g, now)
	return true
}

// attemptEnded gives back the place among Limit.Running that tryStart took.
func (k *keyState) attemptEnded(g *Group) {
	k.running--
	if g.preemptible && k.limit.spacesStarts() {
		k.bucket.countFromEnd(k.limit, g.config.Clock.Now())
	}
	if first := k.held.first; first != nil && !g.queue.Filed(first.item.ID()) {
		k.fileFirst(g, g.config.Clock.Now())
	}
}

func (k *keyState) setLimit(g *Group, now int64, limit *Limit, own bool) {
	k.bucket.changeLimit(k.limit, limit, now)
	k.limit, k.hasOwnLimit = limit, own
	k.refileFirst(g, now)
}

// A taskList is a list of tasks, linked through their keyLinks.
type taskList struct{ first, last *task }

func (l *taskList) push(t *task) {
	t.link.prev = l.last
	if l.last == nil {
		l.first = t
	} else {
		l.last.link.next = t
	}
	l.last = t
}

func (l *taskList) remove(t *task) {
	prev, next := t.link.prev, t.link.next
	if prev == nil {
		l.first = next
	} else {
		prev.link.next = next
	}
	if next == nil {
		l.last = prev
	} else {
		next.link.prev = prev
	}
	t.link.prev, t.link.next = nil, nil
}
