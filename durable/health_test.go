package durable_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// failing is a store that fails the calls of one duty, as Health names it.
type failing struct {
	store.Backend
	duty atomic.Value
}

func (f *failing) NewClaimer() store.Claimer {
	claimer := f.Backend.NewClaimer()
	return claimFunc(func(ctx context.Context, want store.Want) (store.Claim, error) {
		if f.duty.Load() == "claim jobs" {
			return store.Claim{}, errBoom
		}
		return claimer.Claim(ctx, want)
	})
}

func (f *failing) Renew(ctx context.Context, leases []int64, lease time.Duration) ([]int64, error) {
	if f.duty.Load() == "renew leases" {
		return nil, errBoom
	}
	return f.Backend.Renew(ctx, leases, lease)
}

func (f *failing) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	if f.duty.Load() == "store outcomes" {
		return nil, errBoom
	}
	return f.Backend.Finish(ctx, outcomes)
}

func TestHealthNamesTheDutyThatFailsUntilItRecovers(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		backend := &failing{Backend: db.backend()}
		q := db.queueThrough(backend, durable.WithLease(time.Second), durable.WithMaxCrashes(1000), quiet)
		is(t, q.Health(), durable.ErrNotRunning)
		q.intercept("long")
		q.Handle("k", succeed)
		q.add(durable.Job{Kind: "long"})
		stop := q.start()
		for _, duty := range []string{"claim jobs", "store outcomes", "renew leases"} {
			eventually(t, "the queue is healthy", func() bool { return q.Health() == nil && q.LocalStats().Running == 1 })
			backend.duty.Store(duty)
			q.add(durable.Job{Kind: "k"})
			eventually(t, "it cannot "+duty, func() bool {
				err := q.Health()
				return errors.Is(err, errBoom) && strings.Contains(err.Error(), duty)
			})
			backend.duty.Store("")
		}
		eventually(t, "the queue is healthy", func() bool { return q.Health() == nil })
		check(t, stop())
		is(t, q.Health(), durable.ErrNotRunning)
	})
}

// pooled is a store that finds that it cannot watch.
type pooled struct {
	store.Backend
	told atomic.Bool
}

func (p *pooled) Watch(ctx context.Context, _ func(string)) error {
	if !p.told.Swap(true) {
		return fmt.Errorf("%w: a pooler", store.ErrCannotWatch)
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestQueuePollsAndSaysSoOnceIfItsStoreCannotWatch(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		var log lockedBuffer
		q := db.queueThrough(&pooled{Backend: db.backend()}, logTo(&log))
		q.Handle("k", succeed)
		for range 2 {
			stop := q.start()
			q.flush()
			q.await(db.queue().add(durable.Job{Kind: "k"}), durable.Done)
			runs := q.LocalStats().Done
			check(t, db.queue().Repeat(t.Context(), "r", "@every 10ms", keyed("")))
			eventually(t, "another process's repeat runs", func() bool { return q.LocalStats().Done > runs+1 })
			check(t, db.queue().Unrepeat(t.Context(), "r"))
			check(t, stop())
		}
		equal(t, "lines logged", strings.Count(log.String(), "\n"), 1)
		mentions(t, errors.New(log.String()), "a pooler")
	})
}
