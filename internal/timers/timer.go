package timers

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/epoch"
)

// A Timer is an entry, a handle or a channel timer. Its state and anchor are read and written
// atomically, except by the call that makes it, where each atomic store would cost 5%.
type Timer struct {
	action unsafe.Pointer
	_      [0]atomic.Uint64 // aligns state, and makes go vet report a copy
	state  uint64           // a state
	anchor unsafe.Pointer   // an *anchor, whose page counts only while the entry is filed; nil in a handle
}

const timerName = "tock: Timer"

// leastLongDelay is the least delay that may wait a whole default tick. For a shorter one
// Reset takes the lock, so that the shard can set its alarm earlier.
const leastLongDelay = 2 * engine.DefaultTick

func actionOf(f func()) unsafe.Pointer {
	if f == nil {
		panic("tock: nil function")
	}
	return *(*unsafe.Pointer)(unsafe.Pointer(&f))
}

// function returns the action of an entry. That of a Deadline has none.
func (t *Timer) function() func() { return *(*func())(unsafe.Pointer(&t.action)) }

// Stop is tock.Timer.Stop.
func (t *Timer) Stop() bool {
	s := t.load()
	if s == t.handleState() {
		t = t.entry()
		s = t.load()
	}
	if s.filed() && !s.custom() {
		return t.tryStop(s)
	}
	if s&allFlags == channelFlags {
		return t.loadAnchor().binding().wheel.stopChannel(t)
	}
	return t.stopByBinding()
}

// Reset is tock.Timer.Reset.
func (t *Timer) Reset(d time.Duration) bool {
	s := t.load()
	if s == t.handleState() {
		t = t.entry()
		s = t.load()
	}
	if s.custom() {
		if s&allFlags == channelFlags {
			return t.loadAnchor().binding().wheel.resetChannel(t, d)
		}
		return t.resetByBinding(d)
	}
	if stamp, ok := epoch.Stamp(d); ok {
		old, ok := t.tryReset(s, stamp)
		if !ok {
			old, ok = t.fileStamp(stamp)
		}
		if ok {
			return old.pending()
		}
	}
	now, current := clock.Read()
	if current == clock.Real {
		epoch.Note(now, d)
	}
	return t.resetAt(now, current, clock.Add(now, d))
}

// resetAt is Reset of an entry, for a caller that has read its clock.
func (t *Timer) resetAt(now int64, current clock.Clock, deadline int64) bool {
	s := t.load()
	if !s.custom() && current == clock.Real && deadline-now >= int64(leastLongDelay) {
		if old, ok := t.tryReset(s, epoch.Exact(deadline)); ok {
			return old.pending()
		}
	}
	return t.binding("Reset").reset(t, now, current, deadline)
}
