package sqlite

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// pruneJobs is how many jobs one transaction deletes. Pruning and Finish take turns at the
// write lock, so to keep up it must be more than a call of Finish stores.
const pruneJobs = 1024

func (b *backend) Prune(ctx context.Context, fallback store.Terms, limit int) (total int, err error) {
	for more := true; more && total < limit; {
		var p pruning
		err := b.writer.writeUnsynced(ctx, worker, func(s *session) error {
			p = pruning{session: s, now: now(), room: min(limit-total, pruneJobs), needed: make(map[batchID]bool)}
			return p.run(fallback)
		})
		if err != nil {
			return total, err
		}
		total += len(p.doomed)
		more = p.room == 0 && p.bytes < transactionBytes || len(p.doomed) == 0 && len(p.spared)+p.returned > 0
	}
	if total == 0 {
		err = b.pruneLeftovers(ctx)
	}
	return total, err
}

// A pruning is one transaction of Prune.
//
// A member of a batch that is still needed is marked as spared, so that no later pruning
// steps over it. It returns to the others once its batch is no longer needed.
type pruning struct {
	*session
	now    time.Time
	room   int // for more jobs
	bytes  int // of the doomed
	needed map[batchID]bool

	doomed, spared []int64
	returned       int
}

func (p *pruning) run(fallback store.Terms) error {
	const (
		overdue = `
			SELECT kind, state, cutoff FROM (
				SELECT kind, value AS state, :now - iif(value = 'dead',
					coalesce((SELECT max(keep_dead) FROM tock_terms WHERE kind = k.kind), :keep_dead),
					coalesce((SELECT max(keep_finished) FROM tock_terms WHERE kind = k.kind), :keep_finished)) AS cutoff
				FROM tock_kinds k CROSS JOIN json_each('["done", "dead", "canceled"]')) t
			WHERE EXISTS (
				SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_ended
				WHERE kind = t.kind AND state = +t.state AND spared = 0 AND ended_at <= cutoff)
			LIMIT :limit+0`
		remove = `DELETE FROM tock_jobs WHERE id IN (SELECT value FROM json_each(:ids))`
		spare  = `UPDATE tock_jobs SET spared = 1 WHERE id IN (SELECT value FROM json_each(:ids))`
	)
	a := args{"now": p.now, "keep_finished": fallback.KeepFinished, "keep_dead": fallback.KeepDead, "limit": p.room}
	groups, err := collect(p.session, overdue, a, func(g *oldJobs) []any { return []any{&g.kind, &g.state, &g.cutoff} })
	for i := 0; err == nil && i < len(groups) && p.room > 0 && p.bytes < transactionBytes; i++ {
		err = p.choose(groups[i])
	}
	switch {
	case err != nil:
		return err
	case len(groups) == 0:
		return p.returnSpared()
	}
	slices.Sort(p.doomed)
	return cmp.Or(p.exec(remove, args{"ids": p.doomed}), p.exec(spare, args{"ids": p.spared}))
}

// oldJobs are those of a kind that have been in a state for as long as they are kept.
type oldJobs struct {
	kind, state string
	cutoff      time.Time
}

// choose dooms or spares as many of some old jobs as the transaction has room for.
func (p *pruning) choose(old oldJobs) error {
	const oldest = `
		SELECT j.id, j.batch, iif(j.batch = '', '', j.tenant), ` + sizeOf + ` + coalesce(length(j.result), 0)
		FROM tock_jobs j INDEXED BY tock_jobs_ended
		WHERE j.kind = +:kind AND j.state = +:state AND j.spared = 0 AND j.ended_at <= +:cutoff`
	var (
		id       int64
		batch    batchID
		size     int
		batchErr error
	)
	a := args{"kind": old.kind, "state": old.state, "cutoff": old.cutoff.UnixMicro()}
	err := p.each(oldest, a, []any{&id, &batch.name, &batch.tenant, &size}, func() bool {
		var needed bool
		if needed, batchErr = p.isNeeded(batch); needed {
			p.spared = append(p.spared, id)
		} else {
			p.doomed = append(p.doomed, id)
		}
		p.room, p.bytes = p.room-1, p.bytes+size
		return batchErr == nil && p.room > 0 && p.bytes < transactionBytes
	})
	return cmp.Or(batchErr, err)
}

// isNeeded reports whether a batch is open, or an unfinished job is After it.
func (p *pruning) isNeeded(id batchID) (needed bool, err error) {
	const isNeeded = `
		SELECT EXISTS (
			SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_members
			WHERE batch = +:batch AND tenant = +:tenant AND batch <> '' AND ended_at IS NULL
		) OR EXISTS (
			SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_after
			WHERE after_batch = +:batch AND tenant = +:tenant AND after_batch <> '' AND ended_at IS NULL)`
	needed, known := p.needed[id]
	if !known && id.name != "" {
		err = p.get(isNeeded, id.args(), &needed)
		p.needed[id] = needed
	}
	return needed, err
}

// returnSpared unmarks members of the batches that are no longer needed.
func (p *pruning) returnSpared() error {
	const (
		nextBatch = `
			SELECT batch, tenant FROM tock_jobs INDEXED BY tock_jobs_spared
			WHERE spared AND (batch, tenant) >= (+:batch, +:tenant) ORDER BY batch, tenant LIMIT 1`
		unmark = `
			UPDATE tock_jobs SET spared = 0 WHERE id IN (
				SELECT id FROM tock_jobs INDEXED BY tock_jobs_spared WHERE spared AND batch = +:batch AND tenant = +:tenant LIMIT :limit+0)`
	)
	for id := (batchID{}); p.returned < pruneJobs; id.tenant = justAfter(id.tenant) {
		if found, err := p.find(nextBatch, id.args(), id.fields()...); !found {
			return err
		}
		needed, err := p.isNeeded(id)
		if err == nil && !needed {
			var n int
			n, err = p.change(unmark, args{"batch": id.name, "tenant": id.tenant, "limit": pruneJobs - p.returned})
			p.returned += n
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pruneLeftovers deletes the rows of tenants that have no job, no rule and nothing spent,
// and the staged payloads that no job will own.
func (b *backend) pruneLeftovers(ctx context.Context) (err error) {
	const forgetTenants = `
		DELETE FROM tock_tenants WHERE (kind, tenant) IN (
			SELECT kind, tenant FROM tock_tenants INDEXED BY tock_tenants_idle
			WHERE due_at IS NULL AND NOT paused AND max_running = 0 AND every = 0 AND burst = 0
				AND coalesce(full_at, 0) <= +:now AND coalesce(held_until, 0) <= +:now LIMIT :limit+0)`
	for more := true; more && err == nil; {
		err = b.writer.writeUnsynced(ctx, worker, func(s *session) error {
			tenants, err := s.change(forgetTenants, args{"now": now(), "limit": pruneJobs})
			if err != nil {
				return err
			}
			payloads, err := s.dropAbandoned()
			more = tenants == pruneJobs || payloads > 0
			return err
		})
	}
	return err
}
