package sqlite

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Renew(ctx context.Context, leases []int64, lease time.Duration) (held []int64, err error) {
	const renew = `UPDATE tock_leases SET ends_at = :end WHERE id IN (SELECT value FROM json_each(:ids)) RETURNING id`
	err = b.writer.writeUnsynced(ctx, heartbeat, func(s *session) error {
		held, err = collect(s, renew, args{"ids": leases, "end": now().Add(lease)}, column[int64])
		return err
	})
	return held, err
}

func (b *backend) Aborted(ctx context.Context) (ids []int64, err error) {
	const aborted = `SELECT id FROM tock_jobs INDEXED BY tock_jobs_aborted WHERE aborted AND state = 'running'`
	err = b.polls.read(ctx, func(s *session) error {
		ids, err = collect(s, aborted, nil, column[int64])
		return err
	})
	return ids, err
}

func (b *backend) Expire(ctx context.Context, limit int) (orphans []store.Orphan, next time.Duration, err error) {
	const (
		expire  = `DELETE FROM tock_leases WHERE ends_at <= +:now OR ends_at > +:too_late`
		soonest = `
			SELECT min((SELECT ends_at FROM tock_leases WHERE id = j.lease))
			FROM tock_jobs j INDEXED BY tock_jobs_running WHERE state = 'running'`
		orphaned = `
			SELECT id, lease, kind, tenant, batch, attempts, crashes, worker, failures, repeat
			FROM tock_jobs j INDEXED BY tock_jobs_running
			WHERE state = 'running' AND (SELECT ends_at FROM tock_leases WHERE id = j.lease) IS NULL LIMIT :limit+0`
	)
	err = b.writer.writeUnsynced(ctx, worker, func(s *session) error {
		now, ends := now(), time.Time{}
		if err := s.exec(expire, args{"now": now, "too_late": now.Add(2 * store.MaxLease)}); err != nil {
			return err
		}
		if err := s.get(soonest, nil, &ends); err != nil {
			return err
		}
		next = max(ends.Sub(now), 0)
		orphans, err = collect(s, orphaned, args{"limit": limit}, func(o *store.Orphan) []any {
			return []any{&o.ID, &o.Lease, &o.Kind, &o.Tenant, &o.Batch, &o.Attempts, &o.Crashes, &o.Worker, &o.Failures, &o.Repeat}
		})
		return err
	})
	return orphans, next, err
}
