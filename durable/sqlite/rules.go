package sqlite

import (
	"cmp"
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// ruleFields are those of the columns paused, held_until, max_running, every, burst and
// full_at, which kinds and tenants both have.
func ruleFields(r *store.Rule) []any {
	return []any{&r.Paused, &r.Held, &r.Limit.Running, &r.Limit.Every, &r.Limit.Burst, &r.Full}
}

// kindRuleFields are ruleFields, and then each_running, each_every, each_burst and ordered.
func kindRuleFields(k *store.KindRules) []any {
	return append(ruleFields(&k.Rule), &k.Each.Running, &k.Each.Every, &k.Each.Burst, &k.Ordered)
}

func ruleArgs(o owner, r store.Rule) args {
	return args{
		"kind": o.kind, "tenant": o.tenant, "paused": r.Paused, "held": r.Held,
		"running": r.Limit.Running, "every": r.Limit.Every, "burst": r.Limit.Burst, "full": r.Full,
	}
}

func (s *session) kindRules(kind string) (rules store.KindRules, err error) {
	const read = `
		SELECT paused, held_until, max_running, every, burst, full_at, each_running, each_every, each_burst, ordered
		FROM tock_kinds WHERE kind = +:kind`
	_, err = s.find(read, args{"kind": kind}, kindRuleFields(&rules)...)
	return rules, err
}

// tenantRule returns a tenant's own rule.
func (s *session) tenantRule(o owner) (rule store.Rule, err error) {
	const read = `
		SELECT paused, held_until, max_running, every, burst, full_at
		FROM tock_tenants WHERE kind = +:kind AND tenant = +:tenant`
	_, err = s.find(read, args{"kind": o.kind, "tenant": o.tenant}, ruleFields(&rule)...)
	return rule, err
}

func (b *backend) ChangeRule(ctx context.Context, kind string, change store.Change) error {
	return b.edit(ctx, caller, func(e *edit) error {
		before, err := e.kindRules(kind)
		switch {
		case err != nil:
			return err
		case change.Scope.Level == store.OneTenant:
			return e.changeTenant(owner{kind, change.Scope.Tenant}, before, change)
		}
		return e.changeKind(kind, before, change)
	})
}

func (e *edit) changeKind(kind string, before store.KindRules, change store.Change) error {
	const put = `
		INSERT INTO tock_kinds (kind, paused, held_until, max_running, every, burst, full_at, each_running, each_every, each_burst, ordered)
		VALUES (:kind, :paused, :held, :running, :every, :burst, :full, :each_running, :each_every, :each_burst, :ordered)
		ON CONFLICT DO UPDATE SET
			paused = :paused, held_until = :held, max_running = :running, every = :every, burst = :burst, full_at = :full,
			each_running = :each_running, each_every = :each_every, each_burst = :each_burst, ordered = :ordered`
	after := change.Kind(before, e.now)
	if after == before {
		return nil
	}
	a := ruleArgs(owner{kind: kind}, after.Rule)
	a["each_running"], a["each_every"], a["each_burst"], a["ordered"] = after.Each.Running, after.Each.Every, after.Each.Burst, after.Ordered
	err := e.exec(put, a)
	if err == nil && after.Each != before.Each {
		err = e.carryOverRates(kind, before, change)
	}
	if err == nil && (after.Each != before.Each || after.Ordered != before.Ordered) {
		err = e.resetLine(kind)
	}
	return err
}

// carryOverRates restates what each tenant has spent in terms of the kind's new limit for each.
func (e *edit) carryOverRates(kind string, before store.KindRules, change store.Change) error {
	const (
		spenders = `
			SELECT paused, held_until, max_running, every, burst, full_at, tenant
			FROM tock_tenants WHERE kind = +:kind AND +full_at IS NOT NULL`
		put = `UPDATE tock_tenants SET full_at = :full WHERE kind = +:kind AND tenant = +:tenant`
	)
	tenants, err := collect(e.session, spenders, args{"kind": kind}, func(t *store.Tenant) []any { return append(ruleFields(&t.Rule), &t.Name) })
	for i := 0; err == nil && i < len(tenants); i++ {
		t := &tenants[i]
		if full := change.Tenant(before, t.Rule, e.now).Full; !full.Equal(t.Full) {
			err = e.exec(put, args{"kind": kind, "tenant": t.Name, "full": full})
		}
	}
	return err
}

// resetLine forgets why a kind's tenants cannot start jobs. Claims find out again.
func (e *edit) resetLine(kind string) error {
	const (
		reset = `
			UPDATE tock_tenants AS t SET at_limit = 0, allowed_at = coalesce(held_until, 0), due_at = (
				SELECT min(due_at) FROM tock_jobs INDEXED BY tock_jobs_queued
				WHERE state = 'waiting' AND kind = t.kind AND blocked = 0 AND tenant = t.tenant)
			WHERE kind = +:kind`
		first = `SELECT min(due_at) FROM tock_tenants WHERE kind = +:kind`
	)
	var head plan.Position
	err := cmp.Or(e.exec(reset, args{"kind": kind}), e.get(first, args{"kind": kind}, &head.Due))
	e.noteHead(kind, head)
	return err
}

func (e *edit) changeTenant(o owner, rules store.KindRules, change store.Change) error {
	const put = `
		INSERT INTO tock_tenants (kind, tenant, paused, held_until, max_running, every, burst, full_at, allowed_at)
		VALUES (:kind, :tenant, :paused, :held, :running, :every, :burst, :full, :allowed)
		ON CONFLICT DO UPDATE SET
			paused = :paused, held_until = :held, max_running = :running, every = :every, burst = :burst, full_at = :full,
			allowed_at = :allowed, at_limit = 0
		RETURNING due_at`
	before, err := e.tenantRule(o)
	after := change.Tenant(rules, before, e.now)
	if err != nil || after == before {
		return err
	}
	var head plan.Position
	a := ruleArgs(o, after)
	a["allowed"] = allowedAt(rules.Tenant(after), e.now)
	err = e.get(put, a, &head.Due)
	e.noteHead(o.kind, head)
	return err
}

// allowedAt returns a tenant's column allowed_at, which is 0 if its hold and its rate
// allow a start now.
func allowedAt(rule store.Rule, now time.Time) int64 {
	if next := rule.NextStart(now); next.After(now) {
		return store.RoundUp(next).UnixMicro()
	}
	return 0
}
