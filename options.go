package tock

import (
	"math"
	"time"

	"github.com/tocklib/tock/internal/engine"
)

// An Option configures a [Wheel] or [Timeouts].
type Option func(*options)

type options struct{ engine.Config }

const unlimited = math.MaxInt

func (o *options) init(opts []Option) {
	o.Init(unlimited)
	for _, opt := range opts {
		if opt == nil {
			panic("tock: nil Option")
		}
		opt(o)
	}
}

// sharded reports whether callbacks may be spread over shards. A limit on
// workers needs them in one place, and a bubble gains nothing by it.
func (o *options) sharded() bool { return o.Workers == unlimited && o.MayShard }

// WithTick sets the most that a deadline is rounded up so as to share a wake-up
// with its neighbours. The default is a millisecond. Whatever the tick, a
// deadline is never rounded by more than 1/64 of its delay.
//
// WithTick panics if d is not positive.
func WithTick(d time.Duration) Option {
	if d <= 0 {
		panic("tock: non-positive tick")
	}
	return func(o *options) { o.Tick = d }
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
	return func(o *options) { o.Workers = n }
}
