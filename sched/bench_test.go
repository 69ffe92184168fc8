package sched_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

// BenchmarkTask shows what each kind of task costs from the call until it has run.
// The comparisons with other libraries are in the command bench.
func BenchmarkTask(b *testing.B) {
	retry, timeout := sched.Retry(3, sec, sec), sched.Timeout(time.Minute)
	askDone := func(ctx context.Context) error { ctx.Done(); return nil }
	for _, kind := range []struct {
		name string
		add  func(*sched.Group)
	}{
		{"Delay", func(g *sched.Group) { g.Delay(0, nop) }},
		{"Go", func(g *sched.Group) { g.Go(0, succeed) }},
		{"Done", func(g *sched.Group) { g.Go(0, askDone) }},
		{"Retry", func(g *sched.Group) { g.Go(0, succeed, retry) }},
		{"Timeout", func(g *sched.Group) { g.Go(0, succeed, timeout) }},
		{"Cancel", func(g *sched.Group) { g.Go(time.Hour, succeed).Cancel() }},
	} {
		b.Run(kind.name, func(b *testing.B) {
			b.ReportAllocs()
			g := sched.New(b.Context())
			for i := 1; b.Loop(); i++ {
				kind.add(g)
				if i%1000 == 0 {
					_ = g.Wait() // checked below
				}
			}
			if err := g.Wait(); err != nil {
				b.Fatal(err)
			}
		})
	}
}

// BenchmarkCoalesce adds a task to one of 10,000 keys. With a delay, the key has a
// task pending; without, the task runs.
func BenchmarkCoalesce(b *testing.B) {
	for _, delay := range []time.Duration{time.Hour, 0} {
		b.Run(delay.String(), func(b *testing.B) {
			b.ReportAllocs()
			g := sched.New(b.Context())
			defer g.Stop()
			l := sched.NewLimiter[int](g, sched.Limit{Running: 1})
			for i := 1; b.Loop(); i++ {
				g.Go(delay, succeed, l.Coalesce(i%10_000))
				if delay == 0 && i%1000 == 0 {
					_ = g.Wait() // no task fails
				}
			}
		})
	}
}

// BenchmarkWorkQueue adds 10,000 keys at random, as fast as the queue takes them.
func BenchmarkWorkQueue(b *testing.B) {
	keys := make([]string, 10_000)
	for i := range keys {
		keys[i] = fmt.Sprint("namespace/pod-", i)
	}
	for _, delay := range []time.Duration{10 * time.Millisecond, 0} {
		b.Run(delay.String(), func(b *testing.B) {
			b.ReportAllocs()
			g := sched.New(b.Context(), sched.WithWorkers(8))
			defer g.Stop()
			q := sched.NewWorkQueue(g, func(context.Context, string) error { return nil })
			for b.Loop() {
				q.Add(keys[rand.IntN(len(keys))], delay)
			}
			b.ReportMetric(float64(g.Stats().Done)/float64(b.N), "runs/op")
		})
	}
}
