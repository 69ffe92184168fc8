package sched

import "context"

// A changeKey is a key whose tasks are interchangeable, so that one of them can stand
// for all, and its retries belong to it and not to any one task. It is a key given to
// [Limiter.Coalesce], or one of a [WorkQueue].
type changeKey interface {
	// pendingTask returns the task that would stand for a new one, or nil.
	pendingTask() *task
	// failuresInARow returns where the key counts its failed attempts since one succeeded.
	failuresInARow() *int32
	// holdBack keeps the key's tasks from starting before until.
	holdBack(now, until int64)
}

// changeKey returns nil unless t has one.
func (t *task) changeKey() changeKey {
	if t.coalescesAt > 0 {
		return t.link.lane.stands[t.coalescesAt-1].key
	}
	if t.ofWorkQueue {
		return t.client.(changeKey)
	}
	return nil
}

func (k *keyState) failuresInARow() *int32 { return &k.failures }

func (k *keyState) holdBack(now, until int64) {
	wasOnHold := k.holdUntil > now
	k.holdUntil = max(k.holdUntil, until)
	if !wasOnHold && until > now {
		k.limiter.g.giveUpPlaces(k, now)
	}
	k.limiter.g.keyChanged(k, now)
}

func (k *keyState) pendingTask() *task {
	t := k.lane.joinableTask()
	for i := 0; t == nil && k.shared != nil && i < len(k.shared.lanes); i++ {
		t = k.shared.lanes[i].value.joinableTask()
	}
	return t
}

func (l *lane) joinableTask() *task {
	for t := l.first; t != nil; t = t.link.next {
		if t.joinable() {
			return t
		}
	}
	for _, e := range l.later {
		if e.value.joinable() {
			return e.value
		}
	}
	return nil
}

// joinable reports whether a pending task can stand for another of its key. One whose
// own context has ended is about to be canceled.
func (t *task) joinable() bool { return t.traits == traits{} && t.ownContextErr() == nil }

// tellCoalesced tells the OnDone of the task that was left out.
func (g *Group) tellCoalesced(o *taskOptions) {
	if o.onCoalesced != nil {
		g.tell(o.onCoalesced, o.named(ErrCoalesced))
	}
}

// join makes kept, which is pending, stand for another task too, which has the given
// settings and deadline. kept gets all that the other would have had of attempts,
// priority and promptness, and is no longer canceled by what would have spared the other.
func (g *Group) join(kept *task, other *settings, now int64, due dueTime) {
	if kept.lastFailure != nil {
		kept.lastFailure.attempts = 0
	}
	if kept.settings != other {
		kept.marks |= joined
		g.widenSettings(kept, other, now)
	}
	g.bringForward(kept, now, due)
}

func (g *Group) widenSettings(t *task, other *settings, now int64) {
	detach := t.ownContextDone() != nil && t.ownContextDone() != other.ownContextDone()
	if !detach && other.attempts <= t.attempts && other.priority <= t.priority {
		return
	}
	s := t.clone()
	if detach {
		g.unwatchContext(t)
		s.extra.ctx = context.WithoutCancel(s.extra.ctx)
	}
	if other.attempts > s.attempts {
		s.retrySettings = other.retrySettings
	}
	if other.priority <= s.priority {
		t.settings = s
		return
	}
	s.priority = other.priority
	wasWaiting := t.state == waiting
	g.suspend(t)
	g.amend(t, func() {
		t.settings = s
		if t.link != nil {
			old := t.link.lane
			id := old.id()
			id.priority = s.priority
			t.link.lane = g.laneFor(&id)
			t.link.lane.acquire()
			g.releaseLane(old)
		}
	})
	if !wasWaiting {
		g.schedule(t, now, dueTime{t.due, t.wall})
	}
}

// yield has heir, which is pending, make the retry of t when that is due. A change
// that came while t ran thus waits out the pause, as it may have been caused by t.
func (g *Group) yield(t, heir *task, now int64, due dueTime) {
	g.join(heir, t.settings, now, due)
	if heir.changeKey() != nil {
		g.amend(heir, func() { heir.lastFailure = &failure{err: t.lastFailure.err} })
		g.setDue(heir, now, due)
	}
	g.cancel(t, ErrCoalesced)
}
