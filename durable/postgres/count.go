package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// countJobs counts jobs by kind and tenant, in one statement so that a job counts in just one
// state. The empty kind means all kinds. With by_tenant it counts only the dead among the
// ended jobs. Without, it counts all of them under the empty tenant, from their index alone.
//
// The column since is the earliest of the running jobs' starts, or of the times from which
// eligible jobs have been waiting.
const countJobs = `
SELECT 'waiting', kind, tenant, count(*), count(*) FILTER (WHERE attempts > 0), count(*) FILTER (WHERE due_at <= now()),
	min(greatest(due_at, coalesce(queued_at, created_at), freed_at)) FILTER (WHERE due_at <= now() AND (expires_at > now()) IS NOT FALSE
		AND (key = '' OR (key, kind, tenant) NOT IN (SELECT key, kind, tenant FROM tock_jobs WHERE state = 'running' AND superseded))) AS since,
	0::bigint
FROM tock_jobs WHERE state = 'waiting' AND @kind::text IN ('', kind) AND (NOT @scoped OR tenant = @tenant) GROUP BY kind, tenant
UNION ALL
SELECT 'waiting', kind, tenant, count(*), count(*) FILTER (WHERE attempts > 0), 0, NULL, 0
FROM tock_jobs WHERE state = 'blocked' AND after_batch <> '' AND ended_at IS NULL AND @kind::text IN ('', kind) AND (NOT @scoped OR tenant = @tenant)
GROUP BY kind, tenant
UNION ALL
SELECT 'running', kind, tenant, count(*), 0, 0, min(started_at), (min(ARRAY[(extract(epoch FROM started_at) * 1e6)::bigint, id]))[2]
FROM tock_jobs WHERE state = 'running' AND @kind::text IN ('', kind) AND (NOT @scoped OR tenant = @tenant) GROUP BY kind, tenant
UNION ALL
SELECT state, kind, tenant, count(*), 0, 0, NULL, 0
FROM tock_jobs WHERE @by_tenant AND state = 'dead' AND ended_at IS NOT NULL AND @kind::text IN ('', kind) AND (NOT @scoped OR tenant = @tenant)
GROUP BY state, kind, tenant
UNION ALL
SELECT state, kind, '', count(*), 0, 0, NULL, 0 FROM tock_jobs WHERE NOT @by_tenant AND ended_at IS NOT NULL GROUP BY state, kind`

const (
	listKindRules = `
	SELECT kind, ordered, each_running, each_every, each_burst, paused, held_until, max_running, every, burst, full_at
	FROM tock_kinds WHERE @kind::text IN ('', kind)`
	listTenantRules = `
	SELECT kind, tenant, paused, held_until, max_running, every, burst, full_at FROM tock_tenants
	WHERE @kind::text IN ('', kind) AND (NOT @scoped OR tenant = @tenant) AND (paused OR held_until IS NOT NULL OR max_running > 0 OR every > 0 OR burst > 0)`
)

type tenantName struct{ kind, tenant string }

// A census is the counts and rules of some kinds and their tenants.
type census struct {
	now     time.Time
	kinds   map[string]*store.Kind // with their rules, and no counts
	tenants map[tenantName]*store.Tenant
}

func (c *census) kind(name string) *store.Kind {
	if c.kinds[name] == nil {
		c.kinds[name] = &store.Kind{Name: name, Census: store.Census{Now: c.now}}
	}
	return c.kinds[name]
}

func (c *census) tenant(name tenantName) *store.Tenant {
	if c.tenants[name] == nil {
		c.tenants[name] = &store.Tenant{Kind: name.kind, Name: name.tenant, Census: store.Census{Now: c.now}}
	}
	return c.tenants[name]
}

// takeCensus counts as countJobs does.
func (b *backend) takeCensus(ctx context.Context, kind string, scope store.Scope, byTenant bool) (*census, error) {
	var (
		c     = &census{kinds: make(map[string]*store.Kind), tenants: make(map[tenantName]*store.Tenant)}
		name  tenantName
		rules store.KindRules
		row   countRow
		id    int64
	)
	scoped := scope.Level == store.OneTenant
	err := b.users.pipeline(ctx, command(`SELECT now()`).into(instant(&c.now)),
		query(countJobs, args{"kind": kind, "scoped": scoped, "tenant": scope.Tenant, "by_tenant": byTenant}).
			into(&row.state, &name.kind, &name.tenant, &row.jobs, &row.retrying, &row.due, instant(&row.since), &id).
			each(func() {
				row.addTo(&c.tenant(name).Census)
				if k := c.kind(name.kind); row.state == store.Running && (k.FirstStarted.IsZero() || row.since.Before(k.FirstStarted)) {
					k.FirstStarted, k.FirstStartedID = row.since, id
				}
			}),
		query(listKindRules, args{"kind": kind}).
			into(append([]any{&name.kind}, kindRuleFields(&rules)...)...).each(func() { c.kind(name.kind).KindRules = rules }),
		query(listTenantRules, args{"kind": kind, "scoped": scoped, "tenant": scope.Tenant}).
			into(append([]any{&name.kind, &name.tenant}, ruleFields(&rules.Rule)...)...).each(func() { c.tenant(name).Rule = rules.Rule }))
	if err == nil {
		err = b.findReady(ctx, c)
	}
	return c, err
}

// A countRow counts some jobs that are in one state.
type countRow struct {
	state               string
	jobs, retrying, due int
	since               time.Time
}

func (r countRow) addTo(c *store.Census) {
	switch r.state {
	case store.Waiting:
		c.Waiting, c.Retrying, c.Due, c.Ready = c.Waiting+r.jobs, c.Retrying+r.retrying, c.Due+r.due, earliest(c.Ready, r.since)
	case store.Running:
		c.Running += r.jobs
	case store.Done:
		c.Done += r.jobs
	case store.Dead:
		c.Dead += r.jobs
	case store.Canceled:
		c.Canceled += r.jobs
	}
}

// lastEnds returns when the last job that ran ended, for each tenant of some kinds, from some time on.
const lastEnds = `
SELECT job.* FROM unnest(@kinds::text[]) k (kind), unnest(ARRAY['done', 'dead', 'canceled']) s (state), LATERAL (
	SELECT kind, tenant, max(ended_at) FROM tock_jobs WHERE state = s.state AND kind = k.kind AND ended_at > @since AND started_at IS NOT NULL
	GROUP BY kind, tenant) job`

// findReady turns each tenant's Ready, which so far heeds only its jobs, into what
// [store.Census] says.
func (b *backend) findReady(ctx context.Context, c *census) error {
	var (
		heads   []*head
		ordered = make(map[string]bool)
		since   time.Time
	)
	for name, t := range c.tenants {
		switch k := c.kind(name.kind); {
		case t.Ready.IsZero():
		case k.Stopped(c.now) || t.Stopped(c.now) || k.Ordered && t.Running > 0:
			t.Ready = time.Time{}
		case k.Ordered:
			heads, ordered[name.kind], since = append(heads, &head{kind: name.kind, tenant: name.tenant}), true, earliest(since, t.Ready)
			fallthrough
		default:
			t.Ready = latest(t.Ready, latest(k.Held, t.Held))
		}
	}
	if heads == nil {
		return nil
	}
	var (
		name  tenantName
		end   time.Time
		ended = make(map[tenantName]time.Time)
	)
	err := b.users.pipeline(ctx, findHeads(heads), query(lastEnds, args{"kinds": slices.Collect(maps.Keys(ordered)), "since": since}).
		into(&name.kind, &name.tenant, instant(&end)).each(func() { ended[name] = latest(ended[name], end) }))
	for _, h := range heads {
		name := tenantName{h.kind, h.tenant}
		t := c.tenants[name]
		if t.Ready = latest(t.Ready, latest(h.since, ended[name])); h.ID == 0 || t.Ready.After(c.now) {
			t.Ready = time.Time{}
		}
	}
	return err
}

func (b *backend) Kinds(ctx context.Context) (kinds []store.Kind, err error) {
	c, err := b.takeCensus(ctx, "", store.Scope{}, false)
	if err != nil {
		return nil, err
	}
	ruled := make(map[string]bool) // by a tenant's own rule
	for name, t := range c.tenants {
		k := c.kind(name.kind)
		k.Waiting, k.Running, k.Done, k.Dead, k.Canceled = k.Waiting+t.Waiting, k.Running+t.Running, k.Done+t.Done, k.Dead+t.Dead, k.Canceled+t.Canceled
		k.Retrying, k.Due, k.Ready = k.Retrying+t.Retrying, k.Due+t.Due, earliest(k.Ready, t.Ready)
		if t.Paused {
			k.PausedTenants++
		}
		if t.Held.After(c.now) {
			k.HeldTenants++
		}
		ruled[name.kind] = ruled[name.kind] || t.InForce(c.now)
	}
	for _, k := range c.kinds {
		hasJobs := k.Waiting+k.Running+k.Done+k.Dead+k.Canceled > 0
		if hasJobs || ruled[k.Name] || k.InForce(c.now) || k.Ordered || k.Each != (store.Limit{}) {
			kinds = append(kinds, *k)
		}
	}
	return kinds, nil
}

func (b *backend) Tenants(ctx context.Context, kind string, scope store.Scope) (tenants []store.Tenant, err error) {
	c, err := b.takeCensus(ctx, kind, scope, true)
	if err != nil {
		return nil, err
	}
	for _, t := range c.tenants {
		if t.Waiting+t.Running+t.Dead > 0 || t.InForce(c.now) {
			tenants = append(tenants, *t)
		}
	}
	return tenants, nil
}

// countMembers counts the members of batches by tenant, kind and state: of those with one
// name, or of all that have an open member. The column since is as in countJobs, but leaves
// out the jobs of a kind or tenant that is paused or held, and of an ordered kind.
const countMembers = `
WITH name AS (
	SELECT @name::text COLLATE "C" AS batch WHERE @name::text <> ''
	UNION ALL
	(SELECT DISTINCT batch FROM tock_jobs WHERE @name::text = '' AND batch <> '' AND ended_at IS NULL ORDER BY batch)
), open AS (
	SELECT job.* FROM name, LATERAL (
		SELECT batch, tenant, kind, CASE WHEN lease IS NULL THEN 'waiting' ELSE 'running' END AS state, count(*) AS jobs,
			count(*) FILTER (WHERE attempts > 0) AS retrying, count(*) FILTER (WHERE state = 'waiting' AND due_at <= now()) AS due,
			min(greatest(due_at, coalesce(queued_at, created_at), freed_at)) FILTER (WHERE state = 'waiting' AND due_at <= now() AND (expires_at > now()) IS NOT FALSE
				AND (key = '' OR (key, kind, tenant) NOT IN (SELECT key, kind, tenant FROM tock_jobs WHERE state = 'running' AND superseded))) AS since
		FROM tock_jobs WHERE batch = name.batch AND batch <> '' AND ended_at IS NULL AND (NOT @scoped OR tenant = @tenant)
		GROUP BY batch, tenant, kind, 4) job
)
SELECT batch, open.tenant, state, jobs, retrying, due,
	CASE WHEN (k.paused OR k.ordered OR t.paused OR greatest(k.held_until, t.held_until) > now()) IS NOT TRUE AND since IS NOT NULL
		THEN greatest(since, k.held_until, t.held_until) END
FROM open
	LEFT JOIN LATERAL (SELECT paused, ordered, held_until FROM tock_kinds WHERE kind = open.kind OFFSET 0) k ON true
	LEFT JOIN LATERAL (SELECT paused, held_until FROM tock_tenants WHERE kind = open.kind AND tenant = open.tenant OFFSET 0) t ON true
UNION ALL
SELECT job.*, 0, 0, NULL FROM name, LATERAL (
	SELECT batch, tenant, state, count(*) FROM tock_jobs
	WHERE batch = name.batch AND batch <> '' AND state IN ('done', 'dead', 'canceled') AND (NOT @scoped OR tenant = @tenant)
	GROUP BY batch, tenant, state) job`

func (b *backend) Batches(ctx context.Context, name string, scope store.Scope) (batches []store.Batch, err error) {
	var (
		now    time.Time
		batch  batchName
		row    countRow
		counts = make(map[batchName]*store.Census)
	)
	err = b.users.pipeline(ctx, command(`SELECT now()`).into(instant(&now)),
		query(countMembers, args{"name": name, "scoped": scope.Level == store.OneTenant, "tenant": scope.Tenant}).
			into(&batch.name, &batch.tenant, &row.state, &row.jobs, &row.retrying, &row.due, instant(&row.since)).
			each(func() {
				if counts[batch] == nil {
					counts[batch] = &store.Census{Now: now}
				}
				row.addTo(counts[batch])
			}))
	for batch, c := range counts {
		if name != "" || c.Waiting+c.Running > 0 {
			batches = append(batches, store.Batch{Name: batch.name, Tenant: batch.tenant, Census: *c})
		}
	}
	return batches, err
}
