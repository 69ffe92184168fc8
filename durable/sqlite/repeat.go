package sqlite

import (
	"context"
	"math"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// repeatsByName is what SQLite calls the index of the primary key.
const repeatsByName = `sqlite_autoindex_tock_repeats_1`

func (b *backend) PutRepeat(ctx context.Context, r store.Repeat) error {
	const put = `INSERT INTO tock_repeats (name, spec, next_at, kind, key, payload, max_attempts, tenant, meta)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET
			next_at = iif(spec = excluded.spec, next_at, excluded.next_at),
			problem = iif(spec = excluded.spec, problem, NULL),
			spec = excluded.spec, kind = excluded.kind, key = excluded.key, payload = excluded.payload,
			max_attempts = excluded.max_attempts, tenant = excluded.tenant, meta = excluded.meta`
	return b.writer.write(ctx, caller, func(s *session) error {
		j := r.Job
		return s.exec(put, r.Name, r.Spec, r.Next.UnixMicro(), j.Kind, j.Key, j.Payload, j.MaxAttempts, j.Tenant, j.Meta)
	})
}

func (b *backend) DeleteRepeat(ctx context.Context, name string) error {
	return b.writer.write(ctx, caller, func(s *session) error {
		return s.exec(`DELETE FROM tock_repeats INDEXED BY `+repeatsByName+` WHERE name = +?`, name)
	})
}

func (b *backend) Repeats(ctx context.Context) (repeats []store.Repeat, err error) {
	const all = `SELECT name, spec, next_at, kind, key, payload, max_attempts, tenant, meta,
		problem, last_id, last_finished_at, last_error, failures FROM tock_repeats INDEXED BY ` + repeatsByName + ` ORDER BY name`
	err = b.scans.read(ctx, func(s *session) error {
		repeats, err = collect(s, func(r *store.Repeat) []any { return r.Fields(instant) }, all)
		return err
	})
	return repeats, err
}

func (b *backend) Upcoming(ctx context.Context, kinds []string, after store.RepeatCursor, limit int) (repeats []store.Upcoming, asked time.Time, err error) {
	const upcoming = `SELECT name, spec, next_at, kind FROM tock_repeats INDEXED BY tock_repeats_next
		WHERE (next_at, name) > (+?1, +?2) AND +kind IN (SELECT value FROM json_each(?3)) ORDER BY next_at, name LIMIT ?4+0`
	from := after.Next.UnixMicro()
	if after.Next.IsZero() {
		from = math.MinInt64
	}
	fields := func(r *store.Upcoming) []any { return []any{&r.Name, &r.Spec, instant(&r.Next), &r.Kind} }
	err = b.polls.read(ctx, func(s *session) error {
		asked = now()
		repeats, err = collect(s, fields, upcoming, from, after.Name, list(kinds), limit)
		return err
	})
	return repeats, asked, err
}

func (b *backend) Fire(ctx context.Context, firings []store.Firing) ([]store.Verdict, error) {
	verdicts := make([]store.Verdict, 0, len(firings))
	for len(verdicts) < len(firings) {
		err := b.writer.write(ctx, worker, func(s *session) error {
			some, err := s.fire(firings[len(verdicts):])
			verdicts = append(verdicts, some...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return verdicts, nil
}

// fire applies a transaction's worth of firings, at least one, and returns their
// verdicts.
func (s *session) fire(firings []store.Firing) ([]store.Verdict, error) {
	const advance = `UPDATE OR FAIL tock_repeats INDEXED BY ` + repeatsByName + ` SET next_at = ?, problem = ?
		WHERE name = +? AND spec = ? AND +next_at = ?`
	jobs, err := s.jobsOf(firings[:min(len(firings), transactionJobs)])
	if err != nil {
		return nil, err
	}
	var fired []newJob
	verdicts := make([]store.Verdict, len(jobs))
	for i, job := range jobs {
		f := &firings[i]
		n, err := s.change(advance, f.MoveTo.UnixMicro(), f.Problem, f.Name, f.Spec, f.Next.UnixMicro())
		if err != nil {
			return nil, err
		}
		if n == 0 {
			continue // another worker was first
		}
		for _, job.Due = range f.Instants {
			fired = append(fired, newJob{Job: job, repeat: f.Name})
		}
		verdicts[i] = store.Stored
	}
	_, err = s.putAll(s.ctx, fired)
	return verdicts, err
}

// jobsOf returns the job of each firing's repeat, or the zero Job if that is gone.
// It stops at a transaction's worth.
func (s *session) jobsOf(firings []store.Firing) (jobs []store.Job, err error) {
	const query = `SELECT coalesce(kind, ''), coalesce(r.key, ''), payload, coalesce(max_attempts, 0), coalesce(tenant, ''), meta
		FROM json_each(?) LEFT JOIN tock_repeats r INDEXED BY ` + repeatsByName + ` ON name = value`
	names := make([]string, len(firings))
	for i := range firings {
		names[i] = firings[i].Name
	}
	var (
		job         store.Job
		count, size int
	)
	fields := []any{&job.Kind, &job.Key, &job.Payload, &job.MaxAttempts, &job.Tenant, &job.Meta}
	err = s.each(query, []any{list(names)}, fields, func() bool {
		copies := max(len(firings[len(jobs)].Instants), 1)
		jobs, count, size = append(jobs, job), count+copies, size+copies*job.Size()
		return count < transactionJobs && size < transactionBytes
	})
	return jobs, err
}
