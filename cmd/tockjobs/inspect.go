package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tocklib/tock/durable"
)

type statsCommand struct{}

func (statsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		stats, err := q.Stats(ctx)
		if err != nil {
			return err
		}
		s := stats.Store
		return in.out.print(statsJSON{s.Waiting, s.Running, s.Done, s.Dead, s.Canceled, s.Due, s.Lag.Seconds()}, table{
			row("WAITING", "RUNNING", "DONE", "DEAD", "CANCELED", "DUE", "LAG"),
			row(s.Waiting, s.Running, s.Done, s.Dead, s.Canceled, s.Due, s.Lag.Round(time.Millisecond)),
		})
	})
}

type listCommand struct {
	State string `help:"Only waiting, running, done, dead or canceled jobs."`
	Kind  string `help:"Only jobs of this kind."`
	Key   string `help:"Only jobs with this key."`
	After int64  `placeholder:"ID" help:"Begin after this job."`
	Limit int    `default:"100" help:"List at most this many."`
}

func (c *listCommand) Validate() error {
	if c.Limit <= 0 {
		return errors.New("--limit must be positive")
	}
	return nil
}

func (c *listCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		filter := durable.Filter{State: durable.State(c.State), Kind: c.Kind, Key: c.Key, After: c.After, Limit: c.Limit}
		jobs, err := q.List(ctx, filter)
		if err != nil {
			return err
		}
		values, rows := []jobJSON{}, table{row("ID", "STATE", "KIND", "KEY", "DUE", "ATTEMPT", "ERROR")}
		for _, job := range jobs {
			values = append(values, toJSON(job))
			rows = append(rows, row(job.ID, job.State, job.Kind, job.Key, job.Due, job.Attempt, summary(job.Error)))
		}
		if err := in.out.print(values, rows); err != nil || len(jobs) < c.Limit {
			return err
		}
		filter.After, filter.Limit = jobs[len(jobs)-1].ID, 1
		if jobs, err = q.List(ctx, filter); len(jobs) > 0 {
			fmt.Fprintf(in.stderr, "tockjobs: there are more; go on with --after %d\n", filter.After)
		}
		return err
	})
}

type showCommand struct {
	ID int64 `arg:"" help:"The job's ID."`
}

func (c *showCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		job, err := q.Get(ctx, c.ID)
		if err != nil {
			return err
		}
		allowed := row("max attempts", job.MaxAttempts)
		if job.MaxAttempts == 0 {
			allowed = row("max attempts", "the worker's default")
		}
		return in.out.print(toJSON(job), append(table{
			row("id", job.ID), row("state", job.State), row("kind", job.Kind), row("key", job.Key),
			row("due", job.Due), row("created", job.Created), row("started", job.Started), row("finished", job.Finished),
			row("attempt", job.Attempt), allowed, row("crashes", job.Crashes), row("payload", string(job.Payload)),
		}, paragraph("error", job.Error)...))
	})
}

type repeatsCommand struct{}

func (repeatsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		repeats, err := q.Repeats(ctx)
		if err != nil {
			return err
		}
		values, rows := []repeatJSON{}, table{row("NAME", "SPEC", "KIND", "KEY", "NEXT")}
		for _, r := range repeats {
			values = append(values, repeatJSON{r.Name, r.Spec, r.Next, toWork(r.Job)})
			rows = append(rows, row(r.Name, r.Spec, r.Job.Kind, r.Job.Key, r.Next))
		}
		return in.out.print(values, rows)
	})
}
