// Package fairness holds the workloads of package fair: how late waiting work is
// while every core computes, and what keeping it on time costs.
package fairness

import (
	"github.com/tocklib/tock/bench/internal/harness"
)

// Workloads returns the workloads of the section "fair".
func Workloads() []harness.Workload {
	workloads := []harness.Workload{
		{
			Name: "mixed", Size: 64, Default: true, QuickRounds: 1,
			About:      "CPU tasks of 50 ms beside 64 that sleep 1-10 ms and compute 20 µs",
			Metrics:    mixedMetrics,
			Contenders: contenders(mixed{}.run, plain, gosched, semaphore),
		},
		{
			Name: "mixed-wait", Size: 64,
			About:      "mixed, with waiters that call Wait around time.Sleep",
			Metrics:    mixedMetrics,
			Contenders: contenders(mixed{inWait: true}.run, gosched),
		},
		{
			Name: "crowd", Size: 4096,
			About:      "the first 2 s of mixed with thousands of CPU tasks",
			Metrics:    mixedMetrics,
			Contenders: contenders(mixed{limit: crowdWindow}.run, plain, gosched),
		},
		{
			Name: "ping", Size: 64, Default: true, QuickRounds: 1,
			About:   "round trips from another process to an unmanaged HTTP handler, beside CPU tasks",
			Metrics: []harness.Metric{medianTrip, p99Trip, p99Handled, throughput}, Shown: 3,
			Contenders: append(contenders(ping, plain, gosched),
				harness.Contender{Name: "idle", Run: pingIdle, Extra: true, Reference: true}),
			Helpers: map[string]func([]string) error{pingHelper: pingClient},
		},
		checkpoint(),
	}
	for i := range workloads {
		workloads[i].Section = "fair"
	}
	return workloads
}
