package postgres

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A claimer implements [store.Claimer]. A claim has these steps:
//
//  1. Survey: read the first few waiting jobs of the kinds that may have changed,
//     without locks (survey.go).
//  2. Merge what is known of all kinds, in memory, to give each its share of the
//     earliest jobs (lane.go).
//  3. If a kind with a limit got a share, lock its row, count its running jobs,
//     and merge again (limits.go).
//  4. Divide each kind's share among its tenants (tenants.go).
//  5. Take that many jobs of each kind and tenant, skipping locked rows (take.go).
//
// So a claim locks only the jobs that it takes, and reads little more. What the
// claimer knows may be out of date, because other workers take jobs too. That
// can make a claim smaller or bend its order, but only the last step changes
// anything, and it checks again all that must hold.
//
// Under a backlog most claims are that last step alone, in one round trip.
type claimer struct {
	*backend
	want   store.Want // of the current claim, with Limit cut to maxLimit
	kinds  []*kindState
	byName map[string]*kindState
	now    time.Time // the database's, at the latest statement

	backlogged bool // the last claim got all of a large number of jobs
	maxLimit   int  // bounds a claim after one that locked jobs only to leave them; 0 if none did
	surveys
	tenantScan budget
}

// largeClaim is the size from which claims in quick succession skip the survey.
const largeClaim = 32

// A kindState is what a claimer knows of one kind.
type kindState struct {
	name            string
	plain, tenanted lane
	rules
	turns

	changes            *atomic.Uint64
	seen               uint64 // changes, as of the last survey
	surveyed           bool
	hasJobBehindCursor bool // a due job is behind a cursor, probably because it was locked

	// For the merge.
	allowance int // the most jobs that it may get
	share     int
}

func (k *kindState) lanes() [2]*lane { return [2]*lane{&k.plain, &k.tenanted} }

func (b *backend) NewClaimer() store.Claimer { return &claimer{backend: b} }

func (c *claimer) Claim(ctx context.Context, want store.Want) (claim store.Claim, err error) {
	c.prepare(want)
	c.backlogged = c.backlogged && c.want.Limit >= largeClaim
	partialSurvey := c.backlogged
	rewindAt, err := c.survey(ctx, partialSurvey)
	// Each round that finds only locked jobs moves a cursor past them.
	for tried := true; err == nil && tried && len(claim.Jobs) == 0; {
		tried, err = c.round(ctx, &claim)
		if err == nil && tried && len(claim.Jobs) == 0 {
			c.backlogged = false // so that the next round reads the lanes, and sees where they end
			err = c.rereadRules(ctx)
		}
	}
	if err != nil {
		c.kinds, c.byName, c.backlogged = nil, nil, false // what was read within the transaction may not hold
		return store.Claim{}, err
	}
	full := len(claim.Jobs) == c.want.Limit
	claim.More = claim.More || partialSurvey || full
	c.backlogged = full && c.want.Limit >= largeClaim
	c.setNextClaimTime(&claim, rewindAt)
	return claim, nil
}

// prepare makes the claimer's state fit want.
func (c *claimer) prepare(want store.Want) {
	if c.byName == nil || !slices.Equal(want.Kinds, c.want.Kinds) {
		known := c.byName
		c.kinds, c.byName = nil, make(map[string]*kindState, len(want.Kinds))
		for _, name := range want.Kinds {
			k := known[name]
			if k == nil {
				k = &kindState{name: name, changes: c.changes.counter(name)}
				k.plain, k.tenanted = lane{kind: k}, lane{kind: k, tenanted: true}
			}
			c.kinds, c.byName[name] = append(c.kinds, k), k
		}
	}
	for _, k := range c.kinds {
		k.surveyed = k.surveyed && want.BarredAt == c.want.BarredAt
		k.busy, k.exhausted = false, nil
	}
	if c.want = want; c.maxLimit > 0 {
		c.want.Limit = min(want.Limit, c.maxLimit)
	}
}

// round takes the earliest jobs that the claimer knows of, and reports whether
// there were any to try.
func (c *claimer) round(ctx context.Context, claim *store.Claim) (tried bool, err error) {
	for _, k := range c.kinds {
		k.allowance = k.allow(c.now)
	}
	order, err := c.mergeLanes(ctx)
	if err != nil || len(order) == 0 {
		return false, err
	}
	return true, c.workers.transact(ctx, func(tx *transaction) error {
		locked, err := c.lockLimits(ctx, tx)
		if err != nil {
			return err
		}
		if locked != nil {
			order, _ = merge(c.kinds, c.want.Limit, c.now)
		}
		plan, err := c.divide(ctx, tx, order)
		if err != nil || len(plan) == 0 {
			return err
		}
		return c.take(ctx, tx, plan, locked, claim)
	})
}

// mergeLanes merges the lanes, and reads further into those that hold up the merge.
func (c *claimer) mergeLanes(ctx context.Context) ([]*lane, error) {
	const maxReads = 3 // after which a smaller claim will do
	for reads := 0; ; reads++ {
		order, unknown := merge(c.kinds, c.want.Limit, c.now)
		if unknown == nil {
			unknown = c.uncountedTenant()
		}
		if unknown == nil || reads >= maxReads && len(order) > 0 {
			return order, nil
		}
		if err := c.readFurther(ctx, unknown); err != nil {
			return nil, err
		}
	}
}

// setNextClaimTime tells the queue when to claim again. rewindAt is when a survey can
// cover what the last one left out, by the local clock; zero if it left out nothing.
func (c *claimer) setNextClaimTime(claim *store.Claim, rewindAt time.Time) {
	claim.Now = c.now
	consider := func(t time.Time) {
		if claim.Next.IsZero() || t.Before(claim.Next) {
			claim.Next = t
		}
	}
	considerLocal := func(t time.Time) { consider(c.now.Add(max(time.Until(t), 0))) }
	if !rewindAt.IsZero() {
		consider(c.now.Add(max(time.Until(rewindAt), time.Microsecond)))
	}
	for _, k := range c.kinds {
		switch {
		case k.paused:
			continue
		case k.atRunningLimit():
			claim.Full = true
			continue
		case k.busy:
			consider(c.now)
			continue
		case k.hasJobBehindCursor:
			considerLocal(c.nextRewind())
		}
		earliest := k.limit.NextStart(k.fullAt, c.now)
		for _, l := range k.lanes() {
			head, due := l.at(0, c.now)
			switch {
			case due && k.allow(c.now) > 0:
				claim.More = true
			case len(l.ahead) == 0 && !l.truncated:
			case head.due.After(earliest):
				consider(head.due)
			default:
				consider(earliest)
			}
		}
	}
}
