package sqlite

import (
	"cmp"
	"slices"
)

// mostIdle is how many tenants that turn out to have no job to take a claim
// steps over, for each kind. Their jobs were canceled, or wait for their keys.
const mostIdle = 1000

// These select the waiting jobs j of kind ?1 and tenant ?2 whose keys are free.
const (
	ofNamedTenant = ` FROM tock_jobs j INDEXED BY tock_jobs_turn
		WHERE j.kind = +?1 AND j.tenant = +?2 AND j.state = 'waiting' AND j.tenant <> '' AND ` + keyIsFree
	ofEmptyTenant = ` FROM tock_jobs j INDEXED BY tock_jobs_plain
		WHERE j.kind = +?1 AND +?2 = '' AND j.state = 'waiting' AND j.tenant = '' AND ` + keyIsFree
)

// forTenant returns the one of two queries that suits a tenant.
func forTenant(tenant, named, empty string) string {
	if tenant == "" {
		return empty
	}
	return named
}

// shareAmongTenants replaces the picks of each kind that has tenants with as many
// of its jobs, taken from its tenants in turn.
func (c *claim) shareAmongTenants() error {
	slots := make(map[*dueKind][]int)
	for i, pick := range c.picks {
		if pick.kind.tenanted {
			slots[pick.kind] = append(slots[pick.kind], i)
		}
	}
	for k, slots := range slots {
		if err := c.markReady(k, c.picks[slots[0]].tenant); err != nil {
			return err
		}
		chosen, err := c.takeInTurns(k, len(slots))
		if err != nil {
			return err
		}
		// Those are too few only if some ready tenants were not reached.
		for i := 0; len(chosen) < len(slots); i++ {
			pick := c.picks[slots[i]]
			if !slices.ContainsFunc(chosen, func(job candidate) bool { return job.id == pick.id }) {
				chosen = append(chosen, pick)
			}
		}
		for i, slot := range slots {
			c.picks[slot] = chosen[i]
		}
	}
	return nil
}

// markReady makes two tenants ready if they have due jobs. Triggers leave out the
// empty one, so that plain jobs cost nothing. The one with the earliest job is
// ready already, unless it was last served by a clock that was ahead.
func (c *claim) markReady(k *dueKind, earliest string) error {
	const (
		insert = `INSERT INTO tock_tenants SELECT ?1, ?2, ?3 WHERE EXISTS (SELECT 1`
		update = ` AND j.due_at <= +?3) ON CONFLICT DO UPDATE SET ready_at = ?3 WHERE ready_at > ?3`
	)
	err := c.exec(insert+ofEmptyTenant+update, k.name, "", c.now)
	if err == nil && earliest != "" {
		err = c.exec(insert+ofNamedTenant+update, k.name, earliest, c.now)
	}
	return err
}

// A share is the jobs that have been chosen from one tenant.
type share struct {
	tenant string
	jobs   []candidate
}

// takeInTurns returns up to n of a kind's jobs: the first of each ready tenant, then the
// second of each, and so on.
func (c *claim) takeInTurns(k *dueKind, n int) ([]candidate, error) {
	shares, err := c.readyTenants(k, n)
	if err != nil {
		return nil, err
	}
	// Each round splits what is left evenly among the tenants that may have more.
	for open, left := slices.Clone(shares), n-len(shares); left > 0 && len(open) > 0; {
		each := (left + len(open) - 1) / len(open)
		unexhausted := open[:0]
		for _, s := range open {
			got, err := c.extend(k, s, each)
			if err != nil {
				return nil, err
			}
			if left -= got; got == each {
				unexhausted = append(unexhausted, s)
			}
		}
		open = unexhausted
	}
	var chosen []candidate
	for round := 0; len(shares) > 0; round++ {
		for _, s := range shares {
			chosen = append(chosen, s.jobs[round])
		}
		shares = slices.DeleteFunc(shares, func(s *share) bool { return len(s.jobs) == round+1 })
	}
	return chosen[:min(n, len(chosen))], nil
}

// readyTenants returns a share of one job for each of the first n tenants that have one.
func (c *claim) readyTenants(k *dueKind, n int) (shares []*share, err error) {
	const ready = `SELECT tenant FROM tock_tenants INDEXED BY tock_tenants_ready WHERE kind = +? AND ready_at <= +? ORDER BY ready_at`
	var (
		tenant    string
		extendErr error
	)
	err = c.each(ready, []any{k.name, c.now}, []any{&tenant}, func() bool {
		s := &share{tenant: tenant}
		if _, extendErr = c.extend(k, s, 1); len(s.jobs) > 0 {
			shares = append(shares, s)
		} else {
			k.idle = append(k.idle, tenant)
		}
		return extendErr == nil && len(shares) < n && len(k.idle) < mostIdle
	})
	return shares, cmp.Or(extendErr, err)
}

// extend adds up to n of a tenant's due jobs to its share, and returns how many.
func (c *claim) extend(k *dueKind, s *share, n int) (int, error) {
	const (
		head = `SELECT ` + candidateColumns
		tail = ` AND j.due_at <= +?3 AND j.crashes < ?4 ORDER BY j.due_at, j.id LIMIT ?5+0 OFFSET ?6+0`
	)
	job, had := candidate{kind: k}, len(s.jobs)
	query := forTenant(s.tenant, head+ofNamedTenant+tail, head+ofEmptyTenant+tail)
	err := c.each(query, []any{k.name, s.tenant, c.now, c.want.BarredAt, n, had}, job.fields(), func() bool {
		s.jobs = append(s.jobs, job)
		return true
	})
	return len(s.jobs) - had, err
}

// recordTurns sends the tenants that have had their turns to the back, in the
// order of their last jobs, and forgets those that have no job left.
func (c *claim) recordTurns() error {
	type turn struct {
		kind   *dueKind
		tenant string
	}
	servedAt := make(map[turn]int64)
	for i, pick := range c.picks {
		if pick.kind.tenanted {
			servedAt[turn{pick.kind, pick.tenant}] = c.now - int64(len(c.picks)-1-i)
		}
	}
	for _, k := range c.kinds {
		for _, tenant := range k.idle {
			servedAt[turn{k, tenant}] = c.now
		}
	}

	const (
		head   = `UPDATE tock_tenants SET ready_at = max(?3, (SELECT j.due_at`
		tail   = ` ORDER BY j.due_at LIMIT 1)) WHERE kind = +?1 AND tenant = +?2`
		forget = `DELETE FROM tock_tenants INDEXED BY tock_tenants_ready WHERE kind = +? AND ready_at IS NULL`
	)
	for t, at := range servedAt {
		query := forTenant(t.tenant, head+ofNamedTenant+tail, head+ofEmptyTenant+tail)
		if err := c.exec(query, t.kind.name, t.tenant, at); err != nil {
			return err
		}
	}
	for _, k := range c.kinds {
		if !k.tenanted {
			continue
		}
		if err := c.exec(forget, k.name); err != nil {
			return err
		}
	}
	return nil
}
