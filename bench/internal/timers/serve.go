package timers

import (
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// The serve workloads keep a population of timers in flight, as a server does,
// and time one kind of step on it. Each population is a row of a grid, and each
// step a column.

// A serveRow is a population, and the order in which its timers are picked.
type serveRow struct {
	name   string
	size   int
	inTurn bool // or else at random
}

var (
	smallRandom  = serveRow{"1k-random", 1 << 10, false}
	mediumInTurn = serveRow{"128k-in-turn", 1 << 17, true}
	mediumRandom = serveRow{"128k-random", 1 << 17, false}
	largeRandom  = serveRow{"1m-random", load.Million, false}
)

// A serveStep is what is done to each timer that is picked.
type serveStep struct {
	name string
	of   func(Population) func([]Op)
	// halfStopped is set for a step under which half of the timers come to be
	// stopped. The round then begins in that state.
	halfStopped bool
}

var serveSteps = []serveStep{
	{"stop-new", func(p Population) func([]Op) { return p.Replace }, false},
	{"stop-reset", func(p Population) func([]Op) { return p.StopReset }, false},
	{"stop-or-reset", func(p Population) func([]Op) { return p.Toggle }, true},
	{"reset", func(p Population) func([]Op) { return p.Reset }, false},
}

// A serveGrid is every step on some populations, under one set of conditions.
type serveGrid struct {
	name, about string
	rows        []serveRow
	drive       func(r *harness.Round, s server)
	mixedDelays bool
	isDefault   bool
}

func serveTrials() []trial {
	allRows := []serveRow{smallRandom, mediumInTurn, mediumRandom, largeRandom}
	grids := []serveGrid{{
		name: "serve", about: "one step on one of many 30 s timers in flight",
		rows: allRows, drive: driveOneP, isDefault: true,
	}, {
		name: "serve-parallel", about: "serve on every P, each timer passed from one P to the next",
		rows: allRows, drive: driveAcrossPs,
	}, {
		name: "serve-delays", about: "serve with random delays from 10 ms to 10 min",
		rows: []serveRow{smallRandom, mediumRandom}, drive: driveOneP, mixedDelays: true,
	}}

	var all []trial
	for _, g := range grids {
		for _, row := range g.rows {
			for _, step := range serveSteps {
				all = append(all, g.trial(row, step))
			}
		}
	}
	return all
}

func (g serveGrid) trial(row serveRow, step serveStep) trial {
	return trial{
		Workload: workload{
			Name: g.name + "/" + row.name + "/" + step.name, About: g.about, Cell: true,
			Size: row.size, Default: g.isDefault, QuickRounds: 1, Metrics: perOp,
		},
		Can: func(l Library) bool { return l.Population != nil },
		Run: func(r *harness.Round, l Library) error {
			p := l.Population(r.Size)
			s := server{step: step.of(p), inTurn: row.inTurn}
			delays := slices.Repeat([]time.Duration{RequestTimeout}, r.Size)
			if g.mixedDelays {
				s.delays, delays = mixedDelays(1024), mixedDelays(r.Size)
			}
			fill(delays, p.Start)
			if step.halfStopped {
				stopHalf(p, r.Size)
			}
			g.drive(r, s)
			return nil
		},
	}
}

// mixedDelays returns n delays from 10 ms to 10 min, as many in each order of
// magnitude as in any other.
func mixedDelays(n int) []time.Duration {
	const shortest, longest = float64(10 * time.Millisecond), float64(10 * time.Minute)
	random := load.Seeded()
	delays := make([]time.Duration, n)
	for i := range delays {
		delays[i] = time.Duration(shortest * math.Pow(longest/shortest, random.Float64()))
	}
	return delays
}

// stopHalf stops a random half of n armed timers.
func stopHalf(p Population, n int) {
	random := load.Seeded()
	for i := range n {
		if random.IntN(2) == 0 {
			p.Toggle([]Op{{Timer: i}})
		}
	}
}
