package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

type kindsCommand struct{}

func (kindsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		kinds, err := q.Kinds(ctx)
		if err != nil {
			return err
		}
		values := []kindJSON{}
		rows := table{row("KIND", "WAITING", "RUNNING", "DONE", "DEAD", "CANCELED", "RETRYING", "DUE", "LAG", "LONGEST", "PAUSED", "LIMIT")}
		for _, k := range kinds {
			paused := ""
			if k.Paused {
				paused = "yes"
			}
			values = append(values, toKindJSON(k))
			rows = append(rows, row(k.Kind, k.Waiting, k.Running, k.Done, k.Dead, k.Canceled, k.Retrying, k.Due,
				k.Lag.Round(time.Millisecond), k.LongestRunning.Round(time.Millisecond), paused, describeLimit(k.Limit)))
		}
		return in.out.print(values, rows)
	})
}

// describeLimit returns "" for a limit that sets no bound.
func describeLimit(l sched.Limit) string {
	var parts []string
	if l.Running > 0 {
		parts = append(parts, fmt.Sprint(l.Running, " at once"))
	}
	if l.Every > 0 {
		parts = append(parts, fmt.Sprint("one every ", l.Every))
	}
	if l.Every > 0 && l.Burst > 1 {
		parts = append(parts, fmt.Sprint("bursts of ", l.Burst))
	}
	return strings.Join(parts, ", ")
}

type pauseCommand struct {
	Kinds []string `arg:"" name:"kind" help:"The kinds."`
}

func (c *pauseCommand) Run(ctx context.Context, in *invocation) error {
	return in.eachKind(ctx, c.Kinds, "paused", (*durable.Queue).Pause)
}

type resumeCommand struct {
	Kinds []string `arg:"" name:"kind" help:"The kinds."`
}

func (c *resumeCommand) Run(ctx context.Context, in *invocation) error {
	return in.eachKind(ctx, c.Kinds, "resumed", (*durable.Queue).Resume)
}

// eachKind applies change to every kind, whatever becomes of the others, and
// prints those that it changed.
func (in *invocation) eachKind(ctx context.Context, kinds []string, result string, change func(*durable.Queue, context.Context, string) error) error {
	return in.change(ctx, func(q *durable.Queue) error {
		changed, errs := applyToEach(kinds, func(kind string) error { return change(q, ctx, kind) })
		values, rows := []changeJSON{}, table{}
		for _, kind := range changed {
			values, rows = append(values, changeJSON{Kind: kind, Result: result}), append(rows, row(kind, result))
		}
		if err := in.out.print(values, rows); err != nil {
			return err
		}
		for _, kind := range changed {
			in.warnIfUnused(ctx, q, kind)
		}
		return errs.orNil()
	})
}

// warnIfUnused points out what may be a mistyped kind. It is no error, as a kind
// can be paused or limited ahead of its first job.
func (in *invocation) warnIfUnused(ctx context.Context, q *durable.Queue, kind string) {
	jobs, err := q.List(ctx, durable.Filter{Kind: kind, Descending: true, Brief: true, Limit: 1})
	if err == nil && len(jobs) == 0 {
		in.note("warning: no job is of kind %q; see tockjobs kinds", kind)
	}
}

type limitCommand struct {
	Kind    string        `arg:"" help:"The kind."`
	Running int           `xor:"clear-running" placeholder:"N" help:"Run at most this many at once, across all workers."`
	Every   time.Duration `xor:"pace" placeholder:"DURATION" help:"Start at most one this often, across all workers."`
	Rate    rate          `xor:"pace" placeholder:"N/TIME" help:"The same as a rate, such as 100/min."`
	Burst   int           `placeholder:"N" help:"Save up as many as this of the starts that are not used."`
	Clear   bool          `xor:"clear-running,pace" help:"Remove the kind's limit."`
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
	}
	return nil
}

func (c *limitCommand) Run(ctx context.Context, in *invocation) error {
	return in.change(ctx, func(q *durable.Queue) error {
		if err := q.SetLimit(ctx, c.Kind, c.limit()); err != nil {
			return err
		}
		value, text := changeJSON{Kind: c.Kind, Result: "limited", Limit: toLimitJSON(c.limit())}, "limited to "+describeLimit(c.limit())
		if c.Clear {
			value.Result, text = "unlimited", "unlimited"
		}
		defer in.warnIfUnused(ctx, q, c.Kind)
		return in.out.print(value, table{row(c.Kind, text)})
	})
}
