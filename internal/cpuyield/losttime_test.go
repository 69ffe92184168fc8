package cpuyield

import (
	"testing"
	"time"
)

const ms = time.Millisecond

func TestOneHoldUpIsForgiven(t *testing.T) {
	for _, tt := range []struct {
		name          string
		pauses, procs int
		length        time.Duration
	}{
		{"a burst of goroutines that many pause behind", 50, 2, 40 * ms},
		{"a stopped process", 8, 8, time.Hour},
	} {
		var d lostTime
		for range tt.pauses {
			d.lose(0, tt.length, tt.procs)
		}
		if d.repay(Interval, tt.procs) {
			t.Errorf("pauses are skipped after %s", tt.name)
		}
	}
}

func TestSteadyLossIsMadeUp(t *testing.T) {
	const procs = 2
	var (
		d        lostTime
		now, ran time.Duration
	)
	for now < 10*time.Second { // each P goes to a hog for 10 ms at every pause
		skip := false
		for range procs {
			skip = d.repay(Interval, procs)
		}
		now, ran = now+Interval, ran+Interval
		if !skip {
			for range procs {
				d.lose(now, now+10*ms, procs)
			}
			now += 10 * ms
		}
	}
	if share := 100 * ran / now; share < 48 || share > 50 {
		t.Errorf("those who pause had %d%% of the time, want half", int(share))
	}
}
