package sqlite

import (
	"context"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// census reads an index entry for each job that is waiting or running, and no row
// but those that run. The finished ones are counted as they finish.
const census = `
SELECT kind, paused, max_running, every, burst,
	(SELECT count(*) ` + plainOfKind + ` AND due_at <= +?1) + (SELECT count(*) ` + tenantedOfKind + ` AND due_at <= +?1),
	(SELECT count(*) ` + plainOfKind + ` AND due_at > +?1) + (SELECT count(*) ` + tenantedOfKind + ` AND due_at > +?1),
	(SELECT due_at ` + plainOfKind + ` AND due_at <= +?1 UNION ALL SELECT due_at ` + tenantedOfKind + ` AND due_at <= +?1 ORDER BY 1 LIMIT 1),
	(SELECT count(*) FROM tock_jobs INDEXED BY tock_jobs_retrying WHERE kind = k.kind AND state = 'waiting' AND attempts > 0),
	(SELECT count(*) ` + runningOfKind + `),
	(SELECT min(started_at) ` + runningOfKind + `),
	coalesce((SELECT jobs FROM tock_counts WHERE kind = k.kind AND state = 'done'), 0),
	coalesce((SELECT jobs FROM tock_counts WHERE kind = k.kind AND state = 'dead'), 0),
	coalesce((SELECT jobs FROM tock_counts WHERE kind = k.kind AND state = 'canceled'), 0)
FROM tock_kinds k`

func (b *backend) Kinds(ctx context.Context) (kinds []store.Kind, err error) {
	fields := func(k *store.Kind) []any {
		return []any{
			&k.Name, &k.Paused, &k.Limit.Running, (*microseconds)(&k.Limit.Every), &k.Limit.Burst,
			&k.Due, &k.Waiting, instant(&k.Oldest), &k.Retrying,
			&k.Running, instant(&k.FirstStarted), &k.Done, &k.Dead, &k.Canceled,
		}
	}
	err = b.scans.read(ctx, func(s *session) error {
		now := now()
		kinds, err = collect(s, fields, census, now.UnixMicro())
		for i := range kinds {
			kinds[i].Now = now
			kinds[i].Waiting += kinds[i].Due // it held those that are not due
		}
		return err
	})
	return slices.DeleteFunc(kinds, func(k store.Kind) bool {
		return k.Waiting+k.Running+k.Done+k.Dead+k.Canceled == 0 && !k.Paused && k.Limit == store.Limit{}
	}), err
}

func (b *backend) Count(ctx context.Context) (store.Census, error) {
	kinds, err := b.Kinds(ctx)
	all := store.Census{Now: now()}
	for _, k := range kinds {
		all.Waiting += k.Waiting
		all.Running += k.Running
		all.Done += k.Done
		all.Dead += k.Dead
		all.Canceled += k.Canceled
		if k.Due > 0 && (all.Due == 0 || k.Oldest.Before(all.Oldest)) {
			all.Oldest = k.Oldest
		}
		all.Due += k.Due
		all.Now = k.Now
	}
	return all, err
}
