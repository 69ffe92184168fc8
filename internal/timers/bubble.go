package timers

import (
	"math"
	"sync"
	"time"
)

// A bubbleTimer is a timer of package time, which does the work of an entry that was
// started in a synctest bubble on a Wheel from outside.
type bubbleTimer struct {
	timer *time.Timer

	mu  sync.Mutex
	due time.Time // zero once it is stopped or has fired
}

// handToBubble returns the anchor of a stopped bubbleTimer for t.
func (w *Wheel) handToBubble(t *Timer) *anchor {
	if w.config.Workers != Unlimited {
		w.config.Crossed("tock: Wheel with a limit on workers")
	}
	b, f := new(bubbleTimer), t.callback()
	b.timer = time.AfterFunc(math.MaxInt64, func() {
		b.noteFiring()
		f()
	})
	b.timer.Stop()
	return newAnchor(&binding{wheel: w, bubble: b})
}

func (b *bubbleTimer) noteFiring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.due.After(time.Now()) { // or else it has been reset meanwhile
		b.due = time.Time{}
	}
}

func (b *bubbleTimer) reset(d time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.due = time.Now().Add(d)
	return b.timer.Reset(d)
}

func (b *bubbleTimer) stop() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	pending := !b.due.IsZero() && b.timer.Stop()
	b.due = time.Time{}
	return pending
}

// pending leaves the runtime's timer alone, since that must not be touched from outside its
// bubble. A struct may outlive the bubble in a pool, and be given to Init again.
func (b *bubbleTimer) pending() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.due.After(time.Now())
}
