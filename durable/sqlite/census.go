package sqlite

import (
	"context"
	"math"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A census counts jobs at one time. It reads an index entry for each job that is waiting,
// and the row of each that runs. Finished jobs are counted as they finish.
//
// To count a range of an index is several times faster than to group or test its entries.
// So eligible jobs are counted tenant by tenant, as each tenant that has any has a row.
type census struct {
	*session
	now   time.Time
	rules map[string]store.KindRules // of the kinds that have been asked for
}

func newCensus(s *session) *census { return &census{s, now(), make(map[string]store.KindRules)} }

func (b *backend) census(ctx context.Context, f func(*census) error) error {
	return b.scans.snapshot(ctx, func(s *session) error { return f(newCensus(s)) })
}

func (c *census) rulesOf(kind string) (rules store.KindRules, err error) {
	rules, ok := c.rules[kind]
	if !ok {
		rules, err = c.kindRules(kind)
		c.rules[kind] = rules
	}
	return rules, err
}

func (b *backend) Kinds(ctx context.Context) (kinds []store.Kind, err error) {
	err = b.census(ctx, func(c *census) error {
		kinds, err = c.kinds()
		return err
	})
	return kinds, err
}

func (c *census) kinds() (kinds []store.Kind, err error) {
	const read = `
		SELECT kind,
			(SELECT count(*) FROM tock_jobs INDEXED BY tock_jobs_retrying WHERE attempts > 0 AND state = 'waiting' AND kind = k.kind),
			(SELECT count(*) FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running' AND kind = k.kind),
			(SELECT sum(jobs) FROM tock_counts WHERE kind = k.kind AND state = 'done'),
			(SELECT sum(jobs) FROM tock_counts WHERE kind = k.kind AND state = 'dead'),
			(SELECT sum(jobs) FROM tock_counts WHERE kind = k.kind AND state = 'canceled'),
			paused, held_until, max_running, every, burst, full_at, each_running, each_every, each_burst, ordered
		FROM tock_kinds k`
	all, err := collect(c.session, read, nil, func(k *store.Kind) []any {
		return append([]any{&k.Name, &k.Retrying, &k.Running, &k.Done, &k.Dead, &k.Canceled}, kindRuleFields(&k.KindRules)...)
	})
	for i := 0; err == nil && i < len(all); i++ {
		var inForce bool
		k := &all[i]
		if inForce, err = c.completeKind(k, lagRows/len(all)); inForce || k.Waiting+k.Running+k.Done+k.Dead+k.Canceled > 0 {
			kinds = append(kinds, *k)
		}
	}
	return kinds, err
}

// completeKind fills in the rest of a kind, and reports whether it has any rule in force.
func (c *census) completeKind(k *store.Kind, lagRows int) (inForce bool, err error) {
	const (
		rest = `
			WITH waiting AS NOT MATERIALIZED (
				SELECT blocked, tenant, due_at FROM tock_jobs INDEXED BY tock_jobs_queued WHERE state = 'waiting' AND kind = +:kind)
			SELECT
				coalesce(sum((SELECT count(*) FROM waiting WHERE blocked = 0 AND tenant = t.tenant AND due_at <= +:now)), 0)
					+ (SELECT count(*) FROM waiting WHERE blocked BETWEEN 1 AND 3 AND +due_at <= +:now),
				coalesce(sum((SELECT count(*) FROM waiting WHERE blocked = 0 AND tenant = t.tenant AND due_at > +:now)), 0)
					+ (SELECT count(*) FROM waiting WHERE blocked > 0 AND (+blocked >= 4 OR +due_at > +:now)),
				count(*), sum(paused), sum(held_until > +:now), max(max_running OR every OR burst)
			FROM tock_tenants t WHERE kind = +:kind`
		firstStarted = `SELECT min(started_at), id FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running' AND kind = +:kind`
	)
	var (
		notDue, tenants int
		limited         bool
	)
	k.Now, c.rules[k.Name] = c.now, k.KindRules
	a := args{"kind": k.Name, "now": c.now}
	err = c.get(rest, a, &k.Due, &notDue, &tenants, &k.PausedTenants, &k.HeldTenants, &limited)
	if k.Waiting = k.Due + notDue; err == nil && k.Due > 0 {
		k.Ready, err = c.kindReady(k.Name, tenants, lagRows)
	}
	if err == nil && k.Running > 0 {
		err = c.get(firstStarted, a, &k.FirstStarted, &k.FirstStartedID)
	}
	return k.InForce(c.now) || k.Each != store.Limit{} || k.Ordered || limited || k.PausedTenants+k.HeldTenants > 0, err
}

func (b *backend) Tenants(ctx context.Context, kind string, scope store.Scope) (tenants []store.Tenant, err error) {
	const kinds = `SELECT kind FROM tock_kinds WHERE :kind IN ('', kind)`
	err = b.census(ctx, func(c *census) error {
		kinds, err := collect(c.session, kinds, args{"kind": kind}, column[string])
		for i := 0; err == nil && i < len(kinds); i++ {
			tenants, err = c.appendTenants(tenants, kinds[i], scope, lagRows/len(kinds))
		}
		return err
	})
	return tenants, err
}

// lastName sorts after every name, as those are UTF-8.
const lastName = "\xff"

// tenantRange returns the arguments for "tenant BETWEEN :first AND :last".
func tenantRange(scope store.Scope) args {
	if scope.Level == store.OneTenant {
		return args{"first": scope.Tenant, "last": scope.Tenant}
	}
	return args{"first": "", "last": lastName}
}

func (c *census) appendTenants(tenants []store.Tenant, kind string, scope store.Scope, lagRows int) ([]store.Tenant, error) {
	const (
		lines = `
			WITH eligible AS NOT MATERIALIZED (
				SELECT tenant, due_at FROM tock_jobs INDEXED BY tock_jobs_queued WHERE state = 'waiting' AND kind = +:kind AND blocked = 0)
			SELECT paused, held_until, max_running, every, burst, full_at, tenant,
				(SELECT count(*) FROM eligible WHERE tenant = t.tenant AND due_at <= +:now),
				(SELECT count(*) FROM eligible WHERE tenant = t.tenant AND due_at > +:now)
			FROM tock_tenants t WHERE kind = +:kind AND tenant BETWEEN +:first AND +:last`
		others = `
			SELECT tenant, count(*), count(*) FILTER (WHERE due_at <= +:now AND blocked < 4), 0, 0, 0
			FROM tock_jobs INDEXED BY tock_jobs_queued
			WHERE state = 'waiting' AND kind = +:kind AND blocked IN (1, 2, 3, 4, 5, 6, 7) AND tenant BETWEEN +:first AND +:last
			GROUP BY kind, blocked, tenant
			UNION ALL
			SELECT tenant, 0, 0, count(*), 0, 0 FROM tock_jobs INDEXED BY tock_jobs_retrying
			WHERE attempts > 0 AND state = 'waiting' AND kind = +:kind AND tenant BETWEEN +:first AND +:last GROUP BY tenant
			UNION ALL
			SELECT tenant, 0, 0, 0, count(*), 0 FROM tock_jobs INDEXED BY tock_jobs_running
			WHERE state = 'running' AND kind = +:kind AND tenant BETWEEN +:first AND +:last GROUP BY tenant
			UNION ALL
			SELECT tenant, 0, 0, 0, 0, jobs FROM tock_counts
			WHERE kind = +:kind AND state = 'dead' AND tenant BETWEEN +:first AND +:last AND jobs > 0`
	)
	var (
		index  = make(map[string]int) // in tenants
		row    store.Tenant
		notDue int
		anyDue int // tenants
	)
	tenant := func(name string) *store.Tenant {
		if _, ok := index[name]; !ok {
			index[name], tenants = len(tenants), append(tenants, store.Tenant{Kind: kind, Name: name, Census: store.Census{Now: c.now}})
		}
		return &tenants[index[name]]
	}
	a := tenantRange(scope)
	a["kind"], a["now"] = kind, c.now
	err := c.each(others, a, []any{&row.Name, &row.Waiting, &row.Due, &row.Retrying, &row.Running, &row.Dead}, func() bool {
		t := tenant(row.Name)
		t.Waiting, t.Due, t.Retrying = t.Waiting+row.Waiting, t.Due+row.Due, t.Retrying+row.Retrying
		t.Running, t.Dead = t.Running+row.Running, t.Dead+row.Dead
		return true
	})
	if err != nil {
		return nil, err
	}
	err = c.each(lines, a, append(ruleFields(&row.Rule), &row.Name, &row.Due, &notDue), func() bool {
		if _, hasJobs := index[row.Name]; hasJobs || row.Due+notDue > 0 || row.InForce(c.now) {
			t := tenant(row.Name)
			t.Rule, t.Waiting, t.Due = row.Rule, t.Waiting+row.Due+notDue, t.Due+row.Due
			anyDue += min(row.Due, 1)
		}
		return true
	})
	if err != nil || anyDue == 0 {
		return tenants, err
	}
	waits, err := c.waits(kind, scope, math.MaxInt32, lagRows/anyDue)
	for _, w := range waits {
		tenant(w.tenant).Ready = w.since
	}
	return tenants, err
}

func (b *backend) Batches(ctx context.Context, name string, scope store.Scope) (batches []store.Batch, err error) {
	const (
		named = `
			SELECT batch, tenant, unfinished, done, dead, canceled FROM tock_batches
			WHERE batch = +:batch AND tenant BETWEEN +:first AND +:last`
		open = `
			SELECT batch, tenant, unfinished, done, dead, canceled FROM tock_batches INDEXED BY tock_batches_open
			WHERE unfinished > 0 AND +tenant BETWEEN +:first AND +:last`
	)
	query, a := named, tenantRange(scope)
	if a["batch"] = name; name == "" {
		query = open
	}
	err = b.census(ctx, func(c *census) error {
		batches, err = collect(c.session, query, a, func(b *store.Batch) []any {
			return []any{&b.Name, &b.Tenant, &b.Waiting, &b.Done, &b.Dead, &b.Canceled}
		})
		if err != nil {
			return err
		}
		return c.completeBatches(batches)
	})
	return batches, err
}

// completeBatches fills in the rest of batches, whose Waiting is at first all of their
// unfinished members. It reads only those that run, have failed or are not due.
func (c *census) completeBatches(batches []store.Batch) error {
	const (
		running = `
			SELECT batch, tenant, count(*), sum(attempts > 0), sum(due_at > +:now) FROM tock_jobs INDEXED BY tock_jobs_running
			WHERE state = 'running' AND +batch <> '' GROUP BY batch, tenant`
		unusual = `
			WITH members AS NOT MATERIALIZED (
				SELECT attempts, blocked, due_at FROM tock_jobs INDEXED BY tock_jobs_members
				WHERE batch = +:batch AND tenant = +:tenant AND batch <> '' AND ended_at IS NULL)
			SELECT (SELECT count(*) FROM members WHERE attempts > 0),
				(SELECT count(*) FROM members WHERE attempts = 0 AND blocked = 0 AND due_at > +:now) +
				(SELECT count(*) FROM members WHERE attempts = 0 AND blocked > 0 AND (blocked >= 4 OR due_at > +:now)) +
				(SELECT count(*) FROM members WHERE attempts > 0 AND (+blocked >= 4 OR +due_at > +:now))`
	)
	type counts struct{ all, failed, notDue int }
	var (
		runs = make(map[batchID]counts)
		id   batchID
		n    counts
	)
	err := c.each(running, args{"now": c.now}, append(id.fields(), &n.all, &n.failed, &n.notDue), func() bool {
		runs[id] = n
		return true
	})
	for i := 0; err == nil && i < len(batches); i++ {
		b := &batches[i]
		if b.Now = c.now; b.Waiting == 0 {
			continue
		}
		id = batchID{b.Name, b.Tenant}
		err = c.get(unusual, args{"batch": b.Name, "tenant": b.Tenant, "now": c.now}, &n.failed, &n.notDue)
		b.Running = runs[id].all
		b.Waiting -= b.Running
		b.Retrying, b.Due = n.failed-runs[id].failed, b.Waiting-(n.notDue-runs[id].notDue)
		if err == nil && b.Due > 0 {
			b.Ready, err = c.batchReady(id, b.Running+max(lagRows/len(batches), leastLagRows))
		}
	}
	return err
}
