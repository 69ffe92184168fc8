package sqlite

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// sweepWork finds when the next job expires, and whether any wait to be released.
const sweepWork = `
	SELECT (SELECT min(expires_at) FROM tock_jobs INDEXED BY tock_jobs_expiring WHERE expires_at IS NOT NULL),
		EXISTS (SELECT 1 FROM tock_closed)`

func (b *backend) Sweep(ctx context.Context, limit int) (swept store.Swept, err error) {
	for {
		var (
			expiry time.Time
			closed bool
		)
		if err := b.polls.read(ctx, func(s *session) error { return s.get(sweepWork, nil, &expiry, &closed) }); err != nil {
			return swept, err
		}
		until := expiry.Sub(now())
		expired := !expiry.IsZero() && until <= 0
		if !closed && (!expired || swept.Expired >= limit) {
			if !expiry.IsZero() {
				swept.Next = max(until, time.Microsecond)
			}
			return swept, nil
		}
		var canceled, released int
		err := b.edit(ctx, worker, func(e *edit) (err error) {
			if canceled, err = e.cancelExpired(min(limit-swept.Expired, transactionJobs)); err == nil {
				released, err = e.releaseClosed()
			}
			return err
		})
		if err != nil {
			return swept, err
		}
		swept.Expired, swept.Released = swept.Expired+canceled, swept.Released+released
	}
}

// cancelExpired cancels up to limit jobs that have expired, and returns how many.
func (e *edit) cancelExpired(limit int) (int, error) {
	const expired = `SELECT id, kind, tenant, batch FROM tock_jobs INDEXED BY tock_jobs_expiring WHERE expires_at <= +:now LIMIT :limit+0`
	jobs, err := collect(e.session, expired, args{"now": e.now, "limit": limit},
		func(j *jobRow) []any { return []any{&j.ID, &j.kind, &j.tenant, &j.batch} })
	for i := 0; err == nil && i < len(jobs); i++ {
		e.wake[jobs[i].kind] = true
		err = e.markCanceled(&jobs[i], []byte(store.ExpiredText))
	}
	return len(jobs), err
}
