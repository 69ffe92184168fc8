package postgres

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
)

// endOf returns the position after all jobs that are due at t.
func endOf(t time.Time) plan.Position { return plan.Position{Due: t, ID: math.MaxInt64} }

func earlier(p, q plan.Position) plan.Position {
	if q.Compare(p) < 0 {
		return q
	}
	return p
}

// A source is what a claimer knows of the waiting jobs of one tenant of one kind. Its
// From is where reads and takes begin.
type source struct {
	plan.Source
	kind *kindState
	tickets
}

// hasDueFrom reports whether the source has, or may have, a due job after its first n.
func (s *source) hasDueFrom(n int, now time.Time) bool {
	switch {
	case n < len(s.Jobs):
		return !s.Jobs[n].Due.After(now)
	case len(s.Jobs) > 0:
		return s.More && !s.Jobs[len(s.Jobs)-1].Due.After(now)
	}
	return s.More && !s.From.Due.After(now)
}

func (s *source) hasDue(now time.Time) bool { return s.hasDueFrom(0, now) }

// mayHideDue reports whether due jobs may follow the known ones.
func (s *source) mayHideDue(now time.Time) bool { return s.hasDueFrom(len(s.Jobs), now) }

// sourceOf returns the source that the planner knows by its tenant. index has those that
// were peeked at.
func (k *kindState) sourceOf(s *plan.Source, index map[*plan.Source]*source) *source {
	if s == &k.lane.Source {
		return &k.lane.source
	}
	return index[s]
}

// peekedSources returns the sources of this round's peeks, by what the planner sees of them.
func (c *claimer) peekedSources() map[*plan.Source]*source {
	index := make(map[*plan.Source]*source)
	for _, k := range c.kinds {
		for _, s := range k.tenants {
			index[&s.Source] = s
		}
	}
	return index
}

// A lane is the source of a kind's jobs that have no tenant. Unlike the other sources it
// is kept from claim to claim, and only a survey that rewinds looks before its From.
type lane struct {
	source
	lastShare    int    // its jobs in the last claim that had any
	hasJobBehind bool   // a due job is before From, probably because it was locked
	passedOver   int64  // the first job that a take last passed over
	rewind       budget // for passing over jobs that stay locked
}

// moveOn moves the lane past what a take has started or found locked.
func (l *lane) moveOn(t *sourceTake, now time.Time, took time.Duration) {
	if len(l.Jobs) > 0 && (t.taken == 0 || t.first.Compare(l.Jobs[0].Position) > 0) {
		// Another worker's claim locks a job for a moment, but a user's transaction may keep
		// thousands locked, and each take from the start would have to pass them all.
		if l.Jobs[0].ID == l.passedOver {
			l.rewind.spend(min(took, maxLockedPause/budgetShare), time.Now())
		}
		l.passedOver = l.Jobs[0].ID
	}
	l.From, l.lastShare = endOf(earliest(now, t.until)), t.quota
	if t.taken == t.quota {
		l.From = plan.Position{Due: t.last.Due, ID: t.last.ID + 1}
	}
	passed := 0
	for passed < len(l.Jobs) && l.Jobs[passed].Compare(l.From) < 0 {
		passed++
	}
	l.Jobs, l.hasJobBehind = l.Jobs[passed:], l.hasJobBehind || passed > t.taken
}

// A read asks for the first jobs of a source from some position on.
type read struct {
	source *source
	from   plan.Position
	depth  int
	found  []plan.Job
}

// apply replaces the source's known jobs with those that were found.
func (r *read) apply(now time.Time) {
	s := r.source
	s.Jobs, s.More, s.From = r.found, len(r.found) == r.depth, plan.Position{Due: now}
	if len(r.found) > 0 {
		s.From = earlier(s.From, r.found[0].Position)
	}
}

// readJobs reads the first eligible jobs of sources. Like the other statements that
// look for eligible jobs, it leaves out those that have crashed too often or expired,
// and those whose keys are still in use by a superseded job.
const readJobs = `
SELECT s.n, job.*
FROM unnest(@kinds::text[], @tenants::text[], @dues::timestamptz[], @ids::bigint[], @depths::integer[])
	WITH ORDINALITY s (kind, tenant, due_at, id, depth, n),
LATERAL (
	SELECT due_at, id, crashes, coalesce(octet_length(payload), 0) + coalesce(octet_length(meta), 0)
		+ coalesce(octet_length(error), 0) + coalesce(octet_length(failures), 0) AS size
	FROM tock_jobs job
	WHERE state = 'waiting' AND kind = s.kind AND tenant = s.tenant AND (due_at, id) >= (s.due_at, s.id)
		AND crashes < @barred AND (expires_at > statement_timestamp()) IS NOT FALSE
		AND (key = '' OR NOT EXISTS (
			SELECT FROM tock_jobs WHERE (key, kind, tenant) = (job.key, job.kind, job.tenant)
				AND superseded AND key <> '' AND ended_at IS NULL OFFSET 0))
	ORDER BY due_at, id LIMIT s.depth) job`

// readJobs returns the statement that fills in what reads have found.
func (c *claimer) readJobs(reads []*read) statement {
	var (
		n   int
		job plan.Job
	)
	return query(readJobs, args{
		"kinds":   column(reads, func(r *read) string { return r.source.kind.Name }),
		"tenants": column(reads, func(r *read) string { return r.source.Tenant }),
		"dues":    column(reads, func(r *read) time.Time { return r.from.Due }),
		"ids":     column(reads, func(r *read) int64 { return r.from.ID }),
		"depths":  column(reads, func(r *read) int32 { return int32(r.depth) }),
		"barred":  c.want.BarredAt,
	}).into(&n, instant(&job.Due), &job.ID, &job.Crashes, &job.Size).each(func() { reads[n-1].found = append(reads[n-1].found, job) })
}

// readFurther reads what a plan asks for, and tops up the lanes that are running low.
func (c *claimer) readFurther(ctx context.Context, tx *transaction, asked []plan.Read) error {
	var (
		reads   []*read
		kinds   []*kindState
		index   = c.peekedSources()
		depthOf = c.laneDepth()
		covered = make(map[*source]bool)
	)
	for _, r := range asked {
		k := c.byName[r.Kind.Name]
		if r.Source == nil {
			k.peeked, kinds = max(2*k.peeked, k.peeked+r.N), append(kinds, k)
			continue
		}
		s := k.sourceOf(r.Source, index)
		depth := len(s.Jobs) + r.N
		if s == &k.lane.source {
			// The plan asks for all that each lane could use, and most use a small part.
			depth = min(depth, max(depthOf(&k.lane), 4*len(s.Jobs)))
		}
		reads, covered[s] = append(reads, &read{source: s, from: s.From, depth: depth}), true
	}
	if kinds != nil {
		return c.peek(ctx, tx, kinds)
	}
	for _, k := range c.kinds {
		if l := &k.lane; !covered[&l.source] && l.mayHideDue(c.now) && len(l.Jobs) <= depthOf(l)/2 && k.mayStart(c.now) {
			reads = append(reads, &read{source: &l.source, from: l.From, depth: depthOf(l)})
		}
	}
	if err := tx.send(ctx, c.readJobs(reads), readClock(&c.now)); err != nil {
		return err
	}
	for _, r := range reads {
		r.apply(c.now)
	}
	return nil
}

// laneDepth returns a function that says how many jobs to read of a lane: enough for
// several claims, if it has a backlog that must be merged with others.
func (c *claimer) laneDepth() func(*lane) int {
	countCompeting := sync.OnceValue(func() int { return len(where(c.kinds, func(k *kindState) bool { return k.mayStart(c.now) })) })
	return func(l *lane) int {
		competing := countCompeting()
		even := max(4*c.want.Limit/max(competing, 1), 8)
		if !l.mayHideDue(c.now) || !l.kind.mayStart(c.now) || competing == 1 && !l.kind.hasAwakeTicket(c.now) {
			return shallowRead
		}
		return min(max(even, 2*l.lastShare), c.want.Limit+1)
	}
}
