package sqlite

import (
	"cmp"
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// pruneJobs is how many jobs one transaction deletes. Pruning and Finish take turns at the
// write lock, so to keep up it must be more than a call of Finish stores.
const pruneJobs = 1024

func (b *backend) Prune(ctx context.Context, fallback store.Terms, limit int) (total int, err error) {
	for more := true; more && total < limit; {
		p := pruning{now: now(), room: min(limit-total, pruneJobs), needed: make(map[batchID]bool)}
		err := b.polls.read(ctx, func(s *session) error { return p.readTerms(s, fallback) })
		if err == nil {
			err = b.writer.writeUnsynced(ctx, worker, p.run)
		}
		if err != nil {
			return total, err
		}
		total += len(p.doomed)
		more = p.room == 0 && p.bytes < transactionBytes || len(p.doomed) == 0 && p.marked > 0
	}
	if total == 0 {
		err = b.pruneLeftovers(ctx)
	}
	return total, err
}

// A pruning is one transaction of Prune.
//
// Jobs finish into one index for all kinds, which is cheapest for them. Pruning goes along
// that as far as the kind with the shortest terms allows. It marks a job that it must leave
// as spared, which moves it to another index, so that no later pruning steps over it.
type pruning struct {
	*session
	now    time.Time
	terms  map[string]store.Terms
	needed map[batchID]bool

	ofAllKinds []oldJobs // how far to look among the jobs that are not marked
	ofOneKind  []oldJobs // where terms spare some jobs no longer

	room, bytes      int // for more jobs; of those so far
	doomed           []int64
	byTerms, byBatch []int64 // to be spared
	marked           int     // jobs whose marks have changed
}

// oldJobs are those in a state that ended by some time. They may be of one kind.
type oldJobs struct {
	kind, state string
	cutoff      time.Time
}

func (p *pruning) run(s *session) (err error) {
	const (
		columns  = `SELECT j.id, j.kind, j.ended_at, j.batch, iif(j.batch = '', '', j.tenant), ` + sizeOf + ` + coalesce(length(j.result), 0)`
		unmarked = columns + `
			FROM tock_jobs j INDEXED BY tock_jobs_ended WHERE j.state = +:state AND j.ended_at <= +:cutoff AND j.spared = 0`
		keptByTerms = columns + `
			FROM tock_jobs j INDEXED BY tock_jobs_spared
			WHERE j.spared AND j.kind = +:kind AND j.state = +:state AND j.spared = 1 AND j.ended_at <= +:cutoff`
		remove = `DELETE FROM tock_jobs WHERE id IN (SELECT value FROM json_each(:ids))`
		spare  = `UPDATE OR FAIL tock_jobs SET spared = :mark WHERE id IN (SELECT value FROM json_each(:ids))`
	)
	p.session = s
	for _, old := range p.ofOneKind {
		err = cmp.Or(err, p.choose(keptByTerms, old))
	}
	for _, old := range p.ofAllKinds {
		err = cmp.Or(err, p.choose(unmarked, old))
	}
	p.marked = len(p.byTerms) + len(p.byBatch)
	switch {
	case err != nil:
		return err
	case len(p.doomed)+p.marked == 0:
		return p.returnSpared()
	}
	return cmp.Or(p.exec(remove, args{"ids": p.doomed}),
		p.exec(spare, args{"ids": p.byTerms, "mark": 1}), p.exec(spare, args{"ids": p.byBatch, "mark": 2}))
}

// readTerms reads the terms of all kinds, and finds where to look for old jobs.
func (p *pruning) readTerms(s *session, fallback store.Terms) error {
	const kinds = `
		WITH kept AS NOT MATERIALIZED (
			SELECT kind, state, ended_at FROM tock_jobs INDEXED BY tock_jobs_spared WHERE spared AND spared = 1)
		SELECT kind,
			coalesce((SELECT max(keep_finished) FROM tock_terms WHERE kind = k.kind), :keep_finished),
			coalesce((SELECT max(keep_dead) FROM tock_terms WHERE kind = k.kind), :keep_dead),
			(SELECT min(ended_at) FROM kept WHERE kind = k.kind AND state = 'dead'),
			(SELECT min(ended_at) FROM kept WHERE kind = k.kind AND state = 'canceled'),
			(SELECT min(ended_at) FROM kept WHERE kind = k.kind AND state = 'done')
		FROM tock_kinds k`
	var (
		kind   string
		terms  store.Terms
		oldest [3]time.Time
	)
	p.terms = make(map[string]store.Terms)
	p.ofAllKinds = []oldJobs{{state: store.Dead}, {state: store.Canceled}, {state: store.Done}}
	a := args{"keep_finished": fallback.KeepFinished, "keep_dead": fallback.KeepDead}
	return s.each(kinds, a, []any{&kind, &terms.KeepFinished, &terms.KeepDead, &oldest[0], &oldest[1], &oldest[2]}, func() bool {
		p.terms[kind] = terms
		for i, all := range p.ofAllKinds {
			cutoff := p.cutoff(kind, all.state)
			p.ofAllKinds[i].cutoff = latest(all.cutoff, cutoff)
			if !oldest[i].IsZero() && !oldest[i].After(cutoff) {
				p.ofOneKind = append(p.ofOneKind, oldJobs{kind, all.state, cutoff})
			}
		}
		return true
	})
}

// cutoff returns by when a kind's jobs must have reached a state if they are to be pruned.
func (p *pruning) cutoff(kind, state string) time.Time {
	if state == store.Dead {
		return p.now.Add(-p.terms[kind].KeepDead)
	}
	return p.now.Add(-p.terms[kind].KeepFinished)
}

func (p *pruning) hasRoom() bool { return p.room > 0 && p.bytes < transactionBytes }

// choose dooms or spares as many of some old jobs as the transaction has room for.
func (p *pruning) choose(query string, old oldJobs) error {
	if !p.hasRoom() {
		return nil
	}
	var (
		id       int64
		kind     string
		ended    time.Time
		batch    batchID
		size     int
		batchErr error
	)
	a := args{"kind": old.kind, "state": old.state, "cutoff": old.cutoff}
	err := p.each(query, a, []any{&id, &kind, &ended, &batch.name, &batch.tenant, &size}, func() bool {
		var needed bool
		if _, known := p.terms[kind]; !known || ended.After(p.cutoff(kind, old.state)) {
			p.byTerms = append(p.byTerms, id)
		} else if needed, batchErr = p.isNeeded(batch); needed {
			p.byBatch = append(p.byBatch, id)
		} else {
			p.doomed = append(p.doomed, id)
		}
		p.room, p.bytes = p.room-1, p.bytes+size
		return batchErr == nil && p.hasRoom()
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

// returnSpared leaves to their terms the members of the batches that are no longer needed.
func (p *pruning) returnSpared() error {
	const (
		nextBatch = `
			SELECT batch, tenant FROM tock_jobs INDEXED BY tock_jobs_needed
			WHERE spared = 2 AND (batch, tenant) >= (+:batch, +:tenant) ORDER BY batch, tenant LIMIT 1`
		unmark = `
			UPDATE tock_jobs SET spared = 1 WHERE id IN (
				SELECT id FROM tock_jobs INDEXED BY tock_jobs_needed WHERE spared = 2 AND batch = +:batch AND tenant = +:tenant LIMIT :limit+0)`
	)
	for id := (batchID{}); p.marked < pruneJobs; id.tenant = justAfter(id.tenant) {
		if found, err := p.find(nextBatch, id.args(), id.fields()...); !found {
			return err
		}
		needed, err := p.isNeeded(id)
		if err == nil && !needed {
			var n int
			n, err = p.change(unmark, args{"batch": id.name, "tenant": id.tenant, "limit": pruneJobs - p.marked})
			p.marked += n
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
