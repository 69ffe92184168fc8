package sqlite

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Renew(ctx context.Context, leases []int64, lease time.Duration) (held []int64, err error) {
	err = b.writer.writeUnsynced(ctx, heartbeat, func(s *session) error {
		expires := now().Add(lease).UnixMicro()
		for _, id := range leases {
			n, err := s.change(`UPDATE tock_leases SET expires_at = ? WHERE id = ?`, expires, id)
			if err != nil {
				return err
			}
			if n > 0 {
				held = append(held, id)
			}
		}
		return nil
	})
	return held, err
}

func (b *backend) Aborted(ctx context.Context) (ids []int64, err error) {
	const aborted = `SELECT id FROM tock_jobs INDEXED BY tock_jobs_aborted WHERE aborted AND state = 'running'`
	err = b.polls.read(ctx, func(s *session) error {
		ids, err = collect(s, idField, aborted)
		return err
	})
	return ids, err
}

func (b *backend) Expire(ctx context.Context, limit int) (orphans []store.Orphan, next time.Duration, err error) {
	const (
		expiry   = `(SELECT expires_at FROM tock_leases WHERE id = j.lease)`
		running  = ` FROM tock_jobs j INDEXED BY tock_jobs_running WHERE state = 'running'`
		orphaned = `SELECT id, lease, kind, crashes, worker, failures, repeat` + running + ` AND ` + expiry + ` IS NULL LIMIT ?+0`
		soonest  = `SELECT min(` + expiry + `)` + running
	)
	err = b.writer.writeUnsynced(ctx, worker, func(s *session) error {
		now, expires := now(), time.Time{}
		err := s.exec(`DELETE FROM tock_leases WHERE expires_at <= ? OR expires_at > ?`,
			now.UnixMicro(), now.Add(2*store.MaxLease).UnixMicro())
		if err != nil {
			return err
		}
		if err := s.get(soonest, nil, instant(&expires)); err != nil {
			return err
		}
		next = max(expires.Sub(now), 0)
		orphans, err = collect(s, orphanFields, orphaned, limit)
		return err
	})
	return orphans, next, err
}

func orphanFields(o *store.Orphan) []any {
	return []any{&o.ID, &o.Lease, &o.Kind, &o.Crashes, &o.Worker, &o.Failures, &o.Repeat}
}
