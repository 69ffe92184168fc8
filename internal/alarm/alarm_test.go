package alarm

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// sleep waits for a real alarm of its own, which must not ring early.
func sleep(t *testing.T, d time.Duration) {
	var a Alarm
	rang := make(chan int64)
	a.Init(clock.Real, func() { rang <- clock.Real.Now() })
	at := clock.Real.Now() + int64(d)
	a.Set(at, SlackWithin(d/2))
	if early := at - <-rang; early > 0 {
		t.Errorf("an alarm of %v rang %v early", d, time.Duration(early))
	}
	a.Stop()
}

func TestAlarmsSideBySideRingAndAreNeverEarly(t *testing.T) {
	var wg sync.WaitGroup
	for i := range time.Duration(8) {
		wg.Go(func() {
			for j := range time.Duration(30) {
				sleep(t, (i*j-1)*10*time.Microsecond)
			}
		})
	}
	wg.Wait()
}

func TestOnlyTheLastSettingRings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a Alarm
		rang := make(chan time.Duration, 10)
		a.Init(clock.Fake, func() { rang <- time.Duration(clock.Fake.Now()) })
		a.Stop()
		for _, settings := range [][2]time.Duration{{time.Hour, time.Second}, {2 * time.Second, 2 * time.Hour}} {
			a.Set(int64(settings[0]), 0)
			a.Set(int64(settings[1]), 0)
			if got := <-rang; got != settings[1] {
				t.Errorf("set for %v and then %v, it rang at %v", settings[0], settings[1], got)
			}
		}
		a.Set(int64(3*time.Hour), 0)
		a.Stop()
		if time.Sleep(24 * time.Hour); len(rang) > 0 {
			t.Errorf("a stopped alarm rang at %v", <-rang)
		}
	})
}

func TestABubbleThatStopsARealAlarmHoldsUpNoOther(t *testing.T) {
	var stopped, other Alarm
	rang := make(chan struct{})
	stopped.Init(clock.Real, func() {})
	other.Init(clock.Real, func() { close(rang) })
	stopped.Set(clock.Add(clock.Real.Now(), 20*time.Millisecond), Tick)
	other.Set(clock.Add(clock.Real.Now(), 30*time.Millisecond), Tick)
	synctest.Test(t, func(*testing.T) { stopped.Stop() })
	select {
	case <-rang:
	case <-time.After(time.Minute):
		t.Fatal("the other alarm did not ring")
	}
}
