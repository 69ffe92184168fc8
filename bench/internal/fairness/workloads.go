// Package fairness holds the workloads of package fair: how late waiting work is
// while every core computes, and what keeping it on time costs.
package fairness

import (
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

// Workloads returns the workloads of the section "fair".
func Workloads() []harness.Workload {
	workloads := []harness.Workload{
		{
			Name: "mixed", Size: 64, Default: true, QuickRounds: 1,
			About:      "CPU tasks of 50 ms beside 64 that sleep 1-10 ms and compute 20 µs",
			Metrics:    mixedMetrics,
			Contenders: contenders(mixed{kind: ownSleep}.run, plain, gosched, semaphore, fifo),
		},
		{
			Name: "mixed-wait/sleep", Size: 64,
			About:      "mixed, with waiters that call Wait around time.Sleep",
			Metrics:    mixedWaitMetrics,
			Contenders: contenders(mixed{kind: timeSleep, unmanaged: true}.run, gosched),
		},
		{
			Name: "mixed-wait/channel", Size: 64,
			About:      "mixed, with Wait around a channel that a plain goroutine feeds",
			Metrics:    mixedWaitMetrics,
			Contenders: contenders(mixed{kind: fedChannel, unmanaged: true}.run, gosched),
		},
		{
			Name: "mixed-wait/pipe", Size: 64,
			About:      "mixed, with Wait around a pipe that a plain goroutine feeds",
			Metrics:    mixedWaitMetrics,
			Contenders: contenders(mixed{kind: fedPipe, unmanaged: true}.run, gosched),
		},
		{
			Name: "mixed-alloc", Size: 64,
			About:      "mixed, with CPU tasks that allocate 4 KiB at each checkpoint",
			Metrics:    mixedMetrics,
			Contenders: contenders(mixed{kind: ownSleep, allocate: true}.run, gosched),
		},
		{
			Name: "crowd", Size: 4096,
			About:      "the first 2 s of mixed with thousands of CPU tasks",
			Metrics:    mixedMetrics,
			Contenders: contenders(mixed{kind: ownSleep, limit: crowdWindow}.run, plain, gosched),
		},
		{
			Name: "ping", Size: 64, Default: true, QuickRounds: 1,
			About:   "round trips from another process to an unmanaged HTTP handler, beside CPU tasks",
			Metrics: []harness.Metric{medianTrip, p99Trip, throughput},
			Contenders: append(contenders(ping, plain, gosched),
				harness.Contender{Name: "idle", Run: pingIdle, Extra: true, Reference: true}),
			Helpers: map[string]func([]string) error{pingHelper: pingClient},
		},
		{
			Name: "shares", Size: 64,
			About:      "the share of 4 tasks of weight 3 beside many of weight 1; 75% is right, up to 5 cores",
			Metrics:    []harness.Metric{heavyShare},
			Contenders: contenders(shares),
		},
		{
			Name: "many-classes/stay", Size: 2000,
			About:      "a class of weight 100, when many of weight 1 arrive and compute",
			Metrics:    []harness.Metric{longestStop, heavyShare},
			Contenders: contenders(manyClasses{length: time.Minute}.run),
		},
		{
			Name: "many-classes/leave", Size: 2000,
			About:      "the same, but each light class leaves after 1.5 ms of work",
			Metrics:    []harness.Metric{longestStop, heavyShare},
			Contenders: contenders(manyClasses{length: 1500 * time.Microsecond}.run),
		},
		{
			Name: "next-task", Size: 100_000,
			About:      "passing a slot on among tasks that each have a class",
			Metrics:    []harness.Metric{timePerTurn},
			Contenders: []harness.Contender{nextTask(harness.Tock, 0), nextTask("one-class", 1)},
		},
		checkpoint("direct", "Yield on the context of Do", 0, false),
		checkpoint("deep", "Yield on a context five values deeper", 5, false),
		checkpoint("parallel", "Yield on every core at once", 0, true),
	}
	for i := range workloads {
		workloads[i].Section = "fair"
	}
	return workloads
}
