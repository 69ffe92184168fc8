// Package waker makes the runtime's own timers punctual.
//
// Sleeps, channel timers and tickers are left to the runtime. It hands a value over more
// cheaply than a library can, and only it can collect a timer whose channel is dropped.
// But in an idle process it is up to a millisecond late. So a [Waker] sets an alarm that
// does nothing for the same moment, and the process is then awake on time.
//
// In a crowd that would only add wake-ups, since the runtime's come once a millisecond
// anyway. A Waker then leaves alone all but the delays to which a millisecond is long.
// Correctness never depends on it.
package waker

import (
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
)

// From crowdSize deadlines in crowdTime they are a crowd: most have a neighbour within a tick.
const (
	crowdSize = 64
	crowdTime = 100 * time.Millisecond
)

// Under shortDelay, the millisecond by which the runtime may be late is over half the delay.
const shortDelay = 2 * time.Millisecond

// A Waker wakes the process for timers of the runtime. It is safe for concurrent use.
type Waker struct {
	off     bool // in a bubble, and where alarms are no better than the runtime's timers
	crowded atomic.Bool
	asked   atomic.Int32 // wake-ups since countedFrom, up to crowdSize
	short   atomic.Int64 // the last wake-up for a short delay

	config      engine.Config
	queue       engine.Queue[*Beat] // a nil Beat is a single wake-up
	countedFrom int64
	recount     engine.Handle // is due when a crowd must be counted again
	beats       beats
}

// Init readies a Waker for the clock and tick of config.
func (w *Waker) Init(config *engine.Config) {
	w.off = config.Clock == clock.Fake || !alarm.Precise
	w.config = *config
	w.config.Tick, w.config.Workers = min(config.Tick, engine.DefaultTick), 1
	w.queue.Init(&w.config, w.fire)
}

// After wakes the process once d has passed, if that is worth while. It returns what is
// left of d, and a handle for Cancel, which may be zero.
func (w *Waker) After(d time.Duration) (left time.Duration, h engine.Handle) {
	if d <= 0 || w.off || d >= shortDelay && w.inCrowd() {
		return d, h
	}
	return w.add(d)
}

func (w *Waker) add(d time.Duration) (left time.Duration, h engine.Handle) {
	now, current := clock.Read()
	if current != clock.Real {
		return d, h
	}
	at := clock.Add(now, d)
	if d < shortDelay && !w.isFine() {
		w.addShort(now, at)
	} else {
		h = w.addLong(now, at)
	}
	// Of two timers that are due, the runtime lets the later one's goroutine go first.
	return time.Duration(clock.Add(at, alarm.Margin/2) - clock.Real.Now()), h
}

// Cancel takes back a wake-up, unless it has come.
func (w *Waker) Cancel(h engine.Handle) {
	if h == (engine.Handle{}) {
		return
	}
	w.queue.Lock()
	defer w.queue.Unlock()
	w.remove(h)
}

func (w *Waker) remove(h engine.Handle) {
	if w.queue.Live(h) {
		w.queue.Remove(h.ID())
	}
	if w.queue.Len() == 0 {
		w.queue.Disarm()
	}
}

// inCrowd counts a wish for a wake-up, and reports whether it is one of a crowd. In a
// crowd it mostly writes nothing.
func (w *Waker) inCrowd() bool {
	if w.asked.Load() < crowdSize {
		w.asked.Add(1)
	}
	return w.crowded.Load()
}

// isFine reports whether the user has asked for more precision in a crowd than the runtime has.
func (w *Waker) isFine() bool { return w.config.Tick < engine.DefaultTick }

func (w *Waker) addLong(now, at int64) engine.Handle {
	w.queue.Lock()
	defer w.queue.Unlock()
	switch {
	case w.isFine() || w.crowded.Load():
	case now-w.countedFrom > int64(crowdTime):
		w.countedFrom = now
		w.asked.Store(1)
	case w.asked.Load() >= crowdSize:
		w.countCrowd(now)
	}
	return w.queue.Add(now, at, nil)
}

// countCrowd notes that there is a crowd, and begins to find out whether it lasts.
func (w *Waker) countCrowd(now int64) {
	w.crowded.Store(true)
	w.asked.Store(0)
	w.recount = w.queue.Add(now, clock.Add(now, crowdTime), nil)
}

// addShort lets neighbours share an item as well as a wake-up, so that most take no lock.
func (w *Waker) addShort(now, at int64) {
	slack := alarm.SlackWithin(time.Duration(at-now) / 2)
	if last := w.short.Load(); last > now && slack.After(last) == slack.After(at) {
		if last >= at {
			return
		}
		at = slack.After(at)
	}
	w.short.Store(at)
	w.queue.Lock()
	defer w.queue.Unlock()
	w.queue.Add(now, at, nil)
}

// fire has little to do. What was wanted is that the process is awake.
func (w *Waker) fire(id engine.ID) {
	if b := w.queue.Value(id); b != nil {
		w.follow(b, clock.Real.Now())
		return
	}
	recount := id == w.recount.ID() && w.queue.Live(w.recount)
	w.queue.Remove(id)
	if !recount {
		return
	}
	if w.asked.Load() >= crowdSize {
		w.countCrowd(clock.Real.Now())
	} else {
		w.crowded.Store(false)
	}
}
