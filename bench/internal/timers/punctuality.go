package timers

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

var (
	// These two are named as in package time's own benchmark of a busy owner.
	avgLate = harness.Metric{Name: "avg-late-ns", Unit: harness.Nanoseconds, Kind: harness.Cost}
	maxLate = harness.Metric{Name: "max-late-ns", Unit: harness.Nanoseconds, Kind: harness.Cost}

	// heldUp counts callbacks that did not start while others were spinning.
	heldUp = harness.Metric{Name: "held up", Unit: harness.Count, Kind: harness.Fault}
)

func shortSleep(r *harness.Round, l Library) error {
	const d = 100 * time.Microsecond
	offsets := make([]time.Duration, r.Size)
	l.Sleep(d) // a library may start up on first use
	r.Begin()
	for i := range offsets {
		due := load.Now() + d
		l.Sleep(d)
		offsets[i] = load.Now() - due
	}
	late := load.NewLateness(offsets)
	r.Report(load.MedianLate, late.Quantile(0.5))
	r.Report(harness.Early, float64(late.Early))
	return nil
}

// busyOwner shows whether idle Ps serve the timers of a P that is busy.
func busyOwner(r *harness.Round, l Library) error {
	timers := max(1, runtime.GOMAXPROCS(0)-1)
	offsets := make([]time.Duration, (1+r.Size)*timers)
	r.Begin()
	load.Spin(30 * time.Millisecond) // lets the runtime's other threads fall asleep
	for rest := offsets; len(rest) > 0; rest = rest[timers:] {
		if missing := spinUntilFired(l, rest[:timers]); missing > 0 {
			r.Report(heldUp, float64(missing))
			return nil
		}
		load.Spin(time.Millisecond)
	}
	late := load.NewLateness(offsets[timers:]) // the first turn started the threads
	r.Report(load.MedianLate, late.Quantile(0.5))
	r.Report(avgLate, late.Mean())
	r.Report(maxLate, late.Quantile(1))
	r.Report(harness.Early, float64(late.Early))
	r.Report(heldUp, 0)
	return nil
}

// spinUntilFired starts a 1 ms timer for each of offsets. It and the callbacks
// spin until all have fired. It returns how many had not after a second.
func spinUntilFired(l Library, offsets []time.Duration) (missing int) {
	var unfired atomic.Int64
	unfired.Store(int64(len(offsets)))
	var abandoned atomic.Bool
	var callbacks sync.WaitGroup
	callbacks.Add(len(offsets))
	for i := range offsets {
		due := load.Now() + time.Millisecond
		l.AfterFunc(time.Millisecond, func() {
			defer callbacks.Done()
			offsets[i] = load.Now() - due
			unfired.Add(-1)
			for unfired.Load() > 0 && !abandoned.Load() {
				continue
			}
		})
	}
	for limit := load.Now() + time.Second; ; {
		missing = int(unfired.Load())
		if missing == 0 {
			callbacks.Wait()
			return 0
		}
		if load.Now() > limit {
			abandoned.Store(true)
			return missing
		}
	}
}
