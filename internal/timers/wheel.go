package timers

import (
	"math"
	"time"
	"unsafe"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/waker"
)

// Unlimited is the number of workers where there is no limit.
const Unlimited = math.MaxInt

const wheelName = "tock: Wheel"

// A Wheel is the shards and the waker of one tock.Wheel.
type Wheel struct {
	config    engine.Config
	custom    state   // stateCustom, if its entries need that
	unstarted *anchor // of entries that Reset has yet to start
	channels  *anchor // of channel timers
	shards    shardSet
	waker     waker.Waker
}

// Setup readies a Wheel.
func (w *Wheel) Setup(config engine.Config) {
	w.config = config
	if !config.IsDefault() {
		w.custom = stateCustom
	}
	w.unstarted = newAnchor(&binding{wheel: w})
	w.channels = newAnchor(&binding{wheel: w, channel: true})
	w.shards.init(w)
	w.waker.Init(&w.config)
}

// AfterFunc makes t, which is new, an entry that calls f once d has passed.
func (w *Wheel) AfterFunc(t *Timer, d time.Duration, f func()) {
	t.action = actionOf(f)
	now, ok := w.now()
	if !ok {
		a := w.handToBubble(t)
		t.anchor = unsafe.Pointer(a)
		a.binding().bubble.reset(d)
		return
	}
	s := w.shards.lock(now)
	s.start(t, now, clock.Add(now, d))
	s.Unlock()
}

// Count tells add the figures of each shard.
func (w *Wheel) Count(add func(pending int, stopped uint64, overdue time.Duration, lateness *histogram.Counts)) {
	for _, s := range w.shards.list() {
		s.lock()
		if clock.Current() == w.config.Clock { // since filing may set the alarm
			s.fileRecent()
		}
		s.list.Freeze()
		s.sweepFrozen()
		add(s.Len(), s.stopped.Load(), s.overdue(), &s.lateness)
		s.Unlock()
	}
}

// now returns the time, or false if the caller is in a bubble and w is not.
func (w *Wheel) now() (int64, bool) {
	w.checkMade()
	return w.config.TryNow(wheelName)
}

// checkUse is for calls that have no need of the time.
func (w *Wheel) checkUse() {
	w.checkMade()
	w.config.CheckBubble(wheelName)
}

func (w *Wheel) checkMade() {
	if w.unstarted == nil {
		panic("tock: uninitialized Wheel; use NewWheel")
	}
}
