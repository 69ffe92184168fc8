package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) PutRepeat(ctx context.Context, r store.NewRepeat) (changed bool, err error) {
	err = b.transactWithLockRetry(ctx, func(tx *transaction) error {
		if changed, err = b.putRepeat(ctx, tx, r); err != nil {
			return err
		}
		return tx.commit(ctx, noLockTimeout)
	})
	return changed && err == nil, err
}

// readRepeat returns the time and one repeat, in forms that read alike under any settings.
// Its version is empty if there is no such repeat.
const readRepeat = `
SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint, coalesce(r.xmin::text, ''), coalesce(spec, ''),
	coalesce((extract(epoch FROM due_at) * 1e6)::bigint, 0), (extract(epoch FROM moved_at) * 1e6)::bigint,
	coalesce(kind, ''), coalesce(key, ''), coalesce(tenant, ''), coalesce(batch, ''), coalesce(after_batch, ''),
	coalesce(max_attempts, 0), coalesce(expire_after, 0), encode(payload, 'hex'), encode(meta, 'hex'), encode(problem, 'hex')
FROM (SELECT) one LEFT JOIN tock_repeats r ON name = @name`

// storeRepeat returns a row unless the repeat has changed since its version was read. It
// locks the repeat either way.
const storeRepeat = `
INSERT INTO tock_repeats AS r (name, spec, due_at, moved_at, problem, kind, key, tenant, batch, after_batch, max_attempts, expire_after, payload, meta)
VALUES (@name, @spec, @due, @moved, @problem, @kind, @key, @tenant, @batch, @after, @max_attempts, nullif(@expire_after::bigint, 0), @payload, @meta)
ON CONFLICT (name) DO UPDATE SET spec = excluded.spec, due_at = excluded.due_at, moved_at = excluded.moved_at, problem = excluded.problem,
	kind = excluded.kind, key = excluded.key, tenant = excluded.tenant, batch = excluded.batch, after_batch = excluded.after_batch,
	max_attempts = excluded.max_attempts, expire_after = excluded.expire_after, payload = excluded.payload, meta = excluded.meta
WHERE r.xmin::text = @version::text
RETURNING pg_notify(@channel, '') IS NOT NULL`

// putRepeat takes no lock and writes nothing if the repeat is unchanged.
func (b *backend) putRepeat(ctx context.Context, s session, repeat store.NewRepeat) (changed bool, err error) {
	for stored := false; !stored; {
		old, version, now, err := findRepeat(ctx, s, repeat.Name)
		if err != nil {
			return false, err
		}
		r, changed, err := repeat.Replace(old, now)
		if err != nil || !changed {
			return false, err
		}
		err = s.lookUp(ctx, query(storeRepeat, args{
			"name": r.Name, "version": version, "spec": r.Spec, "due": r.Next, "moved": orNull(r.Moved), "problem": r.Problem,
			"kind": r.Job.Kind, "key": r.Job.Key, "tenant": r.Job.Tenant, "batch": r.Job.Batch, "after": r.Job.After,
			"max_attempts": r.Job.MaxAttempts, "expire_after": r.Job.ExpireAfter.Microseconds(), "payload": r.Job.Payload, "meta": r.Job.Meta,
			"channel": b.channel,
		}).into(new(bool)).each(func() { stored = true }))
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// findRepeat returns the repeat of that name without its last outcome, or nil.
func findRepeat(ctx context.Context, s session, name string) (_ *store.Repeat, version string, now time.Time, err error) {
	var (
		r                       = store.Repeat{Name: name}
		clock, due, expireAfter int64
		moved                   *int64
		payload, meta, problem  *string
	)
	err = s.lookUp(ctx, query(readRepeat, args{"name": name}).into(&clock, &version, &r.Spec, &due, &moved,
		&r.Job.Kind, &r.Job.Key, &r.Job.Tenant, &r.Job.Batch, &r.Job.After, &r.Job.MaxAttempts, &expireAfter, &payload, &meta, &problem))
	if now = time.UnixMicro(clock).UTC(); err != nil || version == "" {
		return nil, "", now, err
	}
	r.Next, r.Job.ExpireAfter = time.UnixMicro(due).UTC(), time.Duration(expireAfter)*time.Microsecond
	if moved != nil {
		r.Moved = time.UnixMicro(*moved).UTC()
	}
	decode := func(text *string, into *[]byte) (err error) {
		if text != nil {
			*into, err = hex.DecodeString(*text)
		}
		return err
	}
	return &r, version, now, errors.Join(decode(payload, &r.Job.Payload), decode(meta, &r.Job.Meta), decode(problem, &r.Problem))
}

func (b *backend) DeleteRepeat(ctx context.Context, name string) error {
	return b.transactWithLockRetry(ctx, func(tx *transaction) error { return tx.commit(ctx, deleteRepeat(name)...) })
}

// deleteRepeat deletes the repeat first. That waits for any worker that is storing its
// outcome, and keeps others from doing so.
func deleteRepeat(name string) []statement {
	return []statement{
		query(`DELETE FROM tock_repeats WHERE name = @name`, args{"name": name}),
		query(`DELETE FROM tock_repeat_outcomes WHERE name = @name`, args{"name": name}),
	}
}

// repeatJobFields returns where to scan kind, key, payload, max_attempts, tenant, meta,
// batch, after_batch and expire_after.
func repeatJobFields(j *store.Job) []any {
	return []any{&j.Kind, &j.Key, &j.Payload, &j.MaxAttempts, &j.Tenant, &j.Meta, &j.Batch, &j.After, micros(&j.ExpireAfter)}
}

func (b *backend) Repeats(ctx context.Context) (repeats []store.Repeat, err error) {
	const list = `
	SELECT name, spec, due_at, moved_at, problem, coalesce(job, 0), finished_at, error, coalesce(failures, 0),
		kind, key, payload, max_attempts, tenant, meta, batch, after_batch, expire_after
	FROM tock_repeats r LEFT JOIN LATERAL (
		SELECT job, finished_at, error, failures FROM tock_repeat_outcomes WHERE name = r.name OFFSET 0) outcome ON true
	ORDER BY name`
	var r store.Repeat
	fields := []any{&r.Name, &r.Spec, instant(&r.Next), instant(&r.Moved), &r.Problem, &r.LastID, instant(&r.LastFinished), &r.LastError, &r.Failures}
	err = b.users.pipeline(ctx, command(list).into(append(fields, repeatJobFields(&r.Job)...)...).each(func() { repeats = append(repeats, r) }))
	return repeats, err
}

func upcomingFields(u *store.Upcoming) []any {
	return []any{&u.Name, &u.Spec, instant(&u.Next), &u.Kind, micros(&u.ExpireAfter)}
}

func (b *backend) MovedInFuture(ctx context.Context, kinds []string, limit int) (repeats []store.Upcoming, now time.Time, err error) {
	const moved = `
	SELECT name, spec, due_at, kind, expire_after FROM tock_repeats
	WHERE moved_at > statement_timestamp() + @slack::bigint * interval '1 microsecond' AND (kind IN (SELECT unnest(@kinds::text[]))) IS TRUE
	ORDER BY moved_at LIMIT @limit`
	var u store.Upcoming
	read := query(moved, args{"kinds": kinds, "slack": store.ClockSlack.Microseconds(), "limit": limit})
	err = b.workers.pipeline(ctx, readClock(&now), read.into(upcomingFields(&u)...).each(func() { repeats = append(repeats, u) }))
	return repeats, now, err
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

func (u *upcomingCursor) restart() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.cursor = nil
}

// newRepeatSlack is how far in the past the first instant of a new repeat is
// expected to be, at most, by the time that it is committed.
const newRepeatSlack = time.Second

func (b *backend) Upcoming(ctx context.Context, kinds []string, after store.RepeatCursor, limit int) (repeats []store.Upcoming, now time.Time, err error) {
	// IS TRUE makes a hash table of the kinds, where a join would be a loop over them.
	const upcoming = `SELECT name, spec, due_at, kind, expire_after FROM tock_repeats
		WHERE (due_at, name) > (@due::timestamptz, @name::text) AND (kind IN (SELECT unnest(@kinds::text[]))) IS TRUE
		ORDER BY due_at, name LIMIT @limit`
	var (
		cursor    = b.upcoming.of(kinds)
		fromStart = after == store.RepeatCursor{}
		u         store.Upcoming
		m         meter
	)
	if fromStart {
		after.Next = cursor.start()
	}
	err = b.workers.pipeline(ctx, m.around(b.namespace.table("tock_repeats"), readClock(&now),
		query(upcoming, args{"kinds": kinds, "due": after.Next, "name": after.Name, "limit": limit}).into(upcomingFields(&u)...).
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
