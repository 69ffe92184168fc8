package postgres

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	// kindCost is what a survey spends on a kind that has nothing new.
	kindCost = 10 * time.Microsecond
	// backlogSurveys is how often claims under a backlog look at all kinds.
	backlogSurveys = 25 * time.Millisecond
	// shallowRead finds a lane's next job, and the one to wait for after that.
	shallowRead = 2
)

// rewinds are how far before the present a survey may look for jobs that have
// turned up behind a cursor. The first is the start of the index. While that is
// expensive, the others find the usual cases sooner: a slow commit, a repeat's
// instant, a key that was freed.
var rewinds = [...]time.Duration{math.MaxInt64, time.Minute, time.Second}

// surveys spaces the two things that make a survey expensive.
type surveys struct {
	depth   [len(rewinds)]budget // passing over dead index entries
	breadth budget               // looking at every one of many kinds
	lastAll time.Time
}

// nextRewind returns when a survey may next look behind the cursors.
func (s *surveys) nextRewind() time.Time { return s.depth[0].notBefore }

// choose returns the index of the furthest rewind that is affordable, or
// len(rewinds) for none, and whether to look at all kinds.
func (s *surveys) choose(backlogged bool, now time.Time) (rewind int, all bool) {
	for rewind < len(rewinds) && !s.depth[rewind].allows(now) {
		rewind++
	}
	if backlogged && now.Sub(s.lastAll) < backlogSurveys {
		if rewind < len(rewinds) && s.depth[rewind].costly() {
			rewind = len(rewinds)
		}
		return rewind, false
	}
	// A costly rewind covers all kinds. Otherwise those that change often would use the
	// whole budget, and the rest would never be rewound.
	return rewind, s.breadth.allows(now) || rewind < len(rewinds) && s.depth[rewind].costly()
}

// nextBeyond returns when a survey can cover more than one of that scope did, or
// zero if that covered everything.
func (s *surveys) nextBeyond(rewind int, all bool, now time.Time) time.Time {
	var times []time.Time
	if !all {
		times = append(times, s.breadth.notBefore)
	}
	for _, b := range s.depth[:rewind] {
		times = append(times, b.notBefore)
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{now, slices.MinFunc(times, time.Time.Compare)}, time.Time.Compare)
}

// survey refreshes what the claimer knows, as far as its budgets allow. It
// returns when a survey can cover what this one left out, or zero.
func (c *claimer) survey(ctx context.Context, backlogged bool) (next time.Time, err error) {
	rewind, all := c.choose(backlogged, time.Now())
	var (
		kinds []*kindState
		reads []*laneRead
		depth = c.readDepth()
	)
	for _, k := range c.kinds {
		changes := k.changes.Load()
		if !all && k.surveyed && changes == k.seen && (backlogged || !k.hasJobBehindCursor) {
			continue
		}
		kinds, k.seen, k.surveyed = append(kinds, k), changes, true
		if rewind == 0 {
			k.hasJobBehindCursor, k.leases = false, runningLeases{}
		}
		for _, l := range k.lanes() {
			reads = append(reads, &laneRead{lane: l, from: c.rewound(l.cursor, rewind), depth: depth(l)})
		}
	}
	if backlogged && len(kinds) == 0 {
		return time.Now(), nil
	}

	var m meter
	statements := slices.Concat(c.readLanes(reads), c.readRules(kinds))
	statements = append(m.around(c.schema.identifier("tock_jobs"), statements...), readClock(&c.now))
	if err := c.workers.pipeline(ctx, statements...); err != nil {
		return time.Time{}, err
	}
	rows := 0
	for _, r := range reads {
		r.apply(c.now)
		rows += len(r.found)
	}

	now := time.Now()
	if rewind < len(rewinds) {
		c.depth[rewind].spend(m.waste(len(reads), rows), now)
	}
	if all {
		c.breadth.spend(time.Duration(len(kinds))*kindCost, now)
		c.lastAll = now
	}
	return c.nextBeyond(rewind, all || len(kinds) == len(c.kinds), now), nil
}

// rewound returns where a survey with that rewind begins.
func (c *claimer) rewound(cursor position, rewind int) position {
	switch rewind {
	case 0:
		return position{}
	case len(rewinds):
		return cursor
	}
	return earlier(cursor, position{due: c.now.Add(-rewinds[rewind])})
}

// readDepth returns a function that says how many jobs to read of a lane: enough
// for several claims, if it has a backlog that must be merged with others.
func (c *claimer) readDepth() func(*lane) int {
	competing := 0
	for _, k := range c.kinds {
		for _, l := range k.lanes() {
			if l.hasDue(c.now) && !k.paused {
				competing++
			}
		}
	}
	even := max(4*c.want.Limit/max(competing, 1), 4)
	return func(l *lane) int {
		if !l.mayHideDue(c.now) || l.kind.paused || competing == 1 && !l.tenanted {
			return shallowRead
		}
		return min(max(even, 2*l.lastShare), c.want.Limit+1)
	}
}

// readFurther reads enough of a lane for a whole claim, and tops up the other
// lanes that are running low.
func (c *claimer) readFurther(ctx context.Context, unknown *lane) error {
	reads := []*laneRead{{lane: unknown, from: unknown.cursor, depth: c.want.Limit + 1}}
	depth := c.readDepth()
	for _, k := range c.kinds {
		for _, l := range k.lanes() {
			if l != unknown && k.allowance > 0 && l.mayHideDue(c.now) && len(l.ahead) <= depth(l)/2 {
				reads = append(reads, &laneRead{lane: l, from: l.cursor, depth: depth(l)})
			}
		}
	}
	if err := c.workers.pipeline(ctx, append(c.readLanes(reads), readClock(&c.now))...); err != nil {
		return err
	}
	for _, r := range reads {
		r.apply(c.now)
	}
	return nil
}

// A laneRead asks for the first jobs of a lane from some position on.
type laneRead struct {
	lane  *lane
	from  position
	depth int
	found []candidate
}

func (r *laneRead) apply(now time.Time) {
	r.lane.set(r.found, len(r.found) == r.depth, now)
	if r.lane.tenanted {
		r.lane.kind.passOverExhausted(now)
	}
}

// The jobs of each sort of lane, in the terms of its index.
const (
	inPlainLane    = `state = 'waiting'`
	inTenantedLane = `state = 'waiting_turn' AND lease IS NULL`
)

// claimable matches a waiting job that has not crashed $1 times and whose key is free.
const claimable = `crashes < $1 AND (key = '' OR NOT EXISTS (` + supersededOfKey + `))`

func readLanesOf(sort string) string {
	return `SELECT l.n, job.* FROM unnest($2::text[], $3::timestamptz[], $4::bigint[], $5::integer[])
		WITH ORDINALITY l (kind, due_at, id, depth, n),
	LATERAL (
		SELECT due_at, id, tenant FROM tock_jobs job
		WHERE ` + sort + ` AND kind = l.kind AND (due_at, id) >= (l.due_at, l.id) AND ` + claimable + `
		ORDER BY due_at, id LIMIT l.depth) job`
}

var readPlainLanes, readTenantedLanes = readLanesOf(inPlainLane), readLanesOf(inTenantedLane)

// readLanes returns the statements that fill in what reads have found.
func (c *claimer) readLanes(reads []*laneRead) (statements []statement) {
	add := func(sql string, tenanted bool) {
		reads := slices.DeleteFunc(slices.Clone(reads), func(r *laneRead) bool { return r.lane.tenanted != tenanted })
		if len(reads) == 0 {
			return
		}
		var (
			n   int
			job candidate
		)
		statements = append(statements, query(sql, c.want.BarredAt,
			column(reads, func(r *laneRead) string { return r.lane.kind.name }),
			column(reads, func(r *laneRead) time.Time { return r.from.due }),
			column(reads, func(r *laneRead) int64 { return r.from.id }),
			column(reads, func(r *laneRead) int32 { return int32(r.depth) }),
		).into(&n, instant(&job.due), &job.id, &job.tenant).each(func() { reads[n-1].found = append(reads[n-1].found, job) }))
	}
	add(readPlainLanes, false)
	add(readTenantedLanes, true)
	return statements
}
