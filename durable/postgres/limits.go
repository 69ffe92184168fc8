package postgres

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// rules is what a claimer knows of a kind's pause and limit.
//
// Jobs of a limited kind are taken only under the lock of the kind's row. So the
// count of its running jobs, made under that lock, can only be too high.
type rules struct {
	paused bool
	limit  store.Limit
	fullAt time.Time // see [store.Limit]
	leases runningLeases
	busy   bool // another transaction had the row locked, during this claim
}

// runningLeases counts a kind's running jobs without passing over the index
// entries of all that have ended. Under the kind's lock, leases commit in the
// order of their IDs. So each running job has one of the leases that were last
// seen in use, or a later one than any that was seen.
type runningLeases struct {
	inUse  []int64
	latest int64
	jobs   int
}

func (r *runningLeases) add(lease int64, jobs int) {
	r.inUse, r.latest, r.jobs = append(r.inUse, lease), max(r.latest, lease), r.jobs+jobs
}

func (r *rules) limited() bool { return r.limit.Running > 0 || r.limit.Every > 0 }

func (r *rules) atRunningLimit() bool { return r.limit.Running > 0 && r.leases.jobs >= r.limit.Running }

// allow returns how many jobs may start, as far as is known.
func (r *rules) allow(now time.Time) int {
	if r.paused || r.busy {
		return 0
	}
	return r.limit.Allow(r.leases.jobs, r.fullAt, now)
}

const selectRules = `SELECT r.* FROM unnest($1::text[]) k (kind), LATERAL (
	SELECT kind, paused, max_running, every, burst, full_at FROM tock_kinds WHERE kind = k.kind OFFSET 0`

// scanRules returns s with each row of selectRules stored in its kind.
func (c *claimer) scanRules(s statement) statement {
	var (
		name  string
		r     rules
		every int64
	)
	return s.into(&name, &r.paused, &r.limit.Running, &every, &r.limit.Burst, instant(&r.fullAt)).each(func() {
		r.limit.Every = time.Duration(every) * time.Microsecond
		k := c.byName[name]
		k.paused, k.limit, k.fullAt, k.busy = r.paused, r.limit, r.fullAt, false
	})
}

func kindNames(kinds []*kindState) []string {
	return column(kinds, func(k *kindState) string { return k.name })
}

// readRules returns the statements that refresh the rules of kinds, without locks.
func (c *claimer) readRules(kinds []*kindState) []statement {
	statements := append(c.countRunning(kinds, false), c.scanRules(query(selectRules+`) r`, kindNames(kinds))))
	for _, k := range kinds {
		k.paused, k.limit = false, store.Limit{} // unless it has a row
	}
	return statements
}

// rereadRules follows a take that got nothing. Its kinds may have been paused or
// limited since the survey, and then further rounds would read all of their jobs in vain.
func (c *claimer) rereadRules(ctx context.Context) error {
	tried := slices.DeleteFunc(slices.Clone(c.kinds), func(k *kindState) bool { return k.share == 0 || k.busy })
	if len(tried) == 0 {
		return nil
	}
	return c.workers.pipeline(ctx, c.readRules(tried)...)
}

// countRunning returns the statement, if one is needed, that counts the running
// jobs of kinds: of all, or of those that are known to have a bound on them.
func (c *claimer) countRunning(kinds []*kindState, all bool) []statement {
	const count = `SELECT r.kind, job.* FROM unnest($1::text[], $2::bigint[], $3::bigint[]) r (kind, first, last), LATERAL (
		SELECT lease, count(*) FROM tock_jobs
		WHERE state = 'running' AND kind = r.kind AND lease BETWEEN r.first AND r.last GROUP BY lease) job`
	var (
		names         []string
		firsts, lasts []int64
	)
	for _, k := range kinds {
		if !all && k.limit.Running == 0 {
			k.leases = runningLeases{}
			continue
		}
		for _, lease := range k.leases.inUse {
			names, firsts, lasts = append(names, k.name), append(firsts, lease), append(lasts, lease)
		}
		names, firsts, lasts = append(names, k.name), append(firsts, k.leases.latest+1), append(lasts, math.MaxInt64)
		k.leases = runningLeases{latest: k.leases.latest}
	}
	if names == nil {
		return nil
	}
	var (
		name  string
		lease int64
		jobs  int
	)
	return []statement{query(count, names, firsts, lasts).into(&name, &lease, &jobs).each(func() { c.byName[name].leases.add(lease, jobs) })}
}

// lockLimits locks the rows of the limited kinds that have a share, and brings
// their allowances up to date. Other limited kinds get none. It returns the kinds
// that it tried to lock, of which some may have been busy.
func (c *claimer) lockLimits(ctx context.Context, tx *transaction) (kinds []*kindState, err error) {
	for _, k := range c.kinds {
		if k.limited() && k.share > 0 {
			kinds = append(kinds, k)
		}
	}
	if kinds == nil {
		return nil, nil
	}
	for _, k := range kinds {
		k.busy = true // unless its row comes back
	}
	// The count and the clock are statements of their own, so they come after the lock.
	statements := []statement{c.scanRules(query(selectRules+` FOR UPDATE SKIP LOCKED) r`, kindNames(kinds)))}
	statements = append(statements, c.countRunning(kinds, true)...)
	statements = append(statements, query(`SELECT clock_timestamp()`).into(instant(&c.now)))
	if err := tx.send(ctx, statements...); err != nil {
		for _, k := range kinds {
			k.leases = runningLeases{} // the count is incomplete, and the transaction may be tried again
		}
		return nil, err
	}
	for _, k := range c.kinds {
		switch {
		case !k.limited() && !k.paused:
		case k.share > 0:
			k.allowance = k.allow(c.now)
		default:
			k.allowance = 0
		}
	}
	return kinds, nil
}

// spend charges the jobs of a claim to the locked kinds, and returns the
// statement, if one is needed, that stores what is left of their rates.
func (c *claimer) spend(locked []*kindState, claim *store.Claim, started time.Time) []statement {
	const update = `UPDATE tock_kinds SET full_at = spent.full_at FROM unnest($1::text[], $2::timestamptz[]) spent (kind, full_at),
		LATERAL (SELECT ctid FROM tock_kinds WHERE kind = spent.kind OFFSET 0) found WHERE tock_kinds.ctid = found.ctid`
	if len(locked) == 0 {
		return nil
	}
	taken := make(map[string]int, len(locked))
	for i := range claim.Jobs {
		taken[claim.Jobs[i].Kind]++
	}
	var rated []*kindState
	for _, k := range locked {
		n := taken[k.name]
		if n == 0 {
			continue
		}
		k.leases.add(claim.Lease, n)
		if k.limit.Every > 0 {
			k.fullAt, rated = k.limit.Spend(n, k.fullAt, started), append(rated, k)
		}
	}
	if rated == nil {
		return nil
	}
	return []statement{query(update, kindNames(rated), column(rated, func(k *kindState) time.Time { return k.fullAt }))}
}
