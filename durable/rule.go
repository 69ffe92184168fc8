package durable

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// SetLimit bounds the jobs of a kind over all workers: how many run at once, and
// how often one starts. Retries count too. The limit is stored until the next
// SetLimit, and the zero Limit removes it. Setting a limit earns no starts, so every
// process may set the same one as it starts.
//
// With the scope [EachTenant] the limit is for each of the kind's tenants apart. With
// [OfTenant] it is for that tenant, in place of the one for each. The kind's own limit
// holds as well.
//
// Jobs that are running are left to finish. Those of a worker that has died keep
// their places until its lease runs out.
func (q *Queue) SetLimit(ctx context.Context, kind string, limit sched.Limit, scope ...Scope) error {
	checked, limitErr := store.CheckLimit(store.Limit(limit))
	whom, scopeErr := store.CheckScope(scope)
	return q.changeRule(ctx, "limit", kind, store.Change{Op: store.SetLimit, Scope: whom, Limit: checked}, cmp.Or(limitErr, scopeErr))
}

// Pause keeps every worker from starting jobs of a kind, or of one tenant of it, until
// [Queue.Resume]. Once it has returned, no job is claimed that is not already shown as
// running. More may be enqueued, by repeats too. The pause is stored, and the kind need
// not have any jobs yet.
func (q *Queue) Pause(ctx context.Context, kind string, scope ...Scope) error {
	whom, err := tenantScope(scope)
	return q.changeRule(ctx, "pause", kind, store.Change{Op: store.Pause, Scope: whom}, err)
}

// Hold is a [Queue.Pause] that ends by itself after d, as an answer with Retry-After asks
// for. It never shortens a hold, and does nothing unless d is positive.
func (q *Queue) Hold(ctx context.Context, kind string, d time.Duration, scope ...Scope) error {
	whom, err := tenantScope(scope)
	if d <= 0 && err == nil && store.CheckName("kind", kind) == nil {
		return nil
	}
	return q.changeRule(ctx, "hold", kind, store.Change{Op: store.Hold, Scope: whom, For: store.RoundDuration(d)}, err)
}

// Resume ends the pause and the hold that have the same kind and scope, if there are
// any. So resuming a kind leaves its paused tenants paused.
func (q *Queue) Resume(ctx context.Context, kind string, scope ...Scope) error {
	whom, err := tenantScope(scope)
	return q.changeRule(ctx, "resume", kind, store.Change{Op: store.Resume, Scope: whom}, err)
}

// SetOrdered sets whether each tenant's jobs of a kind run one at a time, in the order
// in which they were first due, and then by ID. A job that waits for a retry, or has
// snoozed, keeps its place and holds up those behind it. One that is dead or canceled lets
// the next go. A job that is After a batch has no place until that has ended.
//
// Jobs without a tenant count as one more tenant. The setting is stored.
func (q *Queue) SetOrdered(ctx context.Context, kind string, ordered bool) error {
	return q.changeRule(ctx, "set the order of", kind, store.Change{Op: store.SetOrdered, Ordered: ordered}, nil)
}

// changeRule stores a change, unless the kind is invalid or there is an argErr.
func (q *Queue) changeRule(ctx context.Context, verb, kind string, change store.Change, argErr error) error {
	err := cmp.Or(store.CheckName("kind", kind), argErr)
	if err == nil {
		err = q.db.ChangeRule(ctx, kind, change)
		q.listeners.Wake(kind)
	}
	return wrap(fmt.Sprintf("%s kind %.100q", verb, kind), err)
}
