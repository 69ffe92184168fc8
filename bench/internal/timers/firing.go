package timers

import (
	"sync"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

var untilLast = harness.Metric{Name: "until the last", Unit: harness.Nanoseconds, Kind: harness.Cost}

func storm(r *harness.Round, l Library) error {
	load.Storm(r, l.AfterFunc, l.Pace)
	return nil
}

func coldStorm(r *harness.Round, l Library) error {
	load.ColdStorm(r, l.AfterFunc, l.Pace)
	return nil
}

func someBlock(inOrder bool) func(*harness.Round, Library) error {
	return func(r *harness.Round, l Library) error {
		load.SomeBlock(r, l.AfterFunc, l.Pace, inOrder)
		return nil
	}
}

func burst(r *harness.Round, l Library) error {
	reportBurst(r, load.Volley{Count: r.Size, Pace: l.Pace}.Fire(r, l.AfterFunc))
	return nil
}

func contended(r *harness.Round, l Library) error {
	var mu sync.Mutex
	hold := func() {
		mu.Lock()
		defer mu.Unlock()
		load.Spin(time.Microsecond)
	}
	reportBurst(r, load.Volley{Count: r.Size, Pace: l.Pace, Work: hold}.Fire(r, l.AfterFunc))
	return nil
}

func reportBurst(r *harness.Round, o load.Outcome) {
	r.Report(untilLast, o.Quantile(1))
	r.Report(load.PeakGoroutines, float64(o.Goroutines))
	o.ReportFaults(r)
}
