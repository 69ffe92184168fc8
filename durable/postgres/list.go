package postgres

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// readRecords follows a WITH that has the IDs to read, as selected.
const readRecords = `
SELECT job.* FROM selected, LATERAL (
	SELECT id, kind, key, tenant, batch, after_batch, repeat, worker, CASE state WHEN 'blocked' THEN 'waiting' ELSE state END,
		state = 'blocked', aborted, max_attempts, attempts, crashes, expire_after, coalesce(octet_length(payload), 0),
		due_at, instant, created_at, queued_at, freed_at, started_at, ended_at,
		CASE WHEN NOT @brief THEN payload END, CASE WHEN NOT @brief THEN meta END,
		CASE WHEN NOT @brief THEN failures END, CASE WHEN NOT @brief THEN result END,
		CASE WHEN NOT @brief THEN error ELSE substring(error FOR @brief_error::integer) END
	FROM tock_jobs WHERE id = selected.id OFFSET 0) job`

// readRecordsOf returns the statement that adds to records the jobs whose IDs a query selects.
func readRecordsOf(ids string, a args, brief bool, records *[]store.Record) statement {
	var r store.Record
	a["brief"], a["brief_error"] = brief, store.BriefError
	return query(`WITH selected AS (`+ids+`)`+readRecords, a).into(
		&r.ID, &r.Kind, &r.Key, &r.Tenant, &r.Batch, &r.After, &r.Repeat, &r.Worker, &r.State,
		&r.Blocked, &r.Aborted, &r.MaxAttempts, &r.Attempts, &r.Crashes, micros(&r.ExpireAfter), &r.PayloadSize,
		instant(&r.Due), instant(&r.Instant), instant(&r.Created), instant(&r.Queued), instant(&r.Freed), instant(&r.Started), instant(&r.Finished),
		&r.Payload, &r.Meta, &r.Failures, &r.Result, &r.Error,
	).each(func() { *records = append(*records, withDefaults(r)) })
}

// withDefaults fills in the times that are stored only where they differ from another.
func withDefaults(r store.Record) store.Record {
	r.Instant, r.Queued = cmp.Or(r.Instant, r.Due), cmp.Or(r.Queued, r.Created)
	return r
}

func (b *backend) List(ctx context.Context, filter store.Filter) (records []store.Record, err error) {
	s := newSelection(filter)
	err = b.users.pipeline(ctx, readRecordsOf(s.ids(), s.args, filter.Brief, &records))
	return records, err
}

func (b *backend) Select(ctx context.Context, action store.Action, filter store.Filter) ([]store.Ref, error) {
	s := newSelection(filter).narrowTo(action)
	var records []store.Record
	err := b.users.pipeline(ctx, readRecordsOf(s.ids(), s.args, true, &records))
	return column(records, func(r store.Record) store.Ref { return store.Ref{ID: r.ID, Version: r.Version()} }), err
}

func (b *backend) Count(ctx context.Context, action store.Action, filter store.Filter) (n int, err error) {
	filter.Limit = math.MaxInt
	s := newSelection(filter).narrowTo(action)
	err = b.users.pipeline(ctx, query(`SELECT count(*) FROM (`+s.ids()+`) selected`, s.args).into(&n))
	return n, err
}

func (b *backend) Ended(ctx context.Context, ids []int64) (finished []store.Record, missing []int64, err error) {
	const (
		ended = `SELECT id FROM (SELECT id, ended_at FROM tock_jobs WHERE id = ANY (@ids::bigint[]) OFFSET 0) job WHERE ended_at IS NOT NULL`
		gone  = `SELECT id FROM unnest(@ids::bigint[]) wanted (id) WHERE NOT EXISTS (SELECT FROM tock_jobs WHERE id = wanted.id OFFSET 0)`
	)
	err = b.users.pipeline(ctx, readRecordsOf(ended, args{"ids": ids}, false, &finished), collect(query(gone, args{"ids": ids}), &missing))
	// A job may be deleted between the two statements.
	missing = slices.DeleteFunc(missing, func(id int64) bool {
		return slices.ContainsFunc(finished, func(r store.Record) bool { return r.ID == id })
	})
	return finished, missing, err
}
