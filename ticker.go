package tock

import (
	"time"

	"github.com/tocklib/tock/internal/waker"
)

// A Ticker sends the time on C at a fixed period. It keeps its phase, and drops
// ticks for a slow reader. As in package time, one that is dropped is collected,
// whether or not it was stopped. Its methods are safe for concurrent use.
type Ticker struct {
	C <-chan time.Time

	ticker waker.Ticker
}

// NewTicker returns a Ticker with the period d. It panics if d is not positive.
func NewTicker(d time.Duration) *Ticker { return defaultWheel.NewTicker(d) }

// NewTicker is [NewTicker] on w.
func (w *Wheel) NewTicker(d time.Duration) *Ticker {
	checkPeriod(d)
	t := new(Ticker)
	w.wheel.NewTicker(&t.ticker, d)
	t.C = t.ticker.C
	return t
}

// Tick returns the channel of NewTicker(d), or nil if d is not positive.
func Tick(d time.Duration) <-chan time.Time {
	if d <= 0 {
		return nil
	}
	return NewTicker(d).C
}

// Stop turns the ticker off. After it returns, no tick can be received. It does
// not close C.
func (t *Ticker) Stop() { t.ticker.Stop() }

// Reset starts the ticker anew with the period d. After it returns, no earlier
// tick can be received. It panics if d is not positive.
func (t *Ticker) Reset(d time.Duration) {
	checkPeriod(d)
	if t.ticker.Ticker == nil {
		panic("tock: Reset called on uninitialized Ticker")
	}
	t.ticker.Reset(d)
}

func checkPeriod(d time.Duration) {
	if d <= 0 {
		panic("tock: non-positive period")
	}
}
