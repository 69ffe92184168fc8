package engine

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

var ticks = []time.Duration{1, 3, time.Microsecond, time.Millisecond, 1 << 20, time.Hour, math.MaxInt64}

// ofAnySize returns a number that is as likely to have few bits as many.
func ofAnySize(rng *rand.Rand) int64 { return rng.Int64() >> rng.IntN(63) }

func TestRoundingIsNeverEarlyAndWithinItsSlack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, tick := range ticks {
		c := newConfig()
		c.Tick = tick
		for i := range 20_000 {
			now, d := ofAnySize(rng), time.Duration(ofAnySize(rng))
			switch i % 8 {
			case 0:
				d = -d - 1
			case 1:
				d = math.MaxInt64 - d
			}
			got, slack := c.Deadline(now, d), max(0, min(tick, d/64))
			if by := time.Duration(got - clock.Add(now, d)); by < 0 || by > slack {
				t.Fatalf("tick %v: %v after %d is rounded by %v, want 0 to %v", tick, d, now, by, slack)
			}
			if later := c.Deadline(clock.Add(now, time.Duration(ofAnySize(rng))), d); later < got {
				t.Fatalf("tick %v: %v after %d is overtaken by the same delay, started later", tick, d, now)
			}
		}
	}
}

func newConfig() *Config {
	c := new(Config)
	c.Init(4)
	return c
}

func TestNeighboursShareADeadlineOnlyOnTheRealClock(t *testing.T) {
	check := func(t *testing.T, want int) {
		config, deadlines := newConfig(), map[int64]bool{}
		for i := range int64(1000) {
			deadlines[config.Deadline(i*int64(time.Microsecond), 30*time.Second)] = true
		}
		if len(deadlines) != want {
			t.Errorf("a millisecond of timeouts has %d deadlines, want %d", len(deadlines), want)
		}
	}
	check(t, 3)
	synctest.Test(t, func(t *testing.T) { check(t, 1000) })
}

func TestDefaultDeadlineIsThatOfADefaultConfig(t *testing.T) {
	config, rng := newConfig(), rand.New(rand.NewPCG(2, 2))
	for range 20_000 {
		now, d := ofAnySize(rng), time.Duration(ofAnySize(rng))
		if got, want := DefaultDeadline(now, d), config.Deadline(now, d); got != want {
			t.Fatalf("%v after %d is %d, want %d", d, now, got, want)
		}
	}
	other := newConfig()
	other.Tick = time.Second
	if !config.IsDefault() || other.IsDefault() {
		t.Error("IsDefault is wrong about the tick")
	}
	synctest.Test(t, func(t *testing.T) {
		if newConfig().IsDefault() {
			t.Error("a bubble's Config passes for the default")
		}
	})
}
