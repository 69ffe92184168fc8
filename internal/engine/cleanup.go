package engine

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// CleanupDelay is short enough for an owner to take two cleanups over freeing something,
// within the 100 ms that are promised.
const CleanupDelay = 40 * time.Millisecond

// A cleanupTimer is a runtime timer that is set only while there is something to free.
// It is not the shard's alarm, since it is set without the lock and need not be exact.
type cleanupTimer struct {
	set   atomic.Bool
	timer atomic.Pointer[time.Timer] // atomic, as a new one can fire before it is stored
}

// RequestCleanup has the owner's Cleanup called soon. It needs no lock.
func (s *Shard[E]) RequestCleanup() {
	if !s.cleanup.set.Load() {
		s.setCleanupTimer()
	}
}

// CleanupRequested reports whether a call of the owner's Cleanup has yet to begin.
func (s *Shard[E]) CleanupRequested() bool { return s.cleanup.set.Load() }

func (s *Shard[E]) setCleanupTimer() {
	// A bubble may stop a real timer, but would set this one by its own clock. Then
	// the cleanup waits for the next request.
	c := &s.cleanup
	if clock.Current() != s.config.Clock || !c.set.CompareAndSwap(false, true) {
		return
	}
	if timer := c.timer.Load(); timer != nil {
		timer.Reset(CleanupDelay)
	} else {
		c.timer.Store(time.AfterFunc(CleanupDelay, s.clean))
	}
}

func (s *Shard[E]) shrinkLater() {
	if s.wheel.Sparse() {
		s.RequestCleanup()
	}
}

// clean is the goroutine of the cleanup timer.
func (s *Shard[E]) clean() {
	s.cleanup.set.Store(false)
	s.Lock()
	defer s.Unlock()
	s.owner.Cleanup()
	s.finishRemoving()
	for s.wheel.Sparse() {
		s.wheel.Shrink()
		s.Yield()
	}
	if s.Len() == 0 {
		s.Disarm() // the alarm would keep the owner from being collected
	}
}

// Yield lets others have the lock, between two batches of a long job.
func (s *Shard[E]) Yield() {
	s.Unlock()
	runtime.Gosched()
	s.Lock()
}
