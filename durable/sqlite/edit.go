package sqlite

import (
	"context"
	"errors"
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

	eligible map[owner]plan.Position // the earliest job of each tenant that has become so
	blocked  map[string]bool         // kinds that have got a job that is not eligible
	madeWay  map[owner]bool          // tenants of which a job has stopped running or waiting
	counts   map[tally]int           // finished jobs to add
	members  map[batchID]*members    // to add; each batch may have closed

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
		counts: make(map[tally]int), members: make(map[batchID]*members), blocked: make(map[string]bool), wake: make(map[string]bool),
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
	for _, settle := range []func() error{e.settleBatches, e.settleCounts, e.settleMadeWay, e.settleEligible, e.settleBlocked} {
		if err := settle(); err != nil {
			return err
		}
	}
	return nil
}

// noteWaiting notes that a job waits from now on, and what blocks it.
func (e *edit) noteWaiting(o owner, at plan.Position, blocked int) {
	if blocked != 0 {
		e.blocked[o.kind] = true
	} else if first, ok := e.eligible[o]; !ok || at.Compare(first) < 0 {
		e.eligible[o] = at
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
		INSERT INTO tock_counts VALUES (:kind, :state, :tenant, :jobs)
		ON CONFLICT DO UPDATE SET jobs = jobs + :jobs`
	for t, n := range e.counts {
		if err := e.exec(add, args{"kind": t.kind, "state": t.state, "tenant": t.tenant, "jobs": n}); err != nil {
			return err
		}
	}
	return nil
}

// settleMadeWay puts back in line the tenants that were at their limits. In an ordered
// kind any job that makes way may give its tenant another head.
func (e *edit) settleMadeWay() error {
	const (
		bounds = `
			SELECT ordered, EXISTS (SELECT 1 FROM tock_tenants INDEXED BY tock_tenants_at_limit WHERE kind = k.kind AND at_limit)
			FROM tock_kinds k WHERE kind = +:kind`
		rejoin = `
			UPDATE tock_tenants AS t SET at_limit = 0, freed_at = iif(:ordered, :now, freed_at), due_at = (
				SELECT min(due_at) FROM tock_jobs INDEXED BY tock_jobs_queued
				WHERE state = 'waiting' AND kind = t.kind AND blocked = 0 AND tenant = t.tenant)
			WHERE kind = +:kind AND tenant IN (SELECT value FROM json_each(:tenants)) AND (:ordered OR at_limit)
			RETURNING due_at`
	)
	byKind := make(map[string][]string)
	for o := range e.madeWay {
		byKind[o.kind] = append(byKind[o.kind], o.tenant)
	}
	for kind, tenants := range byKind {
		var (
			ordered, atLimit bool
			due, first       time.Time
		)
		_, err := e.find(bounds, args{"kind": kind}, &ordered, &atLimit)
		if ordered || atLimit {
			err = e.each(rejoin, args{"kind": kind, "tenants": tenants, "ordered": ordered, "now": e.now}, column(&due), func() bool {
				first = earliest(first, due)
				return true
			})
		}
		if !first.IsZero() {
			err = errors.Join(err, e.moveHeadBack(kind, plan.Position{Due: first}, false))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settleEligible tells the lines of the jobs that have become eligible. A tenant that had
// no due job goes to the back.
func (e *edit) settleEligible() error {
	const join = `
		INSERT INTO tock_tenants (kind, tenant, due_at, turn_at) VALUES (:kind, :tenant, :due, :now)
		ON CONFLICT DO UPDATE SET due_at = :due, turn_at = iif(due_at <= :now, turn_at, :now)
		WHERE due_at IS NULL OR :due < due_at`
	heads, joined := make(map[string]plan.Position), make(map[string]bool)
	for o, at := range e.eligible {
		n, err := e.change(join, args{"kind": o.kind, "tenant": o.tenant, "due": at.Due, "now": e.now})
		if err != nil {
			return err
		}
		if head, ok := heads[o.kind]; !ok || at.Compare(head) < 0 {
			heads[o.kind] = at
		}
		joined[o.kind] = joined[o.kind] || n > 0
	}
	for kind, at := range heads {
		if err := e.moveHeadBack(kind, at, joined[kind]); err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) settleBlocked() error {
	for kind := range e.blocked {
		if err := e.addKind(kind); err != nil {
			return err
		}
	}
	return nil
}

// addKind gives a kind a row, as every kind with a job or a rule must have.
func (e *edit) addKind(kind string) error {
	return e.exec(`INSERT INTO tock_kinds (kind) VALUES (:kind) ON CONFLICT DO NOTHING`, args{"kind": kind})
}

// moveHeadBack makes a kind's head no later than a position. It also notes the time if a
// tenant has just joined the kind's line.
func (e *edit) moveHeadBack(kind string, to plan.Position, joined bool) error {
	const (
		move = `
			INSERT INTO tock_kinds (kind, head_due_at, head_id) VALUES (:kind, :due, :id)
			ON CONFLICT DO UPDATE SET head_due_at = :due, head_id = :id
			WHERE head_due_at IS NULL OR (:due, :id) < (head_due_at, head_id)`
		note = `UPDATE tock_kinds SET turn_at = max(turn_at, :now) WHERE kind = +:kind`
	)
	err := e.exec(move, args{"kind": kind, "due": to.Due, "id": to.ID})
	if err == nil && joined {
		err = e.exec(note, args{"kind": kind, "now": e.now})
	}
	return err
}
