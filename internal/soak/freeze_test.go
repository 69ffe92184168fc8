package soak

import (
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/epoch"
)

// A process that is frozen while it sets timers at full speed thaws with an epoch that is
// long out of date. What it sets just then must still wait its whole delay.
func TestDeadlinesSetWithoutTheClockAreNeverEarlyAfterAFreeze(t *testing.T) {
	if runInPausedChild(t, 50*time.Millisecond) {
		return
	}
	const delay = epoch.MinDelay
	var owed sync.WaitGroup
	var once sync.Once
	check := func(calledAt time.Time) {
		defer owed.Done()
		if early := delay - time.Since(calledAt); early > 0 {
			once.Do(func() { t.Errorf("a deadline came %v early", early) })
		}
	}
	keys := tock.NewTimeouts(func(_ int, calledAt time.Time) { check(calledAt) })
	var busy tock.Timer
	busy.Init(func() {})
	defer busy.Stop()

	stamped, began := 0, time.Now()
	for i := 0; time.Since(began) < time.Second || stamped < 1000; i++ {
		if time.Since(began) > 20*time.Second {
			owed.Wait()
			t.Skip("this machine resets timers too slowly to do so without the clock")
		}
		for range 1000 {
			busy.Reset(time.Hour)
		}
		var calledAt time.Time
		timer := new(tock.Timer)
		timer.Init(func() { check(calledAt) })
		timer.Reset(time.Hour)
		calledAt = time.Now()
		owed.Add(2)
		timer.Reset(delay)
		keys.Set(i, calledAt, delay)
		if left, _ := keys.Remaining(i); left > delay {
			t.Errorf("%v remain of %v", left, delay)
		}
		if _, ok := epoch.Stamp(delay); ok {
			stamped++
		}
	}
	owed.Wait()
	t.Log(stamped, "timers and keys were set without the clock")
}

// A time with no monotonic reading takes two readings of the clock, as in Deadline.Set.
func TestAFreezeBetweenTwoReadingsMakesNoWallClockTimeEarly(t *testing.T) {
	if runInPausedChild(t, 10*time.Millisecond) {
		return
	}
	const drift = time.Millisecond // of the wall clock, which the system may be adjusting
	for began := time.Now(); time.Since(began) < time.Second; {
		earliest := clock.Add(clock.Real.Now(), time.Hour-drift)
		if _, _, at := clock.At(time.Now().Add(time.Hour).Round(0)); at < earliest {
			t.Fatalf("a time is taken to come %v early", time.Duration(earliest-at))
		}
	}
}
