package tock

import (
	"sync"
	"time"
)

// A stdTimer is a timer of package time, which does the work of a Timer that was
// started in a synctest bubble on a Wheel from outside.
type stdTimer struct {
	*time.Timer

	mu  sync.Mutex
	due time.Time
}

func stdAnchor(t *time.Timer, d time.Duration) *anchor {
	return newAnchor(&binding{std: &stdTimer{Timer: t, due: time.Now().Add(d)}})
}

// stdAfterFunc hands a callback over to package time.
func (w *Wheel) stdAfterFunc(d time.Duration, f func()) *anchor {
	if w.config.Workers != unlimited {
		w.config.Crossed("tock: Wheel with a limit on workers")
	}
	return stdAnchor(time.AfterFunc(d, f), d)
}

func (t *stdTimer) reset(d time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due = time.Now().Add(d)
	return t.Reset(d)
}

// pending reports whether the timer has yet to fire. Package time tells that only to
// one who stops it, so a pending timer is started again.
func (t *stdTimer) pending() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.Stop() {
		return false
	}
	t.Reset(time.Until(t.due))
	return true
}
