package cpuyield

import (
	"sync"
	"sync/atomic"
	"time"
)

// A pause can hand the P to a goroutine that keeps it for the runtime's whole
// 10 ms, in return for our one Interval. Time lost beyond fairPause is therefore
// owed to us, up to longestPause at a time. Up to forgiven, that is put down to
// the collector, the kernel or a burst of new goroutines. Past it, pauses are
// skipped until it is made up.
const (
	fairPause    = 200 * time.Microsecond
	longestPause = 30 * time.Millisecond
	forgiven     = 60 * time.Millisecond
	mostOwed     = 130 * time.Millisecond
)

// A lostTime is the time that pauses have lost, on average over the Ps.
type lostTime struct {
	amount atomic.Int64

	mu      sync.Mutex
	counted time.Duration // the time before this is in amount already
}

func (d *lostTime) outstanding() bool { return d.amount.Load() > 0 }

// lose notes that a goroutine was kept off its P between two times. However many
// were held up together, the lostTime grows no faster than time passes.
func (d *lostTime) lose(from, to time.Duration, procs int) {
	lost := min(to-from, longestPause) / time.Duration(procs)
	d.mu.Lock()
	defer d.mu.Unlock()
	from = max(from, d.counted)
	if lost = min(lost, to-from); lost > 0 {
		d.counted = from + lost
		d.amount.Add(int64(min(lost, mostOwed-time.Duration(d.amount.Load()))))
	}
}

// repay notes that a goroutine has run, and reports whether it should go on
// without a pause.
func (d *lostTime) repay(ran time.Duration, procs int) bool {
	amount := time.Duration(d.amount.Load())
	// A longer run probably includes time spent preempted.
	d.amount.Add(-int64(min(min(ran, time.Millisecond)/time.Duration(procs), amount)))
	return amount > forgiven
}
