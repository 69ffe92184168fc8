package postgres

import (
	"context"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) SetLimit(ctx context.Context, kind string, limit store.Limit) error {
	const set = `INSERT INTO tock_kinds AS k (kind, max_running, every, burst) VALUES ($1, $2, $3, $4)
		ON CONFLICT (kind) DO UPDATE SET max_running = excluded.max_running, every = excluded.every, burst = excluded.burst,
			full_at = least(k.full_at, clock_timestamp() + $5::bigint * interval '1 microsecond')`
	return b.setRule(ctx, kind, limit != store.Limit{},
		query(set, kind, limit.Running, limit.Every.Microseconds(), limit.Burst, limit.Window().Microseconds()))
}

func (b *backend) SetPaused(ctx context.Context, kind string, paused bool) error {
	const set = `INSERT INTO tock_kinds (kind, paused) VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET paused = excluded.paused`
	return b.setRule(ctx, kind, paused, query(set, kind, paused))
}

// setRule changes a kind's row. Workers of format 1 would ignore a rule that restricts it.
func (b *backend) setRule(ctx context.Context, kind string, restricts bool, set statement) error {
	statements := []statement{set, b.notify(kind)}
	if restricts {
		statements = append(statements, raiseVersion)
	}
	err := b.users.pipeline(ctx, statements...)
	b.changes.note(kind)
	return err
}
