package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/internal/retry"
)

// readKindRules returns the statement that calls found with the rules of each of those
// kinds that has a row.
func readKindRules(kinds []string, found func(kind string, rules store.KindRules, tenantLimits bool)) statement {
	const read = `
	SELECT r.* FROM unnest(@kinds::text[]) k (kind), LATERAL (
		SELECT kind, tenant_limits, ordered, each_running, each_every, each_burst, paused, held_until, max_running, every, burst, full_at
		FROM tock_kinds WHERE kind = k.kind OFFSET 0) r`
	var (
		kind         string
		tenantLimits bool
		r            store.KindRules
	)
	fields := append([]any{&kind, &tenantLimits}, kindRuleFields(&r)...)
	return query(read, args{"kinds": kinds}).into(fields...).each(func() { found(kind, r, tenantLimits) })
}

// kindRuleFields returns where to scan ordered, each_running, each_every, each_burst and
// then the columns of [ruleFields].
func kindRuleFields(r *store.KindRules) []any {
	return append([]any{&r.Ordered, &r.Each.Running, micros(&r.Each.Every), &r.Each.Burst}, ruleFields(&r.Rule)...)
}

// readTenantRules is like [readKindRules], for one tenant of each kind.
func readTenantRules(kinds []string, tenant string, found func(kind string, rule store.Rule)) statement {
	const read = `
	SELECT r.* FROM unnest(@kinds::text[]) k (kind), LATERAL (
		SELECT kind, paused, held_until, max_running, every, burst, full_at FROM tock_tenants WHERE kind = k.kind AND tenant = @tenant OFFSET 0) r`
	var (
		kind string
		r    store.Rule
	)
	fields := append([]any{&kind}, ruleFields(&r)...)
	return query(read, args{"kinds": kinds, "tenant": tenant}).into(fields...).each(func() { found(kind, r) })
}

// ruleIdleTimeout is how long a process that freezes while it changes a rule can hold up a kind.
var ruleIdleTimeout = command(setLocal(idleTimeout(3 * time.Second)))

func (b *backend) ChangeRule(ctx context.Context, kind string, change store.Change) error {
	const (
		add  = `INSERT INTO tock_kinds (kind) VALUES (@kind) ON CONFLICT DO NOTHING`
		lock = `SELECT FROM tock_kinds WHERE kind = @kind FOR UPDATE`
	)
	// Most programs set the same rules at every start, and that needs no lock.
	c := &ruleChange{Change: change, kind: kind}
	err := b.users.pipeline(ctx, c.read()...)
	if err == nil && c.writes() != nil {
		err = b.transactWithLockRetry(ctx, func(tx *transaction) error {
			tx.prepend(ruleIdleTimeout, query(add, args{"kind": kind}), query(lock, args{"kind": kind}))
			if err := tx.send(ctx, c.read()...); err != nil {
				return err
			}
			return tx.commit(ctx, append(c.writes(), b.notify(kind), noLockTimeout)...)
		})
		b.changes.note(kind)
	}
	if err != nil || change.Op == store.Resume {
		return err
	}
	return b.awaitClaims(ctx)
}

// A ruleChange is a change, and the rules that it is about.
type ruleChange struct {
	store.Change
	kind string

	now     time.Time
	rules   store.KindRules
	tenants map[string]store.Rule
}

// read returns the statements that read the rules.
func (c *ruleChange) read() []statement {
	const spenders = `
	SELECT tenant, paused, held_until, max_running, every, burst, full_at FROM tock_tenants
	WHERE kind = @kind AND full_at IS NOT NULL
		AND NOT EXISTS (SELECT FROM tock_kinds WHERE (kind, each_every, each_burst) = (@kind, @every::bigint, @burst::bigint))`
	c.rules, c.tenants = store.KindRules{}, make(map[string]store.Rule)
	kinds := []string{c.kind}
	statements := []statement{readClock(&c.now), readKindRules(kinds, func(_ string, rules store.KindRules, _ bool) { c.rules = rules })}
	switch c.Scope.Level {
	case store.OneTenant:
		c.tenants[c.Scope.Tenant] = store.Rule{}
		statements = append(statements, readTenantRules(kinds, c.Scope.Tenant, func(_ string, r store.Rule) { c.tenants[c.Scope.Tenant] = r }))
	case store.EachTenant:
		var (
			tenant string
			r      store.Rule
		)
		read := query(spenders, args{"kind": c.kind, "every": c.Limit.Every.Microseconds(), "burst": c.Limit.Burst})
		statements = append(statements, read.into(append([]any{&tenant}, ruleFields(&r)...)...).each(func() { c.tenants[tenant] = r }))
	case store.WholeKind:
	}
	return statements
}

const storeTenantRules = `
INSERT INTO tock_tenants (kind, tenant, paused, held_until, max_running, every, burst, full_at)
SELECT @kind::text, * FROM unnest(@tenants::text[], @paused::boolean[], @held::timestamptz[],
	@running::bigint[], @every::bigint[], @burst::bigint[], @fulls::timestamptz[])
ON CONFLICT (kind, tenant) DO UPDATE SET paused = excluded.paused, held_until = excluded.held_until,
	max_running = excluded.max_running, every = excluded.every, burst = excluded.burst, full_at = excluded.full_at`

const storeKindRules = `
UPDATE tock_kinds SET paused = @paused, held_until = @held, max_running = @running, every = @every, burst = @burst, full_at = @full,
	each_running = @each_running, each_every = @each_every, each_burst = @each_burst, ordered = @ordered,
	tenant_limits = (
		SELECT true FROM tock_tenants WHERE kind = @kind AND (max_running > 0 OR every > 0) ORDER BY max_running LIMIT 1) IS NOT NULL
WHERE kind = @kind`

const wakeTenant = `INSERT INTO tock_tickets (kind, tenant, due_at, job) VALUES (@kind, @tenant, '-infinity', 0)`

const wakeAllTenants = `
INSERT INTO tock_tickets (kind, tenant, due_at, job)
SELECT kind, tenant, due_at, job FROM tock_tickets WHERE kind = @kind AND wake_at IS NOT NULL ORDER BY wake_at`

// writes returns the statements that store the changed rules, or nil if none has changed.
func (c *ruleChange) writes() (statements []statement) {
	changed := make(map[string]store.Rule)
	for tenant, was := range c.tenants {
		if r := c.Tenant(c.rules, was, c.now); r != was {
			changed[tenant] = r
		}
	}
	k := c.Kind(c.rules, c.now)
	if k == c.rules && len(changed) == 0 {
		return nil
	}
	if len(changed) > 0 {
		tenants := slices.Sorted(maps.Keys(changed))
		rules := column(tenants, func(tenant string) store.Rule { return changed[tenant] })
		statements = append(statements, query(storeTenantRules, args{
			"kind": c.kind, "tenants": tenants,
			"paused":  column(rules, func(r store.Rule) bool { return r.Paused }),
			"held":    column(rules, func(r store.Rule) pgtype.Timestamptz { return orNull(r.Held) }),
			"running": column(rules, func(r store.Rule) int64 { return int64(r.Limit.Running) }),
			"every":   column(rules, func(r store.Rule) int64 { return r.Limit.Every.Microseconds() }),
			"burst":   column(rules, func(r store.Rule) int64 { return int64(r.Limit.Burst) }),
			"fulls":   column(rules, func(r store.Rule) pgtype.Timestamptz { return orNull(r.Full) }),
		}))
	}
	statements = append(statements, query(storeKindRules, args{
		"kind": c.kind, "paused": k.Paused, "held": orNull(k.Held), "full": orNull(k.Full), "ordered": k.Ordered,
		"running": k.Limit.Running, "every": k.Limit.Every.Microseconds(), "burst": k.Limit.Burst,
		"each_running": k.Each.Running, "each_every": k.Each.Every.Microseconds(), "each_burst": k.Each.Burst,
	}))
	switch {
	case c.Scope.Level == store.EachTenant || c.Op == store.SetOrdered:
		statements = append(statements, query(wakeAllTenants, args{"kind": c.kind}))
	case c.Scope.Tenant != "" && (c.Op == store.Resume || c.Op == store.SetLimit):
		statements = append(statements, query(wakeTenant, args{"kind": c.kind, "tenant": c.Scope.Tenant}))
	}
	return statements
}

// announceClaim returns the statement that lets [backend.awaitClaims] see a claim. It goes
// before the take. Nobody asks for this lock exclusively, so it never waits.
func (b *backend) announceClaim(lease time.Duration) statement {
	const announce = `SELECT pg_advisory_xact_lock_shared(@queue::integer, @millis::integer)`
	return query(announce, args{"queue": b.claimLock, "millis": min(lease, store.MaxLease).Milliseconds()})
}

// awaitClaims waits for the claims that are in flight, which may have missed a rule. It
// holds up no new one. It gives up on a claim that outlasts its lease, since the worker
// will not run those jobs.
func (b *backend) awaitClaims(ctx context.Context) error {
	const inFlight = `
	SELECT virtualtransaction FROM pg_locks
	WHERE locktype = 'advisory' AND classid::bigint = @queue::bigint AND objsubid = 2 AND objid::bigint >= @waited::bigint
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND (@claims::text[] IS NULL OR virtualtransaction = ANY (@claims::text[]))`
	var claims []string
	for began, tries := time.Now(), 1; ; tries++ {
		read := query(inFlight, args{"queue": b.claimLock, "waited": time.Since(began).Milliseconds(), "claims": claims})
		claims = nil
		if err := b.users.pipeline(ctx, collect(read, &claims)); err != nil || claims == nil {
			return err
		}
		select {
		case <-time.After(retry.Backoff(tries, time.Millisecond, 50*time.Millisecond)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
