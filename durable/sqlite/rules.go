package sqlite

import (
	"context"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) SetLimit(ctx context.Context, kind string, limit store.Limit) error {
	const set = `INSERT INTO tock_kinds (kind, max_running, every, burst) VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT DO UPDATE SET max_running = ?2, every = ?3, burst = ?4, full_at = min(full_at, ?5)`
	return b.writer.write(ctx, caller, func(s *session) error {
		return s.exec(set, kind, limit.Running, limit.Every.Microseconds(), limit.Burst, now().Add(limit.Window()).UnixMicro())
	})
}

func (b *backend) SetPaused(ctx context.Context, kind string, paused bool) error {
	const set = `INSERT INTO tock_kinds (kind, paused) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET paused = ?2`
	return b.writer.write(ctx, caller, func(s *session) error { return s.exec(set, kind, paused) })
}
