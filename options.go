package tock

import (
	"time"

	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/timers"
)

// An Option configures a [Wheel] or [Timeouts].
type Option func(*options)

type options struct {
	tick    time.Duration
	workers int
}

func newConfig(opts []Option) (config engine.Config) {
	o := options{tick: engine.DefaultTick, workers: timers.Unlimited}
	for _, opt := range opts {
		if opt == nil {
			panic("tock: nil Option")
		}
		opt(&o)
	}
	config.Init(o.workers)
	config.Tick = o.tick
	return config
}

// WithTick sets the most that a deadline waits so as to share a wake-up with its
// neighbours. The default is 1.05 ms. Whatever the tick, a deadline never waits for
// more than half its delay, and one with no other near it does not wait.
//
// A shorter tick buys precision in a crowd with CPU. A longer one saves wake-ups for
// callbacks; sleeps and channels still wait for about a millisecond at most.
//
// WithTick panics if d is not positive.
func WithTick(d time.Duration) Option {
	if d <= 0 {
		panic("tock: non-positive tick")
	}
	return func(o *options) { o.tick = d }
}

// WithWorkers lets at most n callbacks run at once; the others wait their turn.
// Channel timers, tickers and sleeps need no worker and are not held up. The
// default is no limit, as in package time.
//
// WithWorkers panics if n is not positive.
func WithWorkers(n int) Option {
	if n <= 0 {
		panic("tock: non-positive number of workers")
	}
	return func(o *options) { o.workers = n }
}
