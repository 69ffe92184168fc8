package main

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tocklib/tock"
)

var customers = []string{"acme", "globex", "initech", "umbrella"}

// arrivals calls f about perSecond times a second until ctx ends. The rate swells and
// ebbs, each stream in its own rhythm, so that the charts have something to show.
func arrivals(ctx context.Context, perSecond float64, f func()) {
	const step = 50 * time.Millisecond
	period, phase := 20+25*rand.Float64(), 2*math.Pi*rand.Float64()
	go func() {
		start, owed := time.Now(), 0.0
		for tock.SleepContext(ctx, step) == nil {
			angle := phase + 2*math.Pi*time.Since(start).Seconds()/period
			owed += perSecond * step.Seconds() * (1 + 0.35*math.Sin(angle) + 0.15*math.Sin(2.7*angle)) * (0.5 + rand.Float64())
			for ; owed >= 1; owed-- {
				f()
			}
		}
	}()
}

// about returns a duration within half of d from it.
func about(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// pretend stands for work that takes about d.
func pretend(ctx context.Context, d time.Duration) error { return tock.SleepContext(ctx, about(d)) }

func oneIn(n int) bool { return rand.N(n) == 0 }

func anyOf(names []string) string { return names[rand.N(len(names))] }
