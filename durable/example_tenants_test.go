package durable_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

func ExampleEachTenant() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)

	// Every customer gets two exports at once, but for Acme, which gets ten.
	fmt.Println(q.SetLimit(ctx, "export", sched.Limit{Running: 2}, durable.EachTenant()))
	fmt.Println(q.SetLimit(ctx, "export", sched.Limit{Running: 10}, durable.OfTenant("acme")))
	fmt.Println(must(q.Kinds(ctx))[0].TenantLimit)
	// Output:
	// <nil>
	// <nil>
	// 2 at once
}

// Each tenant has keys of its own.
func ExampleOfTenant() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	for _, tenant := range []string{"acme", "globex"} {
		must(q.Enqueue(ctx, durable.Job{Kind: "report", Key: "monthly", Tenant: tenant}))
	}

	_, err := q.Cancel(ctx, "report", "monthly")
	fmt.Println(errors.Is(err, durable.ErrAmbiguous))
	fmt.Println(q.Cancel(ctx, "report", "monthly", durable.OfTenant("acme")))
	// Output:
	// true
	// true <nil>
}

// An endpoint that answers "429, Retry-After: 60" hears nothing more for a minute.
func ExampleQueue_Hold() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	q := durable.New(store)
	q.Handle("webhook", func(ctx context.Context, job durable.JobInfo) error {
		defer stop()
		const retryAfter = time.Minute // from the answer
		if err := q.Hold(ctx, job.Kind, retryAfter, durable.OfTenant(job.Tenant)); err != nil {
			return err
		}
		return durable.Snooze(retryAfter)
	})
	must(q.Enqueue(ctx, durable.Job{Kind: "webhook", Tenant: "acme"}))
	fmt.Println(q.Run(ctx), must(q.Kinds(context.Background()))[0].HeldTenants)
	// Output: <nil> 1
}

func ExampleQueue_SetOrdered() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	q := durable.New(store, durable.WithBackoff(time.Millisecond, time.Second), durable.WithLogger(slog.New(slog.DiscardHandler)))
	fmt.Println(q.SetOrdered(ctx, "webhook", true))
	q.Handle("webhook", func(_ context.Context, job durable.JobInfo) error {
		fmt.Printf("%s, attempt %d\n", job.Payload, job.Attempt)
		switch {
		case string(job.Payload) == "shipped":
			stop()
		case job.Attempt == 1:
			return errors.New("502 Bad Gateway")
		}
		return nil
	})
	for _, event := range []string{"paid", "shipped"} {
		must(q.Enqueue(ctx, durable.Job{Kind: "webhook", Tenant: "acme", Payload: []byte(event)}))
	}
	fmt.Println(q.Run(ctx))
	// Output:
	// <nil>
	// paid, attempt 1
	// paid, attempt 2
	// shipped, attempt 1
	// <nil>
}

func ExampleQueue_Tenants() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	for _, tenant := range []string{"acme", "acme", "globex"} {
		must(q.Enqueue(ctx, durable.Job{Kind: "export", Tenant: tenant}))
	}
	fmt.Println(q.Pause(ctx, "export", durable.OfTenant("globex")))

	for _, t := range must(q.Tenants(ctx, "export")) {
		fmt.Println(t.Tenant, "has", t.Waiting, "waiting; paused:", t.Paused)
	}
	// Output:
	// <nil>
	// acme has 2 waiting; paused: false
	// globex has 1 waiting; paused: true
}
