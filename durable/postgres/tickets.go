package postgres

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tocklib/tock/durable/internal/plan"
)

// Claims find a kind's tenants through tickets, and never by reading on in its jobs. So a
// tenant that is paused, is held, has spent its rate or has nothing due costs nothing:
// its ticket is asleep, or it has none.
//
// Tickets need no locks, because of two rules.
//
//   - A transaction that may let a tenant start sooner inserts a ticket, which is awake.
//     It may have enqueued a job, put one back, removed the head of an ordered tenant, or
//     changed a rule. That never waits, or makes others wait.
//   - A transaction deletes only the tickets that it saw. In their place it inserts one
//     that is right for all the jobs and rules that it saw then or later.
//
// What a claim did not see therefore still has a ticket of its own. A tenant that runs
// all the jobs that it may stays awake and is skipped, which saves two writes for each
// job. There are no more such tenants than running jobs.
//
// The empty tenant needs no ticket. It is the kind's lane.

const (
	// A tenant whose due jobs are locked sleeps for this long, and four times as long
	// after each further miss. A commit brings a new ticket, and only a rollback waits.
	firstLockedPause = 4 * time.Millisecond
	maxLockedPause   = 4 * time.Second

	// A ticket is moved up to its tenant's first job once in about this many jobs. Until
	// then, reads pass over the index entries of those that were taken.
	jobsPerMove = 128

	// Enqueueing merges a tenant's tickets once in about this many calls. So they do not
	// pile up for the next claim while no worker looks at them.
	callsPerMerge = 8
)

// tickets is what a peek saw of one tenant's tickets, and of its jobs whether eligible or not.
type tickets struct {
	ticketIDs []int64
	misses    int
	first     plan.Position // of its first waiting job; zero if it has none
	nextDue   time.Time     // no job of it can start before this
}

// wakeAt returns when the tenant's ticket should wake. That is zero if it should stay
// awake, and needed is false if the tenant should have none.
func (s *source) wakeAt(now time.Time) (at time.Time, needed bool) {
	if s.first.ID == 0 || s.Rule.Paused {
		return time.Time{}, false
	}
	if at = latest(s.nextDue, s.kind.Rules.Tenant(s.Rule).NextStart(now)); !at.After(now) {
		at = time.Time{}
	}
	return at, true
}

// hasIdleTenants reports whether the next peek will pass over fewer tenants, once the
// tickets are tidied.
func (c *claimer) hasIdleTenants() bool {
	return slices.ContainsFunc(c.kinds, func(k *kindState) bool {
		return slices.ContainsFunc(k.tenants, func(s *source) bool {
			at, needed := s.wakeAt(c.now)
			return s.Tenant != "" && (!needed || !at.IsZero())
		})
	})
}

const replaceTickets = `
WITH deleted AS (
	DELETE FROM tock_tickets WHERE ctid = ANY (ARRAY (
		SELECT ticket.ctid FROM unnest(@old_kinds::text[], @old_tenants::text[], @old_lasts::bigint[]) seen (kind, tenant, last), LATERAL (
			SELECT ctid FROM tock_tickets
			WHERE tenant = seen.tenant AND kind = seen.kind AND id <= seen.last AND (id IN (SELECT unnest(@old_ids::bigint[]))) IS TRUE
			FOR UPDATE SKIP LOCKED) ticket))
)
INSERT INTO tock_tickets (kind, tenant, due_at, job, wake_at, misses)
SELECT * FROM unnest(@kinds::text[], @tenants::text[], @dues::timestamptz[], @jobs::bigint[], @wakes::timestamptz[], @misses::integer[])`

// tidyTickets returns the statement, if one is needed, that leaves each tenant that was
// peeked at with one ticket or none. t is nil if nothing was picked.
func (c *claimer) tidyTickets(t *take) []statement {
	type ticket struct {
		*source
		wakeAt time.Time
		misses int
	}
	var (
		oldKinds, oldTenants []string
		oldIDs, oldLasts     []int64
		tickets              []ticket
	)
	for _, k := range c.kinds {
		for _, s := range k.tenants {
			wakeAt, needed := s.wakeAt(c.now)
			taken, missed := t.resultOf(s)
			misses := 0
			if missed {
				wakeAt, misses = s.afterMiss(c.now), s.misses+1
			}
			fine := needed && wakeAt.IsZero() && len(s.ticketIDs) == 1 && (taken == 0 || s.misses == 0) && rand.N(jobsPerMove) >= taken
			if fine || s.Tenant == "" {
				continue
			}
			oldKinds, oldTenants = append(oldKinds, k.Name), append(oldTenants, s.Tenant)
			oldIDs, oldLasts = append(oldIDs, s.ticketIDs...), append(oldLasts, slices.Max(s.ticketIDs))
			if needed {
				tickets = append(tickets, ticket{s, wakeAt, misses})
			}
		}
	}
	if oldIDs == nil {
		return nil
	}
	return []statement{query(replaceTickets, args{
		"old_kinds": oldKinds, "old_tenants": oldTenants, "old_ids": oldIDs, "old_lasts": oldLasts,
		"kinds":   column(tickets, func(t ticket) string { return t.kind.Name }),
		"tenants": column(tickets, func(t ticket) string { return t.Tenant }),
		"dues":    column(tickets, func(t ticket) time.Time { return t.first.Due }),
		"jobs":    column(tickets, func(t ticket) int64 { return t.first.ID }),
		"wakes":   column(tickets, func(t ticket) pgtype.Timestamptz { return orNull(t.wakeAt) }),
		"misses":  column(tickets, func(t ticket) int32 { return int32(t.misses) }),
	})}
}

// afterMiss returns when to look again at a tenant whose due jobs were locked or gone.
func (s *source) afterMiss(now time.Time) time.Time {
	at := now.Add(min(firstLockedPause<<(2*min(s.misses, 8)), maxLockedPause))
	if i := slices.IndexFunc(s.Jobs, func(job plan.Job) bool { return job.Due.After(now) }); i >= 0 {
		return earliest(at, s.Jobs[i].Due)
	}
	return at
}

// addTickets returns the statement that gives the tenants of those jobs a ticket each, if
// they have a name.
func addTickets(ids []int64) statement {
	const add = `
	INSERT INTO tock_tickets (kind, tenant, due_at, job)
	SELECT kind, tenant, min(due_at), min(id) FROM (SELECT id, kind, tenant, due_at FROM tock_jobs WHERE id = ANY (@ids::bigint[]) OFFSET 0) job
	WHERE tenant <> '' GROUP BY kind, tenant`
	return query(add, args{"ids": ids})
}

// mergeTickets replaces each tenant's tickets by one that is awake.
const mergeTickets = `
WITH deleted AS (
	DELETE FROM tock_tickets WHERE ctid = ANY (ARRAY (
		SELECT ticket.ctid FROM unnest(@kinds::text[], @tenants::text[]) t (kind, tenant),
			LATERAL (SELECT ctid FROM tock_tickets WHERE tenant = t.tenant AND kind = t.kind LIMIT 100 FOR UPDATE SKIP LOCKED) ticket))
	RETURNING kind, tenant, due_at, job
)
INSERT INTO tock_tickets (kind, tenant, due_at, job) SELECT kind, tenant, min(due_at), min(job) FROM deleted GROUP BY kind, tenant`

// mergeSomeTickets returns the statement, if one is needed, that merges the tickets of some
// of the tenants of rows. It is not for a user's transaction, which would keep them locked.
func mergeSomeTickets(rows []*jobRow) []statement {
	var (
		seen   = make(map[tenantName]bool)
		chosen []tenantName
	)
	for _, r := range rows {
		if name := (tenantName{r.Kind, r.Tenant}); r.Tenant != "" && !seen[name] {
			if seen[name] = true; rand.N(callsPerMerge) == 0 {
				chosen = append(chosen, name)
			}
		}
	}
	if chosen == nil {
		return nil
	}
	return []statement{query(mergeTickets, args{
		"kinds":   column(chosen, func(t tenantName) string { return t.kind }),
		"tenants": column(chosen, func(t tenantName) string { return t.tenant }),
	})}
}
