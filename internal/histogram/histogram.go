// Package histogram counts durations in buckets, eight to each doubling.
package histogram

import (
	"math"
	"math/bits"
	"time"
)

const (
	// PerDoubling is how many buckets of equal width lie between a duration and twice
	// that. So the bound of every bucket whose number it divides is 1 µs times a
	// power of two.
	PerDoubling = 1 << doublingBits
	// Buckets is the number of buckets: one up to 1 µs, 26 doublings up to about 67 s,
	// and one for the rest.
	Buckets = 1 + 26*PerDoubling + 1

	doublingBits = 3
	narrowest    = time.Microsecond / PerDoubling
)

// Counts is a histogram. Its zero value is empty. It has no lock: it is meant
// to be written under one that its owner holds anyway.
//
// Convert it to a tock.Histogram to publish it.
type Counts struct {
	sum     float64 // of nanoseconds; a million timers a second would overflow an int64
	buckets [Buckets]uint64
}

// Bound returns the longest duration that falls in bucket i.
func Bound(i int) time.Duration {
	if i == Buckets-1 {
		return math.MaxInt64
	}
	return narrowest * time.Duration(PerDoubling+i%PerDoubling) << (i / PerDoubling)
}

// Observe counts d. A negative duration counts as zero.
func (c *Counts) Observe(d time.Duration) {
	i := 0
	if d > time.Microsecond {
		// As in a floating-point number, the length of steps picks the doubling, and its
		// leading bits pick the bucket within that.
		steps := uint64(d-1) / uint64(narrowest)
		doubling := bits.Len64(steps) - 1 - doublingBits
		i = min(doubling*PerDoubling+int(steps>>doubling)-PerDoubling+1, Buckets-1)
	}
	c.buckets[i]++
	c.sum += float64(max(d, 0))
}

// Add counts everything that other has counted.
func (c *Counts) Add(other *Counts) {
	for i, n := range &other.buckets {
		c.buckets[i] += n
	}
	c.sum += other.sum
}

// Bucket returns the count of bucket i alone.
func (c *Counts) Bucket(i int) uint64 { return c.buckets[i] }

// Total returns the number of durations.
func (c *Counts) Total() (total uint64) {
	for _, n := range &c.buckets {
		total += n
	}
	return total
}

// Seconds returns the sum of all that was counted.
func (c *Counts) Seconds() float64 { return c.sum / float64(time.Second) }
