package sched

import (
	"container/list"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// This file decides when the first held task of a lane starts.
//
// When a task becomes the first, its lane begins a turn, and gets a rank that it keeps
// until the task starts. A task starts when each of its keys allows its cost and has no
// lane of a better rank in its line. Until then the lane waits in the line of one key
// that forbids it, its blocker, and is in nobody's way at the others. Only the front of
// a line is filed, so the work for each start does not grow with the number of lanes.
//
// That gives the promises of a Limiter. A lane's next turn ranks behind those that
// wait, so lanes take turns. Cheap tasks do not pass a costly one that is ahead of them.
// All lines have the same order, so no two lanes wait for each other.
//
// Two keys that are both in demand might never be free at once. So a lane that is sent
// back to a key keeps its place in the lines of those that are scarcer; see keepsPlace.

// A sharing is what a key needs only once more than its own lane uses it.
type sharing struct {
	lanes      heap[lane] // that have the key, but for its own
	line       heap[lane] // that wait for it, or keep their place
	turns      int64      // lanes in a turn whose first key it is
	submitters list.List  // of *submitter, which wait for room in the key
}

func (k *keyState) share() *sharing {
	if k.shared == nil {
		k.shared = new(sharing)
		if own := &k.lane; own.inTurn {
			k.shared.turns++
			if own.blocker != 0 {
				own.enterLine(0)
			}
		}
	}
	return k.shared
}

// front returns the first lane in k's line, or nil.
func (k *keyState) front() *lane {
	switch {
	case k.shared != nil:
		return k.shared.line.first()
	case k.lane.blocker != 0:
		return &k.lane
	}
	return nil
}

// hasAhead reports whether k's line has a lane of a better rank than l's.
func (k *keyState) hasAhead(l *lane) bool {
	return k.shared != nil && len(k.shared.line) > 0 && k.shared.line[0].before(&l.turn)
}

// width returns the number of lanes that have k.
func (k *keyState) width() int {
	n := min(int(k.lane.users), 1)
	if k.shared != nil {
		n += len(k.shared.lanes)
	}
	return n
}

// waitsFor reports whether k is l's blocker.
func (l *lane) waitsFor(k *keyState) bool { return l.blocker != 0 && l.stands[l.blocker-1].key == k }

func (l *lane) enterLine(stand int) {
	if s := &l.stands[stand]; s.key.shared != nil && s.inLine == 0 {
		s.key.shared.line.push(l.turn, l, &s.inLine)
	}
}

func (g *Group) leaveLine(s *stand, now int64) {
	if s.inLine != 0 {
		wasFront := s.inLine == 1
		s.key.shared.line.remove(&s.inLine)
		if wasFront {
			g.keyChanged(s.key, now)
		}
	}
}

// beginTurn ranks l for the next round. If other lanes of its first key are in a turn,
// it ranks that many rounds later, so a tenant gains nothing by having many lanes.
func (g *Group) beginTurn(l *lane) {
	rounds := int64(1)
	if shared := l.stands[0].key.shared; shared != nil {
		shared.turns++
		rounds = shared.turns
	}
	l.turn, l.inTurn = g.newRank(l.turn.priority, g.round+rounds), true
}

func (g *Group) endTurn(l *lane, now int64) {
	l.inTurn, l.blocker, l.waitedAt = false, 0, 0
	if shared := l.stands[0].key.shared; shared != nil {
		shared.turns--
	}
	for i := range l.stands {
		g.leaveLine(&l.stands[i], now)
	}
}

// nextTurn begins a turn for l's first held task, and files or parks that.
func (g *Group) nextTurn(l *lane, now int64) {
	g.beginTurn(l)
	g.await(l, l.obstacle(now), now)
}

// passTurn follows the removal of l's first held task. The next takes over its turn.
func (g *Group) passTurn(l *lane, now int64) {
	if l.first == nil {
		g.endTurn(l, now)
	} else {
		g.fileFirst(l, now)
	}
}

// obstacle returns the stand whose key keeps l's first held task from starting, or -1.
// Of several it is the one whose limit does so for longest.
func (l *lane) obstacle(now int64) int {
	obstacle, until := -1, now
	for i := range l.stands {
		k := l.stands[i].key
		if at := k.allowsAt(l.first.link.cost(i), now); at > until {
			obstacle, until = i, at
		} else if obstacle < 0 && k.hasAhead(l) {
			obstacle = i
		}
	}
	return obstacle
}

// await has l wait in the line of a stand or, if that is -1, for a worker.
func (g *Group) await(l *lane, blocker int, now int64) {
	l.blocker = uint8(blocker + 1)
	if blocker >= 0 {
		for i := range l.stands {
			if s := &l.stands[i]; i != blocker && s.inLine != 0 && !l.keepsPlace(i, blocker, now) {
				g.leaveLine(s, now)
			}
		}
		l.waitedAt |= 1 << blocker
		l.enterLine(blocker)
	}
	g.fileFirst(l, now)
}

// keepsPlace reports whether l stays in the line of stand i while it waits for its
// blocker. That holds up the lanes behind it, so it does so only if it has been sent
// back to the blocker, and i is the scarcer of the two: the one with the slower rate
// or, where rates do not tell, the one that fewer lanes have.
func (l *lane) keepsPlace(i, blocker int, now int64) bool {
	k, other := l.stands[i].key, l.stands[blocker].key
	switch {
	case l.waitedAt&(1<<blocker) == 0 || other.holdUntil > now:
		return false
	case k.limit.Running == 0 && other.limit.Running == 0:
		return k.timeToEarn(l.first.link.cost(i)) >= other.timeToEarn(l.first.link.cost(blocker))
	case k.width() != other.width():
		return k.width() < other.width()
	}
	return i < blocker
}

// giveUpPlaces has the lanes that wait for k, which is now on hold, leave all other lines.
func (g *Group) giveUpPlaces(k *keyState, now int64) {
	if k.shared == nil {
		return
	}
	for _, e := range k.shared.line {
		for i := range e.value.stands {
			if s := &e.value.stands[i]; s.key != k && e.value.waitsFor(k) {
				g.leaveLine(s, now)
			}
		}
	}
}

// fileFirst files l's first held task for when its blocker will allow it, or parks it
// if that depends on other tasks.
func (g *Group) fileFirst(l *lane, now int64) {
	if l.blocker == 0 {
		g.file(l.first, now, now)
		return
	}
	k, cost := l.stands[l.blocker-1].key, l.first.link.cost(int(l.blocker-1))
	at := k.allowsAt(cost, now)
	switch {
	case k.front() != l || at == engine.Never:
		g.park(l.first)
	case at > now:
		g.fileForRate(l.first, now, at, k.timeToEarn(k.limit.Burst-cost))
	default:
		g.file(l.first, now, now)
	}
}

// fileForRate files t for when its key allows it. spare is how long after that the key
// goes on saving up starts, so that a wait loses none. A fast rate then wakes a worker
// once a tick for many tasks, and not for each.
func (g *Group) fileForRate(t *task, now, at int64, spare float64) {
	slack := int64(min(spare/2, float64(min(g.tick, time.Second))))
	if g.config.Clock == clock.Real {
		at = max(at, now+slack)
	}
	g.file(t, min(now, at-2*slack), at)
}

// keyChanged follows whatever may let the front of k's line start at another time. A
// task that already waits for a worker is left there, since tryStart asks its keys again.
func (g *Group) keyChanged(k *keyState, now int64) {
	if l := k.front(); l != nil && l.waitsFor(k) && !g.waitsForWorker(l.first, now) {
		g.fileFirst(l, now)
	}
}

// tryStart charges all the keys of t, the first held task of its lane, and reports true.
// If one forbids that it has t wait, and if one can never allow it t fails.
func (g *Group) tryStart(t *task) bool {
	l, now := t.link.lane, g.now()
	for i := range l.stands {
		if t.link.costs != nil && !l.stands[i].key.limit.rate().Fits(t.link.costs[i]) {
			g.suspend(t)
			g.record(t, verdict{err: ErrTooCostly})
			g.end(t, failed, ErrTooCostly)
			return false
		}
	}
	if blocker := l.obstacle(now); blocker >= 0 {
		g.await(l, blocker, now)
		return false
	}
	for i := range l.stands {
		k := l.stands[i].key
		k.take(t.link.cost(i), now)
		if k.shared != nil && len(k.shared.line) > 0 {
			g.round = max(g.round, l.turn.at)
		}
	}
	l.unlink(t)
	g.endTurn(l, now)
	if l.first != nil {
		g.nextTurn(l, now)
	}
	return true
}

// confirmStart comes just before a task's function is called. It needs no lock.
func (l *lane) confirmStart(c clock.Clock) {
	for i := range l.stands {
		l.stands[i].key.confirmStart(c)
	}
}

// attemptEnded gives back the places among Limit.Running that tryStart took.
func (g *Group) attemptEnded(l *lane) {
	for i := range l.stands {
		k := l.stands[i].key
		k.running--
		if g.config.Clock == clock.Real && k.limit.spacesStarts() {
			k.countFromEnd(g.now())
		}
		if k.limit.Running > 0 && k.front() != nil {
			g.keyChanged(k, g.now())
		}
	}
}
