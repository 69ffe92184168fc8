package engine

import (
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/clock"
)

// DefaultTick is about a millisecond.
const DefaultTick = time.Duration(alarm.Tick + 1)

// A Config is what the shards of one owner have in common.
type Config struct {
	Clock   clock.Clock
	Tick    time.Duration // the most that a deadline waits for company
	Workers int           // the most callbacks at once, in each shard

	MayShard       bool // items may be spread over several shards
	WallClockJumps bool // the wall clock can move apart from the monotonic one

	// latest is the last reading of a fake clock, and nil on the real one.
	latest *atomic.Int64
}

// Init gives c the defaults, and the clock of the calling goroutine.
func (c *Config) Init(workers int) {
	*c = Config{Clock: clock.Current(), Tick: DefaultTick, Workers: workers}
	if c.Clock == clock.Real {
		c.MayShard, c.WallClockJumps = true, true
	} else {
		c.latest = new(atomic.Int64)
	}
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

// Read returns the time and the clock of the calling goroutine. For an owner in a bubble
// it never mistakes one.
func (c *Config) Read() (int64, clock.Clock) {
	if c.latest != nil {
		return clock.ReadSurely()
	}
	return clock.Read()
}

// Check panics as Now does, for a caller that has called Read.
func (c *Config) Check(owner string, now int64, current clock.Clock) {
	// Bubbles cannot be told apart, but time does not run backward in one.
	if current != c.Clock || c.latest != nil && c.latest.Swap(now) > now {
		c.Crossed(owner)
	}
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
	c.Check(owner, now, current)
	return now
}

// Crossed panics over a use from the wrong side of a synctest bubble.
func (c *Config) Crossed(owner string) {
	if c.latest != nil {
		panic(owner + " made inside a synctest bubble is used outside it")
	}
	panic(owner + " made outside a synctest bubble is used inside one")
}

// IsDefault reports whether c is on the real clock and has the default tick.
func (c *Config) IsDefault() bool { return c.Tick == DefaultTick && c.Clock == clock.Real }

// slack returns how long a deadline with a long delay may wait for company. In a bubble
// none waits.
func (c *Config) slack() alarm.Slack {
	if c.Clock == clock.Fake {
		return 0
	}
	return alarm.SlackWithin(c.Tick)
}
