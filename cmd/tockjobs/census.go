package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

type statsCommand struct{}

func (statsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		stats, err := q.Stats(ctx)
		if err != nil {
			return err
		}
		s := stats.Store
		return in.out.print(toStatsJSON(s), table{
			row("WAITING", "RUNNING", "DONE", "DEAD", "CANCELED", "DUE", "LAG"),
			row(s.Waiting, s.Running, s.Done, s.Dead, s.Canceled, s.Due, rounded(s.Lag)),
		})
	})
}

type kindsCommand struct{}

func (kindsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		kinds, err := q.Kinds(ctx)
		if err != nil {
			return err
		}
		values := []kindJSON{}
		rows := table{row("KIND", "WAITING", "RUNNING", "DONE", "DEAD", "CANCELED", "RETRYING", "DUE", "LAG", "LONGEST", "PAUSED", "LIMIT",
			"HELD UNTIL", "ORDERED", "EACH TENANT", "TENANTS PAUSED", "TENANTS HELD")}
		for _, k := range kinds {
			values = append(values, toKindJSON(k))
			rows = append(rows, row(k.Kind, k.Waiting, k.Running, k.Done, k.Dead, k.Canceled, k.Retrying, k.Due,
				rounded(k.Lag), rounded(k.LongestRunning), k.Paused, limitText(k.Limit),
				k.HeldUntil, k.Ordered, limitText(k.TenantLimit), unlessZero(k.PausedTenants), unlessZero(k.HeldTenants)))
		}
		return in.out.print(values, rows.dropIfEmpty("HELD UNTIL", "ORDERED", "EACH TENANT", "TENANTS PAUSED", "TENANTS HELD"))
	})
}

type tenantsCommand struct {
	Kind string `arg:"" optional:"" help:"Only the tenants of this kind."`
	tenantFlags
}

func (c *tenantsCommand) Validate() error { return c.check() }

func (c *tenantsCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		tenants, err := q.Tenants(ctx, c.Kind, c.scope())
		if err != nil {
			return err
		}
		values := []tenantJSON{}
		rows := table{row("KIND", "TENANT", "WAITING", "RUNNING", "DEAD", "RETRYING", "DUE", "LAG", "PAUSED", "HELD UNTIL", "LIMIT")}
		for _, t := range tenants {
			values = append(values, toTenantJSON(t))
			rows = append(rows, row(t.Kind, t.Tenant, t.Waiting, t.Running, t.Dead, t.Retrying, t.Due, rounded(t.Lag),
				t.Paused, t.HeldUntil, limitText(t.Limit)))
		}
		return in.out.print(values, rows.dropIfEmpty("PAUSED", "HELD UNTIL", "LIMIT"))
	})
}

type batchesCommand struct{}

func (batchesCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		batches, err := q.Batches(ctx)
		if err != nil {
			return err
		}
		values := []batchJSON{}
		for _, b := range batches {
			values = append(values, toBatchJSON(b))
		}
		return in.out.print(values, batchTable(batches...))
	})
}

type batchCommand struct {
	Name string `arg:"" help:"The batch's name."`
	tenantFlags
}

func (c *batchCommand) Validate() error { return c.check() }

func (c *batchCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		stats, err := q.Batch(ctx, c.Name, c.scope())
		switch {
		case errors.Is(err, durable.ErrAmbiguous):
			return fmt.Errorf("several tenants have a batch named %q; %s", c.Name, chooseTenant)
		case err != nil:
			return err
		case stats == durable.StoreStats{}:
			return fmt.Errorf("no stored job is a member of the batch %q", c.Name)
		}
		batch := durable.BatchInfo{Name: c.Name, Tenant: valueOf(c.Tenant), StoreStats: stats}
		return in.out.print(toBatchJSON(batch), batchTable(batch))
	})
}

const chooseTenant = "choose one with --tenant or --no-tenant"

func batchTable(batches ...durable.BatchInfo) table {
	rows := table{row("BATCH", "TENANT", "WAITING", "RUNNING", "DONE", "DEAD", "CANCELED", "RETRYING", "DUE", "LAG")}
	for _, b := range batches {
		rows = append(rows, row(b.Name, b.Tenant, b.Waiting, b.Running, b.Done, b.Dead, b.Canceled, b.Retrying, b.Due, rounded(b.Lag)))
	}
	return rows.dropIfEmpty("TENANT")
}

func rounded(d time.Duration) time.Duration { return d.Round(time.Millisecond) }

// limitText returns "" for a limit that sets no bound.
func limitText(l sched.Limit) string {
	if l == (sched.Limit{}) {
		return ""
	}
	return l.String()
}
