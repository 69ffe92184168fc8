package postgres

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Renew(ctx context.Context, leases []int64, lease time.Duration) (held []int64, err error) {
	const renew = `UPDATE tock_leases SET ends_at = now() + @lease::bigint * interval '1 microsecond'
		WHERE id = ANY (@leases::bigint[]) RETURNING id`
	err = b.workers.pipeline(ctx, collect(query(renew, args{"leases": leases, "lease": lease.Microseconds()}), &held))
	return held, err
}

func (b *backend) Aborted(ctx context.Context) (ids []int64, err error) {
	err = b.workers.pipeline(ctx, collect(command(`SELECT id FROM tock_jobs WHERE aborted AND lease IS NOT NULL`), &ids))
	return ids, err
}

// A leaseRange is the leases from first to last. The zero range is empty.
type leaseRange struct{ first, last int64 }

var allLeases = leaseRange{math.MinInt64, math.MaxInt64}

func (r leaseRange) union(other leaseRange) leaseRange {
	switch {
	case r == leaseRange{}:
		return other
	case other == leaseRange{}:
		return r
	}
	return leaseRange{min(r.first, other.first), max(r.last, other.last)}
}

// orphanSearch bounds the cost of looking for orphans. While it is too expensive
// to look at all running jobs, Expire looks only at those of the leases that it has
// deleted. It leaves the orphans of a worker that died within Expire for later.
type orphanSearch struct {
	mu      sync.Mutex
	all     budget
	pending leaseRange // deleted here, and perhaps with orphans left
}

// widen adds leases that were just deleted, and returns the range to search.
func (s *orphanSearch) widen(deleted leaseRange) leaseRange {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = s.pending.union(deleted)
	if s.all.allows(time.Now()) {
		return allLeases
	}
	return s.pending
}

// narrow notes the leases that had orphans among those searched.
func (s *orphanSearch) narrow(searched, orphaned leaseRange, waste time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if searched.union(s.pending) != searched { // another queue has deleted more since
		orphaned = orphaned.union(s.pending)
	}
	s.pending = orphaned
	if searched == allLeases {
		s.all.spend(waste, time.Now())
	}
}

const expireLeases = `
WITH expired AS (
	DELETE FROM tock_leases WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM tock_leases WHERE ends_at <= now() OR ends_at > now() + @longest::bigint * interval '1 microsecond'
		FOR UPDATE SKIP LOCKED))
	RETURNING id)
SELECT coalesce(min(id), 0), coalesce(max(id), 0) FROM expired`

// searchLeases returns the range of the running jobs' leases that have gone, the number
// of running jobs, the time, and the next end of one of their leases.
const searchLeases = `
SELECT coalesce(min(lease) FILTER (WHERE ends_at IS NULL), 0), coalesce(max(lease) FILTER (WHERE ends_at IS NULL), 0),
	coalesce(sum(jobs), 0)::bigint, now(), min(ends_at) FILTER (WHERE ends_at > now())
FROM (
	SELECT lease, count(*) AS jobs, (SELECT ends_at FROM tock_leases WHERE id = job.lease)
	FROM tock_jobs job WHERE state = 'running' AND lease BETWEEN @first AND @last GROUP BY lease OFFSET 0) held`

const fetchOrphans = `
SELECT id, lease, kind, tenant, batch, attempts, crashes, worker, failures, repeat FROM tock_jobs job
WHERE state = 'running' AND lease BETWEEN @first AND @last AND NOT EXISTS (SELECT FROM tock_leases WHERE id = job.lease OFFSET 0)
LIMIT @limit`

func (b *backend) Expire(ctx context.Context, limit int) (orphans []store.Orphan, next time.Duration, err error) {
	var deleted leaseRange
	err = b.workers.pipeline(ctx, query(expireLeases, args{"longest": (2 * store.MaxLease).Microseconds()}).into(&deleted.first, &deleted.last))
	if err != nil {
		return nil, 0, err
	}

	var (
		searched     = b.orphans.widen(deleted)
		orphaned     leaseRange
		jobs         int
		now, expires time.Time
		m            meter
	)
	if searched == (leaseRange{}) {
		return nil, 0, nil
	}
	err = b.workers.pipeline(ctx, m.around(b.namespace.table("tock_jobs"),
		query(searchLeases, args{"first": searched.first, "last": searched.last}).
			into(&orphaned.first, &orphaned.last, &jobs, instant(&now), instant(&expires)))...)
	if err != nil {
		return nil, 0, err
	}
	b.orphans.narrow(searched, orphaned, m.waste(1, jobs))

	if orphaned != (leaseRange{}) {
		var o store.Orphan
		err = b.workers.pipeline(ctx, query(fetchOrphans, args{"first": orphaned.first, "last": orphaned.last, "limit": limit}).
			into(&o.ID, &o.Lease, &o.Kind, &o.Tenant, &o.Batch, &o.Attempts, &o.Crashes, &o.Worker, &o.Failures, &o.Repeat).
			each(func() { orphans = append(orphans, o) }))
	}
	return orphans, max(expires.Sub(now), 0), err
}
