package postgres

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// waitingJobs reads the two indexes that have the waiting jobs.
const waitingJobs = `(SELECT kind, due_at FROM tock_jobs WHERE ` + inPlainLane + `
	UNION ALL SELECT kind, due_at FROM tock_jobs WHERE ` + inTenantedLane + `) waiting`

const (
	countWaiting  = `count(*), count(*) FILTER (WHERE due_at <= now()), min(due_at) FILTER (WHERE due_at <= now()) FROM ` + waitingJobs
	countFinished = `count(*) FILTER (WHERE state = 'done'), count(*) FILTER (WHERE state = 'dead'), count(*) FILTER (WHERE state = 'canceled')
		FROM tock_jobs WHERE finished_at IS NOT NULL`
)

// retrying matches the jobs that wait for another attempt, in the terms of their index.
const retrying = `attempts > 0 AND state IN ('waiting', 'waiting_turn')`

// Count and Kinds are one statement each, so that a job counts in just one state.

func (b *backend) Count(ctx context.Context) (c store.Census, err error) {
	const count = `SELECT now(), * FROM (SELECT ` + countWaiting + `) waiting,
		(SELECT count(*) FROM tock_jobs WHERE state = 'running') running, (SELECT ` + countFinished + `) finished`
	err = b.users.pipeline(ctx, query(count).into(instant(&c.Now), &c.Waiting, &c.Due, instant(&c.Oldest), &c.Running, &c.Done, &c.Dead, &c.Canceled))
	return c, err
}

func (b *backend) Kinds(ctx context.Context) (kinds []store.Kind, err error) {
	const count = `
	SELECT kind, now(), sum(waiting)::bigint, sum(due)::bigint, min(oldest), sum(running)::bigint, min(started),
		sum(done)::bigint, sum(dead)::bigint, sum(canceled)::bigint, bool_or(paused), max(max_running), max(every), max(burst), sum(retrying)::bigint
	FROM (
		SELECT *, 0, NULL::timestamptz, 0, 0, 0, false, 0, 0, 0, 0 FROM (SELECT kind, ` + countWaiting + ` GROUP BY kind) waiting
		UNION ALL
		SELECT kind, 0, 0, NULL, 0, NULL, 0, 0, 0, false, 0, 0, 0, count(*) FROM tock_jobs WHERE ` + retrying + ` GROUP BY kind
		UNION ALL
		SELECT kind, 0, 0, NULL, count(*), min(started_at), 0, 0, 0, false, 0, 0, 0, 0 FROM tock_jobs WHERE state = 'running' GROUP BY kind
		UNION ALL
		SELECT kind, 0, 0, NULL, 0, NULL, done, dead, canceled, false, 0, 0, 0, 0
		FROM (SELECT kind, ` + countFinished + ` GROUP BY kind) finished (kind, done, dead, canceled)
		UNION ALL
		SELECT kind, 0, 0, NULL, 0, NULL, 0, 0, 0, paused, max_running, every, burst, 0 FROM tock_kinds WHERE paused OR max_running > 0 OR every > 0
	) part (kind, waiting, due, oldest, running, started, done, dead, canceled, paused, max_running, every, burst, retrying)
	GROUP BY kind`
	var (
		k     store.Kind
		every int64
	)
	err = b.users.pipeline(ctx, query(count).into(&k.Name, instant(&k.Now), &k.Waiting, &k.Due, instant(&k.Oldest), &k.Running, instant(&k.FirstStarted),
		&k.Done, &k.Dead, &k.Canceled, &k.Paused, &k.Limit.Running, &every, &k.Limit.Burst, &k.Retrying,
	).each(func() {
		k.Limit.Every = time.Duration(every) * time.Microsecond
		kinds = append(kinds, k)
	}))
	return kinds, err
}
