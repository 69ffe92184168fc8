package sched

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

// A tokenBucket keeps a key to Limit.Every and Limit.Burst. It counts in whole
// starts and nanoseconds, so it neither rounds nor overflows. Its zero value is full.
type tokenBucket struct {
	spent     int   // starts that have yet to be earned back; at most Burst
	earningAt int64 // when the earning of the next of those began

	// With a Burst of 1, Every counts from when a task's function was really called.
	// That is some time after take, as the worker first releases the lock, and may
	// wake other workers or be preempted. So take sets lastStart to unconfirmed, and
	// the worker stores the time in confirmStart, without the lock.
	lastStart  atomic.Int64
	hasStarted bool
}

const unconfirmed = math.MaxInt64

// nextStart returns the time from which limit allows a start.
func (b *tokenBucket) nextStart(limit *Limit, now int64) int64 {
	switch {
	case limit.Every == 0 || !b.hasStarted:
		return 0
	case limit.Burst == 1:
		return clock.Add(min(b.lastStart.Load(), now), limit.Every)
	case b.spent < limit.Burst:
		return 0
	}
	return clock.Add(b.earningAt, limit.Every)
}

// fullAt returns the time from which all of the burst is back. No task may be running.
func (b *tokenBucket) fullAt(limit *Limit) int64 {
	switch {
	case limit.Every == 0 || !b.hasStarted:
		return 0
	case limit.Burst == 1:
		return clock.Add(b.lastStart.Load(), limit.Every)
	case time.Duration(b.spent) > math.MaxInt64/limit.Every:
		return math.MaxInt64
	}
	return clock.Add(b.earningAt, time.Duration(b.spent)*limit.Every)
}

func (b *tokenBucket) startedSince(t int64) bool { return b.hasStarted && b.lastStart.Load() >= t }

// take spends a start that nextStart allows.
func (b *tokenBucket) take(limit *Limit, now int64) {
	b.earn(limit, now)
	b.spent = min(b.spent+1, limit.Burst)
	b.hasStarted = true
	if limit.spacesStarts() {
		now = unconfirmed
	}
	b.lastStart.Store(now)
}

// confirmStart follows take, just before the task's function is called. It needs no lock.
func (b *tokenBucket) confirmStart(c clock.Clock) {
	if b.lastStart.Load() == unconfirmed {
		b.lastStart.CompareAndSwap(unconfirmed, c.Now())
	}
}

// briefShare is the part of Limit.Every within which an attempt counts as brief.
const briefShare = 32

// countFromEnd follows an attempt under a Burst of 1. If that was brief, Every counts
// from its end. The worker may have been preempted between confirmStart and the first
// thing that the task did, and this covers that at little cost to the rate.
func (b *tokenBucket) countFromEnd(limit *Limit, now int64) {
	if last := b.lastStart.Load(); last <= now && time.Duration(now-last) < limit.Every/briefShare {
		b.lastStart.Store(now)
	}
}

// earn brings spent up to date.
func (b *tokenBucket) earn(limit *Limit, now int64) {
	if limit.Every > 0 && b.spent > 0 {
		if earned := max(now-b.earningAt, 0) / int64(limit.Every); earned < int64(b.spent) {
			b.spent -= int(earned)
			b.earningAt += earned * int64(limit.Every)
			return
		}
	}
	b.spent, b.earningAt = 0, now
}

// changeLimit credits what was earned under the old limit.
func (b *tokenBucket) changeLimit(old, limit *Limit, now int64) {
	b.earn(old, now)
	b.spent = min(b.spent, limit.Burst)
}
