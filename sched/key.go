package sched

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/engine"
	"github.com/tocklib/tock/internal/rate"
)

// A keyState is what a Limiter knows of one key.
type keyState struct {
	limiter *limiter
	slot    slot
	limit   *Limit // its limiter's, unless it has its own

	users    int32 // whatever has acquired it
	running  int32
	room     int32 // how much is taken of what SetMaxPending allows
	failures int32 // in a row, of the tasks that it was given to by Coalesce

	bucket    rate.Bucket
	holdUntil int64
	sweepAt   int64 // of the sweep that will look at it, or last did; zero if none

	// lastStart is one more than the time of the latest start, or zero if none counts.
	//
	// With a Burst of 1, Every counts from when a task's function was really called.
	// That is some time after take, as the worker first releases the lock, and may
	// wake other workers or be preempted. So take sets lastStart to unconfirmed, and
	// the worker stores the time in confirmStart, without the lock.
	lastStart atomic.Int64

	lane   lane // its own: of the tasks with no other key and no priority
	stand  [1]stand
	shared *sharing // nil until it is needed
}

const unconfirmed = math.MaxInt64

func (l *limiter) newKey() *keyState {
	k := l.spareKeys.take()
	if k == nil {
		k = new(keyState)
	}
	k.limiter, k.limit = l, &l.limit
	k.stand[0].key, k.lane.stands = k, k.stand[:]
	return k
}

// release undoes [Limiter.acquire].
func (k *keyState) release() {
	k.users--
	if k.users > 0 {
		return
	}
	k.failures, k.shared = 0, nil
	if k.unused() {
		k.forgetWhenIdle()
	}
}

func (k *keyState) unused() bool { return k.users == 0 && k.limit == &k.limiter.limit }

// spacedUntil returns the time before which a start would be too close to the last.
func (k *keyState) spacedUntil(now int64) int64 {
	last := k.lastStart.Load()
	if last == 0 || !k.limit.spacesStarts() {
		return 0
	}
	return clock.Add(min(last-1, now), k.limit.Every)
}

// allowsAt returns the time, no earlier than now, from which the limit allows a start.
// That is engine.Never while only the end of a running task can allow it. A cost that
// the limit can never allow need not wait to be told so.
func (k *keyState) allowsAt(cost int, now int64) int64 {
	switch {
	case !k.limit.rate().Fits(cost):
		return now
	case k.limit.Running > 0 && int(k.running) >= k.limit.Running:
		return engine.Never
	case cost == 0:
		return max(k.holdUntil, k.limit.rate().ReadyAt(k.bucket, cost, now))
	}
	return max(k.holdUntil, k.spacedUntil(now), k.limit.rate().ReadyAt(k.bucket, cost, now))
}

// timeToEarn returns how long the rate takes to allow a start, in nanoseconds.
func (k *keyState) timeToEarn(cost int) float64 { return float64(k.limit.Every) * float64(cost) }

// take counts a start that the limit allows.
func (k *keyState) take(cost int, now int64) {
	k.running++
	if cost == 0 {
		return
	}
	k.bucket = k.limit.rate().Spend(k.bucket, cost, now)
	if k.limit.spacesStarts() {
		k.lastStart.Store(unconfirmed)
	} else {
		k.lastStart.Store(now + 1)
	}
}

// confirmStart follows take, just before the task's function is called. It needs no lock.
func (k *keyState) confirmStart(c clock.Clock) {
	if k.lastStart.Load() == unconfirmed {
		k.lastStart.CompareAndSwap(unconfirmed, c.Now()+1)
	}
}

// briefShare is the part of Limit.Every within which an attempt counts as brief.
const briefShare = 32

// countFromEnd follows an attempt under a Burst of 1. If that was brief, Every counts
// from its end. The worker may have been preempted between confirmStart and the first
// thing that the task did, and this covers that at little cost to the rate.
func (k *keyState) countFromEnd(now int64) {
	if last := k.lastStart.Load() - 1; last >= 0 && last <= now && time.Duration(now-last) < k.limit.Every/briefShare {
		k.lastStart.Store(now + 1)
	}
}

// adjust spends n more starts, or gives back -n.
func (g *Group) adjust(k *keyState, now int64, n int) {
	k.bucket = k.limit.rate().Spend(k.bucket, n, now)
	if n < 0 {
		k.lastStart.Store(0) // A start that is given back keeps no other at a distance.
	}
	g.keyChanged(k, now)
}

// setLimit gives k another limit, under which it keeps the starts that it has saved.
func (g *Group) setLimit(k *keyState, now int64, limit *Limit) {
	old := k.limit.rate()
	if old.Every > 0 && *limit != *k.limit && max(k.spacedUntil(now), old.ReadyAt(k.bucket, 1, now)) == now {
		k.lastStart.Store(0) // The new limit's spacing must not take away a start that is saved.
	}
	k.bucket, k.limit = old.Change(k.bucket, limit.rate(), now), limit
	g.keyChanged(k, now)
}
