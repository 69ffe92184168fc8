package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

type jobKey struct{ key, kind, tenant string }

func (r *jobRow) jobKey() jobKey { return jobKey{r.Key, r.Kind, r.Tenant} }

func compareKeys(a, b *jobRow) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Tenant, b.Tenant))
}

func keyArgs(keys []jobKey) args {
	return args{
		"keys":    column(keys, func(k jobKey) string { return k.key }),
		"kinds":   column(keys, func(k jobKey) string { return k.kind }),
		"tenants": column(keys, func(k jobKey) string { return k.tenant }),
	}
}

// insertKeyed stores rows that have keys, as if one after another.
//
// A statement may not touch a row twice, so each key's rows are reduced to one or two.
// The first of each key, marked Once or not, are stored in one pass in the order of
// the keys. So concurrent calls cannot deadlock, and all that follows is about keys
// that the transaction holds.
func (in *inserter) insertKeyed(ctx context.Context, s session, rows []*jobRow) error {
	slices.SortStableFunc(rows, compareKeys)
	for len(rows) > 0 { // a job that stood in the way of one marked Once may be deleted before its ID is read
		writes, err := in.dropKnown(ctx, s, rows)
		if err == nil {
			err = in.write(ctx, s, writes)
		}
		if err == nil {
			err = in.settleOnce(ctx, s, where(rows, func(r *jobRow) bool { return r.Once && r.id == 0 }), writes)
		}
		if err != nil {
			return err
		}
		rows = where(rows, func(r *jobRow) bool { return r.id == 0 })
	}
	return nil
}

// dropKnown returns the rows that change something. A row marked Once does so only if it
// is the first of a key that has no job. If the key has one, the row gets its ID.
func (in *inserter) dropKnown(ctx context.Context, s session, rows []*jobRow) (writes []*jobRow, err error) {
	isFirst := func(i int) bool { return i == 0 || rows[i-1].jobKey() != rows[i].jobKey() }
	var keys []jobKey
	for i, r := range rows {
		if r.Once && isFirst(i) {
			keys = append(keys, r.jobKey())
		}
	}
	known, err := newestOf(ctx, s.lookUp, keys, nil)
	replaced := false // by a row of this key so far
	for i, r := range rows {
		replaced = replaced && !isFirst(i) || !r.Once
		if !replaced {
			r.id = known[r.jobKey()]
		}
		if !r.Once || isFirst(i) && r.id == 0 {
			writes = append(writes, r)
		}
	}
	return writes, err
}

// write stores rows, and gives IDs to those that are not marked Once.
func (in *inserter) write(ctx context.Context, s session, rows []*jobRow) error {
	first, second := rows, []*jobRow(nil)
	if len(slices.Compact(column(rows, (*jobRow).jobKey))) < len(rows) {
		if err := in.readClock(ctx, s); err != nil {
			return err
		}
		first, second = collapse(rows, in.now)
	}
	in.inserted = make(map[jobKey]int64, len(first))
	for _, phase := range [][]*jobRow{first, second} {
		if err := inChunks(phase, func(chunk []*jobRow) error { return in.upsert(ctx, s, chunk) }); err != nil {
			return err
		}
	}
	for _, r := range rows {
		if !r.Once {
			r.id = in.inserted[r.jobKey()]
		}
	}
	return nil
}

// collapse reduces each key's rows to at most two with the same effect. The first is
// the last row that is not due, if any, which gives up the key's place. The second is
// the last row of all, with the earliest due time since then. The rows are sorted by key.
func collapse(rows []*jobRow, now time.Time) (first, second []*jobRow) {
	var notDue, due *jobRow
	for i, r := range rows {
		merged := *r
		merged.Once = r.Once && (i+1 == len(rows) || rows[i+1].jobKey() != r.jobKey())
		if r.Due.After(now) {
			notDue, due = &merged, nil
		} else {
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

// upsert overwrites a key's waiting job, unless the new one is marked Once. Where the job
// is running, it only marks that job as superseded and returns it; a second upsert then
// finds the key free. If both jobs are due, the new one keeps the old one's place and how
// long it has waited. A job that a repeat fires keeps the history of one that the same
// repeat fired.
const upsert = `
WITH job AS (
	SELECT kind, key, coalesce(tenant, '') AS tenant, CASE WHEN has_payload THEN payload END AS payload, nullif(meta, '') AS meta,
		coalesce(max_attempts, 0) AS max_attempts, coalesce(repeat, '') AS repeat, coalesce(batch, '') AS batch,
		coalesce(after_batch, '') AS after_batch, nullif(expire_after, 0) AS expire_after, once,
		coalesce(nullif(due_at, '0001-01-01 00:00:00+00'), statement_timestamp()) AS due_at,
		coalesce(nullif(own_due_at, '0001-01-01 00:00:00+00'), statement_timestamp()) AS own_due_at
	FROM unnest(@kinds::text[], @keys::text[], @tenants::text[], @payloads::bytea[], @has_payloads::boolean[], @metas::bytea[],
			@max_attempts::integer[], @repeats::text[], @batches::text[], @afters::text[], @expire_afters::bigint[],
			@once::boolean[], @dues::timestamptz[], @own_dues::timestamptz[])
		job (kind, key, tenant, payload, has_payload, meta, max_attempts, repeat, batch, after_batch, expire_after, once, due_at, own_due_at)
), stored AS (
	INSERT INTO tock_jobs AS j (kind, key, tenant, payload, meta, max_attempts, repeat, batch, after_batch, expire_after,
		state, created_at, due_at, expires_at, instant)
	SELECT kind, key, tenant, payload, meta, max_attempts, repeat, batch, after_batch, expire_after,
		CASE WHEN after_batch <> '' THEN 'blocked' ELSE 'waiting' END, statement_timestamp(),
		due_at, own_due_at + expire_after * interval '1 microsecond', CASE WHEN repeat <> '' THEN nullif(own_due_at, due_at) END
	FROM job
	ON CONFLICT (key, kind, tenant, superseded) WHERE key <> '' AND ended_at IS NULL DO UPDATE
	SET (superseded, state, payload, meta, max_attempts, repeat, batch, after_batch, former_batch, expire_after, expires_at,
			created_at, queued_at, freed_at, started_at, worker, result, due_at, instant) = (
		SELECT true, j.state, j.payload, j.meta, j.max_attempts, j.repeat, j.batch, j.after_batch, NULL, j.expire_after, NULL,
			j.created_at, j.queued_at, j.freed_at, j.started_at, j.worker, j.result, j.due_at, j.instant
		WHERE j.state = 'running'
		UNION ALL
		SELECT false, excluded.state, excluded.payload, excluded.meta, excluded.max_attempts, excluded.repeat, excluded.batch,
			excluded.after_batch, nullif(j.batch, excluded.batch), excluded.expire_after, excluded.expires_at,
			excluded.created_at,
			CASE WHEN j.state = 'waiting' AND greatest(j.due_at, excluded.due_at) <= statement_timestamp()
				THEN greatest(j.due_at, coalesce(j.queued_at, j.created_at), j.freed_at) + interval '1 microsecond' END,
			NULL, NULL, '', NULL,
			CASE WHEN excluded.due_at <= statement_timestamp() THEN least(j.due_at, excluded.due_at) ELSE excluded.due_at END,
			CASE WHEN excluded.repeat <> '' THEN coalesce(excluded.instant, excluded.due_at) END
		WHERE j.state <> 'running'
	), (attempts, crashes, error, failures) = (
		SELECT j.attempts, j.crashes, j.error, j.failures WHERE j.state = 'running' OR excluded.repeat <> '' AND excluded.repeat = j.repeat
		UNION ALL
		SELECT 0, 0, NULL, NULL WHERE NOT (j.state = 'running' OR excluded.repeat <> '' AND excluded.repeat = j.repeat)
	)
	WHERE (excluded.key, excluded.kind, excluded.tenant) NOT IN (SELECT key, kind, tenant FROM job WHERE once)
	RETURNING id, key, kind, tenant, superseded, former_batch, due_at, xmax = 0 AS is_new
), tickets AS (
	INSERT INTO tock_tickets (kind, tenant, due_at, job)
	SELECT kind, tenant, min(due_at), min(id) FROM stored WHERE tenant <> '' AND NOT superseded GROUP BY kind, tenant
)
SELECT id, key, kind, tenant, superseded, is_new, coalesce(former_batch, '') FROM stored, (
	SELECT count(pg_notify(@channel, kind)) FROM (
		SELECT DISTINCT kind FROM stored
		WHERE @channel <> '' AND (due_at < statement_timestamp() + @horizon::bigint * interval '1 microsecond'
			OR EXISTS (SELECT FROM tock_kinds WHERE kind = stored.kind AND ordered OFFSET 0))) soon
) notified`

// upsert stores rows of distinct keys, each as its key's current job, and notes their IDs.
func (in *inserter) upsert(ctx context.Context, s session, rows []*jobRow) error {
	for len(rows) > 0 {
		var (
			id                int64
			key               jobKey
			superseded, isNew bool
			formerBatch       string
			again             = make(map[jobKey]bool)
		)
		a := in.args(rows)
		maps.Copy(a, args{
			"keys":     column(rows, func(r *jobRow) string { return r.Key }),
			"once":     usedColumn(rows, func(r *jobRow) bool { return r.Once }),
			"own_dues": column(rows, func(r *jobRow) time.Time { return r.ownDue }),
		})
		err := s.send(ctx, query(upsert, a).into(&id, &key.key, &key.kind, &key.tenant, &superseded, &isNew, &formerBatch).each(func() {
			in.inserted[key], in.isNew[id], again[key] = id, in.isNew[id] || isNew, superseded
			in.unsettled.add(formerBatch, key.tenant)
		}))
		if err != nil {
			return err
		}
		rows = where(rows, func(r *jobRow) bool { return again[r.jobKey()] })
	}
	return nil
}

// settleOnce gives rows that are marked Once the ID of their key's newest job.
//
// Between the first look-up and the insert, another job of the key can be stored and
// even finish, so that the insert meets no conflict. But from the insert on, this
// transaction holds the key. So a second look finds any such job, and the insert is
// taken back.
func (in *inserter) settleOnce(ctx context.Context, s session, rows, writes []*jobRow) error {
	const undo = `DELETE FROM tock_jobs WHERE id = ANY (@ids::bigint[])`
	own := make(map[jobKey]int64) // the jobs that rows marked Once have inserted, and nothing has overwritten
	for _, r := range writes {
		if delete(own, r.jobKey()); r.Once && in.inserted[r.jobKey()] != 0 {
			own[r.jobKey()] = in.inserted[r.jobKey()]
		}
	}
	newest, err := newestOf(ctx, s.lookUp, slices.Compact(column(rows, (*jobRow).jobKey)), own)
	if err == nil && in.committed != nil && len(own) > 0 {
		var unseen map[jobKey]int64
		unseen, err = newestOf(ctx, in.committed, slices.Collect(maps.Keys(own)), nil)
		maps.Copy(newest, unseen)
	}
	if err != nil {
		return err
	}
	var raced []int64
	for key, id := range own {
		if newest[key] == 0 {
			newest[key] = id
		} else {
			raced = append(raced, id)
		}
	}
	for _, r := range rows {
		r.id = newest[r.jobKey()]
	}
	if raced == nil {
		return nil
	}
	return s.lookUp(ctx, query(undo, args{"ids": raced}))
}

// newestOfKeys finds the highest ID among the jobs of each key, leaving out one job of
// each. Only the index of ended jobs' keys has the order that it asks for.
const newestOfKeys = `
SELECT n, id FROM (
	SELECT k.n, greatest(
		(SELECT max(id) FROM (
			SELECT id FROM tock_jobs WHERE (key, kind, tenant) = (k.key, k.kind, k.tenant) AND key <> '' AND ended_at IS NULL OFFSET 0
		) current WHERE id <> k.except_id),
		(SELECT id FROM tock_jobs
		WHERE key BETWEEN k.key AND k.key AND kind = k.kind AND tenant = k.tenant AND key <> '' AND state IN ('done', 'dead', 'canceled')
		ORDER BY key DESC, id DESC LIMIT 1)) AS id
	FROM unnest(@keys::text[], @kinds::text[], @tenants::text[], @except::bigint[]) WITH ORDINALITY k (key, kind, tenant, except_id, n) OFFSET 0
) newest WHERE id IS NOT NULL`

// newestOf returns the highest ID of each of the keys that has a job other than except's.
func newestOf(ctx context.Context, lookUp func(context.Context, ...statement) error, keys []jobKey, except map[jobKey]int64) (map[jobKey]int64, error) {
	newest := make(map[jobKey]int64)
	for keys := range slices.Chunk(keys, chunkJobs) {
		var (
			n  int
			id int64
		)
		a := keyArgs(keys)
		a["except"] = column(keys, func(k jobKey) int64 { return except[k] })
		if err := lookUp(ctx, query(newestOfKeys, a).into(&n, &id).each(func() { newest[keys[n-1]] = id })); err != nil {
			return nil, err
		}
	}
	return newest, nil
}
