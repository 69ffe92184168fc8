package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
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
	State  durable.State `help:"Only waiting, running, done, dead or canceled jobs."`
	Kind   string        `help:"Only jobs of this kind."`
	Key    string        `help:"Only jobs with this key."`
	Tenant string        `help:"Only jobs of this tenant."`
	Newest bool          `help:"List the newest first."`
	After  int64         `placeholder:"ID" help:"Begin after this job."`
	Limit  int           `default:"100" help:"List at most this many."`
}

func (c *listCommand) Validate() error {
	if c.Limit <= 0 {
		return errors.New("--limit must be positive")
	}
	return nil
}

func (c *listCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		filter := durable.Filter{
			State: c.State, Kind: c.Kind, Key: c.Key, Tenant: c.Tenant,
			Descending: c.Newest, After: c.After, Limit: c.Limit, Brief: !in.out.json,
		}
		jobs, err := q.List(ctx, filter)
		if err != nil {
			return err
		}
		values, rows := []jobJSON{}, table{row("ID", "STATE", "KIND", "KEY", "TENANT", "DUE", "ATTEMPT", "WORKER", "ERROR")}
		for _, job := range jobs {
			values = append(values, toJSON(job))
			worker := ""
			if job.State == durable.Running {
				worker = job.Worker
			}
			rows = append(rows, row(job.ID, job.State, job.Kind, job.Key, job.Tenant, job.Due, job.Attempt, worker, summary(job.Error)))
		}
		if err := in.out.print(values, rows.dropIfEmpty("TENANT", "WORKER")); err != nil || len(jobs) < c.Limit {
			return err
		}
		filter.After, filter.Limit, filter.Brief = jobs[len(jobs)-1].ID, 1, true
		if jobs, err = q.List(ctx, filter); len(jobs) > 0 {
			in.note("there are more; go on with --after %d", filter.After)
		}
		return err
	})
}

type showCommand struct {
	ID idList `arg:"" help:"The job's ID."`
}

func (c *showCommand) Validate() error {
	if len(c.ID) > 1 {
		return errors.New("give one ID")
	}
	return nil
}

func (c *showCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		job, err := q.Get(ctx, c.ID[0])
		if err != nil {
			return err
		}
		return in.out.print(toJSON(job), describeJob(job))
	})
}

// describeJob has rows for the tenant, repeat, worker, meta and failures
// only if the job has them.
func describeJob(job durable.JobInfo) table {
	rows := table{row("id", job.ID), row("state", job.State), row("kind", job.Kind), row("key", job.Key)}
	for _, field := range [][2]string{{"tenant", job.Tenant}, {"repeat", job.Repeat}, {"worker", job.Worker}} {
		if field[1] != "" {
			rows = append(rows, row(field[0], field[1]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(job.Meta)) {
		rows = append(rows, row("meta", name+"="+job.Meta[name]))
	}
	allowed := row("max attempts", job.MaxAttempts)
	if job.MaxAttempts == 0 {
		allowed = row("max attempts", "the worker's default")
	}
	rows = append(rows,
		row("due", job.Due), row("created", job.Created), row("started", job.Started), row("finished", job.Finished),
		row("attempt", job.Attempt), allowed, row("crashes", job.Crashes), row("payload", string(job.Payload)))
	rows = append(rows, paragraph("error", display.HidePasswords(job.Error))...)
	for _, f := range job.Failures {
		rows = append(rows, []string{"failure", strings.Join(row(f.Time, f.Worker, summary(f.Error)), "  ")})
	}
	return rows
}

type repeatsCommand struct{}

func (repeatsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		repeats, err := q.Repeats(ctx)
		if err != nil {
			return err
		}
		values, rows := []repeatJSON{}, table{row("NAME", "SPEC", "KIND", "KEY", "TENANT", "NEXT", "LAST", "FAILURES", "ERROR")}
		for _, r := range repeats {
			values = append(values, toRepeatJSON(r))
			failures := ""
			if r.Failures > 0 {
				failures = strconv.Itoa(r.Failures)
			}
			rows = append(rows, row(r.Name, r.Spec, r.Job.Kind, r.Job.Key, r.Job.Tenant, r.Next,
				r.LastFinished, failures, summary(cmp.Or(r.Error, r.LastError))))
		}
		return in.out.print(values, rows.dropIfEmpty("TENANT", "LAST", "FAILURES", "ERROR"))
	})
}
