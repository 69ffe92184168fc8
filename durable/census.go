package durable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// StoreStats counts stored jobs, by [State].
type StoreStats struct {
	Waiting, Running, Done, Dead, Canceled int

	// Due counts the waiting jobs whose time has come, but for those that wait for a batch.
	Due int
	// Lag is the longest that a job has been waiting for nothing but a worker, or a place
	// under a limit. It leaves out the time before the job was stored, and the time for
	// which it was paused or held, or waited for its key, a batch or its place in an order.
	Lag time.Duration
	// Retrying counts the waiting jobs that have failed an attempt.
	Retrying int
}

func (s *StoreStats) add(c store.Census) {
	s.Waiting += c.Waiting
	s.Running += c.Running
	s.Done += c.Done
	s.Dead += c.Dead
	s.Canceled += c.Canceled
	s.Due += c.Due
	s.Retrying += c.Retrying
	s.Lag = max(s.Lag, age(c.Ready, c.Now))
}

// age returns how long before now t was. It is zero if t is zero or later.
func age(t, now time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return max(now.Sub(t), 0)
}

// heldUntil returns the end of a rule's hold, or zero if that has passed.
func heldUntil(r store.Rule, now time.Time) time.Time {
	if r.Held.After(now) {
		return r.Held
	}
	return time.Time{}
}

// KindInfo is what a store holds of one kind of job, for all workers together.
type KindInfo struct {
	Kind string

	// These are as in [StoreStats].
	Waiting, Running, Done, Dead, Canceled, Retrying, Due int
	Lag                                                   time.Duration

	LongestRunning   time.Duration // how long ago the earliest running job started
	LongestRunningID int64         // that job

	Paused    bool
	Limit     sched.Limit
	HeldUntil time.Time // zero unless it is held
	Ordered   bool

	TenantLimit                sched.Limit // the one for [EachTenant]
	PausedTenants, HeldTenants int
}

// Kinds returns each kind that has a job or a rule, by name. Like [Queue.Stats], it takes
// time in proportion to the number of jobs.
func (q *Queue) Kinds(ctx context.Context) ([]KindInfo, error) {
	stored, err := q.db.Kinds(ctx)
	if err != nil {
		return nil, wrap("list kinds", err)
	}
	kinds := make([]KindInfo, len(stored))
	for i, k := range stored {
		kinds[i] = KindInfo{
			Kind: k.Name, Waiting: k.Waiting, Running: k.Running, Done: k.Done, Dead: k.Dead, Canceled: k.Canceled,
			Retrying: k.Retrying, Due: k.Due, Lag: age(k.Ready, k.Now),
			LongestRunning: age(k.FirstStarted, k.Now), LongestRunningID: k.FirstStartedID,
			Paused: k.Paused, Limit: sched.Limit(k.Limit), HeldUntil: heldUntil(k.Rule, k.Now), Ordered: k.Ordered,
			TenantLimit: sched.Limit(k.Each), PausedTenants: k.PausedTenants, HeldTenants: k.HeldTenants,
		}
	}
	slices.SortFunc(kinds, func(a, b KindInfo) int { return cmp.Compare(a.Kind, b.Kind) })
	return kinds, nil
}

// TenantInfo is what a store holds of one tenant of one kind.
type TenantInfo struct {
	Kind, Tenant string

	// These are as in [StoreStats].
	Waiting, Running, Dead, Retrying, Due int
	Lag                                   time.Duration

	// These are the tenant's own rules. Those of its kind are in [KindInfo].
	Paused    bool
	HeldUntil time.Time // zero unless it is held
	Limit     sched.Limit
}

// Tenants returns the tenants that have a waiting, running or dead job of a kind, or a
// rule of their own, by kind and name. The empty kind means every kind, and the scope
// [OfTenant] selects one tenant. It takes time in proportion to the jobs that it counts.
func (q *Queue) Tenants(ctx context.Context, kind string, scope ...Scope) ([]TenantInfo, error) {
	whom, err := tenantScope(scope)
	if err = cmp.Or(store.CheckLabel("kind", kind), err); err != nil {
		return nil, wrap("list tenants", err)
	}
	stored, err := q.db.Tenants(ctx, kind, whom)
	if err != nil {
		return nil, wrap("list tenants", err)
	}
	tenants := make([]TenantInfo, len(stored))
	for i, t := range stored {
		tenants[i] = TenantInfo{
			Kind: t.Kind, Tenant: t.Name, Waiting: t.Waiting, Running: t.Running, Dead: t.Dead, Retrying: t.Retrying, Due: t.Due,
			Lag: age(t.Ready, t.Now), Paused: t.Paused, HeldUntil: heldUntil(t.Rule, t.Now), Limit: sched.Limit(t.Limit),
		}
	}
	slices.SortFunc(tenants, func(a, b TenantInfo) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Tenant, b.Tenant)) })
	return tenants, nil
}

// Batch counts the members of a batch. All counts are zero if it has none. No member is
// pruned until the batch and the jobs that are After it have ended.
//
// With the scope [OfTenant] it is that tenant's batch. With no scope it fails with
// [ErrAmbiguous] if several tenants have a batch of that name.
func (q *Queue) Batch(ctx context.Context, name string, scope ...Scope) (stats StoreStats, err error) {
	var stored []store.Batch
	whom, err := tenantScope(scope)
	if err = cmp.Or(store.CheckName("batch", name), err); err == nil {
		stored, err = q.db.Batches(ctx, name, whom)
	}
	switch {
	case len(stored) > 1:
		err = ErrAmbiguous
	case len(stored) == 1:
		stats.add(stored[0].Census)
	}
	return stats, wrap(fmt.Sprintf("count batch %.100q", name), err)
}

// BatchInfo counts the members of one batch.
type BatchInfo struct {
	Name, Tenant string
	StoreStats
}

// Batches returns the batches that have a waiting or running member, by name and tenant.
// It takes time in proportion to their members.
func (q *Queue) Batches(ctx context.Context) ([]BatchInfo, error) {
	stored, err := q.db.Batches(ctx, "", store.Scope{})
	if err != nil {
		return nil, wrap("list batches", err)
	}
	batches := make([]BatchInfo, len(stored))
	for i, b := range stored {
		batches[i] = BatchInfo{Name: b.Name, Tenant: b.Tenant}
		batches[i].add(b.Census)
	}
	slices.SortFunc(batches, func(a, b BatchInfo) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Tenant, b.Tenant)) })
	return batches, nil
}
