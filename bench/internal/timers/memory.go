package timers

import (
	"runtime"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

var bytesPerTimer = harness.Metric{Name: "bytes/timer", Unit: harness.Bytes, Kind: harness.Cost}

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
