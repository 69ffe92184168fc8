package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"
	_ "time/tzdata" // for the repeat in Berlin, on a machine without zones

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// startJobs gives the queue seven kinds. Three are healthy. The others fail, lag behind
// their limit, hang, and are paused. One customer's receipts are held, and another's
// catalog is being imported as a batch.
func startJobs(ctx context.Context, q *durable.Queue) error {
	handle := func(kind string, takes time.Duration) {
		q.Handle(kind, func(ctx context.Context, _ durable.JobInfo) error { return pretend(ctx, takes) })
	}
	handle("send-receipt", 60*time.Millisecond)
	handle("sync-stock", 400*time.Millisecond)
	handle("resize-image", 700*time.Millisecond)
	handle("export-ledger", 24*time.Hour)
	handle("newsletter", 20*time.Millisecond)
	handle("import-product", 300*time.Millisecond)
	q.Handle("charge-card", chargeCard)
	q.Configure("charge-card", durable.Policy{FirstBackoff: 4 * time.Second, LongestBackoff: 15 * time.Second})

	backlog := []durable.Job{{Kind: "export-ledger", Key: "ledger-q4", Tenant: "globex", Payload: []byte("from=october\nto=december\n")}}
	for range 400 {
		backlog = append(backlog, image())
	}
	for i := range 1000 {
		due := time.Now().Add(time.Duration(i) * 200 * time.Millisecond)
		backlog = append(backlog, durable.Job{Kind: "import-product", Tenant: "initech", Batch: "spring-catalog", Due: due})
	}
	backlog = append(backlog, durable.Job{Kind: "send-receipt", Tenant: "initech", After: "spring-catalog"})
	for i := range 1200 {
		backlog = append(backlog, durable.Job{Kind: "newsletter", Key: fmt.Sprint("reader-", i), Due: time.Now().Add(time.Hour)})
	}
	err := errors.Join(
		q.Pause(ctx, "newsletter"),
		q.Hold(ctx, "send-receipt", 15*time.Minute, durable.OfTenant("umbrella")),
		q.SetLimit(ctx, "charge-card", sched.Limit{Running: 4}, durable.EachTenant()),
		q.SetLimit(ctx, "resize-image", sched.Limit{Running: 2, Every: time.Second}),
		q.Repeat(ctx, "stock", "@every 5s", durable.Job{Kind: "sync-stock", Key: "warehouse"}),
		q.Repeat(ctx, "weekly-news", "CRON_TZ=Europe/Berlin 0 9 * * MON", durable.Job{Kind: "newsletter"}),
	)
	if err != nil {
		return err
	}
	if _, err := q.Enqueue(ctx, backlog...); err != nil {
		return err
	}

	enqueue := func(job durable.Job) {
		if _, err := q.Enqueue(ctx, job); err != nil && ctx.Err() == nil {
			log.Print(err)
		}
	}
	arrivals(ctx, 24, func() { enqueue(order("send-receipt")) })
	arrivals(ctx, 8, func() { enqueue(order("charge-card")) })
	arrivals(ctx, 1, func() { enqueue(image()) })
	return nil
}

// chargeCard fails for every twentieth job, each time that it is tried.
func chargeCard(ctx context.Context, job durable.JobInfo) error {
	if err := pretend(ctx, 250*time.Millisecond); err != nil {
		return err
	}
	if job.ID%20 != 0 {
		return durable.SetResult(ctx, fmt.Appendf(nil, `{"charge":"ch_%x"}`, rand.Uint64()))
	}
	if job.Attempt < job.MaxAttempts {
		return errors.New("POST https://pay.example/v1/charges: 504 Gateway Timeout")
	}
	return errors.New("POST https://pay.example/v1/charges: 402 card declined")
}

func order(kind string) durable.Job {
	number, customer := 100_000+rand.N(900_000), anyOf(customers)
	return durable.Job{
		Kind: kind, Key: fmt.Sprint("order-", number), Tenant: customer, MaxAttempts: 3,
		Payload: fmt.Appendf(nil, `{"order":%d,"email":"billing@%s.example","total":{"cents":%d,"currency":"EUR"},"items":["lamp","bulb"],"gift":false}`,
			number, customer, 500+rand.N(20_000)),
		Meta: map[string]string{"traceparent": fmt.Sprintf("00-%016x%016x-%016x-01", rand.Uint64(), rand.Uint64(), rand.Uint64())},
	}
}

func image() durable.Job {
	payload := []byte("\x89PNG\r\n\x1a\n")
	for range 3000 {
		payload = append(payload, byte(rand.N(256)))
	}
	return durable.Job{Kind: "resize-image", Payload: payload}
}
