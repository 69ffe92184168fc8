package postgres

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// fireBytes bounds the payloads that one transaction reads from repeats.
const fireBytes = 16 << 20

// fireLockTimeout is how long firings wait for a key whose job a user's
// transaction has inserted. Unlike a locked row, that cannot be seen beforehand.
var fireLockTimeout = command(setLocal(setting{"lock_timeout", "20ms"}))

// moveOn moves on the repeats that are unchanged and whose rows and keys are free,
// within a bound on their payloads, and returns their jobs. It also returns the
// repeats that are unchanged and locked, and those beyond the bound.
const moveOn = `
WITH firing AS (
	SELECT * FROM unnest(@names::text[], @specs::text[], @dues::timestamptz[], @moves::timestamptz[], @problems::bytea[])
		WITH ORDINALITY f (name, spec, due_at, move_to, problem, n)
), free AS (
	SELECT repeat.ctid, f.n, f.move_to, f.problem, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < @bytes::bigint AS fits
	FROM firing f, LATERAL (
		SELECT * FROM (
			SELECT ctid, key, kind, tenant, spec, due_at, coalesce(octet_length(payload), 0) AS size FROM tock_repeats
			WHERE name = f.name OFFSET 0 FOR NO KEY UPDATE SKIP LOCKED) locked
		WHERE spec = f.spec AND due_at = f.due_at) repeat
	WHERE repeat.key = '' OR NOT EXISTS (
		SELECT FROM tock_jobs job WHERE (key, kind, tenant) = (repeat.key, repeat.kind, repeat.tenant)
			AND NOT superseded AND key <> '' AND ended_at IS NULL OFFSET 0
	) OR EXISTS (
		SELECT FROM tock_jobs job WHERE (key, kind, tenant) = (repeat.key, repeat.kind, repeat.tenant)
			AND NOT superseded AND key <> '' AND ended_at IS NULL OFFSET 0 FOR UPDATE SKIP LOCKED)
), moved AS (
	UPDATE tock_repeats r SET due_at = move_to, moved_at = now(), problem = free.problem FROM free WHERE fits AND r.ctid = free.ctid
	RETURNING n, kind, key, payload, max_attempts, tenant, meta, batch, after_batch, expire_after
)
SELECT 'moved', * FROM moved
UNION ALL
SELECT CASE WHEN n IN (SELECT n FROM free WHERE NOT fits) THEN 'left' ELSE 'busy' END, n, '', '', NULL, 0, '', NULL, '', '', NULL FROM firing f
WHERE n NOT IN (SELECT n FROM moved)
	AND (SELECT spec = f.spec AND due_at = f.due_at FROM tock_repeats WHERE name = f.name)`

func (b *backend) Fire(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	verdicts := make([]store.Verdict, len(firings))
	all := make([]pendingFiring, len(firings))
	for i := range firings {
		all[i] = pendingFiring{&firings[i], &verdicts[i]}
	}
	if err := b.fireAll(ctx, all); err != nil {
		return nil, err
	}
	return verdicts, nil
}

// A pendingFiring is a firing and where its verdict goes.
type pendingFiring struct {
	*store.Firing
	verdict *store.Verdict
}

// fireAll halves the firings until those that have to wait for a key are alone.
func (b *backend) fireAll(ctx context.Context, firings []pendingFiring) error {
	for len(firings) > 0 {
		left, err := b.fireTogether(ctx, firings)
		switch {
		case err == nil:
			firings = left
		case !hasCode(err, lockNotAvailable, deadlock):
			return err
		case len(firings) == 1:
			*firings[0].verdict = store.Busy
			return nil
		default:
			half := len(firings) / 2
			if err := b.fireAll(ctx, firings[:half]); err != nil {
				return err
			}
			firings = firings[half:]
		}
	}
	return nil
}

// fireTogether applies firings in one transaction, and returns those that it had no room for.
func (b *backend) fireTogether(ctx context.Context, firings []pendingFiring) (left []pendingFiring, err error) {
	var (
		result string
		n      int
		job    store.Job
		rows   []*jobRow
	)
	for _, f := range firings {
		*f.verdict = store.Refused
	}
	move := query(moveOn, args{
		"names":    column(firings, func(f pendingFiring) string { return f.Name }),
		"specs":    column(firings, func(f pendingFiring) string { return f.Spec }),
		"dues":     column(firings, func(f pendingFiring) time.Time { return f.Next }),
		"moves":    column(firings, func(f pendingFiring) time.Time { return f.MoveTo }),
		"problems": column(firings, func(f pendingFiring) []byte { return f.Problem }),
		"bytes":    fireBytes,
	}).into(append([]any{&result, &n}, repeatJobFields(&job)...)...).each(func() {
		switch f := firings[n-1]; result {
		case "left":
			left = append(left, f)
		case "busy":
			*f.verdict = store.Busy
		default:
			*f.verdict = store.Stored
			for _, job.Due = range f.Instants {
				rows = append(rows, &jobRow{Job: job, ownDue: job.Due, repeat: f.Name})
			}
		}
	})
	in := b.newInserter(true)
	err = b.workers.transact(ctx, func(tx *transaction) error {
		if err := tx.send(ctx, fireLockTimeout, move); err != nil {
			return err
		}
		if err := in.insert(ctx, tx, rows); err != nil {
			return err
		}
		return tx.commit(ctx, noLockTimeout)
	})
	for _, r := range rows {
		b.changes.note(r.Kind)
	}
	if err == nil {
		b.releaseAfterCommit(ctx, b.workers, in.unsettled)
	}
	return left, err
}
