package timers

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

var switches = harness.Metric{Name: "context switches", Unit: harness.Count, Kind: harness.Cost}

// idle has another process keep the time, since the end of a sleep of its own
// can add twenty switches to the count.
func idle(r *harness.Round, l Library) error {
	if harness.Used().Switches < 0 {
		return harness.Skip("this system does not count context switches")
	}
	l.AfterFunc(time.Hour, load.Nop)
	debug.FreeOSMemory() // or the runtime would be doing that during the count

	helper := r.Helper("stopwatch")
	marks, err := helper.StdoutPipe()
	if err != nil {
		return err
	}
	if err := helper.Start(); err != nil {
		return err
	}
	var at [2]harness.Usage
	for i := range at {
		if _, err := marks.Read(make([]byte, 1)); err != nil {
			return fmt.Errorf("stopwatch: %w", err)
		}
		at[i] = harness.Used()
	}
	r.Report(switches, float64(at[1].Switches-at[0].Switches))
	return helper.Wait()
}

// stopwatch writes a byte once the round has settled, and another a second later.
func stopwatch([]string) error {
	for _, d := range []time.Duration{50 * time.Millisecond, time.Second} {
		time.Sleep(d)
		if _, err := fmt.Print("."); err != nil {
			return err
		}
	}
	return nil
}
