package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// A pendingOutcome is an outcome and where its verdict goes.
type pendingOutcome struct {
	*store.Outcome
	verdict *store.Verdict

	waits, superseded bool // the job's, once the outcome is stored
}

func (b *backend) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	var (
		verdicts          = slices.Repeat([]store.Verdict{store.Stored}, len(outcomes))
		pending           = make([]pendingOutcome, len(outcomes))
		successes, others []*pendingOutcome
		batches           = make(batchSet)
	)
	for i := range outcomes {
		o := &pending[i]
		if o.Outcome, o.verdict = &outcomes[i], &verdicts[i]; o.IsPlainSuccess() && o.Repeat == "" && o.Completion == nil {
			successes = append(successes, o)
		} else {
			others = append(others, o)
		}
		batches.add(o.Batch, o.Tenant)
	}
	var woken []string
	err := b.workers.transact(ctx, func(tx *transaction) error {
		rest, err := b.finishSuccesses(ctx, tx, successes, len(others) == 0, &woken)
		if rest = append(rest, others...); err != nil || len(rest) == 0 {
			return err
		}
		return b.finishAny(ctx, tx, rest, &woken)
	})
	b.changes.note(woken...)
	if err != nil {
		return nil, err
	}
	b.releaseAfterCommit(ctx, b.workers, batches)
	return verdicts, nil
}

// finishSuccesses stores the plain successes of jobs that nothing has superseded. It needs
// no join: the IDs are sorted, so width_bucket finds a job's position among them by a
// binary search. It returns the positions of those that it did not store, and the kinds
// in which a job may have been waiting for these to end.
const finishSuccesses = `
WITH stored AS (
	UPDATE tock_jobs SET lease = NULL, state = 'done', ended_at = now(), attempts = attempts + 1, result = NULL
	WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM tock_jobs
		WHERE id = ANY (@ids::bigint[]) AND lease = (@leases::bigint[])[width_bucket(id, @ids::bigint[])] AND NOT superseded
		FOR UPDATE SKIP LOCKED))
	RETURNING width_bucket(id, @ids::bigint[]) AS n, kind
), woken AS (
	SELECT kind, pg_notify(@channel, kind) FROM (SELECT DISTINCT kind FROM stored OFFSET 0) ended
	WHERE EXISTS (SELECT FROM tock_kinds WHERE kind = ended.kind AND (max_running > 0 OR each_running > 0 OR ordered OR tenant_limits) OFFSET 0)
)
SELECT ARRAY (
	SELECT n FROM generate_series(1, cardinality(@ids::bigint[])) n
	WHERE (SELECT count(*) FROM stored) < cardinality(@ids::bigint[]) AND n NOT IN (SELECT n FROM stored)
), ARRAY (SELECT kind FROM woken)`

// finishSuccesses stores what most outcomes are, for a third less than finishAny. It
// commits if they are all that there is, and returns those that are left for finishAny.
func (b *backend) finishSuccesses(ctx context.Context, tx *transaction, outcomes []*pendingOutcome, commit bool, woken *[]string) ([]*pendingOutcome, error) {
	if len(outcomes) == 0 {
		return nil, nil
	}
	// Of two runs of one job, the search finds the later, which alone can still own it.
	slices.SortFunc(outcomes, func(a, b *pendingOutcome) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Lease, b.Lease)) })
	var unstored []int
	send := tx.send
	if commit {
		send = tx.commit
	}
	err := send(ctx, query(finishSuccesses, args{
		"ids":     column(outcomes, func(o *pendingOutcome) int64 { return o.ID }),
		"leases":  column(outcomes, func(o *pendingOutcome) int64 { return o.Lease }),
		"channel": b.channel,
	}).into(&unstored, woken))
	return column(unstored, func(n int) *pendingOutcome { return outcomes[n-1] }), err
}

// finishAny stores outcomes of any sort. Each has three states: for a job with no mark,
// for a superseded one, and for an aborted one. It returns a row for each outcome: whether
// it was stored, and what became of its job.
const finishAny = `
WITH outcome AS (
	SELECT * FROM unnest(@ids::bigint[], @leases::bigint[], @states::text[], @if_superseded::text[], @if_aborted::text[],
			@attempts::integer[], @crashes::integer[], @delays::bigint[], @errors::bytea[], @failures::bytea[], @results::bytea[])
		WITH ORDINALITY o (id, lease, state, if_superseded, if_aborted, attempts, crashes, delay, error, failures, result, n)
), stored AS (
	UPDATE tock_jobs j SET
		lease = NULL,
		state = mine.state,
		ended_at = CASE WHEN mine.state <> 'waiting' THEN now() END,
		queued_at = CASE WHEN mine.state = 'waiting' THEN now() ELSE queued_at END,
		instant = CASE WHEN mine.state = 'waiting' THEN coalesce(instant, due_at) ELSE instant END,
		due_at = CASE WHEN mine.state = 'waiting' AND o.delay > 0 THEN now() + o.delay * interval '1 microsecond' ELSE due_at END,
		attempts = j.attempts + o.attempts,
		crashes = j.crashes + o.crashes,
		error = coalesce(o.error, j.error),
		failures = coalesce(o.failures, j.failures),
		result = o.result
	FROM outcome o, LATERAL (
		SELECT ctid, CASE WHEN aborted THEN o.if_aborted WHEN superseded THEN o.if_superseded ELSE o.state END AS state
		FROM tock_jobs WHERE id = o.id AND lease = o.lease FOR UPDATE SKIP LOCKED) mine
	WHERE j.ctid = mine.ctid
	RETURNING o.n, j.state, j.superseded
)
SELECT n, true, false, state, superseded FROM stored
UNION ALL
SELECT n, false, coalesce(job.lease = o.lease, false), coalesce(job.state, ''), coalesce(job.superseded, false)
FROM outcome o LEFT JOIN LATERAL (SELECT lease, state, superseded FROM tock_jobs WHERE id = o.id OFFSET 0) job ON true
WHERE n NOT IN (SELECT n FROM stored)`

// finishAny stores outcomes and what follows from them, and commits.
func (b *backend) finishAny(ctx context.Context, tx *transaction, outcomes []*pendingOutcome, woken *[]string) error {
	var (
		n                        int
		stored, held, superseded bool
		state                    string
	)
	err := tx.send(ctx, query(finishAny, args{
		"ids":           column(outcomes, func(o *pendingOutcome) int64 { return o.ID }),
		"leases":        column(outcomes, func(o *pendingOutcome) int64 { return o.Lease }),
		"states":        column(outcomes, func(o *pendingOutcome) string { return o.StateOf(false, false) }),
		"if_superseded": column(outcomes, func(o *pendingOutcome) string { return o.StateOf(true, false) }),
		"if_aborted":    column(outcomes, func(o *pendingOutcome) string { return o.StateOf(false, true) }),
		"attempts":      column(outcomes, func(o *pendingOutcome) int32 { return int32(o.Attempts) }),
		"crashes":       column(outcomes, func(o *pendingOutcome) int32 { return int32(o.Crashes) }),
		"delays":        column(outcomes, func(o *pendingOutcome) int64 { return o.Delay.Microseconds() }),
		"errors":        column(outcomes, func(o *pendingOutcome) []byte { return o.Error }),
		"failures":      column(outcomes, func(o *pendingOutcome) []byte { return o.Failures }),
		"results":       column(outcomes, func(o *pendingOutcome) []byte { return o.Result }),
	}).into(&n, &stored, &held, &state, &superseded).each(func() {
		o := outcomes[n-1]
		o.waits, o.superseded = state == store.Waiting, superseded
		switch {
		case stored:
			*o.verdict = store.Stored
		case held:
			*o.verdict = store.Busy
		case o.Completion != nil && state == store.Done:
			*o.verdict = store.Completed
		default:
			*o.verdict = store.Refused
		}
	}))
	ended := where(outcomes, func(o *pendingOutcome) bool { return *o.verdict == store.Stored || *o.verdict == store.Completed })
	if err != nil || ended == nil {
		return err
	}
	return tx.commit(ctx, slices.Concat(followOutcomes(ended), recordRepeats(ended), []statement{b.wakeAfter(ended, woken)})...)
}

// freeSuccessors notes that the keys of superseded jobs are free. Where a repeat's job would
// have been retried, it hands its history to the next instant's, which has replaced it.
const freeSuccessors = `
UPDATE tock_jobs j SET freed_at = now(), (attempts, crashes, error, failures, instant) = (
	SELECT job.attempts, job.crashes, job.error, job.failures, coalesce(j.instant, j.due_at) WHERE ended.retried AND j.repeat = job.repeat
	UNION ALL
	SELECT j.attempts, j.crashes, j.error, j.failures, j.instant WHERE NOT (ended.retried AND j.repeat = job.repeat))
FROM unnest(@ids::bigint[], @retried::boolean[]) ended (id, retried),
	LATERAL (SELECT * FROM tock_jobs WHERE id = ended.id OFFSET 0) job,
	LATERAL (
		SELECT ctid FROM tock_jobs
		WHERE (key, kind, tenant) = (job.key, job.kind, job.tenant) AND key <> '' AND ended_at IS NULL AND lease IS NULL
		FOR UPDATE SKIP LOCKED) successor
WHERE j.ctid = successor.ctid`

// storeLateResults stores the results that handlers set after they had completed their jobs.
const storeLateResults = `
UPDATE tock_jobs j SET result = late.result
FROM unnest(@ids::bigint[], @results::bytea[]) late (id, result),
	LATERAL (SELECT ctid FROM tock_jobs WHERE id = late.id AND state || '' = 'done' FOR UPDATE SKIP LOCKED) done
WHERE j.ctid = done.ctid`

// followOutcomes returns the statements for what follows from outcomes for their jobs,
// their tenants and their keys.
func followOutcomes(outcomes []*pendingOutcome) (statements []statement) {
	idOf := func(o *pendingOutcome) int64 { return o.ID }
	if waiting := where(outcomes, func(o *pendingOutcome) bool { return o.waits && o.Tenant != "" }); waiting != nil {
		statements = append(statements, addTickets(column(waiting, idOf)))
	}
	if replaced := where(outcomes, func(o *pendingOutcome) bool { return o.superseded }); replaced != nil {
		statements = append(statements, query(freeSuccessors, args{
			"ids": column(replaced, idOf),
			"retried": column(replaced, func(o *pendingOutcome) bool {
				return *o.verdict == store.Stored && o.State == store.Waiting && o.Repeat != ""
			}),
		}))
	}
	if late := where(outcomes, func(o *pendingOutcome) bool { return *o.verdict == store.Completed && o.Completion.Result != nil }); late != nil {
		statements = append(statements, query(storeLateResults, args{
			"ids": column(late, idOf), "results": column(late, func(o *pendingOutcome) []byte { return o.Completion.Result }),
		}))
	}
	return statements
}

// wakeAfter returns the statement that announces the kinds of which a job may start now
// that outcomes are stored, and adds them to woken.
func (b *backend) wakeAfter(outcomes []*pendingOutcome, woken *[]string) statement {
	const wake = `
	SELECT kind FROM (
		SELECT kind, pg_notify(@channel, kind) FROM unnest(@kinds::text[], @surely::boolean[]) ended (kind, surely)
		WHERE surely OR EXISTS (
			SELECT FROM tock_kinds WHERE kind = ended.kind AND (max_running > 0 OR each_running > 0 OR ordered OR tenant_limits) OFFSET 0)) woken`
	surely := make(map[string]bool)
	for _, o := range outcomes {
		surely[o.Kind] = surely[o.Kind] || o.waits || o.superseded
	}
	kinds := slices.Collect(maps.Keys(surely))
	return collect(query(wake, args{
		"kinds": kinds, "surely": column(kinds, func(kind string) bool { return surely[kind] }), "channel": b.channel,
	}), woken)
}

// A repeatOutcome sums up the outcomes of one repeat's jobs within a call.
type repeatOutcome struct {
	name      string
	job       int64
	error     []byte
	succeeded bool
	failures  int32 // since then, or in all
}

// storeRepeatOutcomes leaves out a repeat that a user's transaction is deleting.
// So workers wait here only for each other, and they take the rows in the same order.
const storeRepeatOutcomes = `
INSERT INTO tock_repeat_outcomes AS r (name, job, error, succeeded_at, failures, finished_at)
SELECT name, job, error, CASE WHEN succeeded THEN now() END, failures, now()
FROM unnest(@names::text[], @jobs::bigint[], @errors::bytea[], @succeeded::boolean[], @failures::integer[]) o (name, job, error, succeeded, failures)
WHERE EXISTS (SELECT FROM tock_repeats WHERE name = o.name OFFSET 0 FOR KEY SHARE SKIP LOCKED)
ON CONFLICT (name) DO UPDATE SET job = excluded.job, error = excluded.error, finished_at = excluded.finished_at,
	succeeded_at = coalesce(excluded.succeeded_at, r.succeeded_at),
	failures = excluded.failures + CASE WHEN excluded.succeeded_at IS NULL THEN r.failures ELSE 0 END`

// recordRepeats returns the statement, if one is needed, that passes outcomes on to their repeats.
func recordRepeats(outcomes []*pendingOutcome) []statement {
	byName := make(map[string]repeatOutcome)
	for _, pending := range outcomes {
		o := pending.Outcome
		if *pending.verdict == store.Completed {
			o = o.Completion
		}
		if o.Repeat == "" {
			continue
		}
		r := repeatOutcome{name: o.Repeat, job: o.ID, succeeded: true}
		if o.State != store.Done {
			before := byName[o.Repeat]
			r.error, r.succeeded, r.failures = o.Error[:min(len(o.Error), store.BriefError)], before.succeeded, before.failures+1
		}
		byName[o.Repeat] = r
	}
	if len(byName) == 0 {
		return nil
	}
	sums := column(slices.Sorted(maps.Keys(byName)), func(name string) repeatOutcome { return byName[name] })
	return []statement{query(storeRepeatOutcomes, args{
		"names":     column(sums, func(r repeatOutcome) string { return r.name }),
		"jobs":      column(sums, func(r repeatOutcome) int64 { return r.job }),
		"errors":    column(sums, func(r repeatOutcome) []byte { return r.error }),
		"succeeded": column(sums, func(r repeatOutcome) bool { return r.succeeded }),
		"failures":  column(sums, func(r repeatOutcome) int32 { return r.failures }),
	})}
}
