package sqlite

import (
	"context"
	"math"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// repeatFields are those of the columns of tock_repeats as the statements below select them.
func repeatFields(r *store.Repeat) []any {
	j := &r.Job
	return []any{
		&r.Name, &r.Spec, &r.Next, &r.Moved, &r.Problem, &r.LastID, &r.LastFinished, &r.LastError, &r.Failures,
		&j.Kind, &j.Key, &j.Tenant, &j.Payload, &j.Meta, &j.MaxAttempts, &j.Batch, &j.After, &j.ExpireAfter,
	}
}

const selectRepeats = `
	SELECT name, spec, next_at, moved_at, problem, last_id, last_finished_at, last_error, failures,
		kind, key, tenant, payload, meta, max_attempts, batch, after_batch, expire_after
	FROM tock_repeats`

func (b *backend) Repeats(ctx context.Context) (repeats []store.Repeat, err error) {
	err = b.scans.read(ctx, func(s *session) error {
		repeats, err = collect(s, selectRepeats+` ORDER BY name`, nil, repeatFields)
		return err
	})
	return repeats, err
}

// repeat returns the repeat of a name, or nil.
func (s *session) repeat(name string) (*store.Repeat, error) {
	r := new(store.Repeat)
	if found, err := s.find(selectRepeats+` WHERE name = +:name`, args{"name": name}, repeatFields(r)...); !found {
		return nil, err
	}
	return r, nil
}

func (b *backend) PutRepeat(ctx context.Context, r store.NewRepeat) (changed bool, err error) {
	err = b.edit(ctx, caller, func(e *edit) error {
		changed, err = e.putRepeat(r)
		return err
	})
	return changed, err
}

func (e *edit) putRepeat(given store.NewRepeat) (changed bool, err error) {
	const put = `
		INSERT INTO tock_repeats (name, spec, next_at, moved_at, problem,
			kind, key, tenant, payload, meta, max_attempts, batch, after_batch, expire_after)
		VALUES (:name, :spec, :next, :moved, :problem, :kind, :key, :tenant, :payload, :meta, :max_attempts, :batch, :after, :expire_after)
		ON CONFLICT DO UPDATE SET
			spec = :spec, next_at = :next, moved_at = :moved, problem = :problem, kind = :kind, key = :key, tenant = :tenant,
			payload = :payload, meta = :meta, max_attempts = :max_attempts, batch = :batch, after_batch = :after, expire_after = :expire_after`
	old, err := e.repeat(given.Name)
	if err != nil {
		return false, err
	}
	r, changed, err := given.Replace(old, e.now)
	if err != nil || !changed {
		return false, err
	}
	j := r.Job
	return true, e.exec(put, args{
		"name": r.Name, "spec": r.Spec, "next": r.Next, "moved": r.Moved, "problem": r.Problem,
		"kind": j.Kind, "key": j.Key, "tenant": j.Tenant, "payload": j.Payload, "meta": j.Meta, "max_attempts": j.MaxAttempts,
		"batch": j.Batch, "after": j.After, "expire_after": j.ExpireAfter,
	})
}

func (b *backend) DeleteRepeat(ctx context.Context, name string) error {
	return b.writer.write(ctx, caller, func(s *session) error { return s.deleteRepeat(name) })
}

func (s *session) deleteRepeat(name string) error {
	return s.exec(`DELETE FROM tock_repeats WHERE name = +:name`, args{"name": name})
}

func (b *backend) Upcoming(ctx context.Context, kinds []string, after store.RepeatCursor, limit int) ([]store.Upcoming, time.Time, error) {
	const upcoming = `
		SELECT name, spec, next_at, kind, expire_after FROM tock_repeats INDEXED BY tock_repeats_next
		WHERE (next_at, name) > (+:next, +:name) AND +kind IN (SELECT value FROM json_each(:kinds))
		ORDER BY next_at, name LIMIT :limit+0`
	next := after.Next.UnixMicro()
	if after.Next.IsZero() {
		next = math.MinInt64
	}
	return b.upcoming(ctx, upcoming, args{"next": next, "name": after.Name, "kinds": kinds, "limit": limit})
}

func (b *backend) MovedInFuture(ctx context.Context, kinds []string, limit int) ([]store.Upcoming, time.Time, error) {
	const moved = `
		SELECT name, spec, next_at, kind, expire_after FROM tock_repeats INDEXED BY tock_repeats_moved
		WHERE moved_at > :now + :slack AND +kind IN (SELECT value FROM json_each(:kinds)) LIMIT :limit+0`
	return b.upcoming(ctx, moved, args{"slack": store.ClockSlack, "kinds": kinds, "limit": limit})
}

// upcoming runs a query for repeats, and returns the time that it gave it as :now.
func (b *backend) upcoming(ctx context.Context, query string, a args) (repeats []store.Upcoming, asked time.Time, err error) {
	err = b.polls.read(ctx, func(s *session) error {
		asked = now()
		a["now"] = asked
		repeats, err = collect(s, query, a, func(r *store.Upcoming) []any { return []any{&r.Name, &r.Spec, &r.Next, &r.Kind, &r.ExpireAfter} })
		return err
	})
	return repeats, asked, err
}

func (b *backend) Fire(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	verdicts := make([]store.Verdict, 0, len(firings))
	for len(verdicts) < len(firings) {
		err := b.edit(ctx, worker, func(e *edit) error {
			some, err := e.fire(firings[len(verdicts):])
			verdicts = append(verdicts, some...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return verdicts, nil
}

// fire applies a transaction's worth of firings, at least one, and returns their verdicts.
func (e *edit) fire(firings []store.Firing) (verdicts []store.Verdict, err error) {
	const advance = `
		UPDATE OR FAIL tock_repeats SET next_at = :move_to, moved_at = :now, problem = :problem
		WHERE name = +:name AND spec = +:spec AND +next_at = +:next
		RETURNING kind, key, tenant, payload, meta, max_attempts, batch, after_batch, expire_after`
	var (
		fired []newJob
		size  int
	)
	for _, f := range firings {
		if max(len(verdicts), len(fired)) >= transactionJobs || size >= transactionBytes {
			break
		}
		j := newJob{repeat: f.Name}
		a := args{"name": f.Name, "spec": f.Spec, "next": f.Next, "move_to": f.MoveTo, "problem": f.Problem, "now": e.now}
		found, err := e.find(advance, a, &j.Kind, &j.Key, &j.Tenant, &j.Payload, &j.Meta, &j.MaxAttempts, &j.Batch, &j.After, &j.ExpireAfter)
		if err != nil {
			return nil, err
		}
		if !found { // another worker was first
			verdicts = append(verdicts, store.Refused)
			continue
		}
		for _, j.Due = range f.Instants {
			fired, size = append(fired, j), size+j.Size()
		}
		verdicts = append(verdicts, store.Stored)
	}
	_, err = e.putAll(e.ctx, fired)
	return verdicts, err
}
