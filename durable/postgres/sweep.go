package postgres

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// expireJobs cancels waiting jobs that have expired. Each may have been the head of an
// ordered tenant.
const expireJobs = `
WITH expired AS (
	UPDATE tock_jobs SET state = 'canceled', ended_at = now(), error = @error, expires_at = NULL WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM tock_jobs WHERE expires_at BETWEEN @from AND now() ORDER BY expires_at LIMIT @limit FOR UPDATE SKIP LOCKED))
	RETURNING id, kind, tenant, batch, due_at
), tickets AS (
	INSERT INTO tock_tickets (kind, tenant, due_at, job)
	SELECT kind, tenant, min(due_at), min(id) FROM expired WHERE tenant <> '' GROUP BY kind, tenant
)
SELECT kind, tenant, batch, count(*), pg_notify(@channel, kind) IS NULL FROM expired GROUP BY kind, tenant, batch`

// nextExpiry returns the time, and the first time of expiry from some time on. A job that
// has just expired is locked, or beyond the limit.
const nextExpiry = `
SELECT now(), (SELECT least(expires_at, now() + interval '1 year') FROM tock_jobs WHERE expires_at >= @from ORDER BY expires_at LIMIT 1)`

// lockedExpiry is how soon a sweep comes back for an expired job that was locked.
const lockedExpiry = 100 * time.Millisecond

func (b *backend) Sweep(ctx context.Context, limit int) (swept store.Swept, err error) {
	var (
		start       = b.expiring.start()
		now, next   time.Time
		kind        string
		batch       batchName
		n           int
		kinds, left = []string(nil), make(batchSet)
		m           meter
	)
	expire := query(expireJobs, args{"from": start, "limit": limit, "error": []byte(store.ExpiredText), "channel": b.channel}).
		into(&kind, &batch.tenant, &batch.name, &n, new(bool)).
		each(func() {
			swept.Expired, kinds = swept.Expired+n, append(kinds, kind)
			left.add(batch.name, batch.tenant)
		})
	findNext := query(nextExpiry, args{"from": start}).into(instant(&now), instant(&next))
	if err := b.workers.pipeline(ctx, m.around(b.namespace.table("tock_jobs"), expire, findNext)...); err != nil {
		return store.Swept{}, err
	}
	b.expiring.advance(start, earliest(next, now), m.waste(2+4*swept.Expired, 2*swept.Expired))
	b.wake(kinds)
	if swept.Next = next.Sub(now); next.IsZero() {
		swept.Next = 0
	} else if swept.Next <= 0 {
		swept.Next = lockedExpiry
	}

	if swept.Released, err = b.release(ctx, b.workers, left.list()); err != nil {
		return swept, err
	}
	n, err = b.releaseAll(ctx)
	swept.Released += n
	return swept, err
}
