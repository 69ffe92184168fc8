package cpuyield

import (
	"testing"
	"time"
)

const ms = time.Millisecond

func TestOneHoldUpIsTolerated(t *testing.T) {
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
			d.add(0, tt.length, tt.procs)
		}
		if d.noteRun(Normal().Pause, tt.procs) {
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
			skip = d.noteRun(Normal().Pause, procs)
		}
		now, ran = now+Normal().Pause, ran+Normal().Pause
		if !skip {
			for range procs {
				d.add(now, now+10*ms, procs)
			}
			now += 10 * ms
		}
	}
	if share := 100 * ran / now; share < 48 || share > 50 {
		t.Errorf("those who pause had %d%% of the time, want half", int(share))
	}
}

func TestPauseCountsLostTimeAndIsThenSkipped(t *testing.T) {
	defer func() { lost = lostTime{} }()
	lost.counted = -time.Hour
	Pause(Now()-10*ms, 0, Normal()) // as if it had taken that long
	if !lost.any() {
		t.Error("a long pause lost no time")
	}
	lost.amount.Store(int64(mostLost))
	if began := Now() - ms; Pause(began, ms, Normal()) != began {
		t.Error("the pause was not skipped")
	}
}
