package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tocklib/tock/durable"
)

// A selection is the jobs that a command changes: those with some IDs, or those that a
// filter selects. The filter's fields are pointers so that an empty one, as from a
// variable that is not set, can be refused. It would select every job.
type selection struct {
	IDs      []idList       `arg:"" name:"id" optional:"" help:"The jobs' IDs."`
	State    *durable.State `help:"The jobs in this state."`
	Kind     *string        `help:"The jobs of this kind."`
	Key      *string        `help:"The jobs with this key."`
	Tenant   *string        `xor:"tenant" help:"The jobs of this tenant."`
	Batch    *string        `help:"The members of this batch."`
	Retrying bool           `help:"The waiting jobs that have failed an attempt."`
	Limit    *int           `placeholder:"N" help:"With a filter, change at most this many."`
	DryRun   bool           `help:"With a filter, print the count and change nothing."`
}

func (s *selection) check() error {
	filtered := s.State != nil || s.Kind != nil || s.Key != nil || s.Tenant != nil || s.Batch != nil || s.Retrying
	switch {
	case filtered == (len(s.IDs) > 0):
		return errors.New("give either IDs, or a filter such as --kind mail")
	case !filtered && (s.DryRun || s.Limit != nil):
		return errors.New("--dry-run and --limit go with a filter, not with IDs")
	case isSetToZero(s.State) || isSetToZero(s.Kind) || isSetToZero(s.Key) || isSetToZero(s.Tenant) || isSetToZero(s.Batch):
		return errors.New("a filter is empty")
	case valueOf(s.State) == durable.Running:
		return errors.New("this command leaves a running job alone; abort it first")
	case s.Limit != nil && *s.Limit <= 0:
		return errors.New("--limit must be positive")
	}
	return s.filter().Validate()
}

func (s *selection) filter() durable.Filter {
	return durable.Filter{
		State: valueOf(s.State), Kind: valueOf(s.Kind), Key: valueOf(s.Key), Tenant: valueOf(s.Tenant), Batch: valueOf(s.Batch),
		Retrying: s.Retrying, Limit: valueOf(s.Limit),
	}
}

// changeAll applies an action to the jobs that the filter selects, by a call of all, and
// prints their count.
func (s *selection) changeAll(ctx context.Context, in *invocation, action durable.Action, result string,
	all func(*durable.Queue, context.Context, durable.Filter) (int, error),
) error {
	open := in.change
	if s.DryRun {
		open, result = in.use, "would "+string(action)
		all = func(q *durable.Queue, ctx context.Context, f durable.Filter) (int, error) {
			return q.Count(ctx, action, f)
		}
	}
	return open(ctx, func(q *durable.Queue) error {
		switch n, err := all(q, ctx, s.filter()); {
		case err == nil:
			if n == 0 {
				warnOfSpaces(in, s.filter())
			}
			return in.printCount(result, n)
		case n > 0:
			return fmt.Errorf("%s %s, and then: %w", result, countJobs(n), err)
		default:
			return err
		}
	})
}

// warnOfSpaces points out why a filter may have selected nothing.
func warnOfSpaces(in *invocation, f durable.Filter) {
	for _, name := range []string{f.Kind, f.Key, f.Tenant, f.Batch} {
		if name != strings.TrimSpace(name) {
			in.note("warning: %q begins or ends with white space, and names are taken byte for byte", name)
		}
	}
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
