package postgres

import (
	"context"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Cancel(ctx context.Context, kind, key string, scope store.Scope) (canceled bool, err error) {
	var left batchSet
	err = b.transactWithLockRetry(ctx, func(tx *transaction) error {
		if canceled, left, err = b.cancel(ctx, tx, kind, key, scope); err != nil {
			return err
		}
		return tx.commit(ctx, noLockTimeout)
	})
	if err != nil {
		return false, err
	}
	b.changes.note(kind)
	b.releaseAfterCommit(ctx, b.users, left)
	return canceled, nil
}

// cancelKey cancels the waiting job of a key, if just one tenant within the scope has one.
// It returns how many have one, up to two, and the tenant and batch of a job that it
// canceled. That job may have been an ordered tenant's head.
// It says "waiting" in terms that fit only the index of current keys.
const cancelKey = `
WITH found AS MATERIALIZED (
	(SELECT tenant FROM tock_jobs
	WHERE @scoped::boolean AND key = @key AND kind = @kind AND tenant = @tenant AND key <> '' AND ended_at IS NULL AND lease IS NULL)
	UNION ALL
	(SELECT tenant FROM tock_jobs
	WHERE NOT @scoped::boolean AND key = @key AND kind = @kind AND key <> '' AND ended_at IS NULL AND lease IS NULL LIMIT 2)
), canceled AS (
	UPDATE tock_jobs SET state = 'canceled', ended_at = statement_timestamp(), expires_at = NULL
	WHERE key = @key AND kind = @kind AND tenant = (SELECT min(tenant) FROM found HAVING count(*) = 1)
		AND key <> '' AND ended_at IS NULL AND lease IS NULL
	RETURNING id, kind, tenant, batch, due_at
), tickets AS (
	INSERT INTO tock_tickets (kind, tenant, due_at, job) SELECT kind, tenant, due_at, id FROM canceled WHERE tenant <> ''
)
SELECT (SELECT count(*) FROM found), id IS NOT NULL, coalesce(tenant, ''), coalesce(batch, ''),
	(SELECT count(pg_notify(@channel, kind)) FROM tock_kinds WHERE kind = canceled.kind AND ordered)
FROM (SELECT) one LEFT JOIN canceled ON true`

// cancel cancels a key's waiting job, and returns the batch that has lost a member, if any.
func (b *backend) cancel(ctx context.Context, s session, kind, key string, scope store.Scope) (canceled bool, left batchSet, err error) {
	var (
		found int
		batch batchName
	)
	err = s.lookUp(ctx, query(cancelKey, args{
		"kind": kind, "key": key, "scoped": scope.Level == store.OneTenant, "tenant": scope.Tenant, "channel": b.channel,
	}).into(&found, &canceled, &batch.tenant, &batch.name, new(int)))
	switch {
	case err != nil:
		return false, nil, err
	case found > 1:
		return false, nil, store.ErrAmbiguous
	}
	left = make(batchSet)
	left.add(batch.name, batch.tenant)
	return canceled, left, nil
}

func (b *backend) Amend(ctx context.Context, action store.Action, refs []store.Ref) ([]error, error) {
	for {
		var a *amendment
		err := b.transactWithLockRetry(ctx, func(tx *transaction) error {
			a = &amendment{backend: b, action: action, refs: refs}
			if err := tx.send(ctx, a.lock()...); err != nil {
				return err
			}
			return tx.commit(ctx, append(a.decide(), noLockTimeout)...)
		})
		switch {
		case err == nil:
			b.changes.note(a.kinds...)
			b.releaseAfterCommit(ctx, b.users, a.unsettled)
			return a.answers, nil
		case !hasCode(err, uniqueViolation): // then a key got a new job meanwhile, which the next try sees
			return nil, err
		}
	}
}

// An amendment is one try of [backend.Amend].
type amendment struct {
	*backend
	action store.Action
	refs   []store.Ref
	jobs   map[int64]*amendedJob

	answers   []error
	kinds     []string // of the jobs that were changed
	unsettled batchSet
}

type amendedJob struct {
	store.Record
	keyInUse bool // its key has a current job
	hasNewer bool // a job of its key has a higher ID
}

const lockJobs = `
SELECT id, kind, key, tenant, batch, after_batch, CASE state WHEN 'blocked' THEN 'waiting' ELSE state END, aborted,
	coalesce(queued_at, created_at), started_at, ended_at
FROM tock_jobs WHERE id = ANY (@ids::bigint[]) ORDER BY id FOR UPDATE`

// readKeysOfEnded tells of ended jobs whether their keys have current jobs, and newer ones.
const readKeysOfEnded = `
SELECT job.id, current.in_use IS TRUE, coalesce(greatest(current.id, ended.id) > job.id, false)
FROM (SELECT id, key, kind, tenant, ended_at FROM tock_jobs WHERE id = ANY (@ids::bigint[]) OFFSET 0) job,
	LATERAL (
		SELECT max(id) AS id, bool_or(NOT superseded) AS in_use FROM tock_jobs
		WHERE (key, kind, tenant) = (job.key, job.kind, job.tenant) AND key <> '' AND ended_at IS NULL) current,
	LATERAL (
		SELECT id FROM tock_jobs
		WHERE key BETWEEN job.key AND job.key AND kind = job.kind AND tenant = job.tenant AND key <> '' AND state IN ('done', 'dead', 'canceled')
		ORDER BY key DESC, id DESC LIMIT 1) ended
WHERE job.key <> '' AND job.ended_at IS NOT NULL`

// lock returns the statements that lock the jobs and read what decides their fate.
func (a *amendment) lock() []statement {
	var job amendedJob
	a.jobs = make(map[int64]*amendedJob, len(a.refs))
	ids := args{"ids": column(a.refs, func(ref store.Ref) int64 { return ref.ID })}
	lock := query(lockJobs, ids).into(&job.ID, &job.Kind, &job.Key, &job.Tenant, &job.Batch, &job.After, &job.State, &job.Aborted,
		instant(&job.Queued), instant(&job.Started), instant(&job.Finished),
	).each(func() { a.jobs[job.ID] = new(job) })
	if a.action != store.Retry {
		return []statement{lock}
	}
	return []statement{lock, query(readKeysOfEnded, ids).into(&job.ID, &job.keyInUse, &job.hasNewer).each(func() {
		if locked := a.jobs[job.ID]; locked != nil {
			locked.keyInUse, locked.hasNewer = job.keyInUse, job.hasNewer
		}
	})}
}

// effectSQL has the statement of each effect.
var effectSQL = map[store.Effect]string{
	store.Requeue: `
	UPDATE tock_jobs SET
		state = CASE WHEN ended_at IS NULL THEN state WHEN after_batch <> '' THEN 'blocked' ELSE 'waiting' END,
		due_at = least(now(), CASE WHEN ended_at IS NULL THEN due_at END), instant = least(now(), coalesce(instant, due_at)),
		queued_at = clock_timestamp(), ended_at = NULL, expires_at = NULL, result = NULL,
		attempts = 0, crashes = 0, superseded = false, aborted = false
	WHERE id = ANY (@ids::bigint[])`,
	store.MarkCanceled: `UPDATE tock_jobs SET state = 'canceled', ended_at = now(), expires_at = NULL WHERE id = ANY (@ids::bigint[])`,
	store.MarkAborted:  `UPDATE tock_jobs SET aborted = true WHERE id = ANY (@ids::bigint[])`,
	store.Remove:       `DELETE FROM tock_jobs WHERE id = ANY (@ids::bigint[])`,
}

// decide answers each ref, and returns the statements that change the jobs.
func (a *amendment) decide() (statements []statement) {
	var (
		ids     = make(map[store.Effect][]int64)
		waited  []int64 // jobs that no longer wait, each of which may have been an ordered tenant's head
		retried = make(map[jobKey]bool)
	)
	a.answers, a.unsettled = make([]error, len(a.refs)), make(batchSet)
	for i, ref := range a.refs {
		job := a.jobs[ref.ID]
		effect, err := a.effectOn(job, ref, retried)
		if a.answers[i] = err; err != nil {
			continue
		}
		ids[effect] = append(ids[effect], job.ID)
		switch {
		case effect == store.Requeue:
			a.unsettled.add(job.After, job.Tenant)
			a.kinds = append(a.kinds, job.Kind)
		case effect == store.MarkAborted:
			a.kinds = append(a.kinds, "")
		case job.State == store.Waiting:
			a.unsettled.add(job.Batch, job.Tenant)
			a.kinds, waited = append(a.kinds, job.Kind), append(waited, job.ID)
		}
	}
	if waited != nil {
		statements = append(statements, addTickets(waited))
	}
	for effect, ids := range ids {
		statements = append(statements, query(effectSQL[effect], args{"ids": ids}))
	}
	if ids[store.Requeue] != nil {
		statements = append(statements, addTickets(ids[store.Requeue]))
	}
	slices.Sort(a.kinds)
	a.kinds = slices.Compact(a.kinds)
	return append(statements, column(a.kinds, a.notify)...)
}

// effectOn returns what the action does to a job, which is nil if it was not found.
// retried has the keys of the ended jobs that this call has put back so far.
func (a *amendment) effectOn(job *amendedJob, ref store.Ref, retried map[jobKey]bool) (store.Effect, error) {
	if job == nil {
		return 0, store.ErrNotFound
	}
	effect, err := a.action.Decide(ref, &job.Record)
	if effect != store.Requeue || job.State == store.Waiting || job.Key == "" {
		return effect, err
	}
	key := jobKey{job.Key, job.Kind, job.Tenant}
	switch {
	case ref.Newest && job.hasNewer:
		return 0, store.ErrChanged
	case job.keyInUse || retried[key]:
		return 0, store.ErrKeyInUse
	}
	retried[key] = true
	return effect, nil
}
