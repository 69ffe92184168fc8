package sqlite

import (
	"context"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Cancel(ctx context.Context, kind, key string, scope store.Scope) (canceled bool, err error) {
	err = b.edit(ctx, caller, func(e *edit) error {
		canceled, err = e.cancel(kind, key, scope)
		return err
	})
	return canceled, err
}

func (e *edit) cancel(kind, key string, scope store.Scope) (bool, error) {
	const (
		ofAnyTenant = `
			SELECT id, tenant, batch FROM tock_jobs INDEXED BY tock_jobs_current
			WHERE kind = +:kind AND key = +:key AND key <> '' AND ended_at IS NULL AND +state = 'waiting' LIMIT 2`
		ofOneTenant = `
			SELECT id, tenant, batch FROM tock_jobs INDEXED BY tock_jobs_current
			WHERE kind = +:kind AND key = +:key AND tenant = +:tenant AND key <> '' AND ended_at IS NULL AND +state = 'waiting'`
	)
	query := ofAnyTenant
	if scope.Level == store.OneTenant {
		query = ofOneTenant
	}
	jobs, err := collect(e.session, query, args{"kind": kind, "key": key, "tenant": scope.Tenant},
		func(j *jobRow) []any { return []any{&j.ID, &j.tenant, &j.batch} })
	switch len(jobs) {
	case 0:
		return false, err
	case 1:
		jobs[0].kind = kind
		return true, e.markCanceled(&jobs[0], nil)
	}
	return false, store.ErrAmbiguous
}

func (b *backend) Amend(ctx context.Context, action store.Action, refs []store.Ref) ([]error, error) {
	answers := make([]error, len(refs))
	err := b.edit(ctx, caller, func(e *edit) (err error) {
		for i := 0; err == nil && i < len(refs); i++ {
			answers[i], err = e.amend(action, refs[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// amend applies an action to one job, or says why it did not.
func (e *edit) amend(action store.Action, ref store.Ref) (refusal, err error) {
	const (
		abort  = `UPDATE tock_jobs SET aborted = 1 WHERE id = +:id`
		remove = `DELETE FROM tock_jobs WHERE id = +:id`
	)
	j, found, err := e.job(ref.ID)
	if !found {
		return store.ErrNotFound, err
	}
	effect, refusal := action.Decide(ref, &store.Record{State: j.state, Aborted: j.aborted, Queued: j.queued, Started: j.started, Finished: j.ended})
	switch effect {
	case store.Requeue:
		return e.requeue(&j, ref.Newest)
	case store.MarkCanceled:
		err = e.markCanceled(&j, nil)
	case store.MarkAborted:
		err = e.exec(abort, args{"id": j.ID})
	case store.Remove:
		// Triggers take it out of the counts.
		if err = e.exec(remove, args{"id": j.ID}); j.state == store.Waiting {
			e.noteCount(j.owner, j.batch, j.state, 0)
			e.madeWay[j.owner] = true
		}
	}
	return refusal, err
}

func (e *edit) requeue(j *jobRow, mustBeNewest bool) (refusal, err error) {
	const requeue = `
		UPDATE tock_jobs SET
			state = 'waiting', due_at = :due, instant = nullif(min(coalesce(instant, due_at), :now), :due), queued_at = :now,
			blocked = :blocked, attempts = 0, crashes = 0, superseded = 0, aborted = 0, spared = 0,
			lease = NULL, ended_at = NULL, expires_at = NULL, result = NULL
		WHERE id = +:id`
	due, blocked := earliest(j.Due, e.now), j.blocked&^byExpiry
	if j.state != store.Waiting {
		if mustBeNewest && j.key != "" {
			if id, err := e.newest(j.owner, j.key); id != j.ID {
				return store.ErrChanged, err
			}
		}
		key, err := e.keyState(j.owner, j.key)
		if err != nil || key.current != 0 {
			return store.ErrKeyInUse, err
		}
		due, blocked = e.now, key.blocked()|e.blockedAfter(j.tenant, j.after)
		e.noteCount(j.owner, j.batch, j.state, -1)
		e.noteCount(j.owner, j.batch, store.Waiting, 1)
	}
	e.noteWaiting(j.owner, plan.Position{Due: due, ID: j.ID}, blocked)
	return nil, e.exec(requeue, args{"id": j.ID, "due": due, "blocked": blocked, "now": e.now})
}
