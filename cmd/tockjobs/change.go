package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tocklib/tock/durable"
)

// mostErrors is how many failures of one command are printed.
const mostErrors = 20

// applyToEach calls change on every item, whatever becomes of the others.
func applyToEach[T any](items []T, change func(T) error) (changed []T, errs errorList) {
	for _, item := range items {
		if err := change(item); err != nil {
			errs = append(errs, err)
		} else {
			changed = append(changed, item)
		}
	}
	if len(errs) > mostErrors {
		errs = append(errs[:mostErrors], fmt.Errorf("and %d more failed", len(errs)-mostErrors))
	}
	return changed, errs
}

// eachJob applies change to every job, and prints those that it changed. If there
// are several, it ends with their count.
func (in *invocation) eachJob(ctx context.Context, lists []idList, result string, change func(*durable.Queue, context.Context, int64) error) error {
	return in.change(ctx, func(q *durable.Queue) error {
		ids := slices.Concat(lists...)
		changed, errs := applyToEach(ids, func(id int64) error { return change(q, ctx, id) })
		values, rows := []changeJSON{}, table{}
		for _, id := range changed {
			values, rows = append(values, changeJSON{ID: id, Result: result}), append(rows, row(id, result))
		}
		if err := in.out.print(values, rows); err != nil {
			return err
		}
		switch {
		case len(ids) == 1:
		case len(errs) == 0:
			in.note("%s %s", result, countJobs(len(changed)))
		default:
			errs = append(errs, fmt.Errorf("%s %d of %s", result, len(changed), countJobs(len(ids))))
		}
		return errs.orNil()
	})
}

func (in *invocation) printCount(result string, n int) error {
	return in.out.print(countJSON{n, result}, table{row(result + " " + countJobs(n))})
}

func countJobs(n int) string {
	if n == 1 {
		return "1 job"
	}
	return fmt.Sprint(n, " jobs")
}

type retryCommand struct{ selection }

func (*retryCommand) Help() string {
	return "With a filter, the state is dead unless --state or --retrying is given, and of each key only the newest job is retried."
}

func (c *retryCommand) Validate() error { return c.check() }

func (c *retryCommand) Run(ctx context.Context, in *invocation) error {
	if len(c.IDs) > 0 {
		return in.eachJob(ctx, c.IDs, "retried", (*durable.Queue).Retry)
	}
	return c.changeAll(ctx, in, durable.ActionRetry, "retried", (*durable.Queue).RetryAll)
}

type deleteCommand struct{ selection }

func (*deleteCommand) Help() string {
	return "A filter without --state selects the waiting jobs as well as the finished ones."
}

func (c *deleteCommand) Validate() error { return c.check() }

func (c *deleteCommand) Run(ctx context.Context, in *invocation) error {
	if len(c.IDs) > 0 {
		return in.eachJob(ctx, c.IDs, "deleted", (*durable.Queue).Delete)
	}
	return c.changeAll(ctx, in, durable.ActionDelete, "deleted", (*durable.Queue).DeleteAll)
}

type cancelCommand struct {
	selection
	NoTenant bool `xor:"tenant" help:"With --key, the job that has no tenant."`
}

func (*cancelCommand) Help() string {
	return "--kind and --key name one job. If several tenants have such a job, choose one."
}

func (c *cancelCommand) Validate() error {
	switch {
	case c.Key != nil && (c.Kind == nil || c.State != nil || c.Batch != nil || c.Retrying || c.Limit != nil):
		return errors.New("--kind and --key must be used together, and with no other filter but a tenant")
	case c.NoTenant && c.Key == nil:
		return errors.New("--no-tenant goes with --kind and --key")
	case valueOf(c.State) != "" && *c.State != durable.Waiting && *c.State != durable.Running:
		return fmt.Errorf("only a waiting job can be canceled; to remove %s jobs, use delete", *c.State)
	}
	return c.check()
}

func (c *cancelCommand) Run(ctx context.Context, in *invocation) error {
	switch {
	case len(c.IDs) > 0:
		return in.eachJob(ctx, c.IDs, "canceled", func(q *durable.Queue, ctx context.Context, id int64) error {
			if canceled, err := q.CancelID(ctx, id); canceled || err != nil {
				return err
			}
			return fmt.Errorf("cancel job %d: it is not waiting", id)
		})
	case c.Key == nil:
		return c.changeAll(ctx, in, durable.ActionCancel, "canceled", (*durable.Queue).CancelAll)
	case c.DryRun:
		return in.use(ctx, func(q *durable.Queue) error { return c.countKey(ctx, in, q) })
	}
	return in.change(ctx, func(q *durable.Queue) error {
		switch canceled, err := q.Cancel(ctx, *c.Kind, *c.Key, tenantFlags{c.Tenant, c.NoTenant}.scope()); {
		case errors.Is(err, durable.ErrAmbiguous):
			return c.ambiguous()
		case err != nil:
			return err
		case !canceled:
			return fmt.Errorf("no job of kind %q with key %q is waiting", *c.Kind, *c.Key)
		}
		return in.out.print([]changeJSON{{Kind: *c.Kind, Key: *c.Key, Tenant: c.Tenant, Result: "canceled"}}, table{row(*c.Kind, *c.Key, "canceled")})
	})
}

// countKey is the dry run of canceling one key's job.
func (c *cancelCommand) countKey(ctx context.Context, in *invocation, q *durable.Queue) error {
	filter := c.filter()
	filter.State, filter.Brief, filter.Limit = durable.Waiting, true, math.MaxInt32 // one for each tenant at most
	jobs, err := q.List(ctx, filter)
	if err != nil {
		return err
	}
	jobs = slices.DeleteFunc(jobs, func(job durable.JobInfo) bool { return c.NoTenant && job.Tenant != "" })
	if len(jobs) > 1 {
		return c.ambiguous()
	}
	return in.printCount("would cancel", len(jobs))
}

func (c *cancelCommand) ambiguous() error {
	return fmt.Errorf("several tenants have a waiting job of kind %q with key %q; %s", *c.Kind, *c.Key, chooseTenant)
}

type abortCommand struct {
	IDs []idList `arg:"" name:"id" help:"The jobs' IDs."`
}

func (c *abortCommand) Run(ctx context.Context, in *invocation) error {
	return in.eachJob(ctx, c.IDs, "aborted", func(q *durable.Queue, ctx context.Context, id int64) error {
		if aborted, err := q.Abort(ctx, id); aborted || err != nil {
			return err
		}
		return fmt.Errorf("abort job %d: it has already finished", id)
	})
}

type unrepeatCommand struct {
	Name string `arg:"" help:"The repeat's name."`
}

func (c *unrepeatCommand) Run(ctx context.Context, in *invocation) error {
	return in.change(ctx, func(q *durable.Queue) error {
		repeats, err := q.Repeats(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(repeats, func(r durable.RepeatInfo) bool { return r.Name == c.Name }) {
			return fmt.Errorf("no repeat is named %q", c.Name)
		}
		if err := q.Unrepeat(ctx, c.Name); err != nil {
			return err
		}
		return in.out.print(changeJSON{Name: c.Name, Result: "removed"}, table{row(c.Name, "removed")})
	})
}
