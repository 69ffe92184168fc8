// Package alarm starts a goroutine at a given time, punctually.
//
// A runtime timer is punctual while the process is busy, as the scheduler looks
// at timers between goroutines. But an idle process on Linux sleeps in epoll, in
// whole milliseconds. A timerfd is the opposite: exact when idle, and unnoticed
// for milliseconds when every P is busy. So an Alarm is a runtime timer, and one
// timerfd for the whole process does nothing but end the poller's sleep just
// after the earliest of them. Correctness never depends on it.
//
// The build tag tock_portable leaves the timerfd out, as on other systems.
package alarm

import (
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A Config is what an Alarm is made with.
type Config struct {
	Clock      clock.Clock
	End        int64 // the last time that the clock shows
	WakePoller bool  // use the timerfd, where there is one
}

// An Alarm calls a function on a new goroutine. Its owner serialises all calls.
//
// The function must call Set or Stop, which passes the timerfd on to the next
// alarm. It must also expect to be called for a time that was since changed.
type Alarm struct {
	config Config
	ring   func()
	timer  *time.Timer // made on first use
	wakeup pollerWakeup

	// The runtime may keep a stopped timer until its time comes. So the timer reaches
	// the Alarm, and thus its owner, only through this pointer, which Stop clears.
	self *atomic.Pointer[Alarm]
}

// Init readies a stopped alarm.
func (a *Alarm) Init(config Config, ring func()) { a.config, a.ring = config, ring }

// Set makes the alarm ring at the given time, and at no other.
func (a *Alarm) Set(at int64) {
	if at > a.config.End {
		a.Stop() // the runtime would ring at the end instead, and again each time it was set
		return
	}
	d := time.Duration(at - a.config.Clock.Now())
	if a.timer == nil {
		self := new(atomic.Pointer[Alarm])
		self.Store(a)
		a.self, a.timer = self, time.AfterFunc(d, func() {
			if a := self.Load(); a != nil {
				a.ring()
			}
		})
	} else {
		a.self.Store(a)
		a.timer.Reset(d)
	}
	if a.config.WakePoller && d > 0 {
		// The second reading puts the wake-up after the runtime's own idea of the
		// deadline. Were it before, the poller would sleep another millisecond.
		a.wakeup.set(clock.Add(a.config.Clock.Now(), d))
	} else {
		a.wakeup.cancel()
	}
}

// Stop keeps the alarm from ringing.
func (a *Alarm) Stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.self.Store(nil)
		a.wakeup.cancel()
	}
}
