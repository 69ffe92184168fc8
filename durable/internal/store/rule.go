package store

import (
	"cmp"
	"math"
	"time"

	"github.com/tocklib/tock/internal/rate"
)

// A Limit bounds some jobs, over all workers. A zero field sets no bound.
type Limit struct {
	Running int           // jobs at once
	Every   time.Duration // one start is earned this often; in whole microseconds
	Burst   int           // starts that can be saved up; zero means 1
}

func (l Limit) rate() rate.Rate { return rate.Rate{Every: l.Every, Burst: l.Burst} }

// A Rule is what may keep the jobs of a kind, or of one of its tenants, from starting.
// The zero Rule allows everything, and stands for a row that is not stored.
type Rule struct {
	Limit Limit
	// Full is when the rate will have saved up its whole burst. It is zero if nothing has
	// been spent. A backend may forget one that has passed.
	Full   time.Time
	Paused bool
	// Held is when the latest hold ends, or when the latest pause or hold was lifted.
	Held time.Time
}

// KindRules are the rules of a kind as a whole.
type KindRules struct {
	Rule
	Each    Limit // of each tenant that has no limit of its own
	Ordered bool
}

// Tenant returns the rule that a tenant goes by, given its own. The kind's Rule holds
// as well.
func (k KindRules) Tenant(own Rule) Rule {
	own.Limit = cmp.Or(own.Limit, k.Each)
	if k.Ordered {
		own.Limit.Running = 1
	}
	return own
}

// InForce reports whether the rule has a limit, a pause or a hold that has not ended.
func (r Rule) InForce(now time.Time) bool { return r.Limit != Limit{} || r.Stopped(now) }

// Stopped reports whether the rule is paused or held.
func (r Rule) Stopped(now time.Time) bool { return r.Paused || r.Held.After(now) }

// AtLimit reports whether that many running jobs are all that the rule allows.
func (r Rule) AtLimit(running int) bool { return r.Limit.Running > 0 && running >= r.Limit.Running }

// Allow returns how many jobs may start now, beside those that are running.
func (r Rule) Allow(running int, now time.Time) int {
	if r.Stopped(now) {
		return 0
	}
	n := math.MaxInt32
	if r.Limit.Every > 0 {
		n = r.Limit.rate().Saved(r.bucket(now), now.UnixNano())
	}
	if r.Limit.Running > 0 {
		n = min(n, max(r.Limit.Running-running, 0))
	}
	return n
}

// NextStart returns when the hold and the rate allow a start, which is now at the
// earliest. A pause and Limit.Running play no part.
func (r Rule) NextStart(now time.Time) time.Time {
	next := now
	if wait := r.Limit.rate().ReadyAt(r.bucket(now), 1, now.UnixNano()) - now.UnixNano(); wait > 0 {
		next = now.Add(time.Duration(wait))
	}
	if r.Held.After(next) {
		return r.Held
	}
	return next
}

// Spend returns the rule's Full after n jobs have started.
func (r Rule) Spend(n int, now time.Time) time.Time {
	rt := r.Limit.rate()
	return fullTime(rt, rt.Spend(r.bucket(now), n, now.UnixNano()))
}

// fullUnder returns the rule's Full for use under another limit from now on.
func (r Rule) fullUnder(to Limit, now time.Time) time.Time {
	if r.Limit.rate() == to.rate() {
		return r.Full
	}
	return fullTime(to.rate(), r.Limit.rate().Change(r.bucket(now), to.rate(), now.UnixNano()))
}

// bucket returns what the rate has spent. It ignores a time that is too far off to
// have come from a clock that was right.
func (r Rule) bucket(now time.Time) rate.Bucket {
	if r.Limit.Every == 0 || r.Full.IsZero() || r.Full.Sub(now) > r.Limit.Every*time.Duration(max(r.Limit.Burst, 1))+ClockSlack {
		return rate.Bucket{}
	}
	return r.Limit.rate().Restore(max(r.Full.UnixMicro(), 0) * 1000)
}

func fullTime(r rate.Rate, b rate.Bucket) time.Time {
	if at := r.FullAt(b); at != 0 {
		return RoundUp(time.Unix(0, at))
	}
	return time.Time{}
}

// A Change is one call that changes a rule.
type Change struct {
	Op      Op
	Scope   Scope         // EachTenant only for SetLimit, and WholeKind for SetOrdered
	Limit   Limit         // for SetLimit; it has passed [CheckLimit]
	For     time.Duration // for Hold; positive, and from [RoundDuration]
	Ordered bool          // for SetOrdered
}

// An Op is the sort of a [Change].
type Op int

// The ops.
const (
	SetLimit Op = iota
	Pause
	Resume // ends a hold too
	Hold   // never shortens one
	SetOrdered
)

// Kind returns a kind's rules after the change.
func (c Change) Kind(k KindRules, now time.Time) KindRules {
	switch {
	case c.Op == SetOrdered:
		k.Ordered = c.Ordered
	case c.Scope.Level == EachTenant:
		k.Each = c.Limit
	case c.Scope.Level == WholeKind:
		k.Rule = c.apply(k.Rule, Limit{}, now)
	}
	return k
}

// Tenant returns a tenant's own rule after the change, given the kind's rules before
// it. A backend calls it for the tenant of the scope OneTenant. If the change gives the
// kind another Each, it calls it for every tenant that has a Full.
func (c Change) Tenant(before KindRules, own Rule, now time.Time) Rule {
	switch {
	case c.Scope.Level == OneTenant:
		return c.apply(own, before.Each, now)
	case c.Scope.Level == EachTenant && own.Limit == Limit{}:
		own.Full = before.Tenant(own).fullUnder(c.Limit, now)
	}
	return own
}

// apply returns r after the change. The inherited limit holds where r has none.
func (c Change) apply(r Rule, inherited Limit, now time.Time) Rule {
	switch {
	case c.Op == SetLimit:
		r.Full = Rule{Limit: cmp.Or(r.Limit, inherited), Full: r.Full}.fullUnder(cmp.Or(c.Limit, inherited), now)
		r.Limit = c.Limit
	case c.Op == Pause:
		r.Paused = true
	case c.Op == Resume && r.Stopped(now):
		r.Paused, r.Held = false, now
	case c.Op == Hold && now.Add(c.For).After(r.Held):
		r.Held = now.Add(c.For)
	}
	return r
}
