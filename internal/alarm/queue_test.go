package alarm

import (
	"math/rand/v2"
	"testing"
	"time"
)

// ringAll runs alarms that each set themselves again after the next of their gaps, in
// simulated time. It returns the number of wake-ups, and the longest that any alarm waited.
func ringAll(t *testing.T, alarms int, gap func() time.Duration, span time.Duration) (wakes int, longest time.Duration) {
	var q queue
	for range alarms {
		q.set(new(Alarm), int64(time.Second+gap()), Tick)
	}
	for now := q.next(); now < int64(time.Second+span); now = q.next() {
		wakes++
		for _, a := range q.wake(now, nil) {
			if now < a.at {
				t.Fatalf("an alarm for %d rang at %d", a.at, now)
			}
			longest = max(longest, time.Duration(now-a.at))
			q.set(a, now+int64(gap()), Tick)
		}
	}
	return wakes, longest
}

func TestAlarmsWithNoCompanyAreExact(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	gap := func() time.Duration { return 2*time.Duration(Tick) + time.Duration(rng.IntN(1e7)) }
	if wakes, longest := ringAll(t, 1, gap, time.Second); longest != 0 || wakes < 100 {
		t.Errorf("in %d wake-ups an alarm waited %v", wakes, longest)
	}
}

func TestNeighboursShareAboutOneWakeUpATick(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	gap := func() time.Duration { return 10*time.Millisecond + time.Duration(rng.IntN(2e7)) }
	for _, alarms := range []int{20, 40, 100, 1000} {
		if wakes, longest := ringAll(t, alarms, gap, time.Second); wakes > 1050 || longest > time.Duration(Tick) {
			t.Errorf("%d alarms take %d wake-ups a second, and wait up to %v", alarms, wakes, longest)
		}
	}
}
