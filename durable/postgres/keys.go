package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"
)

type jobKey struct{ kind, key string }

func (r *jobRow) jobKey() jobKey { return jobKey{r.Kind, r.Key} }

func (k jobKey) compare(other jobKey) int {
	return cmp.Or(cmp.Compare(k.kind, other.kind), cmp.Compare(k.key, other.key))
}

// insertKeyed stores rows that have keys, as if one after another.
//
// A statement may not touch a row twice, so the jobs of each key are stored in
// phases. Every phase takes its keys in the same order, which keeps concurrent
// batches from deadlocking.
func (in inserter) insertKeyed(ctx context.Context, rows []*jobRow) error {
	slices.SortStableFunc(rows, func(a, b *jobRow) int { return a.jobKey().compare(b.jobKey()) })
	var (
		onceBefore, replacing, onceAfter []*jobRow
		repeatsKey                       bool
	)
	for _, r := range rows {
		replaced := len(replacing) > 0 && replacing[len(replacing)-1].jobKey() == r.jobKey()
		switch {
		case !r.Once:
			replacing, repeatsKey = append(replacing, r), repeatsKey || replaced
		case replaced:
			onceAfter = append(onceAfter, r)
		default:
			onceBefore = append(onceBefore, r)
		}
	}

	if err := forFirstOfEachKey(onceBefore, func(chunk []*jobRow) error { return in.once(ctx, chunk) }); err != nil {
		return err
	}
	first, second := replacing, []*jobRow(nil)
	if repeatsKey {
		// Microseconds are the one form of a time that every driver reads alike.
		var now int64
		if err := in.send(ctx, query(`SELECT (extract(epoch FROM statement_timestamp()) * 1e6)::bigint`).into(&now)); err != nil {
			return err
		}
		first, second = collapse(replacing, time.UnixMicro(now).UTC())
	}
	for _, phase := range [][]*jobRow{first, second} {
		if err := inChunks(phase, func(chunk []*jobRow) error { return in.replace(ctx, chunk) }); err != nil {
			return err
		}
	}
	shareIDs(first, replacing)
	return forFirstOfEachKey(onceAfter, func(chunk []*jobRow) error { return in.once(ctx, chunk) })
}

// forFirstOfEachKey has store give IDs to the first row of each key, and gives the
// same to the others. The rows are sorted by key.
func forFirstOfEachKey(rows []*jobRow, store func([]*jobRow) error) error {
	first := slices.CompactFunc(slices.Clone(rows), func(a, b *jobRow) bool { return a.jobKey() == b.jobKey() })
	if err := inChunks(first, store); err != nil {
		return err
	}
	shareIDs(first, rows)
	return nil
}

// shareIDs gives each of rows the ID of the stored row with its key. Both are
// sorted by key.
func shareIDs(stored, rows []*jobRow) {
	for _, r := range rows {
		if stored[0].jobKey() != r.jobKey() {
			stored = stored[1:]
		}
		r.id = stored[0].id
	}
}

// collapse reduces each key's rows to at most two with the same effect. The first is
// the last row that is not due, if any, which gives up the key's place. The second is
// the last row of all, with the earliest due time since then. The rows are sorted by key.
func collapse(rows []*jobRow, now time.Time) (first, second []*jobRow) {
	var notDue, due *jobRow
	for i, r := range rows {
		if r.Due.After(now) {
			notDue, due = r, nil
		} else {
			merged := *r
			if due != nil && !due.Due.IsZero() && (r.Due.IsZero() || due.Due.Before(r.Due)) {
				merged.Due = due.Due
			}
			due = &merged
		}
		if i+1 < len(rows) && rows[i+1].jobKey() == r.jobKey() {
			continue
		}
		first = append(first, cmp.Or(notDue, due))
		if notDue != nil && due != nil {
			second = append(second, due)
		}
		notDue, due = nil, nil
	}
	return first, second
}

const onKeyConflict = `
	ON CONFLICT (kind, key, superseded) WHERE key <> '' AND finished_at IS NULL`

// upsert overwrites a key's waiting job. Where the job is running, it only marks
// that job as superseded and returns it; a second upsert then finds the key free.
const upsert = insertJobs + onKeyConflict + ` DO UPDATE
	SET (superseded, state, payload, max_attempts, tenant, meta, repeat, created_at, started_at, worker, due_at) = (
		SELECT true, j.state, j.payload, j.max_attempts, j.tenant, j.meta, j.repeat, j.created_at, j.started_at, j.worker, j.due_at
		WHERE j.state = 'running'
		UNION ALL
		SELECT false, excluded.state, excluded.payload, excluded.max_attempts, excluded.tenant, excluded.meta, excluded.repeat,
			excluded.created_at, NULL, '',
			CASE WHEN excluded.due_at <= statement_timestamp() THEN least(j.due_at, excluded.due_at) ELSE excluded.due_at END
		WHERE j.state <> 'running'
	), (attempts, crashes, error, failures) = (
		SELECT j.attempts, j.crashes, j.error, j.failures WHERE ` + keepsHistory + `
		UNION ALL
		SELECT 0, 0, NULL, NULL WHERE NOT ` + keepsHistory + `
	)` + returnStored

const keepsHistory = `(j.state = 'running' OR excluded.repeat <> '' AND excluded.repeat = j.repeat)`

// replace stores rows of distinct keys, each as its key's current job.
func (in inserter) replace(ctx context.Context, rows []*jobRow) error {
	for len(rows) > 0 {
		ids := make(map[jobKey]int64, len(rows))
		err := in.send(ctx, in.statement(upsert, rows, func(s storedRow) {
			if !s.superseded {
				ids[s.jobKey] = s.id
			}
		}))
		if err != nil {
			return err
		}
		rows = assignIDs(rows, ids)
	}
	return nil
}

// assignIDs gives rows the IDs of their keys, and returns those that got none.
func assignIDs(rows []*jobRow, ids map[jobKey]int64) (left []*jobRow) {
	for _, r := range rows {
		if r.id = ids[r.jobKey()]; r.id == 0 {
			left = append(left, r)
		}
	}
	return left
}

// newestOfKey is the highest ID among the jobs with the kind and key of job, or
// NULL. Only the index of finished keys has the order that it asks for.
const newestOfKey = `greatest(
	(SELECT max(id) FROM (
		SELECT id FROM tock_jobs WHERE kind = job.kind AND key = job.key AND key <> '' AND finished_at IS NULL OFFSET 0) current),
	` + newestFinishedOfKey + `)`

const newestFinishedOfKey = `(SELECT id FROM tock_jobs
	WHERE key BETWEEN job.key AND job.key AND kind = job.kind AND key <> '' AND state IN ('done', 'dead', 'canceled')
	ORDER BY key DESC, id DESC LIMIT 1)`

// once stores those of rows whose keys have no job in any state, and gives the
// others the ID of their key's newest. The keys are distinct.
//
// Between the look-up and the insert, another job of the key can be stored and
// even finish, so that the insert meets no conflict. But from the insert on, this
// transaction holds the key. So a second look finds any such job, and then takes
// the insert back.
func (in inserter) once(ctx context.Context, rows []*jobRow) error {
	const (
		insert = insertJobs + ` WHERE ` + newestOfKey + ` IS NULL` + onKeyConflict + ` DO NOTHING` + returnStored
		undo   = `DELETE FROM tock_jobs WHERE ctid = ANY (ARRAY (
			SELECT job.ctid FROM unnest($1::bigint[]) inserted (id),
				LATERAL (SELECT ctid, kind, key FROM tock_jobs WHERE id = inserted.id OFFSET 0) job
			WHERE ` + newestFinishedOfKey + ` IS NOT NULL OR EXISTS (` + supersededOfKey + `)))`
		newest = `SELECT kind, key, coalesce(` + newestOfKey + `, 0) FROM unnest($1::text[], $2::text[]) job (kind, key)`
	)
	for len(rows) > 0 { // a job that stood in the way may be deleted before its ID is read
		inserted := []int64{}
		err := in.lookUp(ctx, in.statement(insert, rows, func(s storedRow) { inserted = append(inserted, s.id) }))
		if err != nil {
			return err
		}
		var s storedRow
		ids := make(map[jobKey]int64, len(rows))
		kinds, keys := column(rows, func(r *jobRow) string { return r.Kind }), column(rows, func(r *jobRow) string { return r.Key })
		err = in.lookUp(ctx, query(undo, inserted), query(newest, kinds, keys).into(&s.kind, &s.key, &s.id).each(func() { ids[s.jobKey] = s.id }))
		if err != nil {
			return err
		}
		rows = assignIDs(rows, ids)
	}
	return nil
}

// supersededOfKey selects the running job that job's key has to wait for.
const supersededOfKey = `SELECT FROM tock_jobs
	WHERE kind = job.kind AND key = job.key AND superseded AND key <> '' AND finished_at IS NULL OFFSET 0`
