package postgres

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"
)

// uncounted stands for more due jobs than were counted.
const uncounted = math.MaxInt32

// A source is where a claim takes jobs from: those of one kind and tenant, from
// some position on. The empty tenant's are the kind's plain lane.
type source struct {
	kind   *kindState
	tenant string
	from   position
	due    int // how many jobs it is thought to have

	quota, taken int
	last         position // of those taken
}

// turns is what a claimer remembers of a kind's tenants.
//
// Tenants take turns in the order of their names. If more jobs are due than the
// kind's lane knows of, a scan of the index by tenant finds the next ones that
// have any. That scan passes over the jobs of the tenants in between, which are
// not due. If there are so many that it cannot be afforded for every claim, the
// tenants that it last found keep their turns until it can, and are joined by
// those of the earliest and the latest due jobs.
type turns struct {
	after      string          // the tenant served last by a claim that knew of all tenants
	lastServed string          // the tenant served last by any claim
	carried    []*source       // the tenants of the last claim that have more
	exhausted  map[string]bool // the tenants whose due jobs this claim has found locked or gone
}

// passOverExhausted drops the due jobs of exhausted tenants from the kind's lane.
func (k *kindState) passOverExhausted(now time.Time) {
	l := &k.tenanted
	if len(k.exhausted) == 0 || len(l.ahead) == 0 {
		return
	}
	known, end := len(l.ahead), l.ahead[len(l.ahead)-1].next()
	kept := slices.DeleteFunc(l.ahead, func(job candidate) bool { return k.exhausted[job.tenant] && job.dueBy(now) })
	l.set(kept, l.truncated, now)
	if len(kept) == 0 {
		l.cursor = end
	}
	k.hasJobBehindCursor = k.hasJobBehindCursor || len(kept) < known
}

// uncountedTenant returns a plain lane that takes turns with tenants, and of which
// too little is known to say whether it can use them all; nil if there is none.
func (c *claimer) uncountedTenant() *lane {
	for _, k := range c.kinds {
		if len(k.plain.ahead) < k.share && k.plain.mayHideDue(c.now) && k.tenanted.hasDue(c.now) {
			return &k.plain
		}
	}
	return nil
}

// A division is a kind's share of one claim, on its way to the kind's tenants.
type division struct {
	kind     *kindState
	tenants  map[string]*source
	complete bool      // no tenant is left out before the end of the share
	turns    []*source // one for each job
}

// add notes that a tenant has that many due jobs, from a position on.
func (d *division) add(tenant string, from position, due int) {
	s := d.tenants[tenant]
	switch {
	case d.kind.exhausted[tenant] || due <= 0:
	case s == nil:
		d.tenants[tenant] = &source{kind: d.kind, tenant: tenant, from: from, due: due}
	default:
		s.from, s.due = earlier(s.from, from), max(s.due, due)
	}
}

// addKnown adds the tenants of the due jobs that the kind's lane knows of.
func (d *division) addKnown(now time.Time) {
	counts := make(map[string]int)
	for _, job := range d.kind.tenanted.dueAhead(now) {
		counts[job.tenant]++
		d.add(job.tenant, job.position, counts[job.tenant])
	}
}

// addPlain adds the empty tenant.
func (d *division) addPlain(now time.Time) {
	l := &d.kind.plain
	due := len(l.dueAhead(now))
	if l.mayHideDue(now) {
		due = uncounted
	}
	d.add("", l.cursor, due)
}

// rotate gives the tenants one job each in turn, until the kind's share is used up.
func (d *division) rotate() {
	after := d.kind.lastServed
	if d.complete {
		after = d.kind.after
	}
	waiting := slices.SortedFunc(maps.Values(d.tenants), func(a, b *source) int { return cmp.Compare(a.tenant, b.tenant) })
	served := 0
	for served < len(waiting) && waiting[served].tenant <= after {
		served++
	}
	waiting = slices.Concat(waiting[served:], waiting[:served])
	for given := 1; len(waiting) > 0 && len(d.turns) < d.kind.share; given++ {
		d.turns = append(d.turns, waiting[:min(len(waiting), d.kind.share-len(d.turns))]...)
		waiting = slices.DeleteFunc(waiting, func(s *source) bool { return s.due <= given })
	}
}

// A turn is the place of one job in a claim.
type turn struct {
	*source
	division *division // nil if the kind has no tenants with due jobs
}

// divide turns the order of a merge into the source of each job.
func (c *claimer) divide(ctx context.Context, tx *transaction, order []*lane) (plan []turn, err error) {
	var (
		plain     = make(map[*kindState]*source)
		divisions = make(map[*kindState]*division)
		unknown   []*division // whose lanes do not show all the due jobs
	)
	for _, l := range order {
		k := l.kind
		switch {
		case plain[k] != nil || divisions[k] != nil:
		case !k.tenanted.hasDue(c.now):
			plain[k] = &source{kind: k, from: k.plain.cursor}
		default:
			d := &division{kind: k, tenants: make(map[string]*source), complete: true}
			divisions[k] = d
			d.addPlain(c.now)
			d.addKnown(c.now)
			if k.tenanted.mayHideDue(c.now) {
				unknown = append(unknown, d)
			}
		}
	}
	if err := c.findTenants(ctx, tx, unknown); err != nil {
		return nil, err
	}
	for _, d := range divisions {
		d.rotate()
	}

	plan = make([]turn, 0, len(order))
	for _, l := range order {
		if d := divisions[l.kind]; d == nil {
			plan = append(plan, turn{source: plain[l.kind]})
		} else if len(d.turns) > 0 {
			plan, d.turns = append(plan, turn{d.turns[0], d}), d.turns[1:]
		}
	}
	return plan, nil
}

// dueOfKind matches the claimable due jobs of k.kind that have tenants, from the
// kind's cursor on. $2 is the time.
const dueOfKind = `state = 'waiting_turn' AND kind = k.kind AND due_at BETWEEN k.cursor AND $2::timestamptz AND ` + claimable

const dividedKinds = `unnest($3::text[], $4::timestamptz[], $5::integer[], $6::text[]) WITH ORDINALITY k (kind, cursor, share, after, n)`

// nextTenants finds for each kind the tenants with due jobs that come after
// k.after, going round once, until there are as many as its share. It counts the
// jobs of each, up to a few times an even part of the share.
const nextTenants = `
WITH RECURSIVE turn AS (
	SELECT k.*, 0 AS found, after COLLATE "C" AS tenant, NULL::timestamptz AS due_at, false AS wrapped FROM ` + dividedKinds + `
	UNION ALL
	SELECT k.kind, k.cursor, k.share, k.after, k.n, k.found + 1, next.* FROM turn k, LATERAL (
		(SELECT tenant, due_at, k.wrapped FROM tock_jobs job WHERE ` + dueOfKind + ` AND tenant > k.tenant ORDER BY tenant, due_at LIMIT 1)
		UNION ALL
		(SELECT tenant, due_at, true FROM tock_jobs job WHERE ` + dueOfKind + ` AND tenant <= k.after AND NOT k.wrapped ORDER BY tenant, due_at LIMIT 1)
		LIMIT 1) next
	WHERE k.found < k.share AND NOT (next.wrapped AND next.tenant > k.after)
)
SELECT n, tenant, first, CASE WHEN enough = 1 THEN 1 ELSE (
	SELECT count(*) FROM (
		SELECT FROM tock_jobs job WHERE ` + dueOfKind + ` AND tenant = k.tenant AND due_at >= k.first ORDER BY due_at LIMIT k.enough) counted
	) END, enough
FROM (
	SELECT n, kind, cursor, tenant, due_at AS first,
		CASE WHEN max(found) OVER kinds = share THEN 1 ELSE least(share, 4 * share / max(found) OVER kinds) END AS enough
	FROM turn WHERE found > 0 WINDOW kinds AS (PARTITION BY n)) k`

// latestTenants has the columns of nextTenants, for the tenants of each kind's
// latest due jobs.
const latestTenants = `
SELECT n, tenant, min(cursor), count(*), 0 FROM ` + dividedKinds + `, LATERAL (
	SELECT tenant FROM tock_jobs job WHERE ` + dueOfKind + ` AND lease IS NULL ORDER BY due_at DESC, id DESC LIMIT k.share) latest
GROUP BY n, tenant`

// findTenants adds the tenants whose turn it is to each of divisions.
func (c *claimer) findTenants(ctx context.Context, tx *transaction, divisions []*division) error {
	if len(divisions) == 0 {
		return nil
	}
	sql, scans := latestTenants, c.tenantScan.allows(time.Now())
	if scans {
		sql = nextTenants
	}
	var (
		n, counted, enough int
		tenant             string
		first              time.Time
		probes, rows       = 2 * len(divisions), 0
		m                  meter
	)
	find := query(sql, c.want.BarredAt, c.now,
		column(divisions, func(d *division) string { return d.kind.name }),
		column(divisions, func(d *division) time.Time { return d.kind.tenanted.cursor.due }),
		column(divisions, func(d *division) int32 { return int32(d.kind.share) }),
		column(divisions, func(d *division) string { return d.kind.after }),
	).into(&n, &tenant, instant(&first), &counted, &enough).each(func() {
		probes, rows = probes+2, rows+1+counted
		d := divisions[n-1]
		if counted == enough {
			counted = uncounted
		}
		// A tenant that is known already has a more exact position.
		if s := d.tenants[tenant]; s != nil {
			s.due = max(s.due, counted)
		} else {
			d.add(tenant, position{due: first}, counted)
		}
	})
	for _, d := range divisions {
		if d.complete = scans; !scans {
			for _, s := range d.kind.carried {
				d.add(s.tenant, s.from, s.due)
			}
		}
	}
	if err := tx.send(ctx, m.around(c.schema.identifier("tock_jobs"), find)...); err != nil {
		return err
	}
	if scans {
		c.tenantScan.spend(m.waste(probes, rows), time.Now())
	}
	return nil
}

// noteTurns remembers whose turn it is after the first n places of plan, and
// which tenants have more jobs.
func noteTurns(plan []turn, n int, sources []*source) {
	for i, t := range plan {
		if t.division == nil {
			continue
		}
		k := t.kind
		k.carried = nil
		if i >= n {
			continue
		}
		k.lastServed = t.tenant
		if t.division.complete {
			k.after = t.tenant
		}
	}
	for _, s := range sources {
		if s.tenant != "" && s.taken == s.quota && s.due > s.taken {
			s.kind.carried = append(s.kind.carried, &source{tenant: s.tenant, from: s.last.next(), due: s.due - s.taken})
		}
	}
}
