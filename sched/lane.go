package sched

// maxKeys is the most keys that a task can have.
const maxKeys = 8

// A lane is the tasks that have the same keys and the same priority. Those that are
// pending start in order of deadline. Lanes take turns at the keys that they share,
// as turn.go describes.
//
// The tasks that are due are held, and the others are later. Only the first of each
// is ever filed: the first held for when its keys may allow a start, and the first
// later for its deadline. As one starts, the next is filed behind everything that
// already waits for a worker. So a flood in one lane is never in the way of another.
type lane struct {
	stands      []stand // one for each key
	first, last *task   // held
	later       heap[task]

	held  int32
	users int32 // tasks that have not ended
	slot  slot  // in Group.lanes, unless it is a key's own

	turn     rank  // of the first held task; always has the lane's priority
	inTurn   bool  // there is such a task, and it has been given its rank
	blocker  uint8 // the number, from 1, of the stand at whose key it waits; zero if none
	waitedAt uint8 // a bit for each stand at which it has waited in this turn
}

// A stand is a lane's place at one of its keys.
type stand struct {
	key             *keyState
	inLine, inLanes heapPlace // in the heaps of the key's sharing
}

// A laneID is what the tasks of a lane have in common.
type laneID struct {
	keys     [maxKeys]*keyState // nil after the last
	priority int
}

// A link is the part of a task that only one with a key has.
type link struct {
	lane       *lane
	prev, next *task         // among the held
	costs      *[maxKeys]int // for each stand; nil if all are 1
}

func (l *link) cost(stand int) int {
	if l.costs == nil {
		return 1
	}
	return l.costs[stand]
}

// laneFor returns the lane of id, which is made if need be. The caller must give it a user.
func (g *Group) laneFor(id *laneID) *lane {
	if id.keys[1] == nil && id.priority == 0 {
		return &id.keys[0].lane
	}
	hash := hashOf(*id)
	if l := g.lanes.find(*id, hash); l != nil {
		return l
	}
	n := 1
	for n < maxKeys && id.keys[n] != nil {
		n++
	}
	l := &lane{stands: make([]stand, n), turn: rank{priority: id.priority}}
	l.slot = g.lanes.add(*id, hash, l)
	for i := range l.stands {
		s := &l.stands[i]
		s.key = id.keys[i]
		s.key.share().lanes.push(g.newRank(0, 0), l, &s.inLanes)
	}
	return l
}

func (l *lane) id() laneID {
	id := laneID{priority: l.turn.priority}
	for i := range l.stands {
		id.keys[i] = l.stands[i].key
	}
	return id
}

func (l *lane) isOwn() bool { return l == &l.stands[0].key.lane }

// acquire adds a user. A lane that has any keeps its keys from being forgotten.
func (l *lane) acquire() {
	l.users++
	if l.users == 1 {
		for i := range l.stands {
			l.stands[i].key.users++
		}
	}
}

func (g *Group) releaseLane(l *lane) {
	l.users--
	if l.users > 0 {
		return
	}
	if l.isOwn() {
		l.stands[0].key.release()
		return
	}
	g.lanes.remove(l.slot)
	for i := range l.stands {
		s := &l.stands[i]
		s.key.shared.lanes.remove(&s.inLanes)
		s.key.release()
	}
}

// joinLane gives a waiting task its place, by its deadline. One that is due goes
// straight to the held, but not past a later one that has come due before it.
func (g *Group) joinLane(t *task, now int64) {
	l := t.link.lane
	if t.due <= now && (len(l.later) == 0 || l.later[0].at > now) {
		g.hold(t)
		if l.first == t {
			g.nextTurn(l, now)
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
	if wasFirst {
		g.passTurn(l, g.now())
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

// holdBatch is the most tasks that go from later to held at a time.
const holdBatch = 64

// holdDue moves the first later task, whose item has fired, to the held, and some of
// those behind it that are due too. The next is filed to carry on.
func (g *Group) holdDue(l *lane) {
	t, now := l.later.first(), g.now()
	for n := 0; t != nil && (n == 0 || n < holdBatch && t.due <= now && !g.early(t)); n++ {
		l.later.remove(&t.place)
		g.hold(t)
		t = l.later.first()
	}
	if !l.inTurn {
		g.beginTurn(l)
	}
	if t != nil {
		g.file(t, now, t.due)
	}
}
