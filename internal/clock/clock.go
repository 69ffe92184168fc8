// Package clock reads monotonic time as an integer, and tells the real clock
// from the fake one of a testing/synctest bubble.
package clock

import (
	"math"
	"sync/atomic"
	"time"
)

// A Clock is the real clock or a bubble's. Its times are nanoseconds since an
// origin of its own, and never negative.
type Clock uint8

// The clocks. All bubbles look alike.
const (
	Real Clock = iota
	Fake
)

var origins = [...]time.Time{
	Real: time.Now(),
	Fake: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
}

// FakeEnd is the time at which a bubble's clock stops, in the year 2262.
const FakeEnd = math.MaxInt64 - 946_684_800*int64(time.Second)

// There is no public way to detect a bubble, but time.Now has no monotonic
// reading in one. That test costs a second clock read, so Read makes it only for
// a reading that is not just after one already proven real. A bubble is thus
// mistaken only if its fake date is within trust of the real date at which tock
// was last used outside it.
const trust = 20 * time.Microsecond

// trustedUntil has a cache line to itself, since every processor reads it.
var trustedUntil struct {
	_ [64]byte
	atomic.Int64
	_ [56]byte
}

// Read returns the time, and the clock that the calling goroutine lives by.
func Read() (int64, Clock) {
	now := int64(time.Since(origins[Real]))
	if uint64(trustedUntil.Load()-now) <= uint64(trust) && now > 0 {
		return now, Real
	}
	return identify()
}

func identify() (int64, Clock) {
	now, c := ReadSurely()
	if c == Real {
		trustedUntil.Store(now + int64(trust))
	}
	return now, c
}

// ReadSurely is a slower Read that never mistakes a bubble.
func ReadSurely() (int64, Clock) {
	t := time.Now()
	if Monotonic(t) {
		return Real.Of(t), Real
	}
	return Fake.Of(t), Fake
}

// Current returns the clock that the calling goroutine lives by.
func Current() Clock {
	_, c := ReadSurely()
	return c
}

// Now returns the time. The calling goroutine must live by c.
func (c Clock) Now() int64 { return int64(time.Since(origins[c])) }

// Of converts t to a time of c.
func (c Clock) Of(t time.Time) int64 { return max(0, int64(t.Sub(origins[c]))) }

// At returns the present time, the clock that the calling goroutine lives by, and a time
// of that clock by which t will have come.
func At(t time.Time) (now int64, c Clock, at int64) {
	if Monotonic(t) {
		if now, c = Read(); c == Real {
			return now, c, c.Of(t)
		}
	}
	// The wall clock may have jumped since the origin. It is read first, so that a
	// pause between the two readings makes the result later, and never earlier.
	left := time.Until(t)
	now, c = Read()
	return now, c, Add(now, left)
}

// NextInPhase returns the first time after now that is whole periods after last.
func NextInPhase(last int64, period time.Duration, now int64) int64 {
	missed := max(now-last, 0) / int64(period)
	return Add(last+missed*int64(period), period)
}

// Monotonic reports whether t has a monotonic reading, which Equal would ignore.
func Monotonic(t time.Time) bool { return t != t.Round(0) }

// Add returns the time d after now. It counts a negative d as zero, and
// saturates where it would overflow.
func Add(now int64, d time.Duration) int64 {
	if sum := now + int64(max(d, 0)); sum >= 0 {
		return sum
	}
	return math.MaxInt64
}
