package postgres

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// Arrays keep a statement clear of the limit of 65,535 parameters, and these
// bounds keep it clear of the limit of 1 GB a message.
const (
	chunkJobs  = 10_000
	chunkBytes = 16 << 20
)

// A jobRow is a job on its way into the table.
type jobRow struct {
	store.Job
	repeat  string    // that fired it, if any
	ownDue  time.Time // its Due before it took the place of an earlier job of its key
	follows bool      // it is of the same call as the row before it
	id      int64     // once it is stored
}

func (r *jobRow) keyed() bool { return r.Key != "" }

func (r jobRow) clone() jobRow {
	r.Job = r.Clone()
	return r
}

// rowsOf returns the rows of one call.
func rowsOf(jobs []store.Job) []jobRow {
	rows := make([]jobRow, len(jobs))
	for i, job := range jobs {
		rows[i] = jobRow{Job: job, ownDue: job.Due, follows: i > 0}
	}
	return rows
}

func pointersTo(rows []jobRow) []*jobRow {
	pointers := make([]*jobRow, len(rows))
	for i := range rows {
		pointers[i] = &rows[i]
	}
	return pointers
}

func idsOf(rows []*jobRow) []int64 {
	return column(rows, func(r *jobRow) int64 { return r.id })
}

// chunkLen returns how many of rows go in the next statement.
func chunkLen(rows []*jobRow) int {
	size := 0
	for i, r := range rows {
		if i == chunkJobs || size >= chunkBytes {
			return i
		}
		size += r.Size()
	}
	return len(rows)
}

// inChunks calls f with as many of rows at a time as go in one statement.
func inChunks(rows []*jobRow, f func([]*jobRow) error) error {
	for len(rows) > 0 {
		n := chunkLen(rows)
		if err := f(rows[:n]); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// An inserter stores the jobs of one transaction.
type inserter struct {
	channel string // to notify; empty for none

	// committed, unless nil, looks up keys outside the transaction. It is for one whose
	// snapshot may be older than its statements.
	committed func(context.Context, ...statement) error

	// unsettled are the batches that jobs were blocked on, or that have lost a member.
	// Their jobs are to be released after the commit.
	unsettled batchSet

	now      time.Time        // the store's clock, once it has been read
	inserted map[jobKey]int64 // the job that was last stored for each key
	isNew    map[int64]bool   // whether a keyed job was inserted, and not overwritten
}

func (b *backend) newInserter(notify bool) *inserter {
	in := &inserter{unsettled: make(batchSet)}
	if notify {
		in.channel = b.channel
	}
	return in
}

// insert stores rows as if one after another, and sets their IDs.
func (in *inserter) insert(ctx context.Context, s session, rows []*jobRow) error {
	plain, keyed := where(rows, func(r *jobRow) bool { return !r.keyed() }), where(rows, (*jobRow).keyed)
	in.now, in.isNew = time.Time{}, make(map[int64]bool, len(keyed))
	// Rows with keys are not stored in the order of their call. Yet the jobs of a call
	// must run in that order, which is by due time and then by ID.
	reordered := keyed != nil && slices.ContainsFunc(rows, func(r *jobRow) bool { return r.follows })
	if reordered {
		if err := in.readClock(ctx, s); err != nil {
			return err
		}
		for _, r := range rows {
			r.Due, r.ownDue = cmp.Or(r.Due, in.now), cmp.Or(r.ownDue, in.now)
		}
	}
	err := inChunks(plain, func(chunk []*jobRow) error { return s.send(ctx, in.plain(chunk)) })
	if err == nil {
		err = in.insertKeyed(ctx, s, keyed)
	}
	if err == nil && reordered {
		err = in.renumber(ctx, s, rows)
	}
	return err
}

// readClock sets in.now, unless it is set.
func (in *inserter) readClock(ctx context.Context, s session) error {
	if !in.now.IsZero() {
		return nil
	}
	// Microseconds are the one form of a time that every driver reads alike.
	var now int64
	err := s.send(ctx, command(`SELECT (extract(epoch FROM statement_timestamp()) * 1e6)::bigint`).into(&now))
	in.now = time.UnixMicro(now).UTC()
	return err
}

// renumber gives new jobs other IDs where that is needed for those of each call to rise.
// To draw the IDs beforehand would need a grant on the sequence.
func (in *inserter) renumber(ctx context.Context, s session, rows []*jobRow) error {
	const renumber = `
	UPDATE tock_jobs j SET id = DEFAULT
	FROM unnest(@ids::bigint[]) was (id), LATERAL (SELECT ctid FROM tock_jobs WHERE id = was.id OFFSET 0) job
	WHERE j.ctid = job.ctid RETURNING was.id, j.id`
	var (
		misplaced []int64
		highest   int64
	)
	for _, r := range rows {
		if !r.follows {
			highest = 0
		}
		switch isNew := !r.keyed() || in.isNew[r.id]; {
		case isNew && r.id > highest:
			highest = r.id
		case isNew:
			misplaced, highest = append(misplaced, r.id), math.MaxInt64
		}
		delete(in.isNew, r.id) // a later row of its key only overwrites it
	}
	renumbered := make(map[int64]int64, len(misplaced))
	for ids := range slices.Chunk(misplaced, chunkJobs) {
		var was, id int64
		if err := s.lookUp(ctx, query(renumber, args{"ids": ids}).into(&was, &id).each(func() { renumbered[was] = id })); err != nil {
			return err
		}
	}
	for _, r := range rows {
		r.id = cmp.Or(renumbered[r.id], r.id)
	}
	return nil
}

// insertPlain stores jobs that have no keys. A job with an after_batch is blocked until
// that is looked at, after the commit.
//
// Transactions that notify commit one at a time, so jobs beyond the horizon are left to
// the workers' poll.
const insertPlain = `
WITH stored AS (
	INSERT INTO tock_jobs (kind, key, tenant, payload, meta, max_attempts, repeat, batch, after_batch, expire_after,
		state, created_at, due_at, expires_at)
	SELECT kind, '', coalesce(tenant, ''), CASE WHEN has_payload THEN payload END, nullif(meta, ''), coalesce(max_attempts, 0),
		coalesce(repeat, ''), coalesce(batch, ''), coalesce(after_batch, ''), nullif(expire_after, 0),
		CASE WHEN after_batch <> '' THEN 'blocked' ELSE 'waiting' END, statement_timestamp(),
		due.at, due.at + nullif(expire_after, 0) * interval '1 microsecond'
	FROM unnest(@kinds::text[], @tenants::text[], @payloads::bytea[], @has_payloads::boolean[], @metas::bytea[], @max_attempts::integer[],
			@repeats::text[], @batches::text[], @afters::text[], @expire_afters::bigint[], @dues::timestamptz[])
			job (kind, tenant, payload, has_payload, meta, max_attempts, repeat, batch, after_batch, expire_after, due_at),
		LATERAL (SELECT coalesce(nullif(job.due_at, '0001-01-01 00:00:00+00'), statement_timestamp())) due (at)
	RETURNING id, kind, tenant, due_at, state
), tickets AS (
	INSERT INTO tock_tickets (kind, tenant, due_at, job)
	SELECT kind, tenant, min(due_at), min(id) FROM stored WHERE tenant <> '' AND state = 'waiting' GROUP BY kind, tenant
)
SELECT id FROM stored, (
	SELECT count(pg_notify(@channel, kind)) FROM (
		SELECT DISTINCT kind FROM stored
		WHERE @channel <> '' AND due_at < statement_timestamp() + @horizon::bigint * interval '1 microsecond') soon
) notified
ORDER BY id`

// plain returns the statement that stores rows without keys. They get rising IDs.
func (in *inserter) plain(rows []*jobRow) statement {
	var (
		id   int64
		next int
	)
	return query(insertPlain, in.args(rows)).into(&id).each(func() {
		rows[next].id = id
		next++
	})
}

// args returns the arguments that insertPlain and upsert have in common. They hold no
// NULL, which a user's transaction with array_nulls off would read as text. A field that
// no row uses is an empty array, which unnest pads with NULL.
func (in *inserter) args(rows []*jobRow) args {
	for _, r := range rows {
		in.unsettled.add(r.After, r.Tenant)
	}
	return args{
		"kinds":         column(rows, func(r *jobRow) string { return r.Kind }),
		"tenants":       usedColumn(rows, func(r *jobRow) string { return r.Tenant }),
		"payloads":      column(rows, func(r *jobRow) []byte { return notNil(r.Payload) }),
		"has_payloads":  usedColumn(rows, func(r *jobRow) bool { return r.Payload != nil }),
		"metas":         column(rows, func(r *jobRow) []byte { return notNil(r.Meta) }),
		"max_attempts":  usedColumn(rows, func(r *jobRow) int32 { return int32(r.MaxAttempts) }),
		"repeats":       usedColumn(rows, func(r *jobRow) string { return r.repeat }),
		"batches":       usedColumn(rows, func(r *jobRow) string { return r.Batch }),
		"afters":        usedColumn(rows, func(r *jobRow) string { return r.After }),
		"expire_afters": usedColumn(rows, func(r *jobRow) int64 { return r.ExpireAfter.Microseconds() }),
		"dues":          column(rows, func(r *jobRow) time.Time { return r.Due }),
		"channel":       in.channel,
		"horizon":       store.Horizon.Microseconds(),
	}
}

// usedColumn is like [column], but is empty if the field is zero in all rows.
func usedColumn[F comparable](rows []*jobRow, field func(*jobRow) F) []F {
	var zero F
	if slices.ContainsFunc(rows, func(r *jobRow) bool { return field(r) != zero }) {
		return column(rows, field)
	}
	return []F{}
}

func notNil(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}
