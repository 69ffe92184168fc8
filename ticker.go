package tock

import (
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A Ticker sends the time on C at a fixed period. It keeps its phase, and drops
// ticks for a slow reader. Its methods are safe for concurrent use.
//
// Unlike package time's, a Ticker is not collected until it is stopped.
type Ticker struct {
	C <-chan time.Time

	std   *time.Ticker // instead of the rest, if handed over in a bubble
	shard *timerShard
	c     chan time.Time

	// Guarded by the shard's lock.
	timer  Timer
	period time.Duration
	due    int64 // before rounding, which must not add up
}

const tickerName = "tock: Ticker"

// NewTicker returns a Ticker with the period d. It panics if d is not positive.
func NewTicker(d time.Duration) *Ticker { return defaultWheel.NewTicker(d) }

// NewTicker is [NewTicker] on w.
func (w *Wheel) NewTicker(d time.Duration) *Ticker {
	checkPeriod(d)
	now, ok := w.now()
	if !ok {
		std := time.NewTicker(d)
		return &Ticker{C: std.C, std: std}
	}
	c := make(chan time.Time, 1)
	t := &Ticker{C: c, c: c, period: d, due: now}
	t.timer.action = funcAction(t.tick)
	t.shard = w.tickers.lock(now)
	defer t.shard.Unlock()
	t.shard.sweepForNewTimer()
	t.start(now)
	return t
}

// Stop turns the ticker off. After it returns, no tick can be received. It does
// not close C.
func (t *Ticker) Stop() {
	if t.std != nil {
		t.std.Stop()
		return
	}
	if t.shard == nil {
		return // as package time allows of a zero Ticker
	}
	t.shard.Config().CheckBubble(tickerName)
	t.shard.Lock()
	defer t.shard.Unlock()
	t.timer.tryStop()
	retract(t.c)
}

// Reset starts the ticker anew with the period d. After it returns, no earlier
// tick can be received. It panics if d is not positive.
func (t *Ticker) Reset(d time.Duration) {
	checkPeriod(d)
	if t.std != nil {
		t.std.Reset(d)
		return
	}
	if t.shard == nil {
		panic("tock: Reset called on uninitialized Ticker")
	}
	now := t.shard.Config().Now(tickerName)
	t.shard.Lock()
	defer t.shard.Unlock()
	retract(t.c)
	t.period, t.due = d, now
	t.start(now)
}

func (t *Ticker) tick() {
	now := time.Now()
	offer(t.c, now)
	t.start(t.shard.Config().Clock.Of(now))
}

// start files the first tick after now.
func (t *Ticker) start(now int64) {
	t.due = nextInPhase(t.due, t.period, now)
	t.shard.file(&t.timer, now, t.shard.Config().Round(t.due, t.period))
}

// nextInPhase returns the first time after now that is whole periods after last.
func nextInPhase(last int64, period time.Duration, now int64) int64 {
	missed := max(now-last, 0) / int64(period)
	return clock.Add(last+missed*int64(period), period)
}

func checkPeriod(d time.Duration) {
	if d <= 0 {
		panic("tock: non-positive period")
	}
}
