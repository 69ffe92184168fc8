package cpuyield

import (
	"sync"
	"sync/atomic"
	"time"
)

// A pause can hand the P to a goroutine that keeps it for the runtime's whole 10 ms,
// while the caller had it for microseconds. So what a pause takes beyond freePause is
// counted as lost, up to longestPause at a time. A total of up to tolerated is put down
// to the collector, the kernel or a burst of new goroutines. Beyond that, pauses are
// skipped until the time is made up.
const (
	freePause    = 200 * time.Microsecond
	longestPause = 30 * time.Millisecond
	tolerated    = 60 * time.Millisecond
	mostLost     = 130 * time.Millisecond
)

// A lostTime is the time that pauses have lost, on average over the Ps.
type lostTime struct {
	amount atomic.Int64

	mu      sync.Mutex
	counted time.Duration // the time before this is in amount already
}

func (l *lostTime) any() bool { return l.amount.Load() > 0 }

// add notes that a goroutine was kept off its P between two times. However many
// were held up together, the amount grows no faster than time passes.
func (l *lostTime) add(from, to time.Duration, procs int) {
	lost := min(to-from, longestPause) / time.Duration(procs)
	l.mu.Lock()
	defer l.mu.Unlock()
	from = max(from, l.counted)
	if lost = min(lost, to-from); lost > 0 {
		l.counted = from + lost
		l.amount.Add(int64(min(lost, mostLost-time.Duration(l.amount.Load()))))
	}
}

// noteRun takes the time that a goroutine has run off the amount, and reports whether it
// should go on without a pause.
func (l *lostTime) noteRun(ran time.Duration, procs int) bool {
	amount := time.Duration(l.amount.Load())
	// A longer run probably includes time spent preempted.
	l.amount.Add(-int64(min(min(ran, time.Millisecond)/time.Duration(procs), amount)))
	return amount > tolerated
}
