// Package cpuyield lets a goroutine that computes for long keep the rest of
// the process responsive.
//
// While every P is busy, the runtime serves others only when it preempts, every
// 10 ms. [runtime.Gosched] helps timers and runnable goroutines, but not the
// network: a P polls only when it finds the run queues empty, and the goroutine
// that called Gosched is in one. So now and then [Pause] parks its caller in the
// poller instead, on a descriptor that is already ready. The P finds nothing to
// run, polls, and gets back the caller along with all who had input waiting.
//
// The state here belongs to the process, as the Ps and the poller do. Of the
// functions, only [Now], [Overdue] and the rates make sense in a synctest bubble.
package cpuyield

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

const (
	// EmptyPause is a time within which a Pause has probably run nothing else. One time
	// in 61 the runtime resumes the caller ahead of the goroutines that wait on its P,
	// so a caller who knows that some are waiting should then pause again.
	EmptyPause = 3 * time.Microsecond

	pollOverdue = time.Millisecond
)

var (
	polled atomic.Int64 // when the last poll began
	lost   lostTime
)

// Now returns the monotonic time since the process began. In a bubble it may be
// negative, but differences hold.
func Now() time.Duration { return time.Duration(clock.Real.Now()) }

// Pause lets other goroutines run, those with expired timers or network input
// included. The caller has computed for ran since its last Pause. It returns
// the time at which the caller went on.
//
// It is worth its cost only while no P is idle: see [Saturated].
func Pause(now, ran time.Duration, rate Rate) time.Duration {
	if lost.any() && lost.noteRun(ran, runtime.GOMAXPROCS(0)) {
		return now
	}
	if claim(&polled, now, rate.Poll) {
		poller.poll()
	}
	runtime.Gosched() // also after a poll, which may have put us ahead of those it woke
	after := Now()
	if after-now > freePause {
		lost.add(now+freePause, after, runtime.GOMAXPROCS(0))
	}
	return after
}

// Overdue reports whether the network has gone unpolled for so long that even
// a goroutine in a hurry should Pause.
func Overdue(now time.Duration) bool {
	return now-time.Duration(polled.Load()) >= pollOverdue
}

// claim reports true to one caller in each interval.
func claim(last *atomic.Int64, now, interval time.Duration) bool {
	then := last.Load()
	return now-time.Duration(then) >= interval && last.CompareAndSwap(then, int64(now))
}
