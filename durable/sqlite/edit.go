package sqlite

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// An edit is a transaction that changes jobs.
//
// Other tables follow from the jobs: the lines of tenants, the heads of kinds, and the
// counts. Code that changes a job only notes here what it did, and settle then makes one
// write for each kind, tenant or batch, however many of its jobs were changed.
type edit struct {
	*session
	now time.Time

	eligible map[owner]plan.Position  // the earliest job of each tenant that has become so
	heads    map[string]plan.Position // see noteHead
	madeWay  map[owner]bool           // tenants of which a job has stopped running or waiting
	counts   map[tally]int            // finished jobs to add
	members  map[batchID]*members     // to add; each batch may have closed

	wake       map[string]bool // kinds to tell this process's queues of
	unreleased bool            // tock_closed has rows
}

// An owner is a tenant of a kind.
type owner struct{ kind, tenant string }

// A tally is the key of a row in tock_counts.
type tally struct{ kind, state, tenant string }

func newEdit(s *session) *edit {
	return &edit{
		session: s, now: now(), eligible: make(map[owner]plan.Position), madeWay: make(map[owner]bool),
		counts: make(map[tally]int), members: make(map[batchID]*members), heads: make(map[string]plan.Position), wake: make(map[string]bool),
	}
}

// edit runs f in a transaction. After the commit it releases the jobs that were too
// many for that transaction.
func (b *backend) edit(ctx context.Context, p priority, f func(*edit) error) error {
	unreleased, err := b.editOnce(ctx, p, f)
	for unreleased {
		// The call has succeeded, and Sweep finishes this if it fails.
		unreleased, _ = b.editOnce(ctx, p, func(e *edit) error { return errorOf(e.releaseClosed()) })
	}
	return err
}

func (b *backend) editOnce(ctx context.Context, p priority, f func(*edit) error) (unreleased bool, err error) {
	var e *edit
	err = b.writer.write(ctx, p, func(s *session) error {
		e = newEdit(s)
		return e.do(f)
	})
	if err != nil {
		return false, err
	}
	for kind := range e.wake {
		b.config.Listeners.Wake(kind)
	}
	return e.unreleased, nil
}

func errorOf[T any](_ T, err error) error { return err }

// do calls f, and then settles what it has noted.
func (e *edit) do(f func(*edit) error) error {
	if err := f(e); err != nil {
		return err
	}
	// In this order, as a batch that closes makes jobs eligible.
	for _, settle := range []func() error{e.settleBatches, e.settleCounts, e.settleMadeWay, e.settleLines} {
		if err := settle(); err != nil {
			return err
		}
	}
	return nil
}

// noteWaiting notes that a job waits from now on, and what blocks it.
func (e *edit) noteWaiting(o owner, at plan.Position, blocked int) {
	if blocked != 0 {
		e.noteHead(o.kind, plan.Position{})
	} else if first, ok := e.eligible[o]; !ok || at.Compare(first) < 0 {
		e.eligible[o] = at
		e.noteHead(o.kind, at)
	}
}

// noteHead notes that a kind must have a row, as every kind with a job or a rule does. Its
// head must be no later than the position, unless that is zero.
func (e *edit) noteHead(kind string, at plan.Position) {
	if head := e.heads[kind]; head.Due.IsZero() || !at.Due.IsZero() && at.Compare(head) < 0 {
		e.heads[kind] = at
	}
}

// noteCount notes that a state has n more of a tenant's jobs, which may be in a batch.
func (e *edit) noteCount(o owner, batch, state string, n int) {
	switch state {
	case store.Dead:
		e.counts[tally{o.kind, state, o.tenant}] += n
	case store.Done, store.Canceled:
		e.counts[tally{o.kind, state, ""}] += n
	}
	if batch != "" {
		e.noteBatch(batchID{batch, o.tenant}).add(state, n)
	}
}

// noteEnd notes that a waiting or running job has finished.
func (e *edit) noteEnd(o owner, batch, state string) {
	e.noteCount(o, batch, store.Waiting, -1)
	e.noteCount(o, batch, state, 1)
	e.madeWay[o] = true
}

func (e *edit) settleCounts() error {
	const add = `
		INSERT OR FAIL INTO tock_counts SELECT value->>0, value->>1, value->>2, value->>3 FROM jsonb_each(:rows) WHERE TRUE
		ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs`
	var counts rows
	for t, n := range e.counts {
		counts.add(t.kind, t.state, t.tenant, n)
	}
	return e.execRows(add, counts, e.now)
}

// settleMadeWay puts back in line the tenants that were at their limits. In an ordered
// kind any job that makes way may give its tenant another head.
func (e *edit) settleMadeWay() error {
	const (
		anyBounded = `
			SELECT EXISTS (SELECT 1 FROM tock_kinds INDEXED BY tock_kinds_ordered WHERE ordered)
				OR EXISTS (SELECT 1 FROM tock_tenants INDEXED BY tock_tenants_at_limit WHERE at_limit)`
		bounded = `
			SELECT kind, ordered FROM json_each(:kinds) CROSS JOIN tock_kinds k ON k.kind = value
			WHERE ordered OR EXISTS (SELECT 1 FROM tock_tenants INDEXED BY tock_tenants_at_limit WHERE kind = k.kind AND at_limit)`
		rejoin = `
			UPDATE OR FAIL tock_tenants AS t SET at_limit = 0, freed_at = iif(:ordered, :now, freed_at), due_at = (
				SELECT min(due_at) FROM tock_jobs INDEXED BY tock_jobs_queued
				WHERE state = 'waiting' AND kind = t.kind AND blocked = 0 AND tenant = t.tenant)
			WHERE kind = +:kind AND tenant IN (SELECT value FROM json_each(:tenants)) AND (:ordered OR +at_limit)
			RETURNING due_at`
	)
	if len(e.madeWay) == 0 {
		return nil
	}
	var isAnyBounded bool
	if err := e.get(anyBounded, nil, &isAnyBounded); err != nil || !isAnyBounded {
		return err
	}
	tenants := make(map[string][]string)
	for o := range e.madeWay {
		tenants[o.kind] = append(tenants[o.kind], o.tenant)
	}
	kinds, err := collect(e.session, bounded, args{"kinds": slices.Collect(maps.Keys(tenants))},
		func(k *store.Kind) []any { return []any{&k.Name, &k.Ordered} })
	for i := 0; err == nil && i < len(kinds); i++ {
		var (
			k  = &kinds[i]
			at plan.Position
		)
		err = e.each(rejoin, args{"kind": k.Name, "tenants": tenants[k.Name], "ordered": k.Ordered, "now": e.now}, column(&at.Due), func() bool {
			e.noteHead(k.Name, at)
			return true
		})
	}
	return err
}

// settleLines tells the lines of the jobs that have become eligible. A tenant that had
// no due job goes to the back.
func (e *edit) settleLines() (err error) {
	const (
		join = `
			INSERT OR FAIL INTO tock_tenants (kind, tenant, due_at, turn_at)
			SELECT value->>0, value->>1, value->>2, :now FROM jsonb_each(:rows) WHERE TRUE
			ON CONFLICT DO UPDATE SET due_at = excluded.due_at, turn_at = iif(due_at <= :now, turn_at, :now)
			WHERE due_at IS NULL OR excluded.due_at < due_at`
		moveHeads = `
			INSERT OR FAIL INTO tock_kinds (kind, head_due_at, head_id)
			SELECT value->>0, value->>1, value->>2 FROM jsonb_each(:rows) WHERE TRUE
			ON CONFLICT DO UPDATE SET head_due_at = excluded.head_due_at, head_id = excluded.head_id
			WHERE excluded.head_due_at IS NOT NULL
				AND (head_due_at IS NULL OR (excluded.head_due_at, excluded.head_id) < (head_due_at, head_id))`
		noteTurns = `
			UPDATE OR FAIL tock_kinds SET turn_at = max(turn_at, :now) WHERE kind IN (SELECT value->>0 FROM jsonb_each(:rows))`
	)
	var (
		places, heads rows
		joined        int
	)
	for o, at := range e.eligible {
		places.add(o.kind, o.tenant, at.Due)
	}
	for kind, at := range e.heads {
		heads.add(kind, at.Due, at.ID)
	}
	if len(places) > 0 {
		joined, err = e.change(join, args{"rows": places, "now": e.now})
	}
	if err = cmp.Or(err, e.execRows(moveHeads, heads, e.now)); err != nil || joined == 0 {
		return err
	}
	return e.execRows(noteTurns, heads, e.now)
}
