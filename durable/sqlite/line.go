package sqlite

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// Kinds stand in line by their heads, and each kind's tenants by their places. Both are
// bounds: nothing can start before them. An edit makes them earlier whenever a job may be
// able to start sooner, and only a claim that has looked makes them later.

const (
	// fewKinds is how many kinds are looked up by name, and are all read by each claim.
	// For more it is cheaper to go through the heads of all kinds in order, and stop early.
	fewKinds = 16
	// mostIdle is how many tenants and kinds that turn out to have no job to start one
	// claim steps over. It moves them out of the way of the next.
	mostIdle = 1000
)

// A kind is what a claim has read of one kind.
type kind struct {
	plan.Kind
	head    plan.Position
	turnAt  time.Time // the latest time at which a tenant went to the back of its line
	plain   bool      // see plain.go
	sources []*source
	rest    time.Time // the tenants that were not read have no job to start before this
	started int
}

// A place is a tenant's row in the line, without its rule.
type place struct {
	due, ready time.Time
	turn       int64
}

const (
	kindColumns = `
		SELECT k.kind, head_due_at, head_id, turn_at, iif(max_running > 0, (
				SELECT count(*) FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running' AND kind = k.kind), 0),
			(SELECT t.tenant = '' AND t.ready_at <= :now AND coalesce(t.held_until, 0) <= :now AND t.max_running + t.every = 0
				FROM tock_tenants t WHERE t.kind = k.kind ORDER BY t.tenant DESC LIMIT 1),
			paused, held_until, max_running, every, burst, full_at, each_running, each_every, each_burst, ordered`
	kindsInLine = kindColumns + `
		FROM tock_kinds k INDEXED BY tock_kinds_head
		WHERE head_due_at IS NOT NULL AND NOT paused ORDER BY head_due_at, head_id`
	kindsByName = kindColumns + `
		FROM json_each(:kinds) CROSS JOIN tock_kinds k ON k.kind = value
		WHERE +head_due_at IS NOT NULL AND NOT paused ORDER BY +head_due_at, head_id`
)

// readKinds goes on along the line of kinds, and returns up to n wanted ones that may start
// a job now. Of those that may not, it tells the planner when that can change.
func (c *claim) readKinds(n int) (due []*kind, err error) {
	query, a := kindsInLine, args{"now": c.now}
	if len(c.want.Kinds) <= fewKinds {
		query, a["kinds"] = kindsByName, c.want.Kinds
	}
	var row kind
	fields := append([]any{&row.Name, &row.head.Due, &row.head.ID, &row.turnAt, &row.Running, &row.plain}, kindRuleFields(&row.Rules)...)
	seen := len(c.kinds)
	c.nextKind = nil
	err = c.each(query, a, fields, func() bool {
		if _, wanted := slices.BinarySearch(c.want.Kinds, row.Name); !wanted {
			return true
		}
		if seen--; seen >= 0 {
			return true
		}
		k := new(row)
		k.plain = k.plain && k.Rules.Limit == store.Limit{} && k.Rules.Each == store.Limit{} && !k.Rules.Ordered
		mayStart := (c.isDue(k.head.Due) || k.turnAt.After(c.now)) && k.Rules.Allow(k.Running, c.now) > 0
		switch {
		case !mayStart:
			k.Later = k.head.Due
		case len(due) == n:
			c.nextKind = &k.head
			return false
		default:
			due = append(due, k)
		}
		c.kinds[&k.Kind], c.input.Kinds = k, append(c.input.Kinds, &k.Kind)
		// No later head can matter once one in the future has no rule to delay it.
		return query == kindsByName || c.isDue(k.head.Due) || k.Rules.InForce(c.now)
	})
	return due, err
}

// addKinds reads up to n more kinds that may start a job, and the first tenants of each.
func (c *claim) addKinds(n int) error {
	// Times from a clock that was ahead would keep tenants waiting until it was reached again.
	const rewind = `
		UPDATE tock_tenants SET turn_at = min(turn_at, :now), allowed_at = 0 WHERE kind = :kind;
		UPDATE tock_kinds SET turn_at = :now WHERE kind = :kind`
	kinds, err := c.readKinds(n)
	share := c.want.Limit/max(len(kinds), 1) + 1
	if plain := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return !k.plain }); len(plain) > 1 {
		var filled bool
		if filled, err = c.readPlain(plain); filled {
			kinds = slices.DeleteFunc(kinds, func(k *kind) bool { return k.plain })
		}
	}
	c.lines = append(c.lines, kinds...)
	for i := 0; err == nil && i < len(kinds); i++ {
		k := kinds[i]
		if k.turnAt.After(c.now) {
			k.turnAt, err = c.now, c.exec(rewind, args{"kind": k.Name, "now": c.now})
		}
		err = cmp.Or(err, c.readSources(k, min(share, c.want.Limit, k.Rules.Allow(k.Running, c.now))))
		if len(k.sources) == 0 {
			c.idle++
		}
	}
	return err
}

// readSources goes on along a kind's line until it has n more tenants that may start a
// job. It reads the first job of each.
func (c *claim) readSources(k *kind, n int) error {
	const line = `
		SELECT t.tenant, t.due_at, t.ready_at, t.turn,
			iif(:bounded OR t.max_running > 0, (
				SELECT count(*) FROM tock_jobs INDEXED BY tock_jobs_running
				WHERE state = 'running' AND kind = t.kind AND tenant = t.tenant), 0),
			iif(:ordered, EXISTS (
				SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_moved
				WHERE state = 'waiting' AND kind = t.kind AND blocked = 0 AND tenant = t.tenant AND instant IS NOT NULL), 0),
			t.paused, t.held_until, t.max_running, t.every, t.burst, t.full_at,
			j.due_at, j.id, j.crashes, j.expires_at, ` + sizeOf + `
		FROM tock_tenants t INDEXED BY tock_tenants_line
		LEFT JOIN tock_jobs j ON j.id = (
			SELECT id FROM tock_jobs INDEXED BY tock_jobs_queued
			WHERE state = 'waiting' AND kind = t.kind AND blocked = 0 AND tenant = t.tenant ORDER BY due_at, id LIMIT 1)
		WHERE t.kind = +:kind AND t.ready_at IS NOT NULL AND (t.ready_at, t.turn, t.tenant) >= (+:ready, +:turn, +:tenant)
		ORDER BY t.ready_at, t.turn, t.tenant`
	a := args{
		"kind": k.Name, "ordered": k.Rules.Ordered, "bounded": k.Rules.Ordered || k.Rules.Each.Running > 0,
		"ready": int64(math.MinInt64), "turn": 0, "tenant": "",
	}
	if len(k.sources) > 0 {
		last := k.sources[len(k.sources)-1]
		a["ready"], a["turn"], a["tenant"] = last.stored.ready, last.stored.turn, justAfter(last.Tenant)
	}
	var (
		row      = source{kind: k.Name}
		first    candidate
		anyMoved bool
		headErr  error
	)
	fields := slices.Concat(
		[]any{&row.Tenant, &row.stored.due, &row.stored.ready, &row.stored.turn, &row.Running, &anyMoved},
		ruleFields(&row.Rule), first.fields())
	k.MoreSources, k.Later, k.rest = false, time.Time{}, time.Time{}
	err := c.each(line, a, fields, func() bool {
		switch {
		case row.stored.ready.After(c.now):
			k.Later, k.rest = row.stored.ready, row.stored.ready
			return false
		case n == 0 || c.idle >= mostIdle:
			k.MoreSources, k.rest = true, row.stored.due
			return false
		}
		s := new(row)
		switch {
		case first.ID == 0:
		case k.Rules.Ordered && (anyMoved || c.isDue(first.expires)):
			headErr = c.readHead(s)
		default:
			c.see(s, first)
			s.More = !k.Rules.Ordered
		}
		k.sources, k.Sources, c.sources[&s.Source] = append(k.sources, s), append(k.Sources, &s.Source), s
		if at, ok := s.next(); !ok || !c.isDue(at.Due) || k.Rules.Tenant(s.Rule).Allow(s.Running, c.now) == 0 {
			c.idle++
		} else if s.barred == nil {
			n--
		}
		return headErr == nil
	})
	return cmp.Or(headErr, err)
}

// justAfter returns the first text that sorts after a name. No name has a NUL.
func justAfter(name string) string { return name + "\x01" }
