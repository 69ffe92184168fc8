package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// pruneBytes bounds what one call deletes, since each kilobyte or two of a large
// value is a row of its own.
const pruneBytes = 32 << 20

// A shelf is the ended jobs of one state and one kind, which are kept for equally long.
type shelf struct{ state, kind string }

// pruneSearch is where pruning goes on. It goes back to the start of each shelf as often
// as its budget allows.
type pruneSearch struct {
	mu     sync.Mutex // held throughout a call
	from   map[shelf]time.Time
	rewind budget

	ticket tenantName // where the searches for rows that are no longer needed go on
	tenant tenantName
}

func (s *pruneSearch) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rewind = budget{}
}

// findShelves returns each shelf, and the time up to which its jobs may go. It steps
// through the index from its end, as the entries of pruned jobs are at each shelf's start.
const findShelves = `
WITH RECURSIVE shelf AS (
	(SELECT state, kind FROM tock_jobs WHERE ended_at IS NOT NULL ORDER BY state DESC, kind DESC LIMIT 1)
	UNION ALL
	SELECT next.* FROM shelf, LATERAL (
		SELECT state, kind FROM tock_jobs WHERE ended_at IS NOT NULL AND (state, kind) < (shelf.state, shelf.kind)
		ORDER BY state DESC, kind DESC LIMIT 1) next
)
SELECT state, kind, now() - interval '1 microsecond' * (
	SELECT CASE state WHEN 'dead' THEN coalesce(max(keep_dead), @dead) ELSE coalesce(max(keep_finished), @finished) END
	FROM tock_terms WHERE kind = shelf.kind)
FROM shelf`

// pruneJobs deletes the first jobs of shelves, but not the members of a batch that is open
// or that an unfinished job is after. It passes over the batches that are known to be such,
// and returns the others that it met. It also returns the last end that it deleted on each
// shelf, and whether it left a job that might have gone.
const pruneJobs = `
WITH old AS MATERIALIZED (
	SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < @bytes::bigint AS fits FROM (
		SELECT s.n, job.* FROM unnest(@states::text[], @kinds::text[], @froms::timestamptz[], @untils::timestamptz[])
			WITH ORDINALITY s (state, kind, from_time, until, n),
		LATERAL (
			SELECT ctid, ended_at, batch, tenant,
				coalesce(octet_length(payload), 0) + coalesce(octet_length(error), 0) + coalesce(octet_length(result), 0) AS size
			FROM tock_jobs
			WHERE state = s.state AND kind = s.kind AND ended_at BETWEEN s.from_time AND s.until
				AND (batch = '' OR (batch, tenant) NOT IN (SELECT * FROM unnest(@spared::text[], @spared_tenants::text[])))
			ORDER BY ended_at LIMIT @limit FOR UPDATE SKIP LOCKED) job
		LIMIT @limit) locked
), spared AS MATERIALIZED (
	SELECT * FROM (SELECT DISTINCT batch, tenant FROM old WHERE batch <> '' OFFSET 0) b
	WHERE EXISTS (SELECT FROM tock_jobs WHERE after_batch = b.batch AND tenant = b.tenant AND after_batch <> '' AND ended_at IS NULL OFFSET 0)
		OR (SELECT true FROM tock_jobs WHERE batch = b.batch AND tenant BETWEEN b.tenant AND b.tenant AND batch <> '' AND ended_at IS NULL
			ORDER BY tenant DESC, id DESC LIMIT 1)
), pruned AS (
	DELETE FROM tock_jobs WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM old WHERE fits AND (batch = '' OR (batch, tenant) NOT IN (SELECT * FROM spared))))
	RETURNING id
), reached AS (
	SELECT n, max(ended_at) AS ended_at FROM old WHERE fits GROUP BY n
)
SELECT (SELECT count(*) FROM pruned), (SELECT count(*) = @limit OR bool_or(NOT fits) IS TRUE FROM old),
	ARRAY (SELECT batch FROM spared), ARRAY (SELECT tenant FROM spared), ARRAY (SELECT n FROM reached), ARRAY (SELECT ended_at FROM reached)`

func (b *backend) Prune(ctx context.Context, fallback store.Terms, limit int) (pruned int, err error) {
	s := &b.pruned
	s.mu.Lock()
	defer s.mu.Unlock()
	var (
		found   shelf
		until   time.Time
		shelves []shelf
		untils  []time.Time
	)
	err = b.workers.pipeline(ctx, query(findShelves, args{"finished": fallback.KeepFinished.Microseconds(), "dead": fallback.KeepDead.Microseconds()}).
		into(&found.state, &found.kind, instant(&until)).each(func() { shelves, untils = append(shelves, found), append(untils, until) }))
	if err != nil {
		return 0, err
	}
	rewinding := s.rewind.allows(time.Now())
	if rewinding {
		s.from = make(map[shelf]time.Time)
	}

	var (
		spared, sparedTenants []string
		waste                 time.Duration
	)
	for more := true; more && pruned == 0; {
		var (
			batches, tenants []string
			reached          []int
			ends             []time.Time
			m                meter
		)
		err = b.workers.pipeline(ctx, m.around(b.namespace.table("tock_jobs"), query(pruneJobs, args{
			"states": column(shelves, func(sh shelf) string { return sh.state }),
			"kinds":  column(shelves, func(sh shelf) string { return sh.kind }),
			"froms":  column(shelves, func(sh shelf) time.Time { return s.from[sh] }),
			"untils": untils, "spared": spared, "spared_tenants": sparedTenants, "limit": limit, "bytes": pruneBytes,
		}).into(&pruned, &more, &batches, &tenants, &reached, &ends))...)
		if err != nil {
			return 0, err
		}
		spared, sparedTenants, waste = append(spared, batches...), append(sparedTenants, tenants...), waste+m.waste(len(shelves)+limit/100, pruned)
		for i, n := range reached {
			s.from[shelves[n-1]] = ends[i]
		}
		if !more {
			for i, sh := range shelves {
				s.from[sh] = untils[i]
			}
		}
	}
	if rewinding {
		s.rewind.spend(waste, time.Now())
	}
	if pruned == 0 {
		err = b.forgetTenants(ctx, s)
	}
	return pruned, err
}

// forgetBatch is how many rows of tickets and of tenants one call of Prune looks at.
const forgetBatch = 10_000

// forgetTickets deletes the tickets of tenants that have no waiting job. Claims do so too,
// but not for a kind that is paused or that nobody handles. It returns where to go on.
const forgetTickets = `
WITH seen AS MATERIALIZED (
	SELECT ctid, kind, tenant FROM tock_tickets WHERE (tenant, kind) > (@tenant::text, @kind::text) ORDER BY tenant, kind LIMIT @limit
), deleted AS (
	DELETE FROM tock_tickets WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM tock_tickets WHERE ctid = ANY (ARRAY (
			SELECT unnest(rows) FROM (SELECT kind, tenant, array_agg(ctid) AS rows FROM seen GROUP BY kind, tenant OFFSET 0) t
			WHERE (SELECT true FROM tock_jobs WHERE state = 'waiting' AND kind = t.kind AND tenant = t.tenant ORDER BY due_at DESC LIMIT 1) IS NULL))
		FOR UPDATE SKIP LOCKED))
)
SELECT kind, tenant FROM seen OFFSET @limit::bigint - 1`

// forgetTenants is like forgetTickets, for the rows of tenants that have no rule in force,
// have their whole burst, and have no waiting job.
const forgetTenants = `
WITH seen AS MATERIALIZED (
	SELECT ctid, * FROM tock_tenants WHERE (kind, tenant) >= (@kind::text, @tenant::text) ORDER BY kind, tenant LIMIT @limit
), deleted AS (
	DELETE FROM tock_tenants WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM tock_tenants WHERE ctid = ANY (ARRAY (
			SELECT ctid FROM seen t
			WHERE NOT paused AND (max_running, every, burst) = (0, 0, 0) AND (greatest(full_at, held_until) > now()) IS NOT TRUE
				AND (SELECT true FROM tock_jobs WHERE state = 'waiting' AND kind = t.kind AND tenant = t.tenant ORDER BY due_at DESC LIMIT 1) IS NULL))
		FOR UPDATE SKIP LOCKED))
)
SELECT kind, tenant FROM seen OFFSET @limit::bigint - 1`

// forgetTenants deletes some of what is stored for tenants that no longer need it.
func (b *backend) forgetTenants(ctx context.Context, s *pruneSearch) error {
	forget := func(sql string, from *tenantName) statement {
		a := args{"kind": from.kind, "tenant": from.tenant, "limit": forgetBatch}
		*from = tenantName{} // unless there are more
		return query(sql, a).into(&from.kind, &from.tenant)
	}
	return b.workers.pipeline(ctx, forget(forgetTickets, &s.ticket), forget(forgetTenants, &s.tenant))
}
