package sched

import "context"

// admit returns why the group must refuse a new task, or nil. The caller then adds one.
func (g *Group) admit() error {
	switch {
	case g.phase != open:
		return ErrStopped
	case g.full():
		return ErrFull
	case g.parentCanEnd && g.active.stopWatch == nil:
		g.watchParent()
	}
	return nil
}

// accept makes t pending, with the key of o and no deadline yet, or returns why not.
func (g *Group) accept(t *task, o *taskOptions, now int64) error {
	if why := g.admit(); why != nil {
		return why
	}
	if o.key == nil {
		g.enter(t, nil)
		return nil
	}
	k := o.key.acquire(now)
	defer k.release()
	g.enter(t, &k.lane)
	return nil
}

func (g *Group) full() bool { return g.counts.room() >= g.maxPending }

func isFull(refusal error) bool {
	return refusal == ErrFull //nolint:errorlint // errors.Is could call a user's method under the lock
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

// A submitter is a call of Submit that waits for room. The group adds its task
// for it, so room goes to those who waited, in order, and never to a newcomer.
type submitter struct {
	request
	due      dueTime
	answered chan struct{}
}

// waitForRoom returns r once it has been added or refused, or ctx has ended. It
// releases the lock while it waits.
func (g *Group) waitForRoom(ctx context.Context, r request, due dueTime) request {
	s := &submitter{request: r, due: due, answered: make(chan struct{})}
	place := g.submitters.PushBack(s)
	g.withoutLock(false, func() {
		select {
		case <-s.answered:
		case <-ctx.Done():
		}
	})
	select {
	case <-s.answered: // perhaps after ctx ended
	default:
		g.submitters.Remove(place)
		s.refusal = ctx.Err()
	}
	return s.request
}

// answerSubmitters adds the tasks of waiting Submit calls while there is room, or
// refuses them all if the group is closed.
func (g *Group) answerSubmitters() {
	g.checkParent()
	for g.submitters.Len() > 0 && (g.phase != open || !g.full()) {
		s := g.submitters.Remove(g.submitters.Front()).(*submitter)
		s.add(g.now(), s.due)
		close(s.answered)
	}
}
