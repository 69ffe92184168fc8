package main

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/sched"
)

const (
	callsPerTenant = 100
	mostTokens     = 8 // a call costs from 1 to this many

	// limitSlack is how long a call may take from its start to its reading of the clock,
	// before it seems to crowd the calls after it.
	limitSlack = 50 * time.Millisecond
)

// The limits of admission. Each of the three holds calls back at some time.
var (
	tenantCalls  = sched.Limit{Every: 15 * time.Millisecond, Burst: 10}
	tenantTokens = sched.Limit{Every: 4 * time.Millisecond, Burst: 80}
	sharedCalls  = sched.Limit{Every: 3 * time.Microsecond, Burst: 10_000}
)

// overLimit counts the starts beyond one of those limits, by the calls' own readings
// of the clock.
var overLimit = harness.Metric{Name: "over a limit", Unit: harness.Count, Kind: harness.Fault}

func admissionWorkloads() []harness.Workload {
	return []harness.Workload{{
		Name: "admission", Section: "tasks", Size: load.Million, QuickRounds: 1,
		About:   "100 calls at a time for each tenant, under its rate, its tokens and a shared rate",
		Metrics: []harness.Metric{bytesPerWaiting, cpuPerTask, peakPerTask, untilDone, overLimit, harness.Lost},
		Contenders: []harness.Contender{
			{Name: harness.Tock, Run: admission(admitWithTock)},
			{Name: "x/time/rate", Run: admission(admitWithRate)},
		},
	}}
}

// A call records when it starts.
type call struct {
	tenant, tokens int
	start          atomic.Int64 // zero until then
}

func (c *call) make(context.Context) error {
	c.start.Store(int64(load.Now()))
	return nil
}

// An admitter arranges for each call to be made, and returns how to wait for them.
type admitter func(ctx context.Context, calls []call) (wait func() error)

// admission returns a round, which reads memory as paced does.
func admission(admit admitter) func(*harness.Round) error {
	return func(r *harness.Round) error {
		calls, random := make([]call, r.Size), load.Seeded()
		for i := range calls {
			calls[i].tenant, calls[i].tokens = i/callsPerTenant, 1+random.IntN(mostTokens)
		}
		waiting := func() (n int) {
			for i := range calls {
				if calls[i].start.Load() == 0 {
					n++
				}
			}
			return n
		}
		if err := measureWaiting(r, len(calls), func() func() error { return admit(r.Context(), calls) }, waiting); err != nil {
			return err
		}
		one, tokens := func(*call) int { return 1 }, func(c *call) int { return c.tokens }
		over := countOverLimit(calls, sharedCalls, one)
		for tenant := range slices.Chunk(calls, callsPerTenant) {
			over += countOverLimit(tenant, tenantCalls, one) + countOverLimit(tenant, tenantTokens, tokens)
		}
		r.Report(overLimit, float64(over))
		return nil
	}
}

// countOverLimit returns how many of the calls a limit would not have allowed when they started.
func countOverLimit(calls []call, limit sched.Limit, cost func(*call) int) (over int) {
	inOrder := make([]*call, len(calls))
	for i := range calls {
		inOrder[i] = &calls[i]
	}
	slices.SortFunc(inOrder, func(a, b *call) int { return cmp.Compare(a.start.Load(), b.start.Load()) })
	var fullAt time.Duration // when all that has been spent is earned back
	for _, c := range inOrder {
		start := time.Duration(c.start.Load())
		if next := max(fullAt, start) + time.Duration(cost(c))*limit.Every; next-start > time.Duration(limit.Burst)*limit.Every+limitSlack {
			over++
		} else {
			fullAt = next
		}
	}
	return over
}

func admitWithTock(ctx context.Context, calls []call) (wait func() error) {
	g := sched.New(ctx)
	tenants, tokens := sched.NewLimiter[int](g, tenantCalls), sched.NewLimiter[int](g, tenantTokens)
	shared := sched.NewLimiter[int](g, sharedCalls)
	for i := range calls {
		c := &calls[i]
		g.Go(0, c.make, tenants.Key(c.tenant), tokens.Cost(c.tenant, c.tokens), shared.Key(0))
	}
	return g.Wait
}

// admitWithRate gives each call a goroutine, which waits for the three limiters in turn,
// the shared one last. Only the producer uses the map, so it has no lock.
func admitWithRate(ctx context.Context, calls []call) (wait func() error) {
	type limiters struct{ calls, tokens *rate.Limiter }
	newLimiter := func(l sched.Limit) *rate.Limiter { return rate.NewLimiter(rate.Every(l.Every), l.Burst) }
	tenants, shared := map[int]*limiters{}, newLimiter(sharedCalls)
	var running sync.WaitGroup
	for i := range calls {
		c := &calls[i]
		tenant := tenants[c.tenant]
		if tenant == nil {
			tenant = &limiters{newLimiter(tenantCalls), newLimiter(tenantTokens)}
			tenants[c.tenant] = tenant
		}
		running.Add(1)
		go func() {
			defer running.Done()
			must(tenant.calls.Wait(ctx))
			must(tenant.tokens.WaitN(ctx, c.tokens))
			must(shared.Wait(ctx))
			must(c.make(ctx))
		}()
	}
	return func() error {
		running.Wait()
		return nil
	}
}
