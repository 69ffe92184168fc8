package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
	"github.com/tocklib/tock/tockweb"
)

// startTasks runs a group of webhooks under a limit for each customer, a work queue
// with a key that fails, and four series, of which one fails and one takes longer than
// its period.
func startTasks(ctx context.Context) []*tockweb.Source {
	g := sched.New(ctx, sched.WithWorkers(64), sched.WithErrorHandler(func(error) {}))
	byCustomer := sched.NewLimiter[string](g, sched.Limit{Running: 12})
	byCustomer.SetName("customers")
	byCustomer.SetLimit("umbrella", sched.Limit{Running: 3})
	arrivals(ctx, 240, func() {
		g.Go(about(2*time.Second), func(ctx context.Context) error {
			if oneIn(6) {
				return errors.New("503 Service Unavailable")
			}
			return pretend(ctx, 40*time.Millisecond)
		}, byCustomer.Key(anyOf(customers)), sched.Retry(2, time.Second, time.Minute))
	})

	domains := sched.NewWorkQueue(g, func(ctx context.Context, customer string) error {
		if customer == "globex" {
			return errors.New("lookup shop.globex.example: no such host")
		}
		return pretend(ctx, 100*time.Millisecond)
	}, sched.Name("verify-domains"))
	arrivals(ctx, 2, func() { domains.Add(anyOf(customers), time.Second) })

	repeat := func(name string, period, takes time.Duration, result error) {
		g.Repeat(sched.Every(period), func(ctx context.Context) error {
			return errors.Join(pretend(ctx, takes), result)
		}, sched.Name(name), sched.Immediately())
	}
	repeat("flush-metrics", 5*time.Second, 12*time.Millisecond, nil)
	repeat("refresh-rates", 10*time.Second, 300*time.Millisecond, errors.New("GET https://rates.example/v2/latest: 502 Bad Gateway"))
	repeat("reindex-search", 3*time.Second, 14*time.Second, nil)
	repeat("rotate-keys", time.Hour, 80*time.Millisecond, nil)
	return []*tockweb.Source{tockweb.Group(g, "webhooks")}
}

// startTimers runs the deadlines of requests, most of which are stopped, and sessions
// that expire. The sessions are late: their one worker does slow work on each expiry.
func startTimers(ctx context.Context) []*tockweb.Source {
	deadlines := tock.NewWheel()
	arrivals(ctx, 6000, func() {
		timer := deadlines.AfterFunc(about(3*time.Second), func() {})
		if oneIn(3) {
			timer.Stop()
		}
	})

	sessions := tock.NewTimeouts(func(int, string) {
		if oneIn(400) {
			_ = pretend(ctx, 300*time.Millisecond)
		}
	}, tock.WithWorkers(1))
	arrivals(ctx, 400, func() { sessions.Set(rand.Int(), anyOf(customers), about(4*time.Second)) })

	return []*tockweb.Source{tockweb.Wheel(deadlines, "deadlines"), tockweb.Timeouts(sessions, "sessions")}
}

// startComputing has four classes compete for one slot, in bursts.
func startComputing(ctx context.Context) []*tockweb.Source {
	cpu := fair.New(fair.WithSlots(1))
	classes := []*fair.Class{
		cpu.NewClass("checkout", 4), cpu.NewClass("search", 3), cpu.NewClass("thumbnails", 2), cpu.NewClass("analytics", 1),
	}
	arrivals(ctx, 4, func() {
		until := time.Now().Add(70 * time.Millisecond)
		for _, class := range classes {
			go func() { _ = class.Do(ctx, func(ctx context.Context) error { return compute(ctx, until) }) }()
		}
	})

	sources := []*tockweb.Source{tockweb.Scheduler(cpu, "cpu")}
	for _, class := range classes {
		sources = append(sources, tockweb.Class(class, "cpu"))
	}
	return sources
}

func compute(ctx context.Context, until time.Time) error {
	block := make([]byte, 16<<10)
	for time.Now().Before(until) {
		sum := sha256.Sum256(block)
		copy(block, sum[:])
		if err := fair.Yield(ctx); err != nil {
			return err
		}
	}
	return nil
}
