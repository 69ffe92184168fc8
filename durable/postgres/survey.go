package postgres

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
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
func (c *claimer) survey(ctx context.Context) (next time.Time, err error) {
	rewind, all := c.choose(c.backlogged, time.Now())
	var (
		kinds   []*kindState
		reads   []*read
		depthOf = c.laneDepth()
	)
	for _, k := range c.kinds {
		changes := k.changes.Load()
		unchanged := changes == k.seen && (c.backlogged || !k.lane.hasJobBehind)
		aboutToLock := c.backlogged && k.limited() && k.mayStart(c.now) // which reads nearly all of this anyway
		if !all && k.surveyed && (unchanged || aboutToLock) {
			continue
		}
		kinds, k.seen, k.surveyed = append(kinds, k), changes, true
		if rewind == 0 {
			k.running = runningJobs{}
		}
		reads = append(reads, &read{source: &k.lane.source, from: k.lane.rewound(rewind, c.now), depth: depthOf(&k.lane)})
	}
	if c.backlogged && len(kinds) == 0 {
		return time.Now(), nil
	}

	var m meter
	statements := m.around(c.namespace.table("tock_jobs"), append(c.countRunning(kinds), c.readJobs(reads))...)
	statements = slices.Concat(statements, c.readRules(kinds), []statement{c.readWakes(kinds), readClock(&c.now)})
	if err := c.workers.pipeline(ctx, statements...); err != nil {
		return time.Time{}, err
	}
	rows := 0
	for _, r := range reads {
		r.apply(c.now)
		rows += len(r.found) + r.source.kind.running.total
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

// rewound returns where a survey with that rewind begins to read the lane.
func (l *lane) rewound(rewind int, now time.Time) plan.Position {
	if !l.rewind.allows(time.Now()) {
		rewind, l.hasJobBehind = max(rewind, len(rewinds)-1), true
	}
	switch rewind {
	case 0:
		l.hasJobBehind = false
		return plan.Position{}
	case len(rewinds):
		return l.From
	}
	return earlier(l.From, plan.Position{Due: now.Add(-rewinds[rewind])})
}
