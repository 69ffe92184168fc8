package main

import (
	"context"
	"errors"
	"fmt"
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

func countJobs(n int) string {
	if n == 1 {
		return "1 job"
	}
	return fmt.Sprint(n, " jobs")
}

// The filters are pointers, so that an empty one, as from a variable that is not
// set, can be refused. It would select every job.
type retryCommand struct {
	IDs    []idList       `arg:"" name:"id" optional:"" help:"The jobs' IDs."`
	State  *durable.State `help:"Retry the jobs in this state; with another filter, dead unless given."`
	Kind   *string        `help:"Retry the jobs of this kind."`
	Key    *string        `help:"Retry the jobs with this key."`
	Tenant *string        `help:"Retry the jobs of this tenant."`
	Limit  *int           `placeholder:"N" help:"With a filter, retry at most this many."`
	DryRun bool           `help:"With a filter, print the count and change nothing."`
}

func (c *retryCommand) Validate() error {
	filtered := c.State != nil || c.Kind != nil || c.Key != nil || c.Tenant != nil
	switch {
	case filtered == (len(c.IDs) > 0):
		return errors.New("give either IDs, or a filter such as --state dead")
	case !filtered && (c.DryRun || c.Limit != nil):
		return errors.New("--dry-run and --limit go with a filter, not with IDs")
	case isSetToZero(c.State) || isSetToZero(c.Kind) || isSetToZero(c.Key) || isSetToZero(c.Tenant):
		return errors.New("a filter is empty")
	case valueOf(c.State) == durable.Running:
		return errors.New("a running job cannot be retried; abort it first")
	case c.Limit != nil && *c.Limit <= 0:
		return errors.New("--limit must be positive")
	}
	return nil
}

func (c *retryCommand) Run(ctx context.Context, in *invocation) error {
	if len(c.IDs) > 0 {
		return in.eachJob(ctx, c.IDs, "retried", (*durable.Queue).Retry)
	}
	open, retry, result := in.change, (*durable.Queue).RetryAll, "retried"
	if c.DryRun {
		open, retry, result = in.use, (*durable.Queue).Retryable, "would retry"
	}
	return open(ctx, func(q *durable.Queue) error {
		n, err := retry(q, ctx, durable.Filter{
			State: valueOf(c.State), Kind: valueOf(c.Kind), Key: valueOf(c.Key), Tenant: valueOf(c.Tenant), Limit: valueOf(c.Limit),
		})
		switch {
		case err == nil:
			return in.out.print(countJSON{n, result}, table{row(result + " " + countJobs(n))})
		case n > 0:
			return fmt.Errorf("%s %s, and then: %w", result, countJobs(n), err)
		}
		return err
	})
}

func valueOf[T any](flag *T) (value T) {
	if flag != nil {
		value = *flag
	}
	return value
}

func isSetToZero[T comparable](flag *T) bool {
	var zero T
	return flag != nil && *flag == zero
}

type deleteCommand struct {
	IDs []idList `arg:"" name:"id" help:"The jobs' IDs."`
}

func (c *deleteCommand) Run(ctx context.Context, in *invocation) error {
	return in.eachJob(ctx, c.IDs, "deleted", (*durable.Queue).Delete)
}

type cancelCommand struct {
	IDs  []idList `arg:"" name:"id" optional:"" help:"The jobs' IDs."`
	Kind string   `and:"key" help:"The kind of the job with --key."`
	Key  string   `and:"key" help:"The job's key."`
}

func (c *cancelCommand) Validate() error {
	if (len(c.IDs) > 0) == (c.Kind != "" || c.Key != "") {
		return errors.New("give either IDs, or --kind and --key")
	}
	return nil
}

func (c *cancelCommand) Run(ctx context.Context, in *invocation) error {
	if len(c.IDs) > 0 {
		return in.eachJob(ctx, c.IDs, "canceled", func(q *durable.Queue, ctx context.Context, id int64) error {
			if canceled, err := q.CancelID(ctx, id); canceled || err != nil {
				return err
			}
			return fmt.Errorf("cancel job %d: it is not waiting", id)
		})
	}
	return in.change(ctx, func(q *durable.Queue) error {
		canceled, err := q.Cancel(ctx, c.Kind, c.Key)
		if err != nil {
			return err
		}
		if !canceled {
			return fmt.Errorf("no job of kind %q with key %q is waiting", c.Kind, c.Key)
		}
		return in.out.print([]changeJSON{{Kind: c.Kind, Key: c.Key, Result: "canceled"}}, table{row(c.Kind, c.Key, "canceled")})
	})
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
