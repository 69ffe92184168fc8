package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

type listCommand struct {
	State    durable.State `help:"Only waiting, running, done, dead or canceled jobs."`
	Kind     string        `help:"Only jobs of this kind."`
	Key      string        `help:"Only jobs with this key."`
	Tenant   string        `help:"Only jobs of this tenant."`
	Batch    string        `help:"Only members of this batch."`
	Retrying bool          `help:"Only waiting jobs that have failed an attempt."`
	Newest   bool          `help:"List the newest first."`
	After    int64         `placeholder:"ID" help:"Begin after this job."`
	Limit    int           `default:"100" help:"List at most this many."`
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
			State: c.State, Kind: c.Kind, Key: c.Key, Tenant: c.Tenant, Batch: c.Batch, Retrying: c.Retrying,
			Descending: c.Newest, After: c.After, Limit: c.Limit, Brief: !in.out.json,
		}
		jobs, err := q.List(ctx, filter)
		if err != nil {
			return err
		}
		if len(jobs) == 0 {
			warnOfSpaces(in, filter)
		}
		values, rows := []jobJSON{}, table{row("ID", "STATE", "KIND", "KEY", "TENANT", "BATCH", "WAITS FOR", "DUE", "ATTEMPT", "WORKER", "ERROR")}
		for _, job := range jobs {
			values = append(values, toJSON(job))
			var worker, waitsFor string
			if job.State == durable.Running {
				worker = job.Worker
			}
			if job.Blocked {
				waitsFor = job.After
			}
			rows = append(rows, row(job.ID, stateOf(job), job.Kind, job.Key, job.Tenant, job.Batch, waitsFor,
				job.Due, job.Attempt, worker, summary(job.Error)))
		}
		if err := in.out.print(values, rows.dropIfEmpty("TENANT", "BATCH", "WAITS FOR", "WORKER")); err != nil || len(jobs) < c.Limit {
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
	ID   idList `arg:"" help:"The job's ID."`
	Wait bool   `help:"First wait until the job is done, dead or canceled."`
}

func (c *showCommand) Validate() error {
	if len(c.ID) > 1 {
		return errors.New("give one ID")
	}
	return nil
}

func (c *showCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		get := q.Get
		if c.Wait {
			get = q.Wait
		}
		job, err := get(ctx, c.ID[0])
		if err != nil {
			return err
		}
		return in.out.print(toJSON(job), describeJob(job))
	})
}

func stateOf(job durable.JobInfo) string {
	if job.Aborting {
		return "running (abort requested)"
	}
	return string(job.State)
}

// describeJob leaves out the rows that most jobs would have nothing in.
func describeJob(job durable.JobInfo) table {
	rows := table{row("id", job.ID), row("state", stateOf(job)), row("kind", job.Kind), row("key", job.Key)}
	addIf := func(has bool, label string, value any) {
		if has {
			rows = append(rows, row(label, value))
		}
	}
	addIf(job.Tenant != "", "tenant", job.Tenant)
	addIf(job.Batch != "", "batch", job.Batch)
	addIf(job.After != "" && job.Blocked, "waits for batch", job.After)
	addIf(job.After != "" && !job.Blocked, "after batch", job.After)
	addIf(job.Repeat != "", "repeat", job.Repeat)
	addIf(job.Worker != "", "worker", job.Worker)
	for _, name := range slices.Sorted(maps.Keys(job.Meta)) {
		rows = append(rows, row("meta", name+"="+job.Meta[name]))
	}
	addIf(!job.Instant.Equal(job.Due), "instant", job.Instant)
	rows = append(rows, row("due", job.Due))
	addIf(job.ExpireAfter != 0, "expire after", job.ExpireAfter)
	rows = append(rows, row("created", job.Created), row("started", job.Started), row("finished", job.Finished), row("attempt", job.Attempt))
	addIf(job.MaxAttempts != 0, "max attempts", job.MaxAttempts)
	addIf(job.MaxAttempts == 0, "max attempts", "the worker's default")
	rows = append(rows, row("crashes", job.Crashes), row("payload", string(job.Payload)))
	addIf(len(job.Result) > 0, "result", string(job.Result))
	rows = append(rows, paragraph("error", display.HidePasswords(job.Error))...)
	for _, f := range job.Failures {
		rows = append(rows, []string{fmt.Sprint("failure ", f.Number), strings.Join(row(f.Time, f.Worker, summary(f.Error)), "  ")})
	}
	return rows
}

type repeatsCommand struct{ tenantFlags }

func (c *repeatsCommand) Validate() error { return c.check() }

func (c *repeatsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		repeats, err := q.Repeats(ctx)
		if err != nil {
			return err
		}
		if tenant, ok := c.scope().Tenant(); ok {
			repeats = slices.DeleteFunc(repeats, func(r durable.RepeatInfo) bool { return r.Job.Tenant != tenant })
		}
		values, rows := []repeatJSON{}, table{row("NAME", "SPEC", "KIND", "KEY", "TENANT", "NEXT", "HEALTH", "LAST", "FAILURES", "ERROR")}
		for _, r := range repeats {
			next, health := r.Next, string(display.HealthOf(r))
			if display.HasEnded(r) {
				next = time.Time{}
			}
			if display.HealthOf(r) == display.RepeatOverdue {
				health += " by " + r.Overdue.Round(time.Second).String()
			}
			values = append(values, toRepeatJSON(r))
			rows = append(rows, row(r.Name, r.Spec, r.Job.Kind, r.Job.Key, r.Job.Tenant, next, health,
				r.LastFinished, unlessZero(r.Failures), summary(cmp.Or(r.Error, r.LastError))))
		}
		return in.out.print(values, rows.dropIfEmpty("TENANT", "LAST", "FAILURES", "ERROR"))
	})
}
