package load

import (
	"slices"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

// The metrics of lateness that tables show.
var (
	MedianLate = harness.Metric{Name: "median lateness", Unit: harness.Nanoseconds, Kind: harness.Cost}
	P99Late    = harness.Metric{Name: "p99 lateness", Unit: harness.Nanoseconds, Kind: harness.Cost}
)

// Lateness is how far from its deadline each firing was.
type Lateness struct {
	Early  int
	sorted []time.Duration
}

// NewLateness takes over offsets, each a firing's time less its deadline. An
// early firing counts by its distance, so that it cannot pass for a punctual one.
func NewLateness(offsets []time.Duration) Lateness {
	l := Lateness{sorted: offsets}
	for i, d := range offsets {
		if d < 0 {
			l.Early++
			offsets[i] = -d
		}
	}
	slices.Sort(offsets)
	return l
}

// Quantile returns the nanoseconds of lateness that cover the share q of the firings.
func (l Lateness) Quantile(q float64) float64 { return float64(harness.Quantile(l.sorted, q)) }

// Mean returns the mean lateness in nanoseconds.
func (l Lateness) Mean() float64 {
	var mean float64
	for _, d := range l.sorted {
		mean += float64(d) / float64(len(l.sorted))
	}
	return mean
}
