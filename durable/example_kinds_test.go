package durable_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

func ExampleKind() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	type User struct{ Name string }
	const welcome durable.Kind[User] = "welcome"

	q := durable.New(store)
	welcome.Handle(q, func(_ context.Context, job durable.JobInfo, user User) error {
		fmt.Printf("Welcome to %s, %s\n", job.Tenant, user.Name)
		stop()
		return nil
	})
	job := must(welcome.Job(User{Name: "Ann"}))
	job.Tenant = "Acme"
	must(q.Enqueue(ctx, job))
	fmt.Println(q.Run(ctx))
	// Output:
	// Welcome to Acme, Ann
	// <nil>
}

// A kind with workers of its own does not wait behind a backlog.
func ExampleQueue_Configure() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	q := durable.New(store, durable.WithWorkers(1), durable.WithGrace(0))
	q.Handle("export", func(ctx context.Context, _ durable.JobInfo) error {
		<-ctx.Done()
		return ctx.Err()
	})
	q.Configure("mail", durable.Policy{Workers: 5, Timeout: time.Minute, MaxAttempts: 3})
	q.Handle("mail", func(_ context.Context, job durable.JobInfo) error {
		fmt.Println("mail: attempt", job.Attempt, "of", job.MaxAttempts)
		stop()
		return nil
	})
	must(q.Enqueue(ctx, durable.Job{Kind: "export"}, durable.Job{Kind: "export"}, durable.Job{Kind: "mail"}))
	fmt.Println(q.Run(ctx))
	// Output:
	// mail: attempt 1 of 3
	// <nil>
}

func ExampleQueue_SetLimit() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)

	// Over all processes: four calls at once, and ten a second after a burst of 20.
	fmt.Println(q.SetLimit(ctx, "call api", sched.Limit{Running: 4, Every: 100 * time.Millisecond, Burst: 20}))
	fmt.Println(must(q.Kinds(ctx))[0].Limit)
	// Output:
	// <nil>
	// 4 at once, 1 every 100ms, bursts of 20
}

func ExampleQueue_Pause() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	must(q.Enqueue(ctx, durable.Job{Kind: "mail"}))

	fmt.Println(q.Pause(ctx, "mail"), must(q.Kinds(ctx))[0].Paused)
	fmt.Println(q.Resume(ctx, "mail"), must(q.Kinds(ctx))[0].Paused)
	// Output:
	// <nil> true
	// <nil> false
}

func ExampleQueue_Resume() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	if err := q.Pause(ctx, "mail"); err != nil {
		log.Panic(err)
	}

	// Undo every pause, whoever made it.
	for _, kind := range must(q.Kinds(ctx)) {
		if kind.Paused {
			fmt.Println(kind.Kind, q.Resume(ctx, kind.Kind))
		}
	}
	// Output: mail <nil>
}

func ExampleQueue_Kinds() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	tomorrow := time.Now().Add(24 * time.Hour)
	must(q.Enqueue(ctx, durable.Job{Kind: "mail"}, durable.Job{Kind: "mail", Due: tomorrow}, durable.Job{Kind: "export"}))

	for _, kind := range must(q.Kinds(ctx)) {
		fmt.Println(kind.Kind, "has", kind.Waiting, "waiting and", kind.Due, "due")
	}
	// Output:
	// export has 1 waiting and 1 due
	// mail has 2 waiting and 1 due
}

func ExampleQueue_Abort() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	q, started := durable.New(store, durable.WithLogger(slog.New(slog.DiscardHandler))), make(chan int64)
	q.Handle("export", func(ctx context.Context, job durable.JobInfo) error {
		started <- job.ID
		<-ctx.Done()
		fmt.Println(context.Cause(ctx))
		stop()
		return ctx.Err()
	})
	go func() { must(q.Abort(context.Background(), <-started)) }() // any process could do this
	id := must(q.Enqueue(ctx, durable.Job{Kind: "export"}))[0]
	fmt.Println(q.Run(ctx), must(q.Get(context.Background(), id)).State)
	// Output:
	// the job was aborted
	// <nil> canceled
}

func ExampleQueue_RetryAll() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	for _, key := range []string{"ann", "ann", "bob"} {
		must(q.Enqueue(ctx, durable.Job{Kind: "mail", Key: key}))
		must(q.Cancel(ctx, "mail", key))
	}

	// Of Ann's two jobs, only the newer is retried.
	fmt.Println(q.RetryAll(ctx, durable.Filter{Kind: "mail", State: durable.Canceled}))
	// Output: 2 <nil>
}

func ExampleQueue_Retryable() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	for _, tenant := range []string{"acme", "acme", "globex"} {
		must(q.CancelID(ctx, must(q.Enqueue(ctx, durable.Job{Kind: "mail", Tenant: tenant}))[0]))
	}

	n := must(q.Retryable(ctx, durable.Filter{Tenant: "acme", State: durable.Canceled}))
	fmt.Printf("Retry %d jobs?\n", n)
	// Output: Retry 2 jobs?
}

func ExampleSnooze() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	q, statuses := durable.New(store), make(chan string, 2)
	statuses <- "pending"
	statuses <- "paid"
	q.Handle("await payment", func(_ context.Context, job durable.JobInfo) error {
		status := <-statuses
		fmt.Println(status, "on attempt", job.Attempt)
		if status == "pending" {
			return durable.Snooze(10 * time.Millisecond)
		}
		stop()
		return nil
	})
	must(q.Enqueue(ctx, durable.Job{Kind: "await payment"}))
	fmt.Println(q.Run(ctx))
	// Output:
	// pending on attempt 1
	// paid on attempt 1
	// <nil>
}

// A job's Meta carries a trace context from the request that enqueued it to its
// handler. OpenTelemetry's propagators read and write such a map.
func ExampleWithMiddleware() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	type traceKey struct{}
	q := durable.New(store, durable.WithMiddleware(func(next durable.Handler) durable.Handler {
		return func(ctx context.Context, job durable.JobInfo) error {
			return next(context.WithValue(ctx, traceKey{}, job.Meta["traceparent"]), job)
		}
	}))
	q.Handle("mail", func(ctx context.Context, _ durable.JobInfo) error {
		fmt.Println("sending within", ctx.Value(traceKey{}))
		stop()
		return nil
	})

	const traceparent = "00-5f2c0b7d9e114a68b3c7d01e2f6a8c94-1d3e5a7c9b0f2468-01" // from the request
	must(q.Enqueue(ctx, durable.Job{Kind: "mail", Meta: map[string]string{"traceparent": traceparent}}))
	fmt.Println(q.Run(ctx))
	// Output:
	// sending within 00-5f2c0b7d9e114a68b3c7d01e2f6a8c94-1d3e5a7c9b0f2468-01
	// <nil>
}

// One tenant's backlog does not keep another's job waiting.
func ExampleJob_tenant() {
	store, remove := temporaryStore()
	defer remove()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	q := durable.New(store, durable.WithWorkers(1))
	q.Handle("export", func(_ context.Context, job durable.JobInfo) error {
		fmt.Println(job.Tenant)
		if job.Tenant == "globex" {
			stop()
		}
		return nil
	})
	for _, tenant := range []string{"acme", "acme", "acme", "acme", "globex"} {
		must(q.Enqueue(ctx, durable.Job{Kind: "export", Tenant: tenant}))
	}
	fmt.Println(q.Run(ctx))
	// Output:
	// acme
	// globex
	// <nil>
}

// Once makes a webhook that is delivered twice do its work once.
func ExampleJob_once() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)

	for _, delivery := range []string{"first", "second"} {
		id := must(q.Enqueue(ctx, durable.Job{Kind: "refund", Key: "event 17", Payload: []byte(delivery), Once: true}))[0]
		fmt.Println(id, string(must(q.Get(ctx, id)).Payload))
	}
	// Output:
	// 1 first
	// 1 first
}

// A process that enqueues within many transactions at once can leave its jobs to
// the workers' poll. The option is the same for postgres.Open, where it matters.
func ExampleWithoutNotify() {
	store, remove := temporaryStore(durable.WithoutNotify())
	defer remove()

	q := durable.New(store, durable.WithPoll(200*time.Millisecond))
	fmt.Println(q.Enqueue(context.Background(), durable.Job{Kind: "mail"}))
	// Output: [1] <nil>
}
