package sqlite

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
)

// Kinds stand in line by their heads, and each kind's tenants by their places. Both are
// bounds: nothing can start before them. An edit moves them back whenever a job may be
// able to start sooner, and only a claim that has looked moves them on.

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
	sources []*source // nil if its line was not read
	rest    time.Time // the tenants that were not read have no job to start before this
	started int
}

// A place is a tenant's row in the line, without its rule.
type place struct {
	due, ready time.Time
	turn       int64
	allowed    int64
}

const (
	kindColumns = `
		SELECT k.kind, head_due_at, head_id, turn_at, iif(max_running > 0, (
				SELECT count(*) FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running' AND kind = k.kind), 0),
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
	query, a := kindsInLine, args(nil)
	if len(c.want.Kinds) <= fewKinds {
		query, a = kindsByName, args{"kinds": c.want.Kinds}
	}
	var row kind
	fields := append([]any{&row.Name, &row.head.Due, &row.head.ID, &row.turnAt, &row.Running}, kindRuleFields(&row.Rules)...)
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
	for i := 0; err == nil && i < len(kinds); i++ {
		k := kinds[i]
		if k.turnAt.After(c.now) {
			err = c.exec(rewind, args{"kind": k.Name, "now": c.now})
		}
		k.sources = []*source{}
		err = cmp.Or(err, c.readSources(k, min(c.want.Limit/len(kinds)+1, c.want.Limit, k.Rules.Allow(k.Running, c.now))))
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
		SELECT t.tenant, t.due_at, t.ready_at, t.turn, t.allowed_at,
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
		[]any{&row.Tenant, &row.stored.due, &row.stored.ready, &row.stored.turn, &row.stored.allowed, &row.Running, &anyMoved},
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

// storeLines stores the places of the tenants that were read, and the heads of their
// kinds. It writes nothing that is stored already: the commit would wake every other
// process, whose claims would then wake this one.
func (c *claim) storeLines(takes []plan.Take, lease int64) error {
	if err := c.setExpiredAside(); err != nil {
		return err
	}
	turns := make(map[*source]int64, len(takes))
	for i, take := range takes {
		s := c.sources[take.Source]
		s.quota, turns[s] = take.Quota, lease<<16+int64(i)
		c.kinds[take.Kind].started += take.Quota
	}
	for _, k := range c.kinds {
		if k.sources == nil {
			continue
		}
		var head *plan.Position
		if !k.rest.IsZero() {
			head = &plan.Position{Due: k.rest}
		}
		for _, s := range k.sources {
			at, ok, err := c.storePlace(k, s, turns[s])
			if err != nil {
				return err
			}
			if ok && (head == nil || at.Compare(*head) < 0) {
				head = &at
			}
		}
		if err := c.storeHead(k, head); err != nil {
			return err
		}
	}
	return nil
}

// storePlace stores what a tenant has spent and when it is next ready, and sends it to the
// back if it has had a turn. It returns the position before which the tenant can start
// nothing, and whether it is still in line.
func (c *claim) storePlace(k *kind, s *source, turn int64) (at plan.Position, inLine bool, err error) {
	const put = `
		UPDATE OR FAIL tock_tenants SET
			due_at = :due, allowed_at = :allowed, at_limit = :at_limit, full_at = :full,
			turn_at = iif(:turn, :now, turn_at), turn = iif(:turn, :turn, turn)
		WHERE kind = +:kind AND tenant = +:tenant`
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

	hasRival := len(k.sources) > 1 || k.MoreSources
	staysReady := hasNext && c.isDue(at.Due) && !atLimit && allowed == 0
	if !staysReady || s.quota > 0 && (hasRival || !rule.Full.Equal(s.Rule.Full)) {
		err = c.exec(put, args{
			"kind": k.Name, "tenant": s.Tenant, "due": at.Due, "allowed": allowed, "at_limit": atLimit, "full": rule.Full,
			"turn": turn, "now": c.now,
		})
		if s.quota > 0 {
			k.turnAt = c.now
		}
	}
	if allowed > at.Due.UnixMicro() && allowed != 0 {
		at = plan.Position{Due: time.UnixMicro(allowed).UTC()}
	}
	return at, hasNext && !atLimit, err
}

// storeHead stores a kind's head, which is nil if it has none, and what it has spent.
func (c *claim) storeHead(k *kind, head *plan.Position) error {
	const put = `
		UPDATE OR FAIL tock_kinds SET head_due_at = :due, head_id = :id, full_at = :full, turn_at = :turn_at
		WHERE kind = +:kind`
	at := *cmp.Or(head, new(plan.Position))
	if k.started == 0 && at == k.head {
		return nil
	}
	full := k.Rules.Full
	if k.started > 0 {
		full = k.Rules.Spend(k.started, c.now)
	}
	return c.exec(put, args{"kind": k.Name, "due": at.Due, "id": at.ID, "full": full, "turn_at": earliest(k.turnAt, c.now)})
}
