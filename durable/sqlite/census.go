package sqlite

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A census counts jobs at one time. It reads an index entry for each job that is waiting,
// and the row of each that runs. Finished jobs are counted as they finish.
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
		if inForce, err = c.completeKind(k); inForce || k.Waiting+k.Running+k.Done+k.Dead+k.Canceled > 0 {
			kinds = append(kinds, *k)
		}
	}
	return kinds, err
}

// completeKind fills in the rest of a kind, and reports whether it has any rule in force.
func (c *census) completeKind(k *store.Kind) (inForce bool, err error) {
	const (
		rest = `
			SELECT waiting.*, tenants.* FROM (
				SELECT count(*), count(*) FILTER (WHERE due_at > +:now OR blocked >= 4)
				FROM tock_jobs INDEXED BY tock_jobs_queued WHERE state = 'waiting' AND kind = +:kind
			) waiting, (
				SELECT sum(paused), sum(held_until > +:now), max(max_running OR every OR burst) FROM tock_tenants WHERE kind = +:kind
			) tenants`
		firstStarted = `SELECT min(started_at), id FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running' AND kind = +:kind`
	)
	var (
		notDue  int
		limited bool
	)
	k.Now, c.rules[k.Name] = c.now, k.KindRules
	a := args{"kind": k.Name, "now": c.now}
	err = c.get(rest, a, &k.Waiting, &notDue, &k.PausedTenants, &k.HeldTenants, &limited)
	if k.Due = k.Waiting - notDue; err == nil && k.Due > 0 {
		k.Ready, err = c.kindReady(k.Name)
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
			tenants, err = c.appendTenants(tenants, kinds[i], scope)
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

func (c *census) appendTenants(tenants []store.Tenant, kind string, scope store.Scope) ([]store.Tenant, error) {
	const (
		counts = `
			SELECT tenant, count(*), count(*) FILTER (WHERE due_at <= +:now AND blocked < 4), 0, 0, 0
			FROM tock_jobs INDEXED BY tock_jobs_queued
			WHERE state = 'waiting' AND kind = +:kind AND blocked IN (0, 1, 2, 3, 4, 5, 6, 7) AND tenant BETWEEN +:first AND +:last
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
		rules = `
			SELECT paused, held_until, max_running, every, burst, full_at, tenant, freed_at
			FROM tock_tenants WHERE kind = +:kind AND tenant BETWEEN +:first AND +:last`
	)
	var (
		byName = make(map[string]*store.Tenant)
		freed  = make(map[string]time.Time)
		row    store.Tenant
		at     time.Time
	)
	tenant := func() *store.Tenant {
		if byName[row.Name] == nil {
			byName[row.Name] = &store.Tenant{Kind: kind, Name: row.Name, Census: store.Census{Now: c.now}}
		}
		return byName[row.Name]
	}
	a := tenantRange(scope)
	a["kind"], a["now"] = kind, c.now
	err := c.each(counts, a, []any{&row.Name, &row.Waiting, &row.Due, &row.Retrying, &row.Running, &row.Dead}, func() bool {
		t := tenant()
		t.Waiting, t.Due, t.Retrying = t.Waiting+row.Waiting, t.Due+row.Due, t.Retrying+row.Retrying
		t.Running, t.Dead = t.Running+row.Running, t.Dead+row.Dead
		return true
	})
	if err != nil {
		return nil, err
	}
	err = c.each(rules, a, append(ruleFields(&row.Rule), &row.Name, &at), func() bool {
		if byName[row.Name] != nil || row.InForce(c.now) {
			tenant().Rule, freed[row.Name] = row.Rule, at
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) { // in the order of the index
		t := byName[name]
		if t.Due > 0 {
			if t.Ready, err = c.tenantReady(owner{kind, name}, t.Rule, freed[name], lagRows/len(byName)); err != nil {
				return nil, err
			}
		}
		tenants = append(tenants, *t)
	}
	return tenants, nil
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
