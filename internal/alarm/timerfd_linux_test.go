//go:build !tock_portable

package alarm

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tocklib/tock/internal/clock"
)

// wantTimerfd checks, to the hour, how long the kernel says the timerfd has left.
func wantTimerfd(t *testing.T, want time.Duration) {
	t.Helper()
	if process.fd.file == nil {
		t.Fatal("there is no timerfd")
	}
	var spec unix.ItimerSpec
	if err := unix.TimerfdGettime(process.fd.fd, &spec); err != nil {
		t.Fatal(err)
	}
	if got := time.Duration(spec.Value.Nano()); got.Round(time.Hour) != want {
		t.Errorf("the timerfd expires in %v, want %v", got, want)
	}
}

func setIn(a *Alarm, d time.Duration) {
	a.Init(clock.Real, func() {})
	a.Set(clock.Add(clock.Real.Now(), d), 0)
}

func TestTimerfdFollowsTheEarliestRealAlarm(t *testing.T) {
	var a, b, endless Alarm
	setIn(&a, 3*time.Hour)
	setIn(&endless, math.MaxInt64)
	wantTimerfd(t, 3*time.Hour)
	setIn(&b, 2*time.Hour)
	wantTimerfd(t, 2*time.Hour)
	setIn(&b, 4*time.Hour)
	wantTimerfd(t, 3*time.Hour)
	a.Stop()
	wantTimerfd(t, 4*time.Hour)
	synctest.Test(t, func(*testing.T) {
		var fake Alarm
		fake.Init(clock.Fake, func() {})
		fake.Set(int64(time.Hour), 0)
	})
	wantTimerfd(t, 4*time.Hour)
	endless.Stop()
	b.Stop()
	wantTimerfd(t, 0)
}

func TestAlarmRingsWithNoDescriptorAndGetsOneLater(t *testing.T) {
	sleep(t, time.Millisecond) // the runtime's poller needs descriptors too
	earlier := process.fd
	process.fd = timerfd{}
	defer func() { process.fd = earlier }()

	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		sleep(t, time.Millisecond)
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if process.fd.file != nil {
		t.Fatal("a timerfd was opened beyond the limit")
	}

	time.Sleep(time.Duration(process.fd.retryAt - clock.Real.Now()))
	var a Alarm
	setIn(&a, time.Hour)
	defer a.Stop()
	wantTimerfd(t, time.Hour)
}
