package postgres

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A kind is limited if it is ordered, or if it or a tenant of it has a limit. Its jobs
// are then taken only under the lock of the kind's row, which every change of a rule
// takes too. So a count of running jobs that is made under that lock can only be too
// high, and no two claims spend the same starts.

func (k *kindState) limited() bool {
	bounds := func(l store.Limit) bool { return l.Running > 0 || l.Every > 0 }
	return bounds(k.Rules.Limit) || bounds(k.Rules.Each) || k.Rules.Ordered || k.tenantLimits
}

func (k *kindState) needsLock() bool { return k.limited() && !k.locked }

func kindNames(kinds []*kindState) []string {
	return column(kinds, func(k *kindState) string { return k.Name })
}

// lock locks the rows of kinds, and then reads their rules and counts their running
// jobs. A kind whose row another transaction has is busy.
func (c *claimer) lock(ctx context.Context, tx *transaction, kinds []*kindState) error {
	const lock = `
	SELECT k.n FROM unnest(@kinds::text[]) WITH ORDINALITY k (kind, n),
		LATERAL (SELECT FROM tock_kinds WHERE kind = k.kind FOR UPDATE SKIP LOCKED) locked`
	var locked []int
	statements := []statement{collect(query(lock, args{"kinds": kindNames(kinds)}), &locked)}
	statements = slices.Concat(statements, c.countRunning(kinds), c.readRules(kinds), []statement{readClock(&c.now)})
	err := tx.send(ctx, statements...)
	for _, n := range locked {
		kinds[n-1].kindRound = kindRound{locked: true} // without what a peek saw before the lock
	}
	for _, k := range kinds {
		if k.busy = err == nil && !k.locked; err != nil {
			k.running = runningJobs{} // the count is incomplete, and the transaction may be tried again
		}
	}
	return err
}

// readRules returns the statements that refresh the rules of kinds and of their lanes.
func (c *claimer) readRules(kinds []*kindState) []statement {
	for _, k := range kinds {
		k.Rules, k.tenantLimits, k.lane.Rule = store.KindRules{}, false, store.Rule{} // unless there are rows
	}
	names := kindNames(kinds)
	return []statement{
		readKindRules(names, func(kind string, rules store.KindRules, tenantLimits bool) {
			c.byName[kind].Rules, c.byName[kind].tenantLimits = rules, tenantLimits
		}),
		readTenantRules(names, "", func(kind string, rule store.Rule) { c.byName[kind].lane.Rule = rule }),
	}
}

// runningJobs counts a limited kind's running jobs without passing over the index
// entries of all that have ended. Under the kind's lock, leases commit in the
// order of their IDs. So each running job has one of the leases that were last
// seen in use, or a later one than any that was seen.
type runningJobs struct {
	total    int
	ofTenant map[string]runningTenant
	leases   []int64 // in use
	latest   int64
}

type runningTenant struct {
	jobs  int
	limit store.Limit // its own
}

func (r *runningJobs) add(lease int64, tenant string, jobs int, limit store.Limit) {
	if n := len(r.leases); n == 0 || r.leases[n-1] != lease {
		r.leases, r.latest = append(r.leases, lease), max(r.latest, lease)
	}
	if r.ofTenant == nil {
		r.ofTenant = make(map[string]runningTenant)
	}
	r.total += jobs
	r.ofTenant[tenant] = runningTenant{r.ofTenant[tenant].jobs + jobs, limit}
}

// tenantsAtLimit returns the tenants that run all the jobs that they may.
func (k *kindState) tenantsAtLimit() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, t := range k.running.ofTenant {
			if k.Rules.Tenant(store.Rule{Limit: t.limit}).AtLimit(t.jobs) && !yield(name) {
				return
			}
		}
	}
}

func (k *kindState) hasTenantAtLimit() bool {
	for range k.tenantsAtLimit() {
		return true
	}
	return false
}

const countRunning = `
SELECT k.kind, job.lease, job.tenant, job.jobs, own.max_running, own.every, own.burst
FROM (
	SELECT *, (SELECT tenant_limits FROM tock_kinds WHERE kind = leases.kind) AS own_limits
	FROM unnest(@kinds::text[], @firsts::bigint[], @lasts::bigint[]) leases (kind, first, last) OFFSET 0) k
CROSS JOIN LATERAL (
	SELECT lease, tenant, count(*) AS jobs FROM tock_jobs
	WHERE state = 'running' AND kind = k.kind AND lease BETWEEN k.first AND k.last GROUP BY lease, tenant) job
LEFT JOIN LATERAL (SELECT * FROM tock_tenants WHERE k.own_limits AND kind = k.kind AND tenant = job.tenant OFFSET 0) own ON true`

// countRunning returns the statement, if one is needed, that counts the running jobs of
// those kinds that are known to be limited.
func (c *claimer) countRunning(kinds []*kindState) []statement {
	var (
		names         []string
		firsts, lasts []int64
	)
	for _, k := range kinds {
		if !k.limited() {
			k.running = runningJobs{}
			continue
		}
		slices.Sort(k.running.leases)
		for _, lease := range slices.Compact(k.running.leases) {
			names, firsts, lasts = append(names, k.Name), append(firsts, lease), append(lasts, lease)
		}
		names, firsts, lasts = append(names, k.Name), append(firsts, k.running.latest+1), append(lasts, math.MaxInt64)
		k.running = runningJobs{latest: k.running.latest}
	}
	if names == nil {
		return nil
	}
	var (
		kind, tenant string
		lease        int64
		jobs         int
		own          store.Limit
	)
	return []statement{query(countRunning, args{"kinds": names, "firsts": firsts, "lasts": lasts}).
		into(&kind, &lease, &tenant, &jobs, number(&own.Running), micros(&own.Every), number(&own.Burst)).
		each(func() { c.byName[kind].running.add(lease, tenant, jobs, own) })}
}

const spendKinds = `
UPDATE tock_kinds SET full_at = spent.full_at
FROM unnest(@kinds::text[], @fulls::timestamptz[]) spent (kind, full_at),
	LATERAL (SELECT ctid FROM tock_kinds WHERE kind = spent.kind OFFSET 0) found
WHERE tock_kinds.ctid = found.ctid`

const spendTenants = `
INSERT INTO tock_tenants (kind, tenant, full_at) SELECT * FROM unnest(@kinds::text[], @tenants::text[], @fulls::timestamptz[])
ON CONFLICT (kind, tenant) DO UPDATE SET full_at = excluded.full_at`

// spend charges what a take has started to the rates of kinds and tenants, and returns
// the statements that store what is left of them.
func (c *claimer) spend(t *take) (statements []statement) {
	var (
		ofKind  = make(map[*kindState]int)
		tenants []*sourceTake
	)
	for _, s := range t.sources {
		ofKind[s.kind] += s.taken
		if rule := s.kind.Rules.Tenant(s.Rule); s.taken > 0 && rule.Limit.Every > 0 {
			s.full, tenants = rule.Spend(s.taken, c.now), append(tenants, s)
		}
	}
	if tenants != nil {
		statements = append(statements, query(spendTenants, args{
			"kinds":   column(tenants, func(s *sourceTake) string { return s.kind.Name }),
			"tenants": column(tenants, func(s *sourceTake) string { return s.Tenant }),
			"fulls":   column(tenants, func(s *sourceTake) time.Time { return s.full }),
		}))
	}
	kinds := where(c.kinds, func(k *kindState) bool { return ofKind[k] > 0 && k.Rules.Limit.Every > 0 })
	for _, k := range kinds {
		k.Rules.Full = k.Rules.Spend(ofKind[k], c.now)
	}
	if kinds != nil {
		statements = append(statements, query(spendKinds, args{
			"kinds": kindNames(kinds), "fulls": column(kinds, func(k *kindState) time.Time { return k.Rules.Full }),
		}))
	}
	return statements
}
