package sched

import "context"

// admit counts a new task as pending, or returns why it must be refused.
func (g *Group) admit() error {
	g.checkParent()
	switch {
	case g.closed:
		return ErrStopped
	case g.full():
		return ErrFull
	}
	g.pending++
	if g.parentCanEnd && g.active.stopWatch == nil {
		g.watchParent()
	}
	return nil
}

func (g *Group) full() bool { return g.pending+g.reserved >= g.config.maxPending }

func isFull(refusal error) bool {
	return refusal == ErrFull //nolint:errorlint // errors.Is could call a user's method under the lock
}

// refuse turns a task away, and releases the lock. fullIsError makes ErrFull an
// error of the group.
func (g *Group) refuse(why error, s *settings, fullIsError bool) Task {
	g.refused++
	o := outcome{err: s.named(why), onDone: s.onDone}
	if fullIsError && isFull(why) {
		g.recordError(&o)
	}
	g.report(o)
	return Task{refusal: &why}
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
	g.queue.Unlock()
	select {
	case <-s.answered:
	case <-ctx.Done():
	}
	g.queue.Lock()
	select {
	case <-s.answered: // perhaps after ctx ended
	default:
		g.submitters.Remove(place)
		s.refusal = ctx.Err()
	}
	return s.request
}

// admitSubmitters adds the tasks of waiting Submit calls while there is room, or
// refuses them all if the group is closed. The loop is apart so that this inlines.
func (g *Group) admitSubmitters() {
	if g.submitters.Len() > 0 {
		g.answerSubmitters()
	}
}

func (g *Group) answerSubmitters() {
	for g.submitters.Len() > 0 && (g.closed || !g.full()) {
		s := g.submitters.Remove(g.submitters.Front()).(*submitter)
		s.add(g.config.Clock.Now(), s.due)
		close(s.answered)
	}
}
