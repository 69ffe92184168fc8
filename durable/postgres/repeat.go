package postgres

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) PutRepeat(ctx context.Context, r store.Repeat) error {
	const (
		// A repeat's outcome outlives it if it was stored as the repeat was deleted.
		forget = `DELETE FROM tock_repeat_outcomes WHERE name = $1 AND NOT EXISTS (SELECT FROM tock_repeats WHERE name = $1)`
		put    = `INSERT INTO tock_repeats AS r (name, spec, next_at, kind, key, payload, max_attempts, tenant, meta)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (name) DO UPDATE SET
				next_at = CASE WHEN r.spec = excluded.spec THEN r.next_at ELSE excluded.next_at END,
				problem = CASE WHEN r.spec = excluded.spec THEN r.problem END,
				spec = excluded.spec, kind = excluded.kind, key = excluded.key, payload = excluded.payload,
				max_attempts = excluded.max_attempts, tenant = excluded.tenant, meta = excluded.meta`
	)
	job := r.Job
	if err := b.requireFormatOf(ctx, job); err != nil {
		return err
	}
	return b.users.pipeline(ctx, query(forget, r.Name),
		query(put, r.Name, r.Spec, r.Next, job.Kind, job.Key, job.Payload, job.MaxAttempts, job.Tenant, job.Meta), b.notify(""))
}

func (b *backend) DeleteRepeat(ctx context.Context, name string) error {
	return b.users.pipeline(ctx,
		query(`DELETE FROM tock_repeats WHERE name = $1`, name), query(`DELETE FROM tock_repeat_outcomes WHERE name = $1`, name))
}

func (b *backend) Repeats(ctx context.Context) (repeats []store.Repeat, err error) {
	const list = `SELECT name, spec, next_at, kind, key, payload, max_attempts, tenant, meta, problem,
			coalesce(job, 0), finished_at, error, coalesce(failures, 0)
		FROM tock_repeats r LEFT JOIN LATERAL (
			SELECT job, finished_at, error, failures FROM tock_repeat_outcomes WHERE name = r.name OFFSET 0) outcome ON true
		ORDER BY name`
	var r store.Repeat
	err = b.users.pipeline(ctx, query(list).into(r.Fields(instant)...).each(func() { repeats = append(repeats, r) }))
	return repeats, err
}

// upcomingCursor is where the search for the repeats of some kinds begins.
type upcomingCursor struct {
	mu     sync.Mutex
	kinds  []string
	cursor *timeCursor
}

func (u *upcomingCursor) of(kinds []string) *timeCursor {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cursor == nil || !slices.Equal(u.kinds, kinds) {
		u.kinds, u.cursor = kinds, new(timeCursor)
	}
	return u.cursor
}

// newRepeatSlack is how far in the past the first instant of a new repeat is
// expected to be, at most, by the time that it is committed.
const newRepeatSlack = time.Second

func (b *backend) Upcoming(ctx context.Context, kinds []string, after store.RepeatCursor, limit int) (repeats []store.Upcoming, now time.Time, err error) {
	// IS TRUE makes a hash table of the kinds, where a join would be a loop over them.
	const upcoming = `SELECT name, spec, next_at, kind FROM tock_repeats
		WHERE (next_at, name) > ($2::timestamptz, $3::text) AND (kind IN (SELECT unnest($1::text[]))) IS TRUE
		ORDER BY next_at, name LIMIT $4`
	var (
		cursor    = b.upcoming.of(kinds)
		fromStart = after == store.RepeatCursor{}
		u         store.Upcoming
		m         meter
	)
	if fromStart {
		after.Next = cursor.start()
	}
	err = b.workers.pipeline(ctx, m.around(b.schema.identifier("tock_repeats"), readClock(&now),
		query(upcoming, kinds, after.Next, after.Name, limit).into(&u.Name, &u.Spec, instant(&u.Next), &u.Kind).
			each(func() { repeats = append(repeats, u) }))...)
	if err == nil && fromStart {
		next := now.Add(-newRepeatSlack)
		if len(repeats) > 0 && repeats[0].Next.Before(next) {
			next = repeats[0].Next
		}
		cursor.advance(after.Next, next, m.waste(1, len(repeats)))
	}
	return repeats, now, err
}
