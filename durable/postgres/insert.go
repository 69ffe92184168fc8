package postgres

import (
	"context"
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
	repeat string // that fired it, if any
	id     int64  // once it is stored
}

func (r *jobRow) keyed() bool { return r.Key != "" }

func rowsOf(jobs []store.Job) []*jobRow {
	values, rows := make([]jobRow, len(jobs)), make([]*jobRow, len(jobs))
	for i, job := range jobs {
		values[i].Job, rows[i] = job, &values[i]
	}
	return rows
}

func idsOf(rows []*jobRow) []int64 {
	return column(rows, func(r *jobRow) int64 { return r.id })
}

// column returns one field of each item, as an array for a statement.
func column[T, F any](items []T, field func(T) F) []F {
	fields := make([]F, len(items))
	for i, item := range items {
		fields[i] = field(item)
	}
	return fields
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

// An inserter stores jobs within a transaction.
type inserter struct {
	session
	channel string // to notify; empty for none
}

func (b *backend) inserter(s session, notify bool) inserter {
	if notify {
		return inserter{s, b.channel}
	}
	return inserter{session: s}
}

// insert stores rows as if one after another, and sets their IDs.
func (in inserter) insert(ctx context.Context, rows []*jobRow) error {
	var plain, keyed []*jobRow
	for _, r := range rows {
		if r.keyed() {
			keyed = append(keyed, r)
		} else {
			plain = append(plain, r)
		}
	}
	err := inChunks(plain, func(chunk []*jobRow) error { return in.send(ctx, in.plain(chunk)) })
	if err != nil {
		return err
	}
	return in.insertKeyed(ctx, keyed)
}

// Every statement that stores jobs is made of insertJobs, what it does about
// keys, and returnStored. Its arguments are those of [inserter.statement]. They
// hold no NULL, which a user's transaction with array_nulls off would read as text.
const (
	insertJobs = `
WITH stored AS (
	INSERT INTO tock_jobs AS j (kind, key, payload, due_at, max_attempts, tenant, meta, repeat, state, created_at)
	SELECT kind, key, CASE WHEN has_payload THEN payload END,
		coalesce(nullif(due_at, '0001-01-01 00:00:00+00'), statement_timestamp()),
		max_attempts, tenant, nullif(meta, ''), repeat, ` + waitingState + `, statement_timestamp()
	FROM unnest($1::text[], $2::text[], $3::bytea[], $4::timestamptz[], $5::integer[], $6::text[], $7::bytea[], $8::text[], $11::boolean[])
		AS job (kind, key, payload, due_at, max_attempts, tenant, meta, repeat, has_payload)`

	// Transactions that notify commit one at a time, so jobs beyond the horizon are
	// left to the workers' poll.
	returnStored = `
	RETURNING id, kind, key, superseded, due_at
)
SELECT id, kind, key, superseded FROM stored, (
	SELECT count(pg_notify($9, kind)) FROM (
		SELECT DISTINCT kind FROM stored
		WHERE $9 <> '' AND due_at < statement_timestamp() + $10::bigint * interval '1 microsecond') soon
) notified`
)

// A storedRow is a row of returnStored.
type storedRow struct {
	id int64
	jobKey
	superseded bool
}

func (in inserter) statement(sql string, rows []*jobRow, stored func(storedRow)) statement {
	var s storedRow
	return query(sql,
		column(rows, func(r *jobRow) string { return r.Kind }),
		column(rows, func(r *jobRow) string { return r.Key }),
		column(rows, func(r *jobRow) []byte { return notNil(r.Payload) }),
		column(rows, func(r *jobRow) time.Time { return r.Due }),
		column(rows, func(r *jobRow) int32 { return int32(r.MaxAttempts) }),
		column(rows, func(r *jobRow) string { return r.Tenant }),
		column(rows, func(r *jobRow) []byte { return notNil(r.Meta) }),
		column(rows, func(r *jobRow) string { return r.repeat }),
		in.channel, store.Horizon.Microseconds(),
		column(rows, func(r *jobRow) bool { return r.Payload != nil }),
	).into(&s.id, &s.kind, &s.key, &s.superseded).each(func() { stored(s) })
}

func notNil(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

// plain returns the statement that stores rows without keys. They get rising IDs.
func (in inserter) plain(rows []*jobRow) statement {
	next := 0
	return in.statement(insertJobs+returnStored+` ORDER BY id`, rows, func(s storedRow) {
		rows[next].id = s.id
		next++
	})
}
