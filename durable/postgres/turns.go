package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
)

// A kind's tenants take turns in a ring, by name. The ring has those whose tickets are
// awake, and the kind's row has the one that was served last.

const wakeTickets = `
UPDATE tock_tickets SET wake_at = NULL WHERE ctid = ANY (ARRAY (
	SELECT ticket.ctid FROM unnest(@kinds::text[]) k (kind), LATERAL (
		SELECT ctid FROM tock_tickets WHERE kind = k.kind AND wake_at <= statement_timestamp()
		ORDER BY wake_at LIMIT 1000 FOR UPDATE SKIP LOCKED) ticket))`

// peekTenants goes round each kind's tenants by name, from the one that was served last,
// until it has as many as the kind's size. It reads each one's tickets, rule and first
// waiting job. If a tenant has too many tickets to read, it looks for that job from the start.
const peekTenants = `
SELECT k.n, t.tenant, t.wrapped, ticket.ids, ticket.misses, job.due_at, coalesce(job.id, 0), job.eligible IS TRUE, job.crashes, job.size,
	coalesce(r.paused, false), r.held_until, r.max_running, r.every, r.burst, r.full_at
FROM unnest(@kinds::text[], @sizes::integer[]) WITH ORDINALITY k (kind, size, n)
CROSS JOIN LATERAL (SELECT coalesce((SELECT turn FROM tock_kinds WHERE kind = k.kind), '') AS turn OFFSET 0) served
CROSS JOIN LATERAL (
	SELECT tenant, wrapped, 100 + 50000 / count(*) OVER () AS most FROM (
		(SELECT DISTINCT ON (kind, tenant) tenant, false AS wrapped FROM tock_tickets
		WHERE wake_at IS NULL AND (kind, tenant) > (k.kind, served.turn) AND kind <= k.kind
			AND (kind, tenant) NOT IN (SELECT * FROM unnest(@full_kinds::text[], @full_tenants::text[]))
		ORDER BY kind, tenant)
		UNION ALL
		(SELECT DISTINCT ON (kind, tenant) tenant, true FROM tock_tickets
		WHERE wake_at IS NULL AND kind >= k.kind AND (kind, tenant) <= (k.kind, served.turn)
			AND (kind, tenant) NOT IN (SELECT * FROM unnest(@full_kinds::text[], @full_tenants::text[]))
		ORDER BY kind, tenant)
		LIMIT k.size) ring) t
CROSS JOIN LATERAL (
	SELECT array_agg(id) AS ids, min(misses) AS misses, CASE WHEN count(*) < t.most THEN min(due_at) ELSE '-infinity' END AS due_at, min(job) AS job
	FROM (SELECT id, misses, due_at, job FROM tock_tickets WHERE tenant = t.tenant AND kind = k.kind LIMIT t.most) seen) ticket
LEFT JOIN LATERAL (
	SELECT due_at, id, crashes < @barred AND (expires_at > statement_timestamp()) IS NOT FALSE
		AND (key = '' OR NOT EXISTS (
			SELECT FROM tock_jobs WHERE (key, kind, tenant) = (job.key, job.kind, job.tenant)
				AND superseded AND key <> '' AND ended_at IS NULL OFFSET 0)) AS eligible,
		crashes, coalesce(octet_length(payload), 0) + coalesce(octet_length(meta), 0)
			+ coalesce(octet_length(error), 0) + coalesce(octet_length(failures), 0) AS size
	FROM tock_jobs job
	WHERE state = 'waiting' AND kind = k.kind AND tenant = t.tenant AND (due_at, id) >= (ticket.due_at, ticket.job)
	ORDER BY due_at, id LIMIT 1) job ON true
LEFT JOIN LATERAL (SELECT * FROM tock_tenants WHERE kind = k.kind AND tenant = t.tenant OFFSET 0) r ON true`

// readWakes returns for each kind whether a ticket is awake, and when the next one wakes.
const readWakes = `
SELECT k.n,
	(SELECT true FROM tock_tickets WHERE wake_at IS NULL AND kind BETWEEN k.kind AND k.kind ORDER BY kind, tenant LIMIT 1) IS NOT NULL,
	(SELECT wake_at FROM tock_tickets WHERE wake_at IS NOT NULL AND kind = k.kind ORDER BY wake_at LIMIT 1)
FROM unnest(@kinds::text[]) WITH ORDINALITY k (kind, n)`

// readWakes returns the statement that sets the wakeAt of kinds, and their Later.
func (c *claimer) readWakes(kinds []*kindState) statement {
	var (
		n      int
		awake  bool
		wakeAt time.Time
	)
	return query(readWakes, args{"kinds": kindNames(kinds)}).into(&n, &awake, instant(&wakeAt)).each(func() {
		k := kinds[n-1]
		if k.wakeAt, k.Later = wakeAt, wakeAt; awake {
			k.wakeAt = time.Unix(0, 0)
		}
	})
}

func (k *kindState) hasAwakeTicket(now time.Time) bool {
	return !k.wakeAt.IsZero() && !k.wakeAt.After(now)
}

func (k *kindState) needsPeek(now time.Time) bool {
	return k.peeked == 0 && (k.hasAwakeTicket(now) || k.Rules.Ordered)
}

// peek sets the sources of kinds to the tenants whose turn is next. A kind that was
// peeked at before gets as many as its peeked now says.
func (c *claimer) peek(ctx context.Context, tx *transaction, kinds []*kindState) error {
	var fullKinds, fullTenants []string
	for _, k := range kinds {
		if k.tenants = nil; k.peeked == 0 {
			k.peeked = min(max(4*c.want.Limit/len(kinds), 4), c.want.Limit, k.Rules.Allow(k.running.total, c.now))
		}
		for tenant := range k.tenantsAtLimit() {
			fullKinds, fullTenants = append(fullKinds, k.Name), append(fullTenants, tenant)
		}
	}
	var (
		n                 int
		row               source
		job               plan.Job
		wrapped, eligible bool
		unwrapped         = make([]int, len(kinds)) // how many tenants come before the ring starts again
	)
	fields := []any{&n, &row.Tenant, &wrapped, &row.ticketIDs, &row.misses, instant(&row.first.Due), &row.first.ID, &eligible, number(&job.Crashes), number(&job.Size)}
	peek := query(peekTenants, args{
		"kinds": kindNames(kinds), "sizes": column(kinds, func(k *kindState) int32 { return int32(k.peeked) }),
		"full_kinds": fullKinds, "full_tenants": fullTenants, "barred": c.want.BarredAt,
	}).into(append(fields, ruleFields(&row.Rule)...)...).each(func() {
		s := new(row)
		s.kind, s.From, s.nextDue, s.More = kinds[n-1], s.first, s.first.Due, s.first.ID != 0
		if job.Position = s.first; eligible {
			s.Jobs = []plan.Job{job}
		}
		if s.kind.tenants = append(s.kind.tenants, s); !wrapped {
			unwrapped[n-1]++
		}
	})
	// The take goes by the rules that are read here, so the claim is announced first.
	statements := []statement{c.announceClaim(c.want.Lease), query(wakeTickets, args{"kinds": kindNames(kinds)}), peek, c.readWakes(kinds)}
	if unlocked := where(kinds, func(k *kindState) bool { return !k.locked }); unlocked != nil {
		statements = append(statements, c.readRules(unlocked)...)
	}
	if err := tx.send(ctx, append(statements, readClock(&c.now))...); err != nil {
		return err
	}
	for i, k := range kinds {
		k.lineUp(unwrapped[i], c.now)
	}
	return c.keepHeads(ctx, tx, kinds)
}

// lineUp gives the planner the tenants that were found, and the empty tenant where the
// ring starts again, which is after the first unwrapped.
func (k *kindState) lineUp(unwrapped int, now time.Time) {
	k.MoreSources = len(k.tenants) == k.peeked
	k.Sources = column(k.tenants, func(s *source) *plan.Source { return &s.Source })
	if unwrapped < len(k.tenants) || !k.MoreSources {
		empty := &k.lane.source
		if k.Rules.Ordered { // then only its head counts, wherever the lane has got to
			empty = &source{Source: plan.Source{Rule: k.lane.Rule}, kind: k}
			k.tenants = append(k.tenants, empty)
		}
		k.Sources = slices.Insert(k.Sources, unwrapped, &empty.Source)
	}
	// A ticket that should have woken is being woken by another claim, or is one of many.
	if k.hasLateTicket = !k.Later.IsZero() && !k.Later.After(now); k.hasLateTicket {
		k.Later = time.Time{}
	}
}

// storeTurns never waits for a kind that another claim has locked, as that stores a turn too.
const storeTurns = `
WITH served AS (
	SELECT * FROM unnest(@kinds::text[], @tenants::text[]) s (kind, tenant)
), added AS (
	INSERT INTO tock_kinds (kind, turn)
	SELECT * FROM served WHERE NOT EXISTS (SELECT FROM tock_kinds WHERE kind = served.kind OFFSET 0)
	ON CONFLICT DO NOTHING
)
UPDATE tock_kinds SET turn = served.tenant
FROM served, LATERAL (SELECT ctid FROM tock_kinds WHERE kind = served.kind AND turn <> served.tenant FOR UPDATE SKIP LOCKED) locked
WHERE tock_kinds.ctid = locked.ctid`

// passTurns returns the statement, if one is needed, that stores which tenant of each
// kind was served last.
func (c *claimer) passTurns(t *take) []statement {
	last := t.lastServed()
	kinds := where(c.kinds, func(k *kindState) bool { return k.peeked > 0 && last[k] != nil })
	if kinds == nil {
		return nil
	}
	return []statement{query(storeTurns, args{
		"kinds": kindNames(kinds), "tenants": column(kinds, func(k *kindState) string { return last[k].Tenant }),
	})}
}
