package timers

import (
	"runtime"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

var (
	bytesPerTimer = harness.Metric{Name: "bytes/timer", Unit: harness.Bytes, Kind: harness.Cost}
	memoryKept    = harness.Metric{Name: "memory kept", Unit: harness.Bytes, Kind: harness.Cost}
	shareKept     = harness.Metric{Name: "of the peak", Unit: harness.Percent, Kind: harness.Cost}
)

// A cacheValue is what each key of [Library.Cache] holds.
type cacheValue [200]byte

// memory leaves out the slice that holds the handles, which is the user's.
func memory(r *harness.Round, l Library) error {
	start := l.startUnkept
	if l.Population != nil {
		start = l.Population(r.Size).Start
	}
	delays := load.FarDelays(r.Size)
	before := harness.LiveMemory()
	fill(delays, start)
	r.Report(bytesPerTimer, float64(harness.LiveMemory()-before)/float64(r.Size))
	runtime.KeepAlive(start)
	runtime.KeepAlive(delays)
	return nil
}

func survivingTimers(r *harness.Round, l Library) error {
	p := l.Population(r.Size)
	survivors(r, p.Start, func(i int) { p.Drop(i) })
	return nil
}

func survivingKeys(r *harness.Round, l Library) error {
	set, remove := l.Cache()
	survivors(r, set, remove)
	return nil
}

// survivors starts the round's timers, drops all but every 200th, and reports
// the memory that is left a moment later.
func survivors(r *harness.Round, start func(int, time.Duration), drop func(int)) {
	delays := load.FarDelays(r.Size)
	before := harness.LiveMemory()
	fill(delays, start)
	peak := harness.LiveMemory() - before
	fill(delays, func(i int, _ time.Duration) {
		if i%200 != 0 {
			drop(i)
		}
	})
	time.Sleep(200 * time.Millisecond)
	kept := max(0, harness.LiveMemory()-before)
	r.Report(shareKept, 100*float64(kept)/float64(max(1, peak)))
	r.Report(memoryKept, float64(kept))
	runtime.KeepAlive(start)
	runtime.KeepAlive(delays)
}
