package sqlite

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Shift(ctx context.Context, d time.Duration) error {
	const shift = `
		UPDATE tock_jobs SET
			due_at = due_at - :d, instant = instant - :d, expires_at = expires_at - :d, stored_at = stored_at - :d,
			queued_at = queued_at - :d, freed_at = freed_at - :d, started_at = started_at - :d, ended_at = ended_at - :d;
		UPDATE tock_kinds SET
			head_due_at = head_due_at - :d, turn_at = turn_at - :d, held_until = held_until - :d, full_at = full_at - :d;
		UPDATE tock_tenants SET
			due_at = due_at - :d, turn_at = turn_at - :d, allowed_at = iif(allowed_at, allowed_at - :d, 0), freed_at = freed_at - :d,
			held_until = held_until - :d, full_at = full_at - :d;
		UPDATE tock_repeats SET
			next_at = iif(next_at = :never, next_at, next_at - :d), moved_at = moved_at - :d, last_finished_at = last_finished_at - :d`
	return b.writer.write(ctx, caller, func(s *session) error { return s.exec(shift, args{"d": d, "never": store.Latest}) })
}
