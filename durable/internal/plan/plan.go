// Package plan decides which jobs a claim starts. It does no I/O and reads no clock.
//
// A store peeks at the first few jobs of the tenants whose turn is next, and passes
// them to [Claim] with their rules. It reads further where the plan asks it to, and
// then takes the jobs that were picked. The policy is this:
//
//  1. A job may start if it is due, and the rules of its kind and its tenant allow it.
//  2. The earliest of those that were seen decide how many jobs each kind gets.
//  3. A kind's share goes to its tenants in turn, one job at a time. What one tenant
//     cannot use goes to the others.
package plan

import (
	"cmp"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A Position is a job's place in the order of claiming. The zero Position is before all.
type Position struct {
	Due time.Time
	ID  int64
}

// Compare orders positions by due time, and then by ID.
func (p Position) Compare(q Position) int {
	return cmp.Or(p.Due.Compare(q.Due), cmp.Compare(p.ID, q.ID))
}

// A Job is an eligible job that a store has seen.
type Job struct {
	Position
	// A store that bounds bytes and suspects as it takes jobs may leave these zero.
	Size, Crashes int
}

// A Source is the waiting jobs of one tenant of one kind.
type Source struct {
	Tenant  string
	Rule    store.Rule // the tenant's own
	Running int        // need be counted only if [store.KindRules.Tenant] bounds it

	// Jobs are its first eligible jobs in order, due or not, without those that the
	// claim bars. In an ordered kind there is at most one, and More is not set beside it.
	Jobs []Job
	// More means that other jobs may follow those.
	More bool
	// From is a position that no job comes before. It matters only if Jobs is empty.
	From Position
}

// A Kind is what a store has seen of one kind of job.
type Kind struct {
	Name    string
	Rules   store.KindRules
	Running int // need be counted only under a Rules.Limit.Running

	// Sources are its first tenants, in the order of their turns. A store may leave out
	// those that cannot start a job now.
	Sources []*Source
	// MoreSources means that tenants which can start a job now may follow those.
	MoreSources bool
	// Later is when the first of the tenants that were left out may start a job, or
	// zero if none will by itself.
	Later time.Time
}

// An Input is all that a plan is made from. [Claim] does not change it.
type Input struct {
	Want  store.Want
	Now   time.Time
	Kinds []*Kind
	// PickUnseen lets a source that has the claim to itself get jobs beyond those that
	// were seen, in place of a Read. It is for a store that takes jobs by quota.
	PickUnseen bool
}

// A Plan is what to do with an [Input].
type Plan struct {
	// Reads are where the store has seen too little for the plan to be fair and full. It
	// should read there and plan again. It may also go ahead with the picks, which break
	// no rule, or leave a smaller claim at that.
	Reads []Read

	// Picks are the jobs to start. Each source's are its first ones, in order. Any
	// first part of the list is itself a fair plan.
	Picks []Pick
	// Takes are the picks by source, in the order of each source's last pick. That is
	// the order in which their tenants go to the back of the line.
	Takes []Take

	// These are as in [store.Claim], once all picks have started. More is set if there are Reads.
	More, Full bool
	Next       time.Time
}

// A Read asks for more of a kind.
type Read struct {
	Kind *Kind
	// Source is where to read jobs. If it is nil, read the kind's next sources.
	Source *Source
	// N is how many to read beyond those that were seen.
	N int
}

// A Pick is one job to start.
type Pick struct {
	Kind   *Kind
	Source *Source
	Job    // zero if it was not seen
}

// A Take is all that a plan starts from one source.
type Take struct {
	Kind   *Kind
	Source *Source
	Quota  int
}

// Claim plans one claim.
func Claim(in Input) Plan {
	c := newClaim(in)
	if !c.pickUnseen() {
		c.shareAmongKinds()
		c.shareAmongTenants()
		c.bound()
	}
	c.groupPicks()
	c.findNext()
	return c.Plan
}

// Ready returns when a source may next start a job, once its first n have started. That
// is now at the earliest. It is zero if no time will do: the tenant is paused, has no
// more jobs, or waits for a running job to end. The kind's own Rule plays no part.
func (k *Kind) Ready(s *Source, n int, now time.Time) time.Time {
	next, ok := s.next(n)
	if !ok {
		return time.Time{}
	}
	return readyUnder(k.Rules.Tenant(s.Rule), s.Running, n, next.Due, now)
}

// next returns the earliest that the source's job after its first n can be, and whether
// there may be one.
func (s *Source) next(n int) (p Position, ok bool) {
	switch {
	case n < len(s.Jobs):
		return s.Jobs[n].Position, true
	case len(s.Jobs) > 0:
		return s.Jobs[len(s.Jobs)-1].Position, s.More
	}
	return s.From, s.More
}

// readyUnder returns when a rule lets a job with that due time start, once n more jobs
// have started. It is zero if no time will do.
func readyUnder(rule store.Rule, running, n int, due, now time.Time) time.Time {
	if rule.Paused || rule.AtLimit(running+n) {
		return time.Time{}
	}
	rule.Full = rule.Spend(n, now)
	if next := rule.NextStart(now); next.After(due) {
		return next
	}
	return due
}
