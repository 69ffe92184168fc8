package timers

import (
	"sync/atomic"

	"github.com/tocklib/tock/internal/stoplist"
	"github.com/tocklib/tock/internal/wheel"
)

// A sweeper is the part of a shard that takes stopped timers out of their pages.
//
// Stop leaves a timer where it is, so that it needs no lock and a Reset that follows
// needs no filing. It puts the timer on a list, which is swept a block at a time. Each
// cleanup freezes the list, and the next sweeps what is left of that. Meanwhile callers
// who hold the lock anyway do some of the sweeping, so that new timers cannot pile up
// behind stopped ones, and a busy shard's cleanup has little to hold the lock for.
type sweeper struct {
	filings int // timers filed since a caller last swept

	_       [64]byte // Stop writes to the rest from any processor
	list    stoplist.List[Timer]
	stopped atomic.Uint64 // stops, except those that timers still count themselves
	_       [64]byte
}

// noteStop follows a Stop of a timer that had counted no stop, or as many as it can.
// It needs no lock.
func (s *shard) noteStop(t *Timer, counted uint64) {
	if counted > 0 {
		s.stopped.Add(counted)
		return
	}
	step()
	s.list.Push(t)
	s.RequestCleanup()
}

// sweepForNewTimer sweeps up to two stopped timers for each new one.
func (s *shard) sweepForNewTimer() {
	s.filings++
	if s.filings == stoplist.BlockLen {
		s.filings = 0
		s.sweepBlock()
		s.sweepBlock()
	}
}

// sweepForRefiling is sweepForNewTimer for an idle timer that is used again. It leaves alone
// the timers that were stopped since the last cleanup, as they may be used again too.
func (s *shard) sweepForRefiling() {
	if s.list.Frozen() {
		s.sweepForNewTimer()
	}
}

// Cleanup is for the engine.
func (s *shard) Cleanup() {
	s.fileRecent()
	s.sweepFrozen()
	s.anchors.shrink(s.Len())
	s.list.Freeze()
	if s.list.Frozen() {
		s.RequestCleanup()
	}
}

// sweepFrozen sweeps all that is frozen. It releases the lock between blocks.
func (s *shard) sweepFrozen() {
	for s.list.Frozen() {
		for range 16 {
			s.sweepBlock()
		}
		s.Yield()
	}
}

// sweepBlock sweeps a block of the list, if there is one.
func (s *shard) sweepBlock() {
	var buffer [stoplist.BlockLen]*Timer
	if listed := s.list.Take(&buffer); len(listed) > 0 {
		s.stopped.Add(s.sweep(listed))
	}
}

// sweep sweeps at most a block of timers, and returns the stops that they had counted. It
// overwrites the slice. It reads all the timers before it changes any, and likewise their
// pages, so that the cache misses overlap.
func (s *shard) sweep(timers []*Timer) (stops uint64) {
	var anchors [stoplist.BlockLen]*anchor
	for i, t := range timers {
		anchors[i] = t.loadAnchor()
	}
	var pageBuffer [stoplist.BlockLen]wheel.Page
	unfiled, pages := timers[:0], pageBuffer[:0]
	for i, t := range timers {
		if !s.owns(anchors[i]) {
			continue // Init has released it
		}
		old := t.change(state.sweep)
		stops += old.stops()
		if old.filed() && !old.pending() {
			unfiled, pages = append(unfiled, t), append(pages, anchors[i].page())
			s.forgetFar(t)
		}
	}
	s.RemoveEach(unfiled, pages)
	return stops
}
