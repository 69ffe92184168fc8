package postgres

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// takeJobs starts the first eligible due jobs of each source, up to its quota. Unless a
// source's rules were checked within this transaction, it leaves out one that has been
// paused, held or limited since. In an ordered kind no other job may stand in for a head
// that is locked.
//
// The plan keeps within the bounds on bytes and suspects, but these may be other jobs than
// it saw. So the take stops at the first job that would break a bound, and leaves the rest.
const takeJobs = `
WITH picked AS MATERIALIZED (
	SELECT ctid, size, sum(size) OVER so_far - size < @bytes::bigint AND count(*) FILTER (WHERE suspect) OVER so_far <= 1 AS fits
	FROM unnest(@kinds::text[], @tenants::text[], @dues::timestamptz[], @ids::bigint[], @untils::timestamptz[], @quotas::integer[],
		@ordered::boolean[], @checked::boolean[]) s (kind, tenant, due_at, id, until, quota, ordered, checked),
	LATERAL (
		SELECT ctid, crashes >= @suspect AS suspect,
			coalesce(octet_length(payload), 0) + coalesce(octet_length(meta), 0)
				+ coalesce(octet_length(error), 0) + coalesce(octet_length(failures), 0) AS size
		FROM tock_jobs job
		WHERE state = 'waiting' AND kind = s.kind AND tenant = s.tenant AND (due_at, id) >= (s.due_at, s.id)
			AND due_at <= least(statement_timestamp(), s.until) AND (NOT s.ordered OR id = s.id)
			AND crashes < @barred AND (expires_at > statement_timestamp()) IS NOT FALSE
			AND (key = '' OR NOT EXISTS (
				SELECT FROM tock_jobs WHERE (key, kind, tenant) = (job.key, job.kind, job.tenant)
					AND superseded AND key <> '' AND ended_at IS NULL OFFSET 0))
		ORDER BY due_at, id LIMIT s.quota FOR UPDATE SKIP LOCKED) job
	WHERE s.checked OR NOT EXISTS (
		SELECT FROM tock_kinds WHERE kind = s.kind AND (paused OR held_until > statement_timestamp()
			OR max_running > 0 OR every > 0 OR each_running > 0 OR each_every > 0 OR ordered OR tenant_limits
			OR EXISTS (
				SELECT FROM tock_tenants WHERE kind = s.kind AND tenant = s.tenant AND (paused OR held_until > statement_timestamp()) OFFSET 0))
		OFFSET 0)
	WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
), lease AS (
	INSERT INTO tock_leases (ends_at)
	SELECT statement_timestamp() + @lease::bigint * interval '1 microsecond' WHERE EXISTS (SELECT FROM picked)
	RETURNING id
), small AS (
	SELECT sum(size) <= @inline::bigint AS yes FROM picked
)
UPDATE tock_jobs SET state = 'running', lease = (SELECT id FROM lease), started_at = statement_timestamp(), worker = @worker, expires_at = NULL
WHERE ctid = ANY (ARRAY (SELECT ctid FROM picked WHERE fits))
RETURNING (SELECT count(*) FROM picked), (SELECT yes FROM small), lease, started_at,
	id, kind, tenant, key, due_at, max_attempts, attempts, crashes, repeat, batch, after_batch, expire_after,
	created_at, instant, queued_at, freed_at,
	CASE WHEN (SELECT yes FROM small) THEN payload END, CASE WHEN (SELECT yes FROM small) THEN meta END,
	CASE WHEN (SELECT yes FROM small) THEN error END, CASE WHEN (SELECT yes FROM small) THEN failures END`

const (
	// heldBytes is the most that a take returns of payloads and the like while its
	// transaction holds a lock that others need. No timeout of the server ends a
	// transaction that waits for a frozen process to read.
	heldBytes = 32 << 10
	unbounded = math.MaxInt64

	// leastMaxLimit is the least that a claim is cut to after one that left locked jobs.
	leastMaxLimit = 64
)

// A take starts the jobs of one plan.
type take struct {
	*claimer
	sources  []*sourceTake
	bySource map[*plan.Source]*sourceTake
	picks    []plan.Pick
	began    time.Time

	locked, started int  // how many jobs
	whole           bool // their payloads and the like came with them
}

// A sourceTake is one source's part in a take.
type sourceTake struct {
	*source
	quota, taken int
	lastPick     plan.Position // zero if it was not seen
	until        time.Time     // no job that is due later is taken
	first, last  plan.Position // of those taken
	full         time.Time     // what is left of its rate; zero if it spent none
}

func (c *claimer) newTake(p plan.Plan) *take {
	t := &take{claimer: c, bySource: make(map[*plan.Source]*sourceTake, len(p.Takes)), picks: p.Picks, began: time.Now()}
	index := c.peekedSources()
	for _, planned := range p.Takes {
		s := &sourceTake{source: c.byName[planned.Kind.Name].sourceOf(planned.Source, index), quota: planned.Quota, until: store.Latest}
		if s.quota <= len(s.Jobs) {
			s.lastPick = s.Jobs[s.quota-1].Position
			// A scan of an index looks at a whole page of entries unless it meets its bound.
			// But with this bound no later jobs can stand in for those that others have taken.
			if s.kind.Rules.Ordered || c.backlogged && c.alone {
				s.until = s.lastPick.Due
			}
		}
		t.sources, t.bySource[planned.Source] = append(t.sources, s), s
	}
	return t
}

// start returns the statements that start the jobs and add them to claim. They come
// whole if their payloads and the like have up to inline bytes.
func (t *take) start(claim *store.Claim, inline int64) []statement {
	type name struct{ kind, tenant string }
	byName := make(map[name]*sourceTake, len(t.sources))
	for _, s := range t.sources {
		byName[name{s.kind.Name, s.Tenant}] = s
	}
	r := store.Record{State: store.Running, Worker: t.want.Worker}
	claim.Jobs = make([]store.Record, 0, len(t.picks))

	take := query(takeJobs, args{
		"kinds":   column(t.sources, func(s *sourceTake) string { return s.kind.Name }),
		"tenants": column(t.sources, func(s *sourceTake) string { return s.Tenant }),
		"dues":    column(t.sources, func(s *sourceTake) time.Time { return s.From.Due }),
		"ids":     column(t.sources, func(s *sourceTake) int64 { return s.From.ID }),
		"ordered": column(t.sources, func(s *sourceTake) bool { return s.kind.Rules.Ordered }),
		"untils":  column(t.sources, func(s *sourceTake) time.Time { return s.until }),
		"quotas":  column(t.sources, func(s *sourceTake) int32 { return int32(s.quota) }),
		"checked": column(t.sources, func(s *sourceTake) bool { return s.kind.locked || s.kind.peeked > 0 && !s.kind.limited() }),
		"inline":  inline,
		"suspect": t.want.SuspectAt, "barred": t.want.BarredAt, "bytes": t.want.Bytes,
		"lease": t.want.Lease.Microseconds(), "worker": t.want.Worker,
	}).into(&t.locked, &t.whole, &claim.Lease, instant(&r.Started),
		&r.ID, &r.Kind, &r.Tenant, &r.Key, instant(&r.Due), &r.MaxAttempts, &r.Attempts, &r.Crashes, &r.Repeat, &r.Batch, &r.After, micros(&r.ExpireAfter),
		instant(&r.Created), instant(&r.Instant), instant(&r.Queued), instant(&r.Freed),
		&r.Payload, &r.Meta, &r.Error, &r.Failures,
	).each(func() {
		byName[name{r.Kind, r.Tenant}].add(plan.Position{Due: r.Due, ID: r.ID})
		t.now, t.started, r.PayloadSize = r.Started, t.started+1, len(r.Payload)
		claim.Jobs = append(claim.Jobs, withDefaults(r))
	})
	return []statement{t.announceClaim(t.want.Lease), take}
}

func (s *sourceTake) add(p plan.Position) {
	if s.taken == 0 || p.Compare(s.first) < 0 {
		s.first = p
	}
	if s.taken == 0 || p.Compare(s.last) > 0 {
		s.last = p
	}
	s.taken++
}

// left reports whether the take left jobs that it had locked, to keep within its bounds.
func (t *take) left() bool { return t.locked > t.started }

func (t *take) hasTenants() bool {
	return slices.ContainsFunc(t.sources, func(s *sourceTake) bool { return s.Tenant != "" })
}

// resultOf returns how many jobs of a source were started, and whether others that were
// picked turned out to be locked or gone. t may be nil.
func (t *take) resultOf(source *source) (taken int, missed bool) {
	if t == nil || t.bySource[&source.Source] == nil {
		return 0, false
	}
	s := t.bySource[&source.Source]
	return s.taken, s.taken < s.quota && !t.left() && (s.until.Equal(store.Latest) || s.kind.Rules.Ordered)
}

// lastServed returns the source of each kind that had the last turn. One whose job was
// left for the next claim has not had its turn.
func (t *take) lastServed() map[*kindState]*sourceTake {
	last, turns := make(map[*kindState]*sourceTake), make(map[*sourceTake]int)
	for _, pick := range t.picks {
		s := t.bySource[pick.Source]
		if turns[s]++; turns[s] <= s.taken || !t.left() {
			last[s.kind] = s
		}
	}
	return last
}

// fetchRest reads the payloads and the like that the take held back, once it has committed.
func (t *take) fetchRest(ctx context.Context, tx *transaction, claim *store.Claim) error {
	const fetch = `
	SELECT n, payload, meta, error, failures FROM unnest(@ids::bigint[]) WITH ORDINALITY taken (id, n),
		LATERAL (SELECT payload, meta, error, failures FROM tock_jobs WHERE id = taken.id AND lease = @lease OFFSET 0) job`
	if t.whole || t.started == 0 {
		return nil
	}
	var (
		n     int
		rest  store.Record
		whole []store.Record // without any that was taken for an orphan meanwhile
	)
	ids := column(claim.Jobs, func(r store.Record) int64 { return r.ID })
	err := tx.commit(ctx, query(fetch, args{"ids": ids, "lease": claim.Lease}).into(&n, &rest.Payload, &rest.Meta, &rest.Error, &rest.Failures).each(func() {
		r := claim.Jobs[n-1]
		r.Payload, r.PayloadSize, r.Meta, r.Error, r.Failures = rest.Payload, len(rest.Payload), rest.Meta, rest.Error, rest.Failures
		whole = append(whole, r)
	}))
	claim.Jobs = whole
	return err
}

// moveOn brings what the claimer knows up to date with a take that has committed.
func (c *claimer) moveOn(t *take, lease int64) {
	if c.maxLimit = 0; t.left() {
		c.maxLimit = max(2*t.started, leastMaxLimit)
	}
	took := time.Since(t.began)
	c.alone = true
	for _, s := range t.sources {
		k := s.kind
		c.alone = c.alone && s.taken == s.quota && s.last.ID == s.lastPick.ID
		if k.locked && s.taken > 0 {
			k.running.add(lease, s.Tenant, s.taken, s.Rule.Limit)
		}
		if s.Tenant == "" && !s.full.IsZero() {
			k.lane.Rule.Full = s.full
		}
		switch {
		case s.source != &k.lane.source:
		case t.left():
			k.lane.Jobs, k.lane.More = nil, true
		default:
			k.lane.moveOn(s, c.now, took)
		}
	}
}
