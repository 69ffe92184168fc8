package tock

import (
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/stoplist"
)

const (
	// minRecentDelay leaves ample time for the next cleanup to file a recent timer.
	minRecentDelay = 5 * engine.CleanupDelay

	// recentPause is how many new timers are filed at once, after a batch of which most
	// had to be filed anyway.
	recentPause = 64 * stoplist.BlockLen
)

// recentTimers are new timers that wait to be put in a page. The timeouts of quick
// requests are stopped before that, and cost the wheel nothing.
//
// To its state such a timer is filed, and listed for the sweep by one stop that did not
// happen. So Stop and postponing treat it like any other, and do not list it again.
type recentTimers struct {
	timers []*Timer
	anchor *anchor // which they all have
	now    int64   // when the last was started
	paused int     // new timers that are yet to be filed at once
}

// holdRecent starts a new timer as a recent one, and reports whether it did. It does so
// only if a cleanup is coming, so as to cause no wake-up.
func (s *timerShard) holdRecent(t *Timer, now int64, d time.Duration, deadline int64) bool {
	r := &s.recent
	if r.paused > 0 {
		r.paused--
		return false
	}
	if d < minRecentDelay || deadline >= farDeadline || !s.CleanupRequested() {
		return false
	}
	if len(r.timers) == stoplist.BlockLen {
		s.fileRecent()
	}
	t.state = uint64(s.custom.file(deadline) + oneStop)
	t.anchor = unsafe.Pointer(r.anchor)
	r.timers, r.now = append(r.timers, t), now
	return true
}

// isRecent reports whether a filed timer is in no page yet.
func (s *timerShard) isRecent(t *Timer) bool { return t.loadAnchor() == s.recent.anchor }

// fileRecent files the recent timers that are pending, and lets go of the others. It may
// set the alarm, so the caller must live by the shard's clock.
func (s *timerShard) fileRecent() {
	r := &s.recent
	before := s.Len()
	s.stopped.Add(s.sweep(r.timers) - uint64(len(r.timers)))
	if s.Len()-before > stoplist.BlockLen*3/4 {
		r.paused = recentPause
	}
	clear(r.timers)
	r.timers = r.timers[:0]
}
