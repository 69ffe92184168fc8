package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// finishAny stores outcomes of any sort.
const finishAny = `
WITH stored AS (
	UPDATE tock_jobs j SET
		lease = NULL,
		state = CASE
			WHEN o.state = 'waiting' AND superseded OR o.state = 'dead' AND aborted THEN 'canceled'
			WHEN o.state = 'waiting' THEN ` + waitingState + `
			ELSE o.state END,
		finished_at = CASE WHEN o.state <> 'waiting' OR superseded THEN now() END,
		due_at = CASE WHEN o.state = 'waiting' AND o.delay > 0 AND NOT superseded THEN now() + o.delay * interval '1 microsecond' ELSE due_at END,
		attempts = j.attempts + o.attempts,
		crashes = j.crashes + o.crashes,
		error = coalesce(o.error, j.error),
		failures = coalesce(o.failures, j.failures)
	FROM unnest($1::bigint[], $2::bigint[], $4::text[], $5::integer[], $6::integer[], $7::bigint[], $8::bytea[], $9::bytea[])
			WITH ORDINALITY o (id, lease, state, attempts, crashes, delay, error, failures, n),
		LATERAL (SELECT ctid FROM tock_jobs WHERE id = o.id AND lease = o.lease FOR UPDATE SKIP LOCKED) mine
	WHERE j.ctid = mine.ctid
	RETURNING o.n, j.kind, j.finished_at IS NULL OR superseded AS wakes
)` + returnVerdicts

// finishSuccesses stores plain successes, which most outcomes are, for a third less
// than finishAny. It needs no join: the IDs are sorted, so width_bucket finds a
// job's position among them by a binary search.
const finishSuccesses = `
WITH stored AS (
	UPDATE tock_jobs SET lease = NULL, state = 'done', finished_at = now(), attempts = attempts + 1
	WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM tock_jobs WHERE id = ANY ($1::bigint[]) AND lease = ($2::bigint[])[width_bucket(id, $1::bigint[])]
		FOR UPDATE SKIP LOCKED))
	RETURNING width_bucket(id, $1::bigint[]) AS n, kind, superseded AS wakes
)` + returnVerdicts

// returnVerdicts returns the positions of the outcomes whose jobs were locked, of
// those that were refused, and the kinds of which another job may now start.
const returnVerdicts = `, unstored AS (
	SELECT n, EXISTS (SELECT FROM tock_jobs WHERE id = o.id AND lease = o.lease OFFSET 0) AS busy
	FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY o (id, lease, n)
	WHERE (SELECT count(*) FROM stored) < cardinality($1::bigint[]) AND n NOT IN (SELECT n FROM stored)
), woken AS (
	SELECT kind, pg_notify($3, kind) FROM (SELECT kind, bool_or(wakes) AS wakes FROM stored GROUP BY kind OFFSET 0) ended
	WHERE wakes OR EXISTS (SELECT FROM tock_kinds WHERE kind = ended.kind AND max_running > 0 OFFSET 0)
)
SELECT ARRAY (SELECT n FROM unstored WHERE busy), ARRAY (SELECT n FROM unstored WHERE NOT busy), ARRAY (SELECT kind FROM woken)`

// A pendingOutcome is an outcome and where its verdict goes.
type pendingOutcome struct {
	*store.Outcome
	verdict *store.Verdict
}

func (o pendingOutcome) isPlainSuccess() bool {
	return o.State == store.Done && o.Attempts == 1 && o.Crashes == 0 && o.Error == nil && o.Failures == nil
}

func (b *backend) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	var (
		verdicts          = slices.Repeat([]store.Verdict{store.Stored}, len(outcomes))
		successes, others = make([]pendingOutcome, 0, len(outcomes)), []pendingOutcome(nil)
		statements        []statement
		woken             []string
	)
	for i := range outcomes {
		if o := (pendingOutcome{&outcomes[i], &verdicts[i]}); o.isPlainSuccess() {
			successes = append(successes, o)
		} else {
			others = append(others, o)
		}
	}
	if len(successes) > 0 {
		// Of two runs of one job, the search finds the later, which alone can still own it.
		slices.SortFunc(successes, func(a, b pendingOutcome) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Lease, b.Lease)) })
		statements = append(statements, b.storeOutcomes(finishSuccesses, successes, &woken))
	}
	if len(others) > 0 {
		statements = append(statements, b.storeOutcomes(finishAny, others, &woken,
			column(others, func(o pendingOutcome) string { return o.State }),
			column(others, func(o pendingOutcome) int32 { return int32(o.Attempts) }),
			column(others, func(o pendingOutcome) int32 { return int32(o.Crashes) }),
			column(others, func(o pendingOutcome) int64 { return o.Delay.Microseconds() }),
			column(others, func(o pendingOutcome) []byte { return o.Error }),
			column(others, func(o pendingOutcome) []byte { return o.Failures }),
		))
	}
	err := b.workers.transact(ctx, func(tx *transaction) error {
		if !slices.ContainsFunc(outcomes, func(o store.Outcome) bool { return o.Repeat != "" }) {
			return tx.commit(ctx, statements...)
		}
		if err := tx.send(ctx, statements...); err != nil {
			return err
		}
		return tx.commit(ctx, finishRepeats(outcomes, verdicts)...)
	})
	if err != nil {
		return nil, err
	}
	b.changes.note(woken...)
	return verdicts, nil
}

// storeOutcomes returns a statement that ends in returnVerdicts. It sets the verdicts
// of the outcomes that were not stored, and adds to the woken kinds.
func (b *backend) storeOutcomes(sql string, outcomes []pendingOutcome, woken *[]string, more ...any) statement {
	var (
		busy, refused []int64
		kinds         []string
	)
	args := []any{
		column(outcomes, func(o pendingOutcome) int64 { return o.ID }),
		column(outcomes, func(o pendingOutcome) int64 { return o.Lease }),
		b.channel,
	}
	return query(sql, append(args, more...)...).into(&busy, &refused, &kinds).each(func() {
		for _, n := range busy {
			*outcomes[n-1].verdict = store.Busy
		}
		for _, n := range refused {
			*outcomes[n-1].verdict = store.Refused
		}
		*woken = append(*woken, kinds...)
	})
}

// A repeatOutcome sums up the outcomes of one repeat's jobs within a batch.
type repeatOutcome struct {
	name      string
	job       int64
	error     []byte
	succeeded bool
	failures  int32 // since then, or in all
}

// finishRepeats returns the statements that pass the stored outcomes on to their repeats.
func finishRepeats(outcomes []store.Outcome, verdicts []store.Verdict) (statements []statement) {
	const (
		// Workers wait here only for each other, and take the rows in the same order.
		record = `INSERT INTO tock_repeat_outcomes AS r (name, job, error, succeeded_at, failures, finished_at)
			SELECT name, job, error, CASE WHEN succeeded THEN now() END, failures, now()
			FROM unnest($1::text[], $2::bigint[], $3::bytea[], $4::boolean[], $5::integer[]) o (name, job, error, succeeded, failures)
			WHERE EXISTS (SELECT FROM tock_repeats WHERE name = o.name OFFSET 0)
			ON CONFLICT (name) DO UPDATE SET job = excluded.job, error = excluded.error, finished_at = excluded.finished_at,
				succeeded_at = coalesce(excluded.succeeded_at, r.succeeded_at),
				failures = excluded.failures + CASE WHEN excluded.succeeded_at IS NULL THEN r.failures ELSE 0 END`
		// A job that would be retried hands its history to the next instant's, which has replaced it.
		handOver = `UPDATE tock_jobs j SET attempts = job.attempts, crashes = job.crashes, error = job.error, failures = job.failures
			FROM unnest($1::bigint[]) retried (id),
				LATERAL (SELECT * FROM tock_jobs WHERE id = retried.id OFFSET 0) job,
				LATERAL (
					SELECT ctid FROM tock_jobs
					WHERE kind = job.kind AND key = job.key AND key <> '' AND finished_at IS NULL AND lease IS NULL AND repeat = job.repeat
					FOR UPDATE SKIP LOCKED) successor
			WHERE job.superseded AND j.ctid = successor.ctid`
	)
	var retried []int64
	byName := make(map[string]repeatOutcome)
	for i, o := range outcomes {
		if o.Repeat == "" || verdicts[i] != store.Stored {
			continue
		}
		r := repeatOutcome{name: o.Repeat, job: o.ID, succeeded: true}
		if o.State != store.Done {
			before := byName[o.Repeat]
			r.error, r.succeeded, r.failures = o.Error[:min(len(o.Error), store.BriefError)], before.succeeded, before.failures+1
		}
		byName[o.Repeat] = r
		if o.State == store.Waiting {
			retried = append(retried, o.ID)
		}
	}
	if retried != nil {
		statements = append(statements, query(handOver, retried))
	}
	names := slices.Sorted(maps.Keys(byName))
	sums := column(names, func(name string) repeatOutcome { return byName[name] })
	return append(statements, query(record,
		column(sums, func(r repeatOutcome) string { return r.name }),
		column(sums, func(r repeatOutcome) int64 { return r.job }),
		column(sums, func(r repeatOutcome) []byte { return r.error }),
		column(sums, func(r repeatOutcome) bool { return r.succeeded }),
		column(sums, func(r repeatOutcome) int32 { return r.failures }),
	))
}
