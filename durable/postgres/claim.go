package postgres

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// A claimer implements [store.Claimer]. A claim has these steps, and leaves out each
// that it has no need for:
//
//  1. Survey the kinds that may have changed, without locks: their rules, their first
//     jobs that have no tenant, and whether tenants are waiting (survey.go).
//  2. Lock the kinds that have limits, and count their running jobs (limits.go).
//  3. Peek at the tenants whose turn is next (turns.go).
//  4. Plan, and read further where the plan asks for that (source.go).
//  5. Take the jobs, skipping locked rows (take.go).
//  6. Store what was spent, whose turn it is, and which tenants can sleep (tickets.go).
//
// What the claimer knows may be out of date, because other workers take jobs too. That
// can make a claim smaller or bend its order, but the take checks all that must hold.
//
// Under a backlog of plain jobs most claims are the take alone, in one round trip.
type claimer struct {
	*backend
	want   store.Want // of the current claim, with Limit cut to maxLimit
	kinds  []*kindState
	byName map[string]*kindState
	now    time.Time // the database's, at the latest statement

	backlogged bool // the last claim got all of a large number of jobs
	alone      bool // the last take got just the jobs that were picked
	maxLimit   int  // bounds a claim after one that locked jobs only to leave them; 0 if none did
	surveys
}

const (
	largeClaim = 32 // from this size on, claims in quick succession skip the survey
	maxReads   = 3  // after which a smaller claim will do
)

// A kindState is what a claimer knows of one kind.
type kindState struct {
	plan.Kind
	tenantLimits bool // a tenant has a limit of its own
	running      runningJobs
	lane         lane      // the jobs that have no tenant
	wakeAt       time.Time // from when it has a ticket that is awake; zero if it has none at all

	changes  *atomic.Uint64
	seen     uint64 // changes, as of the last survey
	surveyed bool

	// These last for one claim.
	busy bool // its row, or each job that was picked, turned out to be locked
	kindRound
}

// A kindRound is what is known of a kind only within one transaction.
type kindRound struct {
	locked  bool
	peeked  int       // how many tenants were asked for
	tenants []*source // those that were found

	hasLateTicket bool // a ticket is still asleep after its time
}

func (b *backend) NewClaimer() store.Claimer { return &claimer{backend: b} }

func (c *claimer) Claim(ctx context.Context, want store.Want) (store.Claim, error) {
	c.prepare(want)
	claim, err := c.claim(ctx)
	if err != nil {
		*c = claimer{backend: c.backend} // what was read within the transaction may not hold
		return store.Claim{}, err
	}
	return claim, nil
}

func (c *claimer) claim(ctx context.Context) (claim store.Claim, err error) {
	claim.More = c.backlogged // as the survey then leaves kinds out
	nextSurvey, err := c.survey(ctx)
	if err != nil {
		return claim, err
	}
	// If all the jobs of the first round were locked, the other kinds get a second.
	for range 2 {
		var inVain bool
		err = c.workers.transact(ctx, func(tx *transaction) (err error) {
			inVain, err = c.round(ctx, tx, &claim)
			return err
		})
		if err != nil || !inVain {
			break
		}
	}
	c.backlogged = len(claim.Jobs) == c.want.Limit && c.want.Limit >= largeClaim
	claim.Now, claim.Next = c.now, earliest(claim.Next, c.nextLook(nextSurvey))
	return claim, err
}

// prepare makes the claimer's state fit want.
func (c *claimer) prepare(want store.Want) {
	if c.byName == nil || !slices.Equal(want.Kinds, c.want.Kinds) {
		known := c.byName
		c.kinds, c.byName = nil, make(map[string]*kindState, len(want.Kinds))
		for _, name := range want.Kinds {
			k := known[name]
			if k == nil {
				k = &kindState{Kind: plan.Kind{Name: name}, changes: c.changes.counter(name)}
				k.lane.kind = k
			}
			c.kinds, c.byName[name] = append(c.kinds, k), k
		}
	}
	for _, k := range c.kinds {
		k.surveyed, k.busy = k.surveyed && want.BarredAt == c.want.BarredAt, false
	}
	if c.want = want; c.maxLimit > 0 {
		c.want.Limit = min(want.Limit, c.maxLimit)
	}
	c.backlogged = c.backlogged && c.want.Limit >= largeClaim
	c.workers.expectLease(want.Lease)
}

// round plans and takes jobs. It reports whether it picked some and got none.
func (c *claimer) round(ctx context.Context, tx *transaction, claim *store.Claim) (inVain bool, err error) {
	for _, k := range c.kinds {
		k.kindRound = kindRound{}
	}
	p, err := c.plan(ctx, tx)
	if err != nil {
		return false, err
	}
	claim.Next = p.Next
	claim.Full = claim.Full || p.Full || slices.ContainsFunc(c.kinds, (*kindState).hasTenantAtLimit)
	if len(p.Picks) == 0 {
		claim.More = claim.More || p.More
		tx.prepend(c.tidyTickets(nil)...) // to go with the commit
		return false, nil
	}

	t := c.newTake(p)
	if !slices.ContainsFunc(c.kinds, func(k *kindState) bool { return k.locked || k.peeked > 0 }) {
		err = tx.commit(ctx, t.start(claim, unbounded)...)
	} else if err = tx.send(ctx, t.start(claim, heldBytes)...); err == nil {
		err = tx.commit(ctx, slices.Concat(c.spend(t), c.passTurns(t), c.tidyTickets(t))...)
	}
	if err == nil {
		err = t.fetchRest(ctx, tx, claim)
	}
	if err != nil {
		return false, err
	}
	c.moveOn(t, claim.Lease)

	// The plan counted on every pick. If some were locked or gone, the next claim looks
	// again: at once, unless it would find just what this one did.
	if inVain = len(claim.Jobs) == 0; inVain {
		claim.More = claim.More || t.hasTenants()
		for _, s := range t.sources {
			s.kind.busy, s.kind.surveyed = true, false
		}
	} else {
		claim.More = claim.More || p.More || len(claim.Jobs) < len(p.Picks)
	}
	return inVain, nil
}

// plan finds out what the planner needs to know, and returns its plan. Each step reads
// the clock, after which more kinds may be ready for an earlier step.
func (c *claimer) plan(ctx context.Context, tx *transaction) (p plan.Plan, err error) {
	for reads := 0; err == nil; {
		if kinds := where(c.kinds, func(k *kindState) bool { return k.needsLock() && k.mayStart(c.now) }); kinds != nil {
			err = c.lock(ctx, tx, kinds)
			continue
		}
		if kinds := where(c.kinds, func(k *kindState) bool { return k.needsPeek(c.now) && k.mayStart(c.now) }); kinds != nil {
			err = c.peek(ctx, tx, kinds)
			continue
		}
		p = plan.Claim(c.input())
		if reads++; len(p.Reads) == 0 || reads > maxReads && (len(p.Picks) > 0 || c.hasIdleTenants()) {
			break
		}
		err = c.readFurther(ctx, tx, p.Reads)
	}
	return p, err
}

// input returns what the claimer knows, as the planner takes it.
func (c *claimer) input() plan.Input {
	in := plan.Input{Want: c.want, Now: c.now, Kinds: make([]*plan.Kind, 0, len(c.kinds)), PickUnseen: true}
	for _, k := range c.kinds {
		if k.busy {
			continue
		}
		if k.peeked == 0 {
			k.Sources, k.MoreSources, k.Later = append(k.Sources[:0], &k.lane.Source), false, k.wakeAt
		} else {
			in.PickUnseen = false
		}
		k.Running = k.running.total
		for _, s := range k.Sources {
			s.Running = k.running.ofTenant[s.Tenant].jobs
		}
		in.Kinds = append(in.Kinds, &k.Kind)
	}
	return in
}

// mayStart reports whether the kind may be able to start a job now, as far as is known.
func (k *kindState) mayStart(now time.Time) bool {
	laneMay := k.lane.hasDue(now) && k.Rules.Tenant(k.lane.Rule).Allow(k.running.ofTenant[""].jobs, now) > 0
	return !k.busy && (laneMay || k.hasAwakeTicket(now)) && k.Rules.Allow(k.running.total, now) > 0
}

// nextLook returns when to claim again for what the plan knew nothing of: locked kinds,
// jobs behind cursors, and what the survey left for nextSurvey. That time is by the
// local clock, and zero if the survey left nothing.
func (c *claimer) nextLook(nextSurvey time.Time) (next time.Time) {
	onServer := func(t time.Time) time.Time { return c.now.Add(max(time.Until(t), 0)) }
	if !nextSurvey.IsZero() {
		next = onServer(nextSurvey).Add(time.Microsecond)
	}
	for _, k := range c.kinds {
		switch {
		case k.busy, k.hasLateTicket:
			return c.now
		case k.lane.hasJobBehind && !k.Rules.Paused:
			next = earliest(next, onServer(latest(c.nextRewind(), k.lane.rewind.notBefore)))
		}
	}
	return next
}
