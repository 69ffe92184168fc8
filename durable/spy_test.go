package durable_test

// These are for the tests that look between a queue and its store.

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A claimFunc is a [store.Claimer].
type claimFunc func(context.Context, store.Want) (store.Claim, error)

func (f claimFunc) Claim(ctx context.Context, want store.Want) (store.Claim, error) {
	return f(ctx, want)
}

// wantOf asks for jobs of some kinds, with no bound but their number.
func wantOf(limit int, kinds ...string) store.Want {
	return store.Want{
		Kinds: slices.Sorted(slices.Values(kinds)), Limit: limit, Bytes: math.MaxInt32, Lease: time.Hour, Worker: "test",
		SuspectAt: math.MaxInt32, BarredAt: math.MaxInt32,
	}
}

// claim returns the first claim that has jobs or says that there are no more.
func claim(t *testing.T, claimer store.Claimer, want store.Want) store.Claim {
	t.Helper()
	for {
		c, err := claimer.Claim(t.Context(), want)
		check(t, err)
		if len(c.Jobs) > 0 || !c.More {
			return c
		}
	}
}

// A spy counts the calls to a store as they begin.
type spy struct {
	store.Backend
	claims, finishes, fires, abortChecks atomic.Int64
	largestClaim                         atomic.Int64 // in bytes of payload
}

func (s *spy) NewClaimer() store.Claimer {
	claimer := s.Backend.NewClaimer()
	return claimFunc(func(ctx context.Context, want store.Want) (store.Claim, error) {
		s.claims.Add(1)
		c, err := claimer.Claim(ctx, want)
		size := 0
		for _, job := range c.Jobs {
			size += len(job.Payload)
		}
		s.largestClaim.Store(max(s.largestClaim.Load(), int64(size)))
		return c, err
	})
}

func (s *spy) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	s.finishes.Add(1)
	return s.Backend.Finish(ctx, outcomes)
}

func (s *spy) Fire(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	s.fires.Add(1)
	return s.Backend.Fire(ctx, firings)
}

func (s *spy) Aborted(ctx context.Context) ([]int64, error) {
	s.abortChecks.Add(1)
	return s.Backend.Aborted(ctx)
}

// awaitMore waits for a spy to count n more calls.
func awaitMore(t *testing.T, calls *atomic.Int64, n int64) {
	t.Helper()
	goal := calls.Load() + n
	eventually(t, "the store is called again", func() bool { return calls.Load() >= goal })
}

// listen returns the kinds that a store's Watch reports.
func listen(t *testing.T, backend store.Backend) <-chan string {
	kinds := make(chan string, 1000)
	var watching sync.WaitGroup
	watching.Go(func() { _ = backend.Watch(t.Context(), func(kind string) { kinds <- kind }) })
	t.Cleanup(watching.Wait)
	return kinds
}
