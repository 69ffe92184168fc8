package sqlite

import (
	"context"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) List(ctx context.Context, filter store.Filter) (jobs []store.Record, err error) {
	readers := b.scans
	if filter.Key != "" || filter.Limit == 1 && filter.Kind+filter.Tenant+filter.Batch+filter.State == "" {
		readers = b.lookups
	}
	err = readers.snapshot(ctx, func(s *session) error {
		ids, err := newSearch(filter, "").page(s)
		if err == nil && len(ids) > 0 {
			jobs, err = s.records(ids, filter.Brief)
		}
		return err
	})
	return jobs, err
}

// These are conditions on a job j.
const (
	notRunning = `+j.state <> 'running'`
	// retryable leaves out a finished job whose key has a newer job, or a current one.
	retryable = `(j.key = '' OR +j.state = 'waiting' OR
		NOT EXISTS (
			SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_by_key
			WHERE key = j.key AND kind = j.kind AND tenant = j.tenant AND id > j.id AND key <> ''
		) AND NOT EXISTS (
			SELECT 1 FROM tock_jobs INDEXED BY tock_jobs_current
			WHERE kind = j.kind AND key = j.key AND tenant = j.tenant AND superseded = 0 AND key <> '' AND ended_at IS NULL))`
)

// searchesFor returns searches for the jobs that a filter selects and an action applies
// to. No job matches more than one.
func searchesFor(action store.Action, filter store.Filter) (searches []search) {
	states, condition := action.States(), ""
	if action == store.Retry {
		condition = retryable
	}
	if filter.State == "" && !slices.Contains(states, store.Running) && len(states) > 1 {
		return []search{newSearch(filter, notRunning, condition)}
	}
	for _, state := range states {
		if inState := filter; filter.State == "" || filter.State == state {
			inState.State = state
			searches = append(searches, newSearch(inState, condition))
		}
	}
	return searches
}

func (b *backend) Select(ctx context.Context, action store.Action, filter store.Filter) (refs []store.Ref, err error) {
	const versions = `
		SELECT j.id, j.state, j.aborted, coalesce(j.queued_at, j.stored_at), j.started_at, j.ended_at
		FROM json_each(:ids) CROSS JOIN tock_jobs j ON j.id = value`
	err = b.scans.snapshot(ctx, func(s *session) error {
		var ids []int64
		for _, q := range searchesFor(action, filter) {
			some, err := q.page(s)
			if err != nil {
				return err
			}
			ids = append(ids, some...)
		}
		if slices.Sort(ids); filter.Descending {
			slices.Reverse(ids)
		}
		var r store.Record
		fields := []any{&r.ID, &r.State, &r.Aborted, &r.Queued, &r.Started, &r.Finished}
		return s.each(versions, args{"ids": ids[:min(len(ids), filter.Limit)]}, fields, func() bool {
			refs = append(refs, store.Ref{ID: r.ID, Version: r.Version()})
			return true
		})
	})
	return refs, err
}

func (b *backend) Count(ctx context.Context, action store.Action, filter store.Filter) (total int, err error) {
	err = b.scans.snapshot(ctx, func(s *session) error {
		for _, q := range searchesFor(action, filter) {
			n, err := q.count(s)
			if err != nil {
				return err
			}
			total += n
		}
		return nil
	})
	return total, err
}
