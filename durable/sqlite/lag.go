package sqlite

import (
	"math"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A job has waited since its due time, unless it was stored or freed later. So the longest
// wait is found by reading jobs in the order of their due times until none can have waited
// longer, which is mostly at the second. Among jobs that were stored with due times long
// past it would take all of them, so each search stops after some.
const (
	lagRows      = 2000 // shared among the tenants or batches of one search
	leastLagRows = 4    // for each of those
	lagTenants   = 200  // with a job that is ready, for one kind
)

// kindReady returns a kind's [store.Census.Ready].
func (c *census) kindReady(kind string) (ready time.Time, err error) {
	const tenants = `
		SELECT paused, held_until, max_running, every, burst, full_at, tenant, freed_at, due_at FROM tock_tenants
		WHERE kind = +:kind AND +due_at <= +:now AND NOT paused AND coalesce(held_until, 0) <= +:now
		ORDER BY due_at`
	var (
		o          = owner{kind: kind}
		own        store.Rule
		freed, due time.Time
		found      int
		readErr    error
	)
	if c.rules[kind].Stopped(c.now) {
		return time.Time{}, nil
	}
	err = c.each(tenants, args{"kind": kind, "now": c.now}, append(ruleFields(&own), &o.tenant, &freed, &due), func() bool {
		if !ready.IsZero() && !due.Before(ready) {
			return false
		}
		var since time.Time
		if since, readErr = c.tenantReady(o, own, freed, lagRows/(found+1)/2); !since.IsZero() {
			ready = earliest(ready, since)
			found++
		}
		return readErr == nil && found < lagTenants
	})
	if readErr != nil {
		return time.Time{}, readErr
	}
	return ready, err
}

// tenantReady returns a tenant's [store.Census.Ready], from at most about that many rows.
func (c *census) tenantReady(o owner, own store.Rule, freed time.Time, rows int) (ready time.Time, err error) {
	const due = `
		SELECT due_at, max(due_at, coalesce(queued_at, stored_at), coalesce(freed_at, due_at)), expires_at <= +:now
		FROM tock_jobs INDEXED BY tock_jobs_queued
		WHERE state = 'waiting' AND kind = +:kind AND blocked = 0 AND tenant = +:tenant AND due_at <= +:now ORDER BY due_at`
	rules, err := c.rulesOf(o.kind)
	switch {
	case err != nil || rules.Stopped(c.now) || own.Stopped(c.now):
		return time.Time{}, err
	case rules.Ordered:
		_, ready, err = c.orderedHead(o, freed)
	default:
		var (
			at, since time.Time
			expired   bool
		)
		rows = max(rows, leastLagRows)
		err = c.each(due, args{"kind": o.kind, "tenant": o.tenant, "now": c.now}, []any{&at, &since, &expired}, func() bool {
			if !expired {
				ready = earliest(ready, since)
			}
			rows--
			return ready.IsZero() || rows > 0 && at.Before(ready)
		})
	}
	if ready.IsZero() {
		return ready, err
	}
	return latest(ready, rules.Held, own.Held), err
}

// orderedHead returns the ID of the job that a tenant of an ordered kind may start, and
// since when. They are zero if there is none.
func (c *census) orderedHead(o owner, freed time.Time) (id int64, since time.Time, err error) {
	const read = `
		SELECT max(due_at, coalesce(queued_at, stored_at), coalesce(freed_at, due_at)) FROM tock_jobs
		WHERE id = +:id AND NOT EXISTS (
			SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running' AND kind = +:kind AND tenant = +:tenant)`
	p, s := peeker{session: c.session, now: c.now, barredAt: math.MaxInt32}, source{kind: o.kind}
	s.Tenant = o.tenant
	if err := p.readHead(&s); err != nil || len(s.Jobs) == 0 || s.Jobs[0].Due.After(c.now) {
		return 0, time.Time{}, err
	}
	if found, err := c.find(read, args{"id": s.Jobs[0].ID, "kind": o.kind, "tenant": o.tenant}, &since); !found {
		return 0, time.Time{}, err
	}
	return s.Jobs[0].ID, latest(since, freed), nil
}

// batchReady returns a batch's [store.Census.Ready]. It reads that many members that have
// not failed, and as many that have.
func (c *census) batchReady(id batchID, rows int) (ready time.Time, err error) {
	const members = `
		WITH members AS NOT MATERIALIZED (
			SELECT id, attempts, blocked, due_at FROM tock_jobs INDEXED BY tock_jobs_members
			WHERE batch = +:batch AND tenant = +:tenant AND batch <> '' AND ended_at IS NULL)
		SELECT j.kind, min(max(j.due_at, coalesce(j.queued_at, j.stored_at), coalesce(j.freed_at, j.due_at))) FROM (
			SELECT * FROM (SELECT id FROM members WHERE attempts = 0 AND blocked = 0 AND due_at <= +:now LIMIT :rows+0)
			UNION ALL
			SELECT * FROM (SELECT id FROM members WHERE attempts > 0 AND +blocked = 0 AND +due_at <= +:now LIMIT :rows+0)
			LIMIT -1
		) first CROSS JOIN tock_jobs j ON j.id = first.id
		WHERE +j.state = 'waiting' AND (j.expires_at IS NULL OR +j.expires_at > +:now)
		GROUP BY +j.kind`
	type wait struct {
		kind  string
		since time.Time
	}
	waits, err := collect(c.session, members, args{"batch": id.name, "tenant": id.tenant, "now": c.now, "rows": rows},
		func(w *wait) []any { return []any{&w.kind, &w.since} })
	for i := 0; err == nil && i < len(waits); i++ {
		var since time.Time
		since, err = c.membersReady(owner{waits[i].kind, id.tenant}, id.name, waits[i].since)
		ready = earliest(ready, since)
	}
	return ready, err
}

// membersReady allows for the rules of a batch's members of one kind, which would otherwise
// have been ready since the given time.
func (c *census) membersReady(o owner, batch string, since time.Time) (time.Time, error) {
	const isMember = `SELECT 1 FROM tock_jobs WHERE id = +:id AND +batch = +:batch`
	rules, err := c.rulesOf(o.kind)
	if err != nil {
		return time.Time{}, err
	}
	own, freed, err := c.tenantRule(o)
	if err != nil || rules.Stopped(c.now) || own.Stopped(c.now) {
		return time.Time{}, err
	}
	if rules.Ordered {
		var head int64
		if head, since, err = c.orderedHead(o, freed); head == 0 {
			return time.Time{}, err
		}
		if found, err := c.find(isMember, args{"id": head, "batch": batch}, new(int)); !found {
			return time.Time{}, err
		}
	}
	return latest(since, rules.Held, own.Held), nil
}
