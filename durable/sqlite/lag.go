package sqlite

import (
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A job has waited since its due time, unless it was stored or freed later. So the longest
// wait is among the jobs that were due before the first of them began to wait, which is
// mostly that one alone. Among jobs that were stored with due times long past it could be
// any, so the search is bounded.
const (
	lagRows      = 4000 // jobs, shared among the tenants or batches of one census
	leastLagRows = 2    // for each of those
	lagTenants   = 200  // of one kind; those with the earliest jobs
)

// A wait is since when a tenant has had a job that waits only for a worker.
type wait struct {
	tenant string
	since  time.Time
	batch  string // of that job, in an ordered kind
}

// waits returns the waits of up to limit of a kind's tenants, which are those of the scope
// that have the earliest jobs. It reads about that many rows of each.
func (c *census) waits(kind string, scope store.Scope, limit, rows int) ([]wait, error) {
	const (
		with = `
			WITH tenants AS (
				SELECT tenant, held_until, freed_at FROM tock_tenants t
				WHERE kind = +:kind AND tenant BETWEEN +:first AND +:last
					AND +due_at <= +:now AND NOT paused AND coalesce(held_until, 0) <= +:now AND NOT (:ordered AND EXISTS (
						SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running' AND kind = t.kind AND tenant = t.tenant))
				ORDER BY due_at LIMIT :limit+0
			), eligible AS NOT MATERIALIZED (
				SELECT id, tenant, due_at, instant, max(due_at, coalesce(queued_at, stored_at), coalesce(freed_at, due_at)) AS since
				FROM tock_jobs INDEXED BY tock_jobs_queued
				WHERE state = 'waiting' AND kind = +:kind AND blocked = 0 AND (expires_at IS NULL OR +expires_at > +:now))`
		inAnyOrder = with + `
			SELECT t.tenant, max(coalesce(t.held_until, 0), (
				SELECT min(since) FROM (
					SELECT since FROM eligible WHERE tenant = t.tenant
						AND due_at <= min(:now, (SELECT since FROM eligible WHERE tenant = t.tenant ORDER BY due_at LIMIT 1))
					ORDER BY due_at LIMIT :rows+0))), ''
			FROM tenants t`
		// See readHead for the two jobs that may be a tenant's first.
		ordered = with + `
			SELECT t.tenant,
				max(j.due_at, coalesce(j.queued_at, j.stored_at), coalesce(j.freed_at, 0), coalesce(t.freed_at, 0), coalesce(t.held_until, 0)),
				j.batch
			FROM tenants t CROSS JOIN tock_jobs j ON j.id = (
				SELECT id FROM (
					SELECT * FROM (
						SELECT due_at AS instant, id FROM eligible WHERE tenant = t.tenant AND +instant IS NULL ORDER BY due_at, id LIMIT 1)
					UNION ALL
					SELECT * FROM (
						SELECT instant, id FROM tock_jobs INDEXED BY tock_jobs_moved
						WHERE state = 'waiting' AND kind = +:kind AND blocked = 0 AND tenant = t.tenant AND instant IS NOT NULL
							AND (expires_at IS NULL OR +expires_at > +:now)
						ORDER BY instant, id LIMIT 1)
					ORDER BY 1, 2 LIMIT 1))
			WHERE +j.due_at <= +:now`
	)
	rules, err := c.rulesOf(kind)
	if err != nil || rules.Stopped(c.now) {
		return nil, err
	}
	query, a := inAnyOrder, tenantRange(scope)
	if rules.Ordered {
		query = ordered
	}
	a["kind"], a["now"], a["ordered"], a["limit"], a["rows"] = kind, c.now, rules.Ordered, limit, max(rows, leastLagRows)
	var (
		waits []wait
		w     wait
	)
	err = c.each(query, a, []any{&w.tenant, &w.since, &w.batch}, func() bool {
		if !w.since.IsZero() {
			waits = append(waits, wait{w.tenant, latest(w.since, rules.Held), w.batch})
		}
		return true
	})
	return waits, err
}

// kindReady returns a kind's [store.Census.Ready], from about that many rows. The kind has
// that many tenants.
func (c *census) kindReady(kind string, tenants, rows int) (ready time.Time, err error) {
	tenants = max(min(tenants, lagTenants, max(rows/leastLagRows, 10)), 1)
	waits, err := c.waits(kind, store.Scope{}, tenants, rows/tenants)
	for _, w := range waits {
		ready = earliest(ready, w.since)
	}
	return ready, err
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
		GROUP BY +j.kind ORDER BY 2`
	type kindWait struct {
		kind  string
		since time.Time
	}
	kinds, err := collect(c.session, members, args{"batch": id.name, "tenant": id.tenant, "now": c.now, "rows": rows},
		func(w *kindWait) []any { return []any{&w.kind, &w.since} })
	for i := 0; err == nil && i < len(kinds) && (ready.IsZero() || kinds[i].since.Before(ready)); i++ {
		// The tenant's own wait allows for the rules, and no member has waited longer.
		var waits []wait
		waits, err = c.waits(kinds[i].kind, store.Scope{Level: store.OneTenant, Tenant: id.tenant}, 1, rows)
		if len(waits) > 0 && (waits[0].batch == id.name || !c.rules[kinds[i].kind].Ordered) {
			ready = earliest(ready, latest(kinds[i].since, waits[0].since))
		}
	}
	return ready, err
}
