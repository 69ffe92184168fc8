package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
)

// readHeads reads the two jobs that may be next for tenants of ordered kinds, and since when each
// has been waiting. A job that waits again may be due later than those behind it, so it
// is looked up by its instant. Keys play no part: a tenant whose key is in use is running.
const readHeads = `
SELECT s.n, job.due_at, job.id, job.crashes, job.since, job.instant
FROM unnest(@kinds::text[], @tenants::text[], @dues::timestamptz[], @ids::bigint[]) WITH ORDINALITY s (kind, tenant, due_at, id, n),
LATERAL (
	SELECT due_at, id, crashes, greatest(due_at, coalesce(queued_at, created_at), freed_at) AS since, coalesce(instant, due_at) AS instant FROM (
		(SELECT due_at, id, crashes, created_at, queued_at, freed_at, instant FROM tock_jobs
		WHERE state = 'waiting' AND kind = s.kind AND tenant = s.tenant AND (due_at, id) >= (s.due_at, s.id)
			AND instant IS NULL AND (expires_at > statement_timestamp()) IS NOT FALSE
		ORDER BY due_at, id LIMIT 1)
		UNION ALL
		(SELECT due_at, id, crashes, created_at, queued_at, freed_at, instant FROM tock_jobs
		WHERE state = 'waiting' AND kind = s.kind AND tenant = s.tenant
			AND instant IS NOT NULL AND (expires_at > statement_timestamp()) IS NOT FALSE
		ORDER BY instant, id LIMIT 1)) firsts) job`

// A head is the job that is next for a tenant of an ordered kind.
type head struct {
	kind, tenant string
	from         plan.Position // no job of the tenant is before it

	plan.Job // its ID is zero if there is none
	instant  time.Time
	since    time.Time
}

// findHeads returns the statement that fills in heads.
func findHeads(heads []*head) statement {
	var (
		n int
		h head
	)
	return query(readHeads, args{
		"kinds":   column(heads, func(h *head) string { return h.kind }),
		"tenants": column(heads, func(h *head) string { return h.tenant }),
		"dues":    column(heads, func(h *head) time.Time { return h.from.Due }),
		"ids":     column(heads, func(h *head) int64 { return h.from.ID }),
	}).into(&n, instant(&h.Due), &h.ID, &h.Crashes, instant(&h.since), instant(&h.instant)).each(func() {
		first := heads[n-1]
		if first.ID == 0 || (plan.Position{Due: h.instant, ID: h.ID}).Compare(plan.Position{Due: first.instant, ID: first.ID}) < 0 {
			first.Job, first.instant, first.since = h.Job, h.instant, h.since
		}
	})
}

// keepHeads leaves each source of the ordered kinds with the one job that is next.
func (c *claimer) keepHeads(ctx context.Context, tx *transaction, kinds []*kindState) error {
	var sources []*source
	for _, k := range kinds {
		if k.Rules.Ordered {
			sources = slices.Concat(sources, k.tenants)
		}
	}
	if sources == nil {
		return nil
	}
	heads := column(sources, func(s *source) *head { return &head{kind: s.kind.Name, tenant: s.Tenant, from: s.From} })
	if err := tx.send(ctx, findHeads(heads)); err != nil {
		return err
	}
	for i, s := range sources {
		h := heads[i]
		s.Jobs, s.More, s.From, s.nextDue = nil, false, h.Position, latest(s.nextDue, h.Due)
		if h.ID != 0 && h.Crashes < c.want.BarredAt {
			s.Jobs = []plan.Job{h.Job}
		}
	}
	return nil
}
