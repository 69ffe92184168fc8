// Package alarm starts a goroutine at a given time: punctually if no other alarm is
// near, and otherwise in a wake-up that they share.
//
// To wake an idle process costs some 20 µs, which is a hundred brief callbacks. So all
// real alarms of the process stand in one queue, behind one runtime timer. An alarm that
// is due soon after the last wake-up has company. It waits for the next multiple of its
// slack, as do all others like it.
//
// A runtime timer is punctual while the process is busy, as the scheduler looks at timers
// between goroutines. But an idle process on Linux sleeps in epoll, in whole milliseconds.
// A timerfd is the opposite: exact when idle, and unnoticed for milliseconds when every P
// is busy. So one timerfd does nothing but end the poller's sleep just after the runtime
// timer is due. Correctness never depends on it.
//
// The build tag tock_portable leaves the timerfd out, as on other systems.
package alarm

import (
	"math/bits"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A Slack is how long an alarm may wait for company. It is one less than a power of two.
type Slack int64

// Tick is the slack of most alarms. It is about a millisecond, as the runtime's own is.
const Tick Slack = 1<<20 - 1

// SlackWithin returns the greatest slack that is less than d, or else none.
func SlackWithin(d time.Duration) Slack { return 1<<bits.Len64(uint64(max(d, 0))>>1) - 1 }

// After returns the first time from at on when alarms with company ring.
func (s Slack) After(at int64) int64 { return at | int64(s) }

// Before returns the last such time up to now.
func (s Slack) Before(now int64) int64 { return (now+1)&^int64(s) - 1 }

// near returns how soon after a wake-up an alarm has company. That is less than any delay
// that has this slack, so a timer that sets itself again is no company for itself.
func (s Slack) near() int64 { return clock.Add(int64(s), time.Duration(s/4*3)) }

// An Alarm calls a function on a goroutine that has nothing else to do. Its owner
// serialises all calls.
//
// The function must call Set or Stop, which passes the timerfd on to the next alarm. It
// must also expect to be called for a time that was since changed.
type Alarm struct {
	clock clock.Clock
	ring  func()
	fake  *time.Timer // in a bubble; made on first use

	// On the real clock, guarded by the queue's lock.
	at    int64
	slack Slack
	due   int64 // at, or slack.After(at) once it has company
	place int   // in the queue, counted from one; zero if it is not there
}

// Init readies a stopped alarm.
func (a *Alarm) Init(c clock.Clock, ring func()) { a.clock, a.ring = c, ring }

// Set makes the alarm ring once, from at to slack.After(at). The caller must live by the
// alarm's clock.
func (a *Alarm) Set(at int64, slack Slack) {
	switch {
	case a.clock == clock.Real:
		process.set(a, at, slack)
	case at > clock.FakeEnd:
		a.Stop() // the runtime would ring at the end instead, and again each time it was set
	case a.fake == nil:
		a.fake = time.AfterFunc(time.Duration(at-a.clock.Now()), a.ring)
	default:
		a.fake.Reset(time.Duration(at - a.clock.Now()))
	}
}

// Stop keeps the alarm from ringing. A bubble may stop a real alarm.
func (a *Alarm) Stop() {
	if a.clock == clock.Real {
		process.stop(a)
	} else if a.fake != nil {
		a.fake.Stop()
	}
}
