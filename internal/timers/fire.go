package timers

import (
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/epoch"
	"github.com/tocklib/tock/internal/wheel"
)

// Deadlines is for the wheel, which is about to move the entries.
func (s *shard) Deadlines(n wheel.Page, timers []*Timer, deadlines []int64) {
	for i, t := range timers {
		deadlines[i] = int64(t.load())
	}
	for i, t := range timers {
		switch st := state(deadlines[i]); {
		case !s.isIn(t, n):
			deadlines[i] = wheel.Gone
		case st.keyed():
			deadlines[i] = s.deadline(t, t.change(unkey))
		default:
			deadlines[i] = s.deadline(t, st)
		}
	}
}

// Moved gives an entry the anchor of its new page.
func (s *shard) Moved(t *Timer, to wheel.Place) { t.storeAnchor(s.anchors.of(to.Page())) }

// Prefetch is for the wheel.
func (s *shard) Prefetch(timers []*Timer) {
	var sum uintptr
	for _, t := range timers {
		sum += uintptr(t.load())
	}
	for _, t := range timers {
		sum += engine.PrefetchFunc(t.function())
	}
	s.prefetched = sum
}

// Expire fires an entry that has left its page, unless it was stopped or postponed.
func (s *shard) Expire(t *Timer, from wheel.Page, now int64) {
	if !s.isIn(t, from) {
		return
	}
	var deadline int64
	old := t.change(func(st state) state {
		if deadline = s.settled(s.deadline(t, st), now); st.pending() && deadline > now {
			return st.file(deadline)
		}
		return st.unfile()
	})
	s.forgetFar(t)
	switch {
	case !old.pending():
	case deadline > now:
		t.storeAnchor(s.add(t, engine.LongAgo, deadline))
	default:
		s.CountFiring(deadline)
		s.Call(t.callback())
	}
}

// settled returns the exact deadline that a stamp stands for, if the stamp has come.
func (s *shard) settled(deadline, now int64) int64 {
	if s.custom == 0 && deadline <= now && epoch.IsStamp(deadline) {
		return epoch.Settle(deadline)
	}
	return deadline
}
