package sqlite

import (
	"cmp"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
)

// storeLines stores the places of the tenants that were read, and the heads of their
// kinds. It writes nothing that is stored already: the commit would wake every other
// process, whose claims would then wake this one.
func (c *claim) storeLines(takes []plan.Take, lease int64) error {
	// All of these rows exist. An upsert is the cheapest way to change many of them.
	const (
		putPlaces = `
			INSERT OR FAIL INTO tock_tenants (kind, tenant, due_at, allowed_at, at_limit, full_at, turn)
			SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6 FROM jsonb_each(:rows) WHERE TRUE
			ON CONFLICT DO UPDATE SET
				due_at = excluded.due_at, allowed_at = excluded.allowed_at, at_limit = excluded.at_limit, full_at = excluded.full_at,
				turn_at = iif(excluded.turn, :now, turn_at), turn = iif(excluded.turn, excluded.turn, turn)`
		putHeads = `
			INSERT OR FAIL INTO tock_kinds (kind, head_due_at, head_id, full_at, turn_at)
			SELECT value->>0, value->>1, value->>2, value->>3, value->>4 FROM jsonb_each(:rows) WHERE TRUE
			ON CONFLICT DO UPDATE SET
				head_due_at = excluded.head_due_at, head_id = excluded.head_id, full_at = excluded.full_at, turn_at = excluded.turn_at`
	)
	for i, take := range takes {
		if s, ok := c.sources[take.Source]; ok {
			s.quota, s.turn = take.Quota, lease<<16+int64(i)
			c.kinds[take.Kind].started += take.Quota
		}
	}
	var places, heads rows
	for _, k := range c.lines {
		head := plan.Position{Due: k.rest}
		for _, s := range k.sources {
			if at := c.placeTenant(&places, k, s); !at.Due.IsZero() && (head.Due.IsZero() || at.Compare(head) < 0) {
				head = at
			}
		}
		switch {
		case k.started > 0:
			heads.add(k.Name, head.Due, head.ID, k.Rules.Spend(k.started, c.now), k.turnAt)
		case head != k.head:
			heads.add(k.Name, head.Due, head.ID, k.Rules.Full, k.turnAt)
		}
	}
	return cmp.Or(c.setExpiredAside(), c.storePlainHeads(), c.execRows(putPlaces, places, c.now), c.execRows(putHeads, heads, c.now))
}

// placeTenant works out what a tenant has spent and when it is next ready, and sends it to
// the back if it has had a turn. It adds that to places if it must be stored. It returns the
// position before which the tenant can start nothing, which is zero if it has left the line.
func (c *claim) placeTenant(places *rows, k *kind, s *source) plan.Position {
	rule := k.Rules.Tenant(s.Rule)
	if s.quota > 0 {
		rule.Full = rule.Spend(s.quota, c.now)
	}
	at, hasNext := s.next()
	if !hasNext && s.quota > 0 && k.Rules.Ordered { // only its head was read
		at, hasNext = plan.Position{Due: s.stored.due}, true
	}
	// A tenant that has just reached its limit stays in line, as among many tenants its
	// jobs will have ended by its next turn.
	atLimit := hasNext && s.quota == 0 && rule.AtLimit(s.Running)
	allowed := allowedAt(rule, c.now)

	staysReady := c.isDue(at.Due) && !atLimit && allowed == 0
	hasRival := len(k.sources) > 1 || k.MoreSources
	if !staysReady || s.quota > 0 && (hasRival || !rule.Full.Equal(s.Rule.Full)) {
		places.add(k.Name, s.Tenant, at.Due, allowed, atLimit, rule.Full, s.turn)
		if s.quota > 0 {
			k.turnAt = c.now
		}
	}
	switch {
	case !hasNext || atLimit:
		return plan.Position{}
	case allowed != 0 && allowed > at.Due.UnixMicro():
		return plan.Position{Due: time.UnixMicro(allowed).UTC()}
	}
	return at
}
