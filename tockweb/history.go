package tockweb

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/sched"
)

const (
	sampleSpacing = 1500 * time.Millisecond // a little under the browser's refresh period
	longestStep   = 4 * sampleSpacing       // between samples; after a longer one, nobody was looking
	chartSpan     = 2 * time.Minute
	rateSpan      = 10 * time.Second
	latenessSpan  = time.Minute
)

// A sample is the figures of any source at one instant. Those that its type lacks
// are zero.
type sample struct {
	at time.Time

	pending, running, waiting, held, retrying, slots, slotless int
	overdue                                                    time.Duration // of what has waited longest to start

	done, failed, canceled, refused, retried, skipped uint64
	coalesced, snoozed, aborted, stalls               uint64
	runningSeconds, schedulerSeconds                  float64 // the latter is of a class's whole scheduler
	lateness                                          tock.Histogram

	// Of a group.
	ended, endedByFailure bool
	endErr                error
	lastFailure           sched.Failure
	failuresInARow        uint64

	health error // of a queue
}

// A history is the recent samples of one source. Only requests add to it, so it
// costs nothing while nobody looks, and has gaps where nobody did.
type history struct {
	mu      sync.Mutex
	samples []*sample // only appended to or replaced, so that a timeline can keep it

	// A page may have thousands of classes, and charts only the one that is looked at. So
	// a brief history is kept for rateSpan, unless it has been charted lately.
	brief     bool
	chartedAt time.Time
}

// chart notes that a screen draws the history.
func (h *history) chart() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.chartedAt = time.Now()
}

// observe takes a sample, and keeps it if the last one is sampleSpacing old. Of
// those that are too old it keeps one, for rates to start from.
func (h *history) observe(read func() sample) timeline {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := read() // under the lock, so that counters rise from sample to sample
	now.at = time.Now()
	if n := len(h.samples); n == 0 || now.at.Sub(h.samples[n-1].at) >= sampleSpacing {
		h.samples = append(h.samples, &now)
		span := chartSpan
		if h.brief && now.at.Sub(h.chartedAt) > chartSpan {
			span = rateSpan
		}
		recent := slices.IndexFunc(h.samples, func(s *sample) bool { return now.at.Sub(s.at) <= span })
		if recent > 1 {
			h.samples = slices.Clone(h.samples[recent-1:])
		}
	}
	return timeline{h.samples, &now}
}

// recorded returns the history as it is. Its now is nil if it is empty.
func (h *history) recorded() timeline {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.samples) == 0 {
		return timeline{}
	}
	return timeline{h.samples, h.samples[len(h.samples)-1]}
}

// A timeline is a history as one request sees it.
type timeline struct {
	samples []*sample // oldest first
	now     *sample   // may be the last of them
}

// last returns the interval that ends now and comes closest to covering span. It
// reaches far beyond span only if no later sample can begin it.
func (t timeline) last(span time.Duration) interval {
	from := t.now
	for _, s := range slices.Backward(t.samples) {
		age := t.now.at.Sub(s.at)
		if age > 3*span && t.now.at.Sub(from.at) >= sampleSpacing {
			break
		}
		if from = s; age >= span {
			break
		}
	}
	return interval{from, t.now}
}

// An interval is the time between two samples. Its figures are NaN where it has
// nothing to measure.
type interval struct{ from, to *sample }

func (i interval) length() time.Duration { return i.to.at.Sub(i.from.at) }

func (i interval) rise(counter measure) uint64 { return uint64(counter.of(i.to) - counter.of(i.from)) }

// rate returns the rise of a counter per second.
func (i interval) rate(counter measure) float64 {
	if i.length() <= 0 {
		return math.NaN()
	}
	return (counter.of(i.to) - counter.of(i.from)) / i.length().Seconds()
}

// longestLateness stands for any that is beyond a histogram's last bound.
var longestLateness = histogram.Bound(histogram.Buckets - 2).Seconds()

// lateness estimates a quantile, in seconds, of the lateness within the interval.
// It takes the durations in a bucket to be evenly spread.
func (i interval) lateness(quantile float64) float64 {
	from, to := (*histogram.Counts)(&i.from.lateness), (*histogram.Counts)(&i.to.lateness)
	rank := quantile * float64(to.Total()-from.Total())
	if rank == 0 {
		return math.NaN()
	}
	lower := 0.0
	for bucket := range histogram.Buckets {
		n, upper := float64(to.Bucket(bucket)-from.Bucket(bucket)), min(histogram.Bound(bucket).Seconds(), longestLateness)
		if n > 0 && rank <= n {
			return lower + (upper-lower)*rank/n
		}
		rank, lower = rank-n, upper
	}
	return math.NaN()
}
