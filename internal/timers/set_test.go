//go:build !tock_model

package timers

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/histogram"
)

func count(w *Wheel) (pending int, fired uint64) {
	w.Count(func(n int, _ uint64, _ time.Duration, lateness *histogram.Counts) {
		pending, fired = pending+n, fired+lateness.Total()
	})
	return pending, fired
}

// resetWhileLocked has n goroutines reset t while its shard is locked, and returns how
// many found it pending.
func resetWhileLocked(t *Timer, n int) (pending int32) {
	s := t.shard()
	s.Lock()
	var calls sync.WaitGroup
	var found atomic.Int32
	for range n {
		calls.Go(func() {
			if t.Reset(time.Hour) {
				found.Add(1)
			}
		})
	}
	time.Sleep(time.Millisecond) // If none gets as far as the lock, the caller tries again.
	s.Unlock()
	calls.Wait()
	return found.Load()
}

func TestIdleTimerLeavesAShardThatItHadToWaitFor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	const callers = 4
	w, timer := newWheel(Unlimited), new(Timer)
	fired := make(chan struct{})
	w.AfterFunc(timer, 0, func() { fired <- struct{}{} })
	<-fired
	for moves, rounds := 0, uint64(1); moves < 20; rounds++ {
		if rounds > 10_000 {
			t.Fatalf("the timer moved only %d times", moves)
		}
		from := timer.shard()
		if pending := resetWhileLocked(timer, callers); pending != callers-1 {
			t.Fatalf("%d of %d calls found the timer pending, want all but the first", pending, callers)
		}
		if timer.shard() != from {
			moves++
		}
		if pending, fired := count(w); pending != 1 || fired != rounds {
			t.Fatalf("%d pending and %d fired, want 1 and %d", pending, fired, rounds)
		}
		timer.Reset(0)
		<-fired
	}
}

func TestPostponingByAShortDelayHastensTheAlarm(t *testing.T) {
	const due, delay = int64(1 << 50), int64(100 * time.Microsecond) // due begins a tick, and is days away
	w, timer := newWheel(Unlimited), new(Timer)
	entry := w.makeEntry(new(Timer), actionOf(func() {}))
	timer.setEntry(entry)
	defer timer.Stop()
	entry.resetAt(0, clock.Real, due)
	entry.resetAt(due-delay/2, clock.Real, due+delay/2)
	if !entry.shard().RingsBy(due + delay) {
		t.Error("the alarm may wait for more than half the delay")
	}
}
