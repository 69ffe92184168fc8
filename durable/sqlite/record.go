package sqlite

import (
	"context"

	"github.com/tocklib/tock/durable/internal/store"
)

// records reads the jobs that have the given IDs, in that order. With brief, it reads them
// as [store.Filter] says.
func (s *session) records(ids []int64, brief bool) ([]store.Record, error) {
	const read = `
		SELECT j.id, j.kind, j.key, j.tenant, j.batch, j.after_batch, j.repeat, j.worker, j.state,
			j.max_attempts, j.attempts, j.crashes, j.expire_after, j.aborted, j.blocked >= 4,
			j.due_at, coalesce(j.instant, j.due_at), j.stored_at, coalesce(j.queued_at, j.stored_at), j.freed_at, j.started_at, j.ended_at,
			` + payloadSizeOf + `, iif(:brief, NULL, ` + payloadOf + `), iif(:brief, substr(j.error, 1, :brief_error), j.error),
			iif(:brief, NULL, j.meta), iif(:brief, NULL, j.failures), iif(:brief, NULL, j.result)
		FROM json_each(:ids) ids CROSS JOIN tock_jobs j ON j.id = ids.value`
	var r store.Record
	fields := []any{
		&r.ID, &r.Kind, &r.Key, &r.Tenant, &r.Batch, &r.After, &r.Repeat, &r.Worker, &r.State,
		&r.MaxAttempts, &r.Attempts, &r.Crashes, &r.ExpireAfter, &r.Aborted, &r.Blocked,
		&r.Due, &r.Instant, &r.Created, &r.Queued, &r.Freed, &r.Started, &r.Finished,
		&r.PayloadSize, &r.Payload, &r.Error, &r.Meta, &r.Failures, &r.Result,
	}
	records := make([]store.Record, 0, len(ids))
	err := s.each(read, args{"ids": ids, "brief": brief, "brief_error": store.BriefError}, fields, func() bool {
		records = append(records, r)
		return true
	})
	return records, err
}

func (b *backend) Ended(ctx context.Context, ids []int64) (finished []store.Record, missing []int64, err error) {
	const ended = `
		SELECT value, j.id IS NULL FROM json_each(:ids) LEFT JOIN tock_jobs j ON j.id = value
		WHERE j.id IS NULL OR j.ended_at IS NOT NULL`
	err = b.lookups.snapshot(ctx, func(s *session) error {
		var (
			found     []int64
			id        int64
			isMissing bool
		)
		err := s.each(ended, args{"ids": ids}, []any{&id, &isMissing}, func() bool {
			if isMissing {
				missing = append(missing, id)
			} else {
				found = append(found, id)
			}
			return true
		})
		if err == nil && len(found) > 0 {
			finished, err = s.records(found, false)
		}
		return err
	})
	return finished, missing, err
}
