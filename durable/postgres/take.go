package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// lockFrom locks the first due jobs of the source s, up to its quota.
func lockFrom(condition string) string {
	return `SELECT * FROM (
		SELECT ctid, due_at, id, coalesce(octet_length(payload), 0) AS size, crashes >= $2 AS suspect FROM tock_jobs job
		WHERE ` + condition + ` AND kind = s.kind AND (due_at, id) >= (s.due_at, s.id) AND due_at <= greatest(now(), $3) AND ` + claimable + `
		ORDER BY due_at, id LIMIT s.quota FOR UPDATE SKIP LOCKED) locked`
}

// takeFrom starts the jobs that lock selects for each source. It leaves out the
// kinds that are paused, or limited and not among the locked ones, $13.
//
// Mostly it starts them all. If they are over the bound on bytes, $4, or have more
// than one suspect, it goes through them in the order of the plan and leaves some.
// For that, $12 has the places in the plan of the first source's jobs, then those of
// the second's, and so on.
func takeFrom(lock string) string {
	return `
WITH picked AS MATERIALIZED (
	SELECT job.*, s.start
	FROM unnest($7::text[], $8::text[], $9::timestamptz[], $10::bigint[], $11::integer[], $14::integer[]) s (kind, tenant, due_at, id, quota, start),
		LATERAL (` + lock + `) job
	WHERE NOT EXISTS (
		SELECT FROM tock_kinds WHERE kind = s.kind AND (paused OR (max_running > 0 OR every > 0) AND kind <> ALL ($13::text[])) OFFSET 0)
), lease AS (
	INSERT INTO tock_leases (expires_at, format)
	SELECT now() + $5::bigint * interval '1 microsecond', 2 WHERE EXISTS (SELECT FROM picked)
	RETURNING id
)
UPDATE tock_jobs SET state = 'running', lease = (SELECT id FROM lease), started_at = greatest(now(), $3), worker = $6, aborted = false
WHERE ctid = ANY (coalesce(
	(SELECT array_agg(ctid) FROM picked HAVING sum(size) < $4::bigint AND count(*) FILTER (WHERE suspect) <= 1),
	ARRAY (
		SELECT ctid FROM (
			SELECT ctid, sum(size) OVER plan - size < $4::bigint AND (NOT suspect OR count(*) FILTER (WHERE suspect) OVER plan = 1) AS fits
			FROM (SELECT *, ($12::integer[])[start + row_number() OVER (PARTITION BY start ORDER BY due_at, id)] AS place FROM picked) placed
			WINDOW plan AS (ORDER BY place ROWS UNBOUNDED PRECEDING)) weighed
		WHERE fits)))
RETURNING (SELECT count(*) FROM picked), lease,
	kind, key, payload, due_at, max_attempts, id, attempts, crashes, error, created_at, tenant, meta, failures, repeat`
}

var (
	takePlain = takeFrom(lockFrom(inPlainLane))
	takeAny   = takeFrom(lockFrom(`s.tenant = '' AND `+inPlainLane) + ` UNION ALL ` +
		lockFrom(`s.tenant <> '' AND state = 'waiting_turn' AND tenant = s.tenant`))
)

// leastMaxLimit is the least that a claim is cut to after one that left locked jobs.
const leastMaxLimit = 64

// take starts the jobs of a plan, commits, and moves the lanes on. The locked
// kinds are those of lockLimits.
func (c *claimer) take(ctx context.Context, tx *transaction, plan []turn, locked []*kindState, claim *store.Claim) error {
	locked = slices.DeleteFunc(locked, func(k *kindState) bool { return k.busy })
	// A rate is counted from the time that was read under its lock, which is after
	// the start of the transaction.
	var notBefore, began time.Time
	if len(locked) > 0 {
		notBefore = c.now
	}
	sources, places := groupBySource(plan)
	sql, starts, start := takePlain, make([]int32, len(sources)), 0
	sourceOf := make(map[[2]string]int, len(sources)) // by kind and tenant
	for i, s := range sources {
		sourceOf[[2]string{s.kind.name, s.tenant}] = i
		starts[i], start = int32(start), start+s.quota
		if s.tenant != "" {
			sql = takeAny
		}
	}

	var (
		r           = store.Record{State: store.Running, Worker: c.want.Worker}
		picked, end int
	)
	claim.Jobs = make([]store.Record, 0, len(plan))
	take := query(sql, c.want.BarredAt, c.want.SuspectAt, notBefore, c.want.Bytes, c.want.Lease.Microseconds(), c.want.Worker,
		column(sources, func(s *source) string { return s.kind.name }),
		column(sources, func(s *source) string { return s.tenant }),
		column(sources, func(s *source) time.Time { return s.from.due }),
		column(sources, func(s *source) int64 { return s.from.id }),
		column(sources, func(s *source) int32 { return int32(s.quota) }),
		places, kindNames(locked), starts,
	).into(&picked, &claim.Lease, &r.Kind, &r.Key, &r.Payload, instant(&r.Due), &r.MaxAttempts, &r.ID, &r.Attempts, &r.Crashes, &r.Error,
		instant(&r.Created), &r.Tenant, &r.Meta, &r.Failures, &r.Repeat,
	).each(func() {
		i := sourceOf[[2]string{r.Kind, r.Tenant}]
		s := sources[i]
		if p := (position{r.Due, r.ID}); p.compare(s.last) > 0 {
			s.last = p
		}
		end = max(end, int(places[int(starts[i])+s.taken])+1)
		s.taken++
		r.PayloadSize = len(r.Payload)
		claim.Jobs = append(claim.Jobs, r)
	})

	reads := c.readsAfter(sources)
	statements := slices.Concat([]statement{take, readClock(&began)}, c.readLanes(reads))
	send := tx.commit
	if slices.ContainsFunc(locked, func(k *kindState) bool { return k.limit.Every > 0 }) {
		send = tx.send // what the rate has left is still to be stored
	}
	if err := send(ctx, statements...); err != nil {
		return err
	}
	c.now = slices.MaxFunc([]time.Time{began, notBefore}, time.Time.Compare)
	tx.prepend(c.spend(locked, claim, c.now)...)
	for i := range claim.Jobs {
		claim.Jobs[i].Started = c.now
	}

	left := picked > len(claim.Jobs)
	if left {
		claim.More, c.maxLimit = true, max(2*len(claim.Jobs), leastMaxLimit)
	} else {
		end, c.maxLimit = len(plan), 0
	}
	noteTurns(plan, end, sources)
	c.advanceLanes(sources, reads, left)
	return nil
}

// groupBySource sets the quotas of a plan's sources. It returns them, and the
// places in the plan of the first one's jobs, the second one's, and so on.
func groupBySource(plan []turn) (sources []*source, places []int32) {
	placesOf := make(map[*source][]int32)
	for i, t := range plan {
		if t.quota == 0 {
			sources = append(sources, t.source)
		}
		t.quota++
		placesOf[t.source] = append(placesOf[t.source], int32(i))
	}
	places = make([]int32, 0, len(plan))
	for _, s := range sources {
		places = append(places, placesOf[s]...)
	}
	return sources, places
}

// readsAfter returns the reads to send along with a take: of the lanes whose known
// jobs it uses up, and of those with tenants, whose jobs it takes out of order.
// The other lanes of the same kinds are read too, so that a newcomer gets its turn.
func (c *claimer) readsAfter(sources []*source) (reads []*laneRead) {
	if c.backlogged && len(sources) == 1 && sources[0].tenant == "" && !sources[0].kind.limited() {
		return nil // a lone lane with a backlog gets the next claim too, whatever a read would find
	}
	depth := c.readDepth()
	tenanted := make(map[*kindState]bool)
	for _, s := range sources {
		switch k := s.kind; {
		case s.tenant == "":
			k.plain.lastShare = s.quota
			if k.plain.truncated && s.quota >= len(k.plain.ahead) {
				reads = append(reads, &laneRead{lane: &k.plain, from: k.plain.cursor, depth: depth(&k.plain)})
			}
		case !tenanted[k]:
			tenanted[k], k.tenanted.lastShare = true, k.share
			reads = append(reads, &laneRead{lane: &k.tenanted, from: k.tenanted.cursor, depth: max(depth(&k.tenanted), min(len(k.tenanted.ahead), k.share+1))})
		}
	}
	for _, r := range reads {
		for _, l := range r.lane.kind.lanes() {
			if !l.hasDue(c.now) {
				reads = append(reads, &laneRead{lane: l, from: l.cursor, depth: shallowRead})
			}
		}
	}
	return reads
}

// advanceLanes moves the lanes past what a take has started or found locked. If
// it left jobs that it had locked, the lanes are read again instead.
func (c *claimer) advanceLanes(sources []*source, reads []*laneRead, left bool) {
	for _, s := range sources {
		if k := s.kind; s.tenant != "" && s.taken < s.quota && !left {
			if k.exhausted == nil {
				k.exhausted = make(map[string]bool)
			}
			k.exhausted[s.tenant] = true
		}
	}
	reread := make(map[*lane]bool, len(reads))
	for _, r := range reads {
		r.apply(c.now)
		reread[r.lane] = true
	}
	for _, s := range sources {
		if s.tenant != "" {
			continue
		}
		l, passed := &s.kind.plain, 0
		switch {
		case left && reread[l]:
		case left:
			l.ahead, l.truncated = nil, true
		case s.taken == s.quota:
			passed = l.advance(s.last.next())
		default:
			passed = l.advance(endOf(c.now))
		}
		if !reread[l] {
			passed -= s.taken
		}
		s.kind.hasJobBehindCursor = s.kind.hasJobBehindCursor || passed > 0
	}
}
