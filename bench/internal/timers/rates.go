package timers

import (
	"fmt"
	"slices"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// The rates workloads are the ordinary day: so many waiters, each of which waits again
// as soon as it has fired, that together they fire at a given rate.

// A Way is one way to wait. It starts the waiters, and has them go on until the process ends.
type Way func(waiters []Waiter)

const tickPeriod = 20 * time.Millisecond

var ways = []struct {
	name, about string
	least, most time.Duration
	rates       []int
}{
	{"timers", "timers of 10-30 ms that set themselves again", 10 * time.Millisecond, 30 * time.Millisecond,
		[]int{100, 1000, 5000, 50_000, 500_000, load.Million}},
	{"tasks", "tasks of 10-30 ms that each delay the next", 10 * time.Millisecond, 30 * time.Millisecond, usualRates},
	{"keys", "keys of 10-30 ms that are set again as they expire", 10 * time.Millisecond, 30 * time.Millisecond, usualRates},
	{"sleeps", "goroutines that sleep 2-10 ms", 2 * time.Millisecond, 10 * time.Millisecond, usualRates},
	{"tickers", "goroutines that read a 20 ms ticker", tickPeriod, tickPeriod, usualRates},
}

var usualRates = []int{5000, 50_000, 500_000}

var firingMetrics = metrics{load.CPUPerFiring, load.P99Late, harness.Early}

func rateTrials() (all []trial) {
	for _, way := range ways {
		for _, rate := range way.rates {
			all = append(all, trial{
				Workload: workload{
					Name: fmt.Sprint("rates/", way.name, "/", rate), About: way.about, Cell: true, Size: rate,
					Default: way.name == "timers" && slices.Contains(usualRates, rate), Metrics: firingMetrics,
				},
				Can: func(l Library) bool { return l.Ways[way.name] != nil },
				Run: func(r *harness.Round, l Library) error {
					n := time.Duration(r.Size) * (way.least + way.most) / 2 / time.Second
					waiters := newWaiters(max(int(n), 1), way.least, way.most)
					l.Ways[way.name](waiters)
					return measureFirings(r, waiters)
				},
			})
		}
	}
	return all
}
