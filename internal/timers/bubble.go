package timers

import (
	"math"
	"sync"
	"time"
)

// A bubbleTimer is a timer of package time, which does the work of an entry that was
// started in a synctest bubble on a Wheel from outside.
type bubbleTimer struct {
	*time.Timer

	mu  sync.Mutex
	due time.Time
}

// handToBubble returns the anchor of a stopped bubbleTimer for t.
func (w *Wheel) handToBubble(t *Timer) *anchor {
	if w.config.Workers != Unlimited {
		w.config.Crossed("tock: Wheel with a limit on workers")
	}
	std := time.AfterFunc(math.MaxInt64, t.callback())
	std.Stop()
	return newAnchor(&binding{wheel: w, bubble: &bubbleTimer{Timer: std}})
}

func (t *bubbleTimer) reset(d time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due = time.Now().Add(d)
	return t.Reset(d)
}

// pending reports whether the timer has yet to fire. Package time tells that only to
// one who stops it, so a pending timer is started again.
func (t *bubbleTimer) pending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.Stop() {
		return false
	}
	t.Reset(time.Until(t.due))
	return true
}
