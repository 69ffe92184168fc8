package alarm

import (
	"sync"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/stack"
)

// Margin is how long after an alarm's time the timerfd expires. The runtime reads the clock
// anew when a timer is set, and so has a deadline that is a little later than was meant. Were
// the poller to wake before that, it would sleep for another millisecond.
const Margin = 2 * time.Microsecond

// A ringer gives a queue a runtime timer and a timerfd.
type ringer struct {
	mu      sync.Mutex
	queue   queue
	timer   *time.Timer // made on first use
	timerAt int64       // what it is set for
	pollAt  int64       // what the timerfd is to be set for; zero if nothing
	fd      timerfd
}

// process rings every real alarm.
var process = ringer{timerAt: never}

func (r *ringer) set(a *Alarm, at int64, slack Slack) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue.set(a, at, slack)
	r.setTimer()
	r.fd.open()
	r.fd.set(r.pollAt)
}

func (r *ringer) stop(a *Alarm) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue.remove(a)
	r.setTimer()
	r.fd.set(r.pollAt)
}

// setTimer sets the runtime timer for the first alarm.
func (r *ringer) setTimer() {
	at := r.queue.next()
	if at == r.timerAt {
		return
	}
	if at == never {
		r.timerAt, r.pollAt = never, 0
		r.timer.Stop()
		return
	}
	now, current := clock.ReadSurely()
	if current != clock.Real {
		return // A bubble has stopped an alarm. It would set the timer by its own clock.
	}
	r.timerAt, r.pollAt = at, 0
	d := time.Duration(at - now)
	if r.timer == nil {
		r.timer = time.AfterFunc(d, r.wake)
	} else {
		r.timer.Reset(d)
	}
	if d > 0 {
		r.pollAt = clock.Add(at, Margin)
	}
}

// wake is the timer's goroutine. It leaves the timerfd to the alarms that it rings, since
// most will want it for a time of their own.
func (r *ringer) wake() {
	stack.Grow()
	var buffer [16]*Alarm
	r.mu.Lock()
	now := clock.Real.Now()
	due := r.queue.wake(now, buffer[:0])
	if r.timerAt <= now {
		r.timerAt, r.pollAt = never, 0
	}
	r.setTimer()
	if len(due) == 0 {
		r.fd.set(r.pollAt)
		r.mu.Unlock()
		return
	}
	r.mu.Unlock()
	for _, a := range due[1:] {
		go func() {
			stack.Grow()
			a.ring()
		}()
	}
	due[0].ring()
}
