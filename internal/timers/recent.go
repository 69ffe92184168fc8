package timers

import (
	"unsafe"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/stoplist"
)

const (
	// leastRecentDelay leaves ample time for the next cleanup to file a recent entry.
	leastRecentDelay = int64(5 * engine.CleanupDelay)

	// recentPause is how many new entries are filed at once, after a batch of which most
	// had to be filed anyway.
	recentPause = 64 * stoplist.BlockLen
)

// recent is a batch of new entries that wait to be put in a page. The timeouts of quick
// requests are stopped before that, and cost the wheel nothing.
type recent struct {
	entries []*Timer
	anchor  *anchor // which they all have
	paused  int     // new entries that are yet to be filed at once
}

// holdRecent starts a new entry as a recent one, and reports whether it did. It does so
// only if a cleanup is coming, so as to cause no wake-up.
func (s *shard) holdRecent(t *Timer, now, deadline int64) bool {
	r := &s.recent
	if r.paused > 0 {
		r.paused--
		return false
	}
	if deadline-now < leastRecentDelay || deadline >= farDeadline || !s.CleanupRequested() {
		return false
	}
	if len(r.entries) == stoplist.BlockLen {
		s.fileRecent()
	}
	t.state = uint64(s.custom.file(deadline) + oneStop)
	t.anchor = unsafe.Pointer(r.anchor)
	r.entries = append(r.entries, t)
	return true
}

// fileIfRecent comes before anything else that is done to an entry under the lock.
func (s *shard) fileIfRecent(t *Timer) {
	if t.loadAnchor() == s.recent.anchor {
		s.fileRecent()
	}
}

// fileRecent files the recent entries that are pending, and lets go of the others.
func (s *shard) fileRecent() {
	r, before := &s.recent, s.Len()
	var stops uint64
	for _, t := range r.entries {
		if t.loadAnchor() != r.anchor {
			continue // its user has overwritten it
		}
		old := t.change(state.sweep)
		stops += old.stops() - 1
		if old.pending() {
			t.storeAnchor(s.add(t, engine.LongAgo, old.deadline()))
		}
	}
	s.stopped.Add(stops)
	if s.Len()-before > stoplist.BlockLen*3/4 {
		r.paused = recentPause
	}
	clear(r.entries)
	r.entries = r.entries[:0]
}
