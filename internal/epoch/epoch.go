// Package epoch gives long deadlines without reading the clock, and never early.
//
// Reading the clock is most of the cost of moving a deadline. A cached time will not do
// in its place, since after a stall the cache is old and deadlines come early. So the
// question of when a call was made is put off, until its deadline seems to have come.
//
// While long deadlines are asked for very often, one word holds the start of an open
// epoch. Otherwise it is zero, callers read the clock, and nothing here runs.
//
//   - [Stamp] loads the word and adds the delay. The low bits of the sum mark it as a
//     stamp, and name the period of 67 ms in which the epoch began.
//   - An alarm closes the epoch, within about a tick. It clears the word, and then reads
//     the clock. So every call that saw the word began before that reading. The longest
//     epoch of each period is kept.
//   - [Settle] adds that length to a stamp. It first closes the epoch, if a stall has left
//     it open.
//
// So a stall can make a deadline late by its own length, and never early. It does that
// only to those that were stamped in the same period.
//
// All times are of the real clock. Stamps are odd, so a deadline that is kept where a
// stamp may be must go through [Exact].
package epoch

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/clock"
)

// Delays from MinDelay to MaxDelay can be stamped. Beside the first an epoch is brief, and
// the second is within the reach of the history.
const (
	MinDelay = 200 * time.Millisecond
	MaxDelay = 70 * time.Minute
)

const (
	periodShift = 26
	periods     = 1 << 16     // which reach over 73 minutes
	grain       = 2 * periods // the unit of a stamp's time, below which are its period and its mark

	// An epoch opens when, within a tick, so many of the readings of the clock that are
	// sampled were for long delays. That is about half a million a second, from which on
	// it saves more than its alarm costs.
	samplesToOpen = 16
	sampleBits    = 5
)

// open is the stamp of no delay at all, or zero. It has a cache line to itself, since
// every processor reads it.
var open struct {
	_ [64]byte
	atomic.Int64
	_ [56]byte
}

var keeper struct {
	sync.Mutex
	alarm      alarm.Alarm
	firstAt    int64 // when the first of the samples was taken
	samples    int
	lastPeriod int64
	longestYet int64
	longest    [periods]int64 // epoch of each period; the system lends the memory only as it is used
}

func init() { keeper.alarm.Init(clock.Real, ring) }

// Stamp returns a stamp for the time d from now, or false if the caller must read the clock.
func Stamp(d time.Duration) (int64, bool) {
	start := open.Load()
	return start + roundUp(int64(d)), start != 0 && covers(d)
}

func covers(d time.Duration) bool { return uint64(d-MinDelay) <= uint64(MaxDelay-MinDelay) }
func roundUp(t int64) int64       { return (t + grain - 1) &^ (grain - 1) }

// Exact returns a deadline that cannot be taken for a stamp.
func Exact(at int64) int64 { return max(at, at+at&1) }

// ExactFrom is Exact, but keeps a deadline that has come by now from being put off.
func ExactFrom(now, at int64) int64 {
	if at <= now {
		return at &^ 1
	}
	return Exact(at)
}

// IsStamp tells a stamp from the result of Exact.
func IsStamp(at int64) bool { return at&1 != 0 && at != math.MaxInt64 }

// Earliest returns a time no later than the one that a stamp was asked for.
func Earliest(stamp int64) int64 { return stamp - 3*grain }

// Note is for a caller that Stamp has refused, and that has read the real clock.
func Note(now int64, d time.Duration) {
	const golden = 0x9e3779b97f4a7c15 // spreads the readings of any clock evenly
	if uint64(now)*golden>>(64-sampleBits) == 0 && covers(d) {
		sample(now)
	}
}

func sample(now int64) {
	if !keeper.TryLock() {
		return
	}
	defer keeper.Unlock()
	if now-keeper.firstAt > int64(alarm.Tick) {
		keeper.firstAt, keeper.samples = now, 0
	}
	keeper.samples++
	if keeper.samples >= samplesToOpen && open.Load() == 0 {
		keeper.samples = 0
		now = clock.Real.Now() // which, under the lock, does not run backward
		begin(now)
		keeper.alarm.Set(alarm.Tick.After(now+grain), 0)
	}
}

func begin(now int64) {
	start := roundUp(now)
	period := start >> periodShift
	if period != keeper.lastPeriod {
		keeper.lastPeriod, keeper.longest[period%periods] = period, 0
	}
	open.Store(start | period%periods<<1 | 1)
}

func ring() {
	keeper.Lock()
	defer keeper.Unlock()
	end(clock.Real.Now)
	keeper.alarm.Stop()
}

// end closes the epoch, if one is open.
func end(now func() int64) {
	if start := open.Swap(0) &^ (grain - 1); start != 0 {
		longest := &keeper.longest[keeper.lastPeriod%periods]
		*longest = max(*longest, now()-start)
		keeper.longestYet = max(keeper.longestYet, *longest)
	}
}

// Settle returns an exact time no earlier than the one that a stamp was asked for. The
// caller must live by the real clock.
func Settle(stamp int64) int64 { return settle(stamp, clock.Real.Now) }

func settle(stamp int64, now func() int64) int64 {
	period := stamp >> periodShift
	period -= (period - stamp>>1) & (periods - 1)

	keeper.Lock()
	defer keeper.Unlock()
	switch age := keeper.lastPeriod - period; {
	case age == 0:
		end(now)
	case age >= periods: // a later period may have taken its place
		return Exact(stamp + keeper.longestYet)
	}
	return Exact(stamp + keeper.longest[period%periods])
}
