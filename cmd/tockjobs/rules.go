package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// tenantFlags narrow a command to one tenant.
type tenantFlags struct {
	Tenant   *string `xor:"tenant" placeholder:"NAME" help:"Only this tenant."`
	NoTenant bool    `xor:"tenant" help:"Only the jobs without a tenant."`
}

// check refuses an empty name, as from a variable that is not set.
func (f tenantFlags) check() error {
	if isSetToZero(f.Tenant) {
		return errors.New("--tenant is empty; for the jobs without a tenant, give --no-tenant")
	}
	return nil
}

func (f tenantFlags) scope() durable.Scope {
	if f.Tenant == nil && !f.NoTenant {
		return durable.Scope{}
	}
	return durable.OfTenant(valueOf(f.Tenant))
}

// A ruleChange is a change to the rules of some kinds.
type ruleChange struct {
	kinds  []string
	scope  durable.Scope
	apply  func(q *durable.Queue, ctx context.Context, kind string, scope ...durable.Scope) error
	result changeJSON // without the kind and the scope
	text   string     // the result for people, if that says more
}

// changeRules applies a change to every kind, whatever becomes of the others, and prints
// those that it changed. In JSON that is a list if list is set.
func (in *invocation) changeRules(ctx context.Context, q *durable.Queue, c ruleChange, list bool) error {
	changed, errs := applyToEach(c.kinds, func(kind string) error { return c.apply(q, ctx, kind, c.scope) })
	if c.text == "" {
		c.text = c.result.Result
	}
	switch tenant, ok := c.scope.Tenant(); {
	case ok && tenant == "":
		c.result.Tenant, c.text = &tenant, c.text+" for the jobs without a tenant"
	case ok:
		c.result.Tenant, c.text = &tenant, c.text+" for tenant "+cell(tenant)
	case c.scope == durable.EachTenant():
		c.result.EachTenant, c.text = true, c.text+" for each tenant"
	}
	values, rows := []changeJSON{}, table{}
	for _, c.result.Kind = range changed {
		values, rows = append(values, c.result), append(rows, []string{cell(c.result.Kind), c.text})
	}
	var err error
	if list {
		err = in.out.print(values, rows)
	} else if len(values) > 0 {
		err = in.out.print(values[0], rows)
	}
	if err != nil {
		return err
	}
	for _, kind := range changed {
		in.warnIfUnused(ctx, q, kind, valueOf(c.result.Tenant))
	}
	return errs.orNil()
}

// changeKind opens the queue for a change to one kind.
func (in *invocation) changeKind(ctx context.Context, c ruleChange) error {
	return in.change(ctx, func(q *durable.Queue) error { return in.changeRules(ctx, q, c, false) })
}

// warnIfUnused points out what may be a mistyped kind or tenant. It is no error, as either
// can get a rule ahead of its first job.
func (in *invocation) warnIfUnused(ctx context.Context, q *durable.Queue, kind, tenant string) {
	jobs, err := q.List(ctx, durable.Filter{Kind: kind, Tenant: tenant, Descending: true, Brief: true, Limit: 1})
	switch {
	case err != nil || len(jobs) > 0:
	case tenant == "":
		in.note("warning: no job is of kind %q; see tockjobs kinds", kind)
	default:
		in.note("warning: tenant %q has no job of kind %q; see tockjobs tenants", tenant, kind)
	}
}

type pauseCommand struct {
	Kinds []string `arg:"" name:"kind" help:"The kinds."`
	tenantFlags
}

func (c *pauseCommand) Validate() error { return c.check() }

func (c *pauseCommand) Run(ctx context.Context, in *invocation) error {
	pause := ruleChange{kinds: c.Kinds, scope: c.scope(), apply: (*durable.Queue).Pause, result: changeJSON{Result: "paused"}}
	return in.change(ctx, func(q *durable.Queue) error { return in.changeRules(ctx, q, pause, true) })
}

type resumeCommand struct {
	Kinds []string `arg:"" name:"kind" help:"The kinds."`
	tenantFlags
}

func (c *resumeCommand) Validate() error { return c.check() }

func (c *resumeCommand) Run(ctx context.Context, in *invocation) error {
	resume := ruleChange{kinds: c.Kinds, scope: c.scope(), apply: (*durable.Queue).Resume, result: changeJSON{Result: "resumed"}}
	return in.change(ctx, func(q *durable.Queue) error {
		defer c.warnIfStillStopped(ctx, in, q)
		return in.changeRules(ctx, q, resume, true)
	})
}

// warnIfStillStopped points out the pauses and holds of another scope, which resume leaves.
func (c *resumeCommand) warnIfStillStopped(ctx context.Context, in *invocation, q *durable.Queue) {
	kinds, _ := q.Kinds(ctx) // the command has succeeded without it
	_, ofTenant := c.scope().Tenant()
	for _, k := range kinds {
		switch {
		case !slices.Contains(c.Kinds, k.Kind):
		case k.Paused || !k.HeldUntil.IsZero():
			in.note("warning: the kind %q as a whole is still paused or held", k.Kind)
		case !ofTenant && k.PausedTenants+k.HeldTenants > 0:
			in.note("warning: some tenants of %q are still paused or held; see tockjobs tenants", k.Kind)
		}
	}
}

type holdCommand struct {
	Kind string        `arg:"" help:"The kind."`
	For  time.Duration `arg:"" name:"duration" help:"For how long, such as 90s, 2h or 1d. A longer hold that is in place stays."`
	tenantFlags
}

func (c *holdCommand) Validate() error {
	if c.For <= 0 {
		return errors.New("the duration must be positive; to end a hold, use resume")
	}
	return c.check()
}

func (c *holdCommand) Run(ctx context.Context, in *invocation) error {
	return in.changeKind(ctx, ruleChange{
		kinds: []string{c.Kind}, scope: c.scope(), result: changeJSON{Result: "held"}, text: "held for " + c.For.String(),
		apply: func(q *durable.Queue, ctx context.Context, kind string, scope ...durable.Scope) error {
			return q.Hold(ctx, kind, c.For, scope...)
		},
	})
}

type orderCommand struct {
	Kind  string `arg:"" help:"The kind."`
	Clear bool   `help:"Let each tenant's jobs run side by side again."`
}

func (c *orderCommand) Run(ctx context.Context, in *invocation) error {
	result := "ordered"
	if c.Clear {
		result = "unordered"
	}
	return in.changeKind(ctx, ruleChange{
		kinds: []string{c.Kind}, result: changeJSON{Result: result},
		apply: func(q *durable.Queue, ctx context.Context, kind string, _ ...durable.Scope) error {
			return q.SetOrdered(ctx, kind, !c.Clear)
		},
	})
}

type limitCommand struct {
	Kind    string        `arg:"" help:"The kind."`
	Running int           `xor:"clear-running" placeholder:"N" help:"Run at most this many at once, across all workers."`
	Every   time.Duration `xor:"pace" placeholder:"DURATION" help:"Start at most one this often, across all workers."`
	Rate    rate          `xor:"pace" placeholder:"N/TIME" help:"The same as a rate, such as 100/min."`
	Burst   int           `placeholder:"N" help:"Save up as many as this of the starts that are not used."`
	Clear   bool          `xor:"clear-running,pace" help:"Remove the limit."`
	tenantFlags
	EachTenant bool `xor:"tenant" help:"Each tenant apart, but for those with a limit of their own."`
}

func (c *limitCommand) limit() sched.Limit {
	return sched.Limit{Running: c.Running, Every: c.Every + time.Duration(c.Rate), Burst: c.Burst}
}

func (c *limitCommand) Validate() error {
	switch l := c.limit(); {
	case l.Running < 0 || l.Every < 0 || l.Burst < 0:
		return errors.New("a limit cannot be negative")
	case l.Burst > 0 && l.Every == 0:
		return errors.New("--burst needs --every or --rate")
	case l == sched.Limit{} && !c.Clear:
		return errors.New("give --running, --every or --rate above zero, or --clear; to start no jobs at all, use pause")
	case valueOf(c.Tenant) == "*":
		return errors.New("--tenant takes one tenant's name; for all of them, give --each-tenant")
	}
	return c.check()
}

func (c *limitCommand) Run(ctx context.Context, in *invocation) error {
	change := ruleChange{
		kinds: []string{c.Kind}, scope: c.scope(),
		result: changeJSON{Result: "limited", Limit: toLimitJSON(c.limit())}, text: "limited to " + c.limit().String(),
		apply: func(q *durable.Queue, ctx context.Context, kind string, scope ...durable.Scope) error {
			return q.SetLimit(ctx, kind, c.limit(), scope...)
		},
	}
	if c.EachTenant {
		change.scope = durable.EachTenant()
	}
	if c.Clear {
		change.result.Result, change.text = "unlimited", "limit removed"
	}
	return in.changeKind(ctx, change)
}
