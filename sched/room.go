package sched

import (
	"container/list"
	"context"
)

// admit returns why the group must refuse a new task, or nil. The caller then adds one.
func (g *Group) admit() error {
	switch {
	case g.phase != open:
		return ErrStopped
	case g.freeRoom() <= 0:
		return ErrFull
	case g.parentCanEnd && g.parentWatch.stop == nil:
		g.watchParent()
	}
	return nil
}

// accept makes t pending, with the keys of o and no deadline yet, or returns why not.
func (g *Group) accept(t *task, o *taskOptions, now int64) error {
	why := g.admit()
	if len(o.claims) == 0 {
		if why == nil {
			g.enter(t, nil)
		}
		return why
	}
	id := laneID{priority: o.priority}
	for i, c := range o.claims {
		k := c.ref.acquire(now)
		id.keys[i] = k
		if g.phase == open && !k.limit.rate().Fits(c.cost) {
			why = ErrTooCostly
		} else if why == nil && k.freeRoom() <= 0 {
			why = keyFullError{}
		}
	}
	if why == nil {
		g.enter(t, g.laneFor(&id))
	}
	for _, k := range id.keys[:len(o.claims)] {
		k.release()
	}
	return why
}

func (g *Group) freeRoom() int    { return g.maxPending - g.counts.room() }
func (k *keyState) freeRoom() int { return k.limiter.maxPending - int(k.room) }

func isFull(refusal error) bool {
	return refusal == ErrFull || refusal == keyFullError{} //nolint:errorlint // errors.Is could call a user's method under the lock
}

// refuse turns a task away. isError makes that an error of the group, unless the
// group has ended.
func (g *Group) refuse(why error, s *settings, isError bool) Task {
	g.refused++
	err := s.named(why)
	if isError && g.phase == open {
		g.raise(err)
	}
	g.tell(s.onDone, err)
	return Task{refusal: new(why)}
}

// submitters are the calls of Submit that wait for room. The group adds their tasks for
// them, so room goes to those who waited, in order, and never to a newcomer. One that
// waits for room in a key is in that key's list, where it holds up no other key.
type submitters struct {
	count   int
	inGroup list.List              // of *submitter, oldest first
	keys    map[*keyState]struct{} // whose lists have any
	toCheck []*keyState            // of those, the ones that may have room; each is acquired
}

type submitter struct {
	request
	due      dueTime
	answered chan struct{}
	key      *keyState // in whose list it is; nil if it is in the group's
	place    *list.Element
}

// waitForRoom returns r once it has been added or refused, or ctx has ended. It
// releases the lock while it waits.
func (g *Group) waitForRoom(ctx context.Context, r request, now int64, due dueTime) request {
	s := &submitter{request: r, due: due, answered: make(chan struct{})}
	g.enlist(s, now)
	g.settle()
	g.withoutLock(false, func() {
		select {
		case <-s.answered:
		case <-ctx.Done():
		}
	})
	select {
	case <-s.answered: // perhaps after ctx ended
	default:
		g.delist(s)
		s.refusal = ctx.Err()
	}
	return s.request
}

// enlist puts s in the list of one of its keys that is full, or else in the group's.
func (g *Group) enlist(s *submitter, now int64) {
	all := &g.submitters
	all.count++
	for _, c := range s.options.claims {
		k := c.ref.acquire(now)
		if k.freeRoom() <= 0 {
			if all.keys == nil {
				all.keys = map[*keyState]struct{}{}
			}
			all.keys[k], s.key, s.place = struct{}{}, k, k.share().submitters.PushBack(s)
			return
		}
		k.release()
	}
	s.key, s.place = nil, all.inGroup.PushBack(s)
}

func (g *Group) delist(s *submitter) {
	all := &g.submitters
	all.count--
	if s.key == nil {
		all.inGroup.Remove(s.place)
		return
	}
	s.key.shared.submitters.Remove(s.place)
	if s.key.shared.submitters.Len() == 0 {
		delete(all.keys, s.key)
	}
	s.key.release()
}

// checkKey has the next settle see whether k has room for its submitters.
func (all *submitters) checkKey(k *keyState) {
	if k.shared != nil && k.shared.submitters.Len() > 0 {
		k.users++
		all.toCheck = append(all.toCheck, k)
	}
}

func (all *submitters) checkAllKeys() {
	for k := range all.keys {
		all.checkKey(k)
	}
}

func (all *submitters) any() bool { return all.count > 0 || len(all.toCheck) > 0 }

// answerSubmitters adds the tasks of waiting Submit calls while there is room, or
// refuses them all if the group is closed.
func (g *Group) answerSubmitters() {
	g.checkParent()
	all := &g.submitters
	g.answer(&all.inGroup, g.freeRoom)
	for i := 0; i < len(all.toCheck); i++ { //nolint:intrange // it may grow
		k := all.toCheck[i]
		g.answer(&k.shared.submitters, k.freeRoom)
		k.release()
	}
	clear(all.toCheck)
	all.toCheck = all.toCheck[:0]
}

// answer deals with the submitters of one list, for as long as what they wait for has room.
func (g *Group) answer(waiting *list.List, freeRoom func() int) {
	for waiting.Len() > 0 && (g.phase != open || freeRoom() > 0) {
		s, now := waiting.Front().Value.(*submitter), g.now()
		g.delist(s)
		s.add(now, s.due)
		if isFull(s.refusal) {
			g.enlist(s, now)
		} else {
			close(s.answered)
		}
	}
}
