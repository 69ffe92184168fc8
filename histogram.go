package tock

import (
	"iter"
	"math"
	"time"

	"github.com/tocklib/tock/internal/histogram"
)

// A Histogram is a snapshot of a distribution of durations. From a microsecond to
// about a minute, it knows each to within an eighth. The zero value is empty.
type Histogram bucketCounts

// bucketCounts is an alias, so that the other packages can convert theirs to a Histogram.
type bucketCounts = histogram.Counts

// Buckets yields 28 buckets for export as metrics, in rising order: the inclusive
// upper bound of each, and its own count. The bounds double from a microsecond, and
// the last is [math.MaxInt64].
func (h Histogram) Buckets() iter.Seq2[time.Duration, uint64] {
	return func(yield func(time.Duration, uint64) bool) {
		var n uint64
		for i := range histogram.Buckets {
			n += (*bucketCounts)(&h).Bucket(i)
			if i%histogram.PerDoubling != 0 && i != histogram.Buckets-1 {
				continue
			}
			if !yield(histogram.Bound(i), n) {
				return
			}
			n = 0
		}
	}
}

// Count returns the number of durations.
func (h Histogram) Count() uint64 { return (*bucketCounts)(&h).Total() }

// TotalSeconds returns the sum of the durations, which in a busy process soon
// outgrows a [time.Duration].
func (h Histogram) TotalSeconds() float64 { return (*bucketCounts)(&h).Seconds() }

// Quantile returns a duration that the share q of the durations do not exceed:
// Quantile(0.99) is at least the 99th percentile and, within the histogram's range,
// at most an eighth more. It returns 0 for an empty histogram, and panics unless
// 0 ≤ q ≤ 1.
func (h Histogram) Quantile(q float64) time.Duration {
	if !(q >= 0 && q <= 1) {
		panic("tock: quantile outside 0 to 1")
	}
	rank := max(1, uint64(math.Ceil(q*float64(h.Count()))))
	for i := range histogram.Buckets {
		n := (*bucketCounts)(&h).Bucket(i)
		if n >= rank {
			return histogram.Bound(i)
		}
		rank -= n
	}
	return 0
}
