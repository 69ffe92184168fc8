package engine

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/wheel"
)

const (
	// defaultTick is the most that a deadline is rounded up, unless set.
	defaultTick = time.Millisecond

	// slackShift makes the slack of a deadline at most 1/64 of its delay.
	slackShift = 6
)

// A Config is what the shards of one owner have in common.
type Config struct {
	Clock   clock.Clock
	Tick    time.Duration
	Workers int // the most callbacks at once, in each shard

	MayShard       bool // items may be spread over several shards
	WallClockJumps bool // the wall clock can move apart from the monotonic one

	slackShift   uint
	alarm        alarm.Config
	eagerWorkers bool

	// latest is the last reading of a fake clock, and nil on the real one.
	latest *atomic.Int64
}

// Init gives c the defaults, and the clock of the calling goroutine. All that
// differs between real time and a synctest bubble's is decided here.
func (c *Config) Init(workers int) {
	*c = Config{Clock: clock.Current(), Tick: defaultTick, Workers: workers}
	if c.Clock == clock.Real {
		c.MayShard, c.WallClockJumps = true, true
		c.slackShift = slackShift
		c.alarm = alarm.Config{Clock: c.Clock, End: math.MaxInt64, WakePoller: true}
		return
	}
	c.slackShift = 63     // deadlines are exact
	c.eagerWorkers = true // waiting for the watchdog would show in fake time
	c.alarm = alarm.Config{Clock: c.Clock, End: clock.FakeEnd}
	c.latest = new(atomic.Int64)
}

// Now returns the time. It panics, in the name of the given owner, if the
// calling goroutine does not live by the owner's clock.
func (c *Config) Now(owner string) int64 {
	now, ok := c.TryNow(owner)
	if !ok {
		c.Crossed(owner)
	}
	return now
}

// Check is Now for a caller that has read the clock itself.
func (c *Config) Check(owner string, now int64, current clock.Clock) int64 {
	if c.latest != nil || current != clock.Real {
		return c.Now(owner)
	}
	return now
}

// TryNow is Now, but reports false if the caller is in a bubble and the owner is not.
func (c *Config) TryNow(owner string) (int64, bool) {
	if c.latest != nil {
		return c.fakeNow(owner), true
	}
	now, current := clock.Read()
	return now, current == clock.Real
}

// CheckBubble is for calls that have no need of the time, and are harmless from
// inside a bubble: it panics only if the owner is in one and the caller is not.
func (c *Config) CheckBubble(owner string) {
	if c.latest != nil {
		c.fakeNow(owner)
	}
}

func (c *Config) fakeNow(owner string) int64 {
	now, current := clock.ReadSurely()
	// Bubbles cannot be told apart, but time does not run backward in one.
	if current != c.Clock || c.latest.Swap(now) > now {
		c.Crossed(owner)
	}
	return now
}

// Crossed panics over a use from the wrong side of a synctest bubble.
func (c *Config) Crossed(owner string) {
	if c.latest != nil {
		panic(owner + " made inside a synctest bubble is used outside it")
	}
	panic(owner + " made outside a synctest bubble is used inside one")
}

// Deadline returns the time d after now, rounded.
func (c *Config) Deadline(now int64, d time.Duration) int64 { return c.Round(clock.Add(now, d), d) }

// Round rounds up the end of a delay d, by less than the tick and d/64, so that
// neighbours share a wake-up. Fake time is not rounded.
func (c *Config) Round(at int64, d time.Duration) int64 {
	return roundUp(at, min(c.Tick, d>>(c.slackShift%64)))
}

// IsDefault reports whether c is on the real clock and rounds as DefaultDeadline does.
func (c *Config) IsDefault() bool { return c.Tick == defaultTick && c.slackShift == slackShift }

// DefaultDeadline is the Deadline of a Config that IsDefault.
func DefaultDeadline(now int64, d time.Duration) int64 {
	return roundUp(clock.Add(now, d), min(defaultTick, d>>slackShift))
}

// roundUp rounds at up to a multiple of the greatest power of two within slack.
func roundUp(at int64, slack time.Duration) int64 {
	mask := int64(math.MaxInt64) >> (bits.LeadingZeros64(uint64(max(slack, 1))) % 64)
	if at > wheel.Never-mask {
		return wheel.Never
	}
	return (at + mask) &^ mask
}
