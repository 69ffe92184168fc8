package load

import (
	"slices"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

// Metrics of a storm.
var (
	CPUPerFiring   = harness.Metric{Name: "CPU/firing", Unit: harness.Nanoseconds, Kind: harness.Cost}
	PeakGoroutines = harness.Metric{Name: "peak goroutines", Unit: harness.Count, Kind: harness.Cost}
)

// StormMetrics returns the metrics that [Storm] reports.
func StormMetrics() []harness.Metric {
	return slices.Concat([]harness.Metric{CPUPerFiring, P99Late, MedianLate, PeakGoroutines}, Faults)
}

// Storm fires as many callbacks as the round's size, at a million a second, and
// reports [StormMetrics].
func Storm(r *harness.Round, after AfterFunc, pace time.Duration) {
	reportStorm(r, Volley{Count: r.Size, Span: SpanAt(Million, r.Size), Pace: pace}.Fire(r, after))
}

// ColdStorm is [Storm] with a [Volley] that is cold. It reports the same metrics.
func ColdStorm(r *harness.Round, after AfterFunc, pace time.Duration) {
	reportStorm(r, Volley{Count: r.Size, Span: SpanAt(Million, r.Size), Pace: pace, Cold: true}.Fire(r, after))
}

func reportStorm(r *harness.Round, o Outcome) {
	r.Report(CPUPerFiring, float64(o.CPU)/float64(r.Size))
	r.Report(P99Late, o.Quantile(0.99))
	r.Report(MedianLate, o.Quantile(0.5))
	r.Report(PeakGoroutines, float64(o.Goroutines))
	o.ReportFaults(r)
}

// SpanAt returns how long n firings take at a rate of so many a second.
func SpanAt(rate, n int) time.Duration { return time.Duration(n) * time.Second / time.Duration(rate) }

// SomeBlockSize is the usual size of [SomeBlock]: one second's callbacks.
const SomeBlockSize = 200_000

// SomeBlockMetrics returns the metrics that [SomeBlock] reports.
func SomeBlockMetrics() []harness.Metric {
	return slices.Concat([]harness.Metric{P99Late, MedianLate, CPUPerFiring, PeakGoroutines}, Faults)
}

// SomeBlock fires a cold [Volley] of the round's size at 200,000 a second. One
// callback in 50 sleeps for 50 ms once it has started.
func SomeBlock(r *harness.Round, after AfterFunc, pace time.Duration, inOrder bool) {
	o := Volley{
		Count: r.Size, Span: SpanAt(SomeBlockSize, r.Size), Pace: pace, Cold: true, InOrder: inOrder,
		Then: func(i int) {
			if i%50 == 0 {
				time.Sleep(50 * time.Millisecond)
			}
		},
	}.Fire(r, after)
	reportStorm(r, o)
}
