package sched

import (
	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// A lane is the pending tasks of one key, in the order in which they start.
//
// Those that are due are held, and the others are later. Only the first of each is
// filed: the first held for when the limit will next allow a start, and the first later
// for its deadline. As one starts, the next is filed behind everything that already
// waits for a worker. That is how keys take turns, however many tasks each has.
type lane struct {
	key         *keyState
	first, last *task // held
	later       heap[task]
}

// A link is the part of a task that only one with a key has.
type link struct {
	lane       *lane
	prev, next *task // among the held
}

// holdBatch is the most tasks that go from later to held in one turn.
const holdBatch = 64

func (l *lane) acquire()                   { l.key.users++ }
func (l *lane) release()                   { l.key.release() }
func (l *lane) confirmStart(c clock.Clock) { l.key.confirmStart(c) }

// firstPending returns the task that Coalesce keeps, or nil if there is none. One
// whose own context has ended is about to be canceled, and does not count.
func (l *lane) firstPending() *task {
	for t := l.first; t != nil; t = t.link.next {
		if t.ownContextErr() == nil {
			return t
		}
	}
	for _, e := range l.later {
		if e.value.ownContextErr() == nil {
			return e.value
		}
	}
	return nil
}

// joinLane gives a waiting task its place, by its deadline. One that is due goes
// straight to the held, but not past a later one that has come due before it.
func (g *Group) joinLane(t *task, now int64) {
	l := t.link.lane
	if t.due <= now && (len(l.later) == 0 || l.later[0].at > now) {
		g.hold(t)
		if l.first == t {
			g.fileFirst(l, now)
		}
		return
	}
	g.move(t, scheduled)
	before := l.later.first()
	l.later.push(g.newRank(0, t.due), t, &t.place)
	if l.later.first() == t {
		if before != nil {
			g.park(before)
		}
		g.file(t, now, t.due)
	}
}

// leaveLane undoes joinLane, for a task that is not filed.
func (g *Group) leaveLane(t *task) {
	l := t.link.lane
	if t.state == scheduled {
		wasFirst := l.later.first() == t
		l.later.remove(&t.place)
		if next := l.later.first(); wasFirst && next != nil {
			g.file(next, g.now(), next.due)
		}
		return
	}
	wasFirst := l.first == t
	l.unlink(t)
	if wasFirst && l.first != nil {
		g.fileFirst(l, g.now())
	}
}

// hold adds a task that is due to the end of the held.
func (g *Group) hold(t *task) {
	l := t.link.lane
	g.move(t, held)
	t.link.prev = l.last
	if l.last == nil {
		l.first = t
	} else {
		l.last.link.next = t
	}
	l.last = t
}

func (l *lane) unlink(t *task) {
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

// holdDue moves the first later task, which a worker has taken up, to the held, and
// some of those behind it that are due too. The next is filed for another turn.
func (g *Group) holdDue(l *lane, now int64) {
	t := l.later.first()
	for n := 0; t != nil && (n == 0 || n < holdBatch && t.due <= now && !g.early(t)); n++ {
		l.later.remove(&t.place)
		g.hold(t)
		t = l.later.first()
	}
	if t != nil {
		g.file(t, now, t.due)
	}
}

// tryStart counts a start of t, which a worker has taken up, and reports true. If
// the limit forbids that, or it is not t's turn, it leaves t held.
func (g *Group) tryStart(t *task) bool {
	l, now := t.link.lane, g.now()
	if t.state == scheduled {
		g.holdDue(l, now)
	}
	if l.first != t {
		return false
	}
	allowed := l.key.allowsAt(1, now) == now
	if allowed {
		l.unlink(t)
		l.key.take(1, now)
	}
	if l.first != nil {
		g.fileFirst(l, now)
	}
	return allowed
}

// fileFirst files or parks the first held task, as the limit now requires.
func (g *Group) fileFirst(l *lane, now int64) {
	if at := l.key.allowsAt(1, now); at == engine.Never {
		g.park(l.first)
	} else {
		g.file(l.first, now, at)
	}
}

// keyChanged follows whatever may let k allow a start at another time. A task that
// already waits for a worker keeps its turn, since tryStart asks the limit again.
func (g *Group) keyChanged(k *keyState, now int64) {
	if t := k.lane.first; t != nil {
		if id := t.item.ID(); !g.queue.Filed(id) || g.queue.Deadline(id) > now {
			g.fileFirst(&k.lane, now)
		}
	}
}

// attemptEnded gives back the place among Limit.Running that tryStart took.
func (g *Group) attemptEnded(l *lane) {
	k := l.key
	k.running--
	if g.config.Clock == clock.Real && k.limit.spacesStarts() {
		k.countFromEnd(g.now())
	}
	if l.first != nil && k.limit.Running > 0 {
		g.keyChanged(k, g.now())
	}
}
