package sqlite

import (
	"context"
	"slices"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	verdicts := make([]store.Verdict, len(outcomes))
	err := b.edit(ctx, worker, func(e *edit) error {
		size, err := 0, e.succeed(outcomes, verdicts)
		for i := 0; err == nil && i < len(outcomes); i++ {
			o := &outcomes[i]
			switch {
			case verdicts[i] == store.Stored:
				err = e.recordRun(o)
			case size >= transactionBytes:
				verdicts[i] = store.Busy
			default:
				size += len(o.Error) + len(o.Failures) + len(o.Result)
				verdicts[i], err = e.finish(o)
			}
		}
		return err
	})
	return verdicts, err
}

// succeed stores the plain successes of each lease with one statement, and sets their
// verdicts. It leaves to finish the jobs that are superseded or have lost the lease.
func (e *edit) succeed(outcomes []store.Outcome, verdicts []store.Verdict) error {
	const (
		exceptions = `
			SELECT value FROM json_each(:ids) LEFT JOIN tock_jobs j ON j.id = value
			WHERE j.lease IS NOT +:lease OR j.superseded OR j.ended_at IS NOT NULL`
		succeed = `
			UPDATE OR FAIL tock_jobs SET state = 'done', ended_at = :now, lease = NULL, attempts = attempts + 1, result = NULL
			WHERE id IN (SELECT value FROM json_each(:ids))`
	)
	byLease, index := make(map[int64][]int64), make(map[int64]int, len(outcomes))
	for i := range outcomes {
		o := &outcomes[i]
		if _, twice := index[o.ID]; o.IsPlainSuccess() && o.Completion == nil && !twice {
			byLease[o.Lease], index[o.ID] = append(byLease[o.Lease], o.ID), i
		}
	}
	for lease, ids := range byLease {
		slices.Sort(ids)
		others, err := collect(e.session, exceptions, args{"ids": ids, "lease": lease}, column[int64])
		if err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id int64) bool { return slices.Contains(others, id) })
		if err := e.exec(succeed, args{"ids": ids, "now": e.now}); err != nil {
			return err
		}
		for _, id := range ids {
			o := &outcomes[index[id]]
			e.noteEnd(owner{o.Kind, o.Tenant}, o.Batch, store.Done)
			verdicts[index[id]] = store.Stored
		}
	}
	return nil
}

// finish stores any outcome.
func (e *edit) finish(o *store.Outcome) (store.Verdict, error) {
	j, found, err := e.job(o.ID)
	switch {
	case !found || j.lease != o.Lease:
		return store.Refused, err
	case j.state == store.Running:
		return store.Stored, e.endRun(&j, o, 0)
	case o.Completion != nil:
		return store.Completed, e.afterCompletion(o)
	}
	return store.Refused, nil
}

// complete makes a job done within the user's transaction. The job keeps its lease, by
// which Finish knows that it was this run's transaction that committed.
func (e *edit) complete(o *store.Outcome) error {
	j, found, err := e.job(o.ID)
	switch {
	case err != nil:
		return err
	case !found || j.kind != o.Kind || j.lease != o.Lease || j.state != store.Running:
		return store.ErrLeaseLost
	case j.aborted:
		return store.ErrAborted
	}
	return e.endRun(&j, o, o.Lease)
}

// afterCompletion does the little that complete could not.
func (e *edit) afterCompletion(o *store.Outcome) error {
	const (
		setResult = `UPDATE tock_jobs SET result = :result WHERE id = +:id`
		released  = `
			SELECT kind FROM tock_jobs INDEXED BY tock_jobs_after
			WHERE after_batch = +:batch AND tenant = +:tenant AND blocked = 0 AND after_batch <> '' AND ended_at IS NULL LIMIT 1`
	)
	if o.Batch != "" {
		found, err := e.find(released, batchID{o.Batch, o.Tenant}.args(), new(string))
		if err != nil {
			return err
		}
		if found {
			e.wake[""] = true
		}
	}
	if o.Completion.Result == nil {
		return nil
	}
	return e.exec(setResult, args{"id": o.ID, "result": o.Completion.Result})
}

// endRun stores the outcome of a running job, and leaves it with the given lease, if any.
func (e *edit) endRun(j *jobRow, o *store.Outcome, lease int64) error {
	const end = `
		UPDATE OR FAIL tock_jobs SET
			state = :state, lease = :lease, due_at = :due, instant = nullif(coalesce(instant, due_at), :due),
			ended_at = iif(:state = 'waiting', NULL, :now), queued_at = iif(:state = 'waiting', :now, queued_at),
			attempts = attempts + :attempts, crashes = crashes + :crashes,
			error = coalesce(:error, error), failures = coalesce(:failures, failures), result = :result
		WHERE id = +:id`
	state := o.StateOf(j.superseded, j.aborted)
	if state == store.Waiting {
		if o.Delay > 0 {
			j.Due = store.RoundUp(e.now.Add(o.Delay))
		}
		e.noteWaiting(j.owner, j.Position, 0)
		e.madeWay[j.owner] = true
	} else {
		e.noteEnd(j.owner, j.batch, state)
	}
	err := e.exec(end, args{
		"id": j.ID, "state": state, "lease": unlessZero(lease), "due": j.Due, "now": e.now,
		"attempts": o.Attempts, "crashes": o.Crashes, "error": o.Error, "failures": o.Failures, "result": o.Result,
	})
	if err == nil && j.superseded {
		err = e.freeKey(j, o.Repeat != "" && o.State == store.Waiting)
	}
	if err != nil {
		return err
	}
	return e.recordRun(o)
}

// freeKey unblocks the job that has superseded j, if it still waits. With handOver, a job
// of the same repeat also takes over j's history.
func (e *edit) freeKey(j *jobRow, handOver bool) error {
	const (
		free = `
			UPDATE tock_jobs INDEXED BY tock_jobs_current SET blocked = blocked & ~1, freed_at = :now
			WHERE kind = +:kind AND key = +:key AND tenant = +:tenant AND superseded = 0 AND key <> '' AND ended_at IS NULL
				AND +state = 'waiting'
			RETURNING due_at, id, blocked, repeat`
		inherit = `
			UPDATE tock_jobs SET (attempts, crashes, error, failures) =
				(SELECT attempts, crashes, error, failures FROM tock_jobs WHERE id = +:from)
			WHERE id = +:id`
	)
	var (
		at      plan.Position
		blocked int
		repeat  string
	)
	found, err := e.find(free, args{"kind": j.kind, "key": j.key, "tenant": j.tenant, "now": e.now}, &at.Due, &at.ID, &blocked, &repeat)
	if !found {
		return err
	}
	e.noteWaiting(j.owner, at, blocked)
	if !handOver || repeat != j.repeat {
		return nil
	}
	return e.exec(inherit, args{"id": at.ID, "from": j.ID})
}

// recordRun stores an outcome as the last of its repeat, if it has one.
func (e *edit) recordRun(o *store.Outcome) error {
	const record = `
		UPDATE OR FAIL tock_repeats SET
			last_id = :id, last_finished_at = :now, last_error = iif(:done, NULL, :error), failures = iif(:done, 0, failures + 1)
		WHERE name = +:name`
	if o.Repeat == "" {
		return nil
	}
	return e.exec(record, args{
		"name": o.Repeat, "id": o.ID, "now": e.now, "done": o.State == store.Done, "error": o.Error[:min(len(o.Error), store.BriefError)],
	})
}
