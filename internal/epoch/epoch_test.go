package epoch

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// forget returns the package to its first state, now and after the test.
func forget(t *testing.T) {
	reset := func() {
		keeper.Lock()
		defer keeper.Unlock()
		keeper.alarm.Stop()
		open.Store(0)
		keeper.samples, keeper.lastPeriod, keeper.longestYet = 0, 0, 0
		clear(keeper.longest[:])
	}
	reset()
	t.Cleanup(reset)
}

// A call is a deadline that was stamped.
type call struct {
	asked, stamp int64
	longest      time.Duration // of the epochs that began within 70 ms of its own
}

// In simulated time, epochs of every length follow each other for hours.
func TestASettledStampIsNeverEarlyAndLateOnlyByAnEpochNearIt(t *testing.T) {
	forget(t)
	rng := rand.New(rand.NewPCG(1, 1))
	upTo := func(d time.Duration) int64 { return rng.Int64N(int64(d)) >> rng.IntN(20) }
	now := int64(time.Hour)
	read := func() int64 { return now }
	var calls []call
	for range 3000 {
		first, longest := len(calls), time.Duration(0)
		for burstEnd := now + upTo(60*time.Millisecond); first == len(calls) || now < burstEnd; {
			begin(now)
			began := now
			for range 3 {
				now += upTo(10 * time.Millisecond)
				if rng.IntN(200) == 0 {
					now += upTo(10 * time.Second) // a stall
				}
				d := min(MinDelay+time.Duration(upTo(2*MaxDelay)), MaxDelay)
				stamp, ok := Stamp(d)
				if !ok || !IsStamp(stamp) || Earliest(stamp) > now+int64(d) {
					t.Fatalf("%v after %d is stamped %d, %t", d, now, stamp, ok)
				}
				calls = append(calls, call{asked: now + int64(d), stamp: stamp})
			}
			end(read)
			longest = max(longest, time.Duration(now-began))
		}
		for i := range calls[first:] {
			calls[first+i].longest = longest
		}
		now += int64(70*time.Millisecond) + rng.Int64N(int64(10*time.Second))

		waiting := calls[:0]
		for _, c := range calls {
			if c.stamp > now {
				waiting = append(waiting, c)
			} else if at := settle(c.stamp, read); at < c.asked || at > c.asked+int64(c.longest)+3*grain || IsStamp(at) {
				t.Fatalf("a deadline is %v late, after an epoch of %v", time.Duration(at-c.asked), c.longest)
			}
		}
		calls = waiting
	}
}

func TestSettleClosesAnEpochThatAStallHasLeftOpen(t *testing.T) {
	forget(t)
	now := int64(time.Minute)
	begin(now)
	now += int64(time.Hour)
	stamp, _ := Stamp(time.Second)
	if at := settle(stamp, func() int64 { return now }); at < now+int64(time.Second) {
		t.Errorf("the deadline is %v early", time.Duration(now-at)+time.Second)
	}
	if _, ok := Stamp(time.Second); ok {
		t.Error("the epoch is still open")
	}
}

func TestAStampThatIsOlderThanTheHistoryIsNeverEarly(t *testing.T) {
	forget(t)
	now := int64(time.Minute)
	read := func() int64 { return now }
	begin(now)
	later := now + periods<<periodShift
	now += int64(time.Hour)
	stamp, _ := Stamp(time.Hour)
	asked := now + int64(time.Hour)
	end(read)
	now = later
	begin(now)
	end(read)
	if at := settle(stamp, read); at < asked {
		t.Errorf("the deadline is %v early", time.Duration(asked-at))
	}
}

func TestOnlyLongDelaysAreStamped(t *testing.T) {
	forget(t)
	begin(1)
	for d, want := range map[time.Duration]bool{
		math.MinInt64: false, 0: false, MinDelay - 1: false, MinDelay: true,
		time.Hour: true, MaxDelay: true, MaxDelay + 1: false, math.MaxInt64: false,
	} {
		if _, ok := Stamp(d); ok != want {
			t.Errorf("Stamp(%v) reports %t", d, ok)
		}
	}
}

func TestEpochsOpenOnlyWhileLongDelaysAreFrequentAndCloseByThemselves(t *testing.T) {
	forget(t)
	opens := func(d, gap time.Duration) bool {
		for i := range int64(100_000) {
			if Note(clock.Add(i*int64(gap), time.Hour), d); open.Load() != 0 {
				return true
			}
		}
		return false
	}
	if opens(time.Minute, 10*time.Microsecond) || opens(time.Millisecond, 100) {
		t.Error("an epoch opened for few calls, or for short delays")
	}
	if !opens(time.Minute, time.Microsecond) {
		t.Error("no epoch opened for a million calls a second")
	}
	for began := time.Now(); open.Load() != 0; time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("the epoch stays open")
		}
	}
}
