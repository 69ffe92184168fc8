package postgres

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Nothing counts the members of a batch. Whoever may have closed one looks for an open
// member after the commit, so of two that end the last members at once, the later sees
// both ends. Sweep does the same for what a user's transaction or a dead process has left.

type batchName struct{ name, tenant string }

type batchSet map[batchName]struct{}

// add adds a batch, unless its name is empty.
func (s batchSet) add(name, tenant string) {
	if name != "" {
		s[batchName{name, tenant}] = struct{}{}
	}
}

func (s batchSet) list() []batchName { return slices.Collect(maps.Keys(s)) }

// batchSearch keeps the search for an open member short. The index has entries for all
// the members that have ended since the last vacuum, mostly before the open ones.
type batchSearch struct {
	mu     sync.Mutex
	member map[batchName]int64 // the first that was open when last seen
	sweep  budget
}

// maxRemembered bounds batchSearch.member, as another process may close a batch.
const maxRemembered = 100_000

func (s *batchSearch) starts(batches []batchName) []int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return column(batches, func(b batchName) int64 { return s.member[b] })
}

func (s *batchSearch) remember(b batchName, member int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.member == nil || len(s.member) >= maxRemembered {
		s.member = make(map[batchName]int64)
	}
	if s.member[b] = member; member == 0 {
		delete(s.member, b)
	}
}

// releaseJobs looks for an open member of each batch that has a blocked job: from a given
// member on, and then before it. It releases the blocked jobs of the batches that have none.
const releaseJobs = `
WITH batch AS MATERIALIZED (
	SELECT b.*, coalesce(
		(SELECT id FROM tock_jobs
		WHERE batch = b.name AND (tenant, id) >= (b.tenant, b.start) AND tenant <= b.tenant AND batch <> '' AND ended_at IS NULL
		ORDER BY tenant, id LIMIT 1),
		(SELECT id FROM tock_jobs
		WHERE batch = b.name AND tenant >= b.tenant AND (tenant, id) < (b.tenant, b.start) AND batch <> '' AND ended_at IS NULL
		ORDER BY tenant, id LIMIT 1), 0) AS member
	FROM unnest(@names::text[], @tenants::text[], @starts::bigint[]) WITH ORDINALITY b (name, tenant, start, n)
	WHERE EXISTS (
		SELECT FROM tock_jobs WHERE after_batch = b.name AND tenant = b.tenant AND state = 'blocked' AND after_batch <> '' AND ended_at IS NULL OFFSET 0)
), released AS (
	UPDATE tock_jobs SET state = 'waiting', freed_at = statement_timestamp() WHERE ctid = ANY (ARRAY (
		SELECT job.ctid FROM batch b, LATERAL (
			SELECT ctid FROM tock_jobs WHERE after_batch = b.name AND tenant = b.tenant AND state = 'blocked' AND after_batch <> '' AND ended_at IS NULL
			FOR UPDATE SKIP LOCKED) job
		WHERE b.member = 0 LIMIT @limit))
	RETURNING id, kind, tenant, due_at
), tickets AS (
	INSERT INTO tock_tickets (kind, tenant, due_at, job)
	SELECT kind, tenant, min(due_at), min(id) FROM released WHERE tenant <> '' GROUP BY kind, tenant
)
SELECT ARRAY (SELECT n FROM batch), ARRAY (SELECT member FROM batch), (SELECT count(*) FROM released),
	ARRAY (SELECT kind FROM (SELECT kind, pg_notify(@channel, kind) FROM (SELECT DISTINCT kind FROM released) kinds) woken)`

// release releases the blocked jobs of those batches that are not open, and counts them.
func (b *backend) release(ctx context.Context, p *pool, batches []batchName) (total int, err error) {
	for batches := range slices.Chunk(batches, chunkJobs) {
		for released := chunkJobs; released == chunkJobs; total += released {
			var (
				blocking, members []int64
				kinds             []string
			)
			err := p.pipeline(ctx, query(releaseJobs, args{
				"names":   column(batches, func(b batchName) string { return b.name }),
				"tenants": column(batches, func(b batchName) string { return b.tenant }),
				"starts":  b.batches.starts(batches), "limit": chunkJobs, "channel": b.channel,
			}).into(&blocking, &members, &released, &kinds))
			if err != nil {
				return total, err
			}
			for i, n := range blocking {
				b.batches.remember(batches[n-1], members[i])
			}
			b.wake(kinds)
		}
	}
	return total, nil
}

// releaseAfterCommit follows a commit that may have closed batches. The commit stands
// even if this fails, and Sweep then makes up for it.
func (b *backend) releaseAfterCommit(ctx context.Context, p *pool, batches batchSet) {
	_, _ = b.release(ctx, p, batches.list())
}

// wake tells this process's queues of kinds that they did not change themselves.
func (b *backend) wake(kinds []string) {
	b.changes.note(kinds...)
	for _, kind := range kinds {
		b.config.Listeners.Wake(kind)
	}
}

const (
	// batchCost is what a sweep spends on a batch that is still open.
	batchCost = 10 * time.Microsecond
	// freeBatches is how many batches every sweep may look at, however often it runs.
	freeBatches = 500
)

// releaseAll releases the blocked jobs of all batches that are not open, as often as it
// can afford to.
func (b *backend) releaseAll(ctx context.Context) (released int, err error) {
	const blocking = `
	SELECT DISTINCT after_batch, tenant FROM tock_jobs WHERE after_batch <> '' AND ended_at IS NULL AND state = 'blocked'
	ORDER BY after_batch, tenant`
	s := &b.batches
	s.mu.Lock()
	allowed := s.sweep.allows(time.Now())
	s.mu.Unlock()
	if !allowed {
		return 0, nil
	}
	var (
		batch   batchName
		batches []batchName
	)
	err = b.workers.pipeline(ctx, command(blocking).into(&batch.name, &batch.tenant).each(func() { batches = append(batches, batch) }))
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	s.sweep.spend(time.Duration(len(batches)-freeBatches)*batchCost, time.Now())
	s.mu.Unlock()
	return b.release(ctx, b.workers, batches)
}
