// Package rate is the arithmetic of a rate limit: one start is earned every so
// often, and a number of them can be saved up.
//
// It reads no clock and keeps no state. Times are nanoseconds on any one clock. It
// counts in whole starts and nanoseconds, so it does not drift, and a time too far
// off to express is [math.MaxInt64].
//
// A store keeps a [Bucket] as one time: it writes [Rate.FullAt], and reads it back
// with [Rate.Restore].
package rate

import (
	"math"
	"math/bits"
	"time"
)

// A Rate allows one start in each Every, and saves up to Burst of them. Neither may
// be negative. An Every of zero allows everything, and a Burst of zero means 1.
type Rate struct {
	Every time.Duration
	Burst int
}

// A Bucket is what has been spent under a Rate. The zero Bucket has never been used,
// and has the whole burst of any Rate.
type Bucket struct {
	spent int64 // starts that have yet to be earned back; above the burst, it is a debt
	since int64 // when the earning of the next of those began
	used  bool
}

func (r Rate) burst() int64 { return int64(max(r.Burst, 1)) }

// Fits reports whether r can ever allow a start of the given cost.
func (r Rate) Fits(cost int) bool { return r.Every == 0 || int64(cost) <= r.burst() }

// Saved returns how many starts b allows now. With no rate that is [math.MaxInt].
func (r Rate) Saved(b Bucket, now int64) int {
	if r.Every == 0 {
		return math.MaxInt
	}
	return int(max(r.burst()-r.earn(b, now).spent, 0))
}

// ReadyAt returns the time from which b allows a start of the given cost, which
// must fit. That is now at the earliest.
func (r Rate) ReadyAt(b Bucket, cost int, now int64) int64 {
	short := b.spent - (r.burst() - int64(cost))
	if r.Every == 0 || short <= 0 {
		return now
	}
	return max(now, r.after(b.since, short))
}

// Spend returns b after n starts, whether or not it has them: what it lacks is a
// debt, which is earned back first. A negative n gives starts back, up to the burst.
func (r Rate) Spend(b Bucket, n int, now int64) Bucket {
	if r.Every == 0 || n == 0 || n < 0 && !b.used {
		return b
	}
	b = r.earn(b, now)
	b.spent, b.used = max(add(b.spent, int64(n)), 0), true
	return b
}

// Postpone returns b as if it had earned nothing for the time d.
func (b Bucket) Postpone(d time.Duration) Bucket {
	b.since = add(b.since, int64(d))
	return b
}

// Change returns b for use under another Rate from now on. It has the starts that
// it had saved under r, and the same fraction of the next one, as far as the new
// burst holds them. So a change neither creates starts nor takes them away.
//
// A Bucket that has never been used stays so, and one that had no rate becomes so.
func (r Rate) Change(b Bucket, to Rate, now int64) Bucket {
	if !b.used || r.Every == 0 || to.Every == 0 {
		return Bucket{}
	}
	b = r.earn(b, now)
	saved := r.burst() - b.spent
	if saved >= to.burst() {
		return Bucket{since: now, used: true}
	}
	hi, lo := bits.Mul64(uint64(max(now-b.since, 0)), uint64(to.Every))
	progress, _ := bits.Div64(hi, lo, uint64(r.Every))
	return Bucket{spent: add(to.burst(), -saved), since: now - int64(progress), used: true}
}

// FullAt returns the time from which b has its whole burst. It is zero if b has never
// been used. A store with a coarser clock rounds it up.
func (r Rate) FullAt(b Bucket) int64 {
	if r.Every == 0 || !b.used {
		return 0
	}
	return r.after(b.since, b.spent)
}

// Restore is the inverse of FullAt, for a Bucket with no debt and a Rate whose whole
// burst is earned within 100 years. If the clock has stepped back since, the Bucket
// earns nothing until the clock has caught up.
func (r Rate) Restore(fullAt int64) Bucket {
	if r.Every == 0 || fullAt == 0 {
		return Bucket{}
	}
	return Bucket{spent: r.burst(), since: fullAt - r.after(0, r.burst()), used: true}
}

// earn returns b with the whole starts that it has earned by now. r must have an Every.
func (r Rate) earn(b Bucket, now int64) Bucket {
	if b.spent > 0 {
		elapsed := now - b.since
		if elapsed < int64(r.Every) {
			return b
		}
		if earned := elapsed / int64(r.Every); earned < b.spent {
			b.spent -= earned
			b.since += earned * int64(r.Every)
			return b
		}
	}
	b.spent, b.since = 0, now
	return b
}

// after returns the time by which n starts are earned, counting from t.
func (r Rate) after(t, n int64) int64 {
	hi, lo := bits.Mul64(uint64(n), uint64(r.Every))
	if hi > 0 || lo > math.MaxInt64 {
		return math.MaxInt64
	}
	return add(t, int64(lo))
}

// add returns a+b, or math.MaxInt64 if that is less.
func add(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}
