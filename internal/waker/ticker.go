package waker

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

const (
	// Beside a period of longPeriod or more, the runtime is punctual enough.
	longPeriod = time.Second

	// leastPause is about what a wake-up takes. A ticker that is faster gets fewer.
	leastPause = 20 * time.Microsecond
)

// A Ticker is a ticker of the runtime, for whose ticks the process is woken.
type Ticker struct {
	*time.Ticker
	waker *Waker
	beat  atomic.Pointer[Beat] // made for its first period that is not long
}

// A Beat is when a Ticker ticks. It does not refer to the ticker, which can thus be
// collected, and that ends the Beat. The queue's lock guards it.
type Beat struct {
	item   engine.Handle // live unless the ticker is stopped; parked in a crowd
	last   int64
	period time.Duration
}

// beats describes the Beats that are live.
type beats struct {
	count     int
	rate      int64 // their ticks in an hour, but for those with short periods
	anyParked bool
}

func (bs *beats) areCrowd() bool {
	return bs.count > 1 && bs.rate >= crowdSize*int64(time.Hour/crowdTime)
}

// Start makes t a ticker with the given period.
func (t *Ticker) Start(w *Waker, period time.Duration) {
	t.Ticker, t.waker = time.NewTicker(period), w
	t.setBeat(period)
}

// Reset is [time.Ticker.Reset].
func (t *Ticker) Reset(period time.Duration) {
	t.Ticker.Reset(period)
	t.setBeat(period)
}

// Stop is [time.Ticker.Stop].
func (t *Ticker) Stop() {
	if t.Ticker != nil { // package time allows it of a zero Ticker
		t.Ticker.Stop()
		t.waker.end(t.beat.Load())
	}
}

func (t *Ticker) setBeat(period time.Duration) {
	w := t.waker
	if w.off || period >= longPeriod {
		w.end(t.beat.Load())
		return
	}
	now, current := clock.Read()
	if current != clock.Real {
		return
	}
	w.queue.Lock()
	defer w.queue.Unlock()
	b := t.beat.Load()
	if b == nil {
		b = new(Beat)
		t.beat.Store(b)
		runtime.AddCleanup(t.Ticker, w.end, b) // which lives for as long as its channel does
	}
	if w.queue.Live(b.item) {
		w.count(b, -1)
	} else {
		b.item = w.queue.Add(now, engine.Never, b)
	}
	b.last, b.period = now, period
	w.count(b, 1)
	w.follow(b, now)
	w.resume()
}

func (w *Waker) count(b *Beat, n int) {
	w.beats.count += n
	if b.period >= shortDelay {
		w.beats.rate += int64(n) * int64(time.Hour/max(b.period, leastPause))
	}
}

// follow files a Beat under its next tick, unless it is one of a crowd.
func (w *Waker) follow(b *Beat, now int64) {
	if w.beats.areCrowd() && !w.isFine() && b.period >= shortDelay {
		w.queue.Park(b.item.ID())
		w.beats.anyParked = true
		return
	}
	next := clock.NextInPhase(b.last, b.period, clock.Add(now, leastPause))
	w.queue.Move(b.item.ID(), min(now, next-int64(b.period)), next)
}

// end stops following a Beat, if there is one.
func (w *Waker) end(b *Beat) {
	if b == nil {
		return
	}
	w.queue.Lock()
	defer w.queue.Unlock()
	if w.queue.Live(b.item) {
		w.count(b, -1)
		w.remove(b.item)
		w.resume()
	}
}

// resume follows the Beats that were parked, if they are no longer a crowd.
func (w *Waker) resume() {
	if !w.beats.anyParked || w.beats.areCrowd() || clock.Current() != clock.Real {
		return
	}
	w.beats.anyParked = false
	now := clock.Real.Now()
	for id, ok := w.queue.LiveBelow(engine.MaxID); ok; id, ok = w.queue.LiveBelow(id) {
		if b := w.queue.Value(id); b != nil && !w.queue.Filed(id) {
			w.follow(b, now)
		}
	}
}
