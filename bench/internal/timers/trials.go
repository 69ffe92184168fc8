package timers

import (
	"slices"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

type (
	trial    = load.Trial[Library]
	workload = harness.Workload
	metrics  = []harness.Metric
)

var perOp = metrics{harness.TimePerOp, harness.BytesPerOp, harness.AllocsPerOp}

func canFire(l Library) bool      { return l.AfterFunc != nil }
func canSleep(l Library) bool     { return l.Sleep != nil }
func canStartStop(l Library) bool { return l.StartStop != nil }
func hasKeys(l Library) bool      { return l.Keyed != nil }

// isHeadToHead admits tock and package time, but no peer. Rows use it where the
// peers would only make the run longer.
func isHeadToHead(l Library) bool { return l.Ways != nil }

func trials() []trial {
	all := slices.Concat(mediaTrials(), serveTrials(), rateTrials(), embeddedTrials(), operationTrials(), keyedTrials(), memoryTrials(), firingTrials(), latenessTrials())
	for i := range all {
		all[i].Section = "timers"
	}
	return all
}

func operationTrials() []trial {
	startStop := func(r *harness.Round, l Library) error { return timeBeside(r, l, l.StartStop) }
	return []trial{{
		Workload: workload{
			Name: "start-stop/alone", About: "AfterFunc and Stop, with nothing else pending",
			Metrics: perOp,
		},
		Can: canStartStop, Run: startStop,
	}, {
		Workload: workload{
			Name: "start-stop/beside-1m", About: "AfterFunc and Stop, beside timers due in 100-160 s",
			Size: load.Million, QuickRounds: 1, Metrics: perOp,
		},
		Can: canStartStop, Run: startStop,
	}, {
		Workload: workload{
			Name: "channel/start-stop", About: "NewTimer and Stop",
			Metrics: perOp,
		},
		Can: func(l Library) bool { return l.ChannelStartStop != nil },
		Run: func(r *harness.Round, l Library) error { return timeBeside(r, l, l.ChannelStartStop) },
	}, {
		Workload: workload{
			Name: "channel/select", About: "goroutines pass messages on, each waiting in a select with a timer",
			Size: 10_000, Metrics: perOp,
		},
		Can: func(l Library) bool { return l.Relay != nil }, Run: relay,
	}}
}

func keyedTrials() []trial {
	return []trial{{
		Workload: workload{
			Name: "keyed-reset", About: "postpone a random key; package time needs a mutex and a map",
			Size: load.Million, QuickRounds: 1, Metrics: perOp,
		},
		Can: hasKeys, Run: keyedReset,
	}, {
		Workload: workload{
			Name: "keyed-churn", About: "delete a random key and set a new one",
			Size: load.Million, QuickRounds: 1, Metrics: perOp,
		},
		Can: hasKeys, Run: keyedChurn,
	}}
}

func memoryTrials() []trial {
	return []trial{{
		Workload: workload{
			Name: "memory", About: "heap for each pending timer, with its handle kept",
			Size: load.Million, Default: true, QuickRounds: 1, Metrics: metrics{bytesPerTimer},
		},
		Can: canFire, Run: memory,
	}}
}

func firingTrials() []trial {
	// go-zero is ahead of it in both bursts, whose rounds are long.
	slowerPeers := []string{"client-go"}
	return []trial{{
		Workload: workload{
			Name: "storm", About: "timers made in random order fire at a million a second",
			Size: load.Million, Default: true, QuickRounds: 1, Metrics: load.StormMetrics(),
		},
		Can: canFire, Run: storm,
	}, {
		Workload: workload{
			Name: "storm-cold", About: "storm, with closures and their data out of the cache; firing only",
			Size: load.Million, QuickRounds: 1, Metrics: load.StormMetrics(),
		},
		Can: isHeadToHead, Run: coldStorm,
	}, {
		Workload: workload{
			Name: "burst", About: "timers all due at one instant",
			Size: load.Million, QuickRounds: 1, Metrics: slices.Concat(metrics{untilLast, load.PeakGoroutines}, load.Faults),
		},
		Can: canFire, Run: burst, Except: slowerPeers,
	}, {
		Workload: workload{
			Name: "contended", About: "timers due at once each hold one shared mutex for 1 µs",
			Size: 200_000, Metrics: slices.Concat(metrics{untilLast, load.PeakGoroutines}, load.Faults),
		},
		Can: canFire, Run: contended, Except: slowerPeers,
	}}
}

func latenessTrials() []trial {
	return []trial{{
		Workload: workload{
			Name: "some-block/in-order", About: "200,000 fire each second, and 1 callback in 50 sleeps 50 ms",
			Size: load.SomeBlockSize, Metrics: load.SomeBlockMetrics(),
		},
		Can: isHeadToHead, Run: someBlock(true),
	}, {
		Workload: workload{
			Name: "some-block/random", About: "the same, with the timers made in random order",
			Size: load.SomeBlockSize, Metrics: load.SomeBlockMetrics(),
		},
		Can: isHeadToHead, Run: someBlock(false),
	}, {
		Workload: workload{
			Name: "short-sleep", About: "sleeps of 100 µs in an idle process",
			Size: 200, Default: true, QuickRounds: 1, Metrics: metrics{load.MedianLate, harness.Early},
		},
		Can: canSleep, Run: shortSleep,
	}, {
		Workload: workload{
			Name: "busy-owner", About: "1 ms timers, one for each other P, while their maker and callbacks spin",
			Size: 200, Metrics: metrics{load.MedianLate, avgLate, maxLate, harness.Early, heldUp},
		},
		Can: isHeadToHead, Run: busyOwner,
	}}
}
