package durable_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// background runs q until stop is called.
func background(q *durable.Queue) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- q.Run(ctx) }()
	return func() {
		cancel()
		if err := <-stopped; err != nil {
			log.Panic(err)
		}
	}
}

// An import fans out, and one mail follows when every row has ended, well or badly.
func ExampleQueue_Batch() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store, durable.WithLogger(slog.New(slog.DiscardHandler)))
	q.Handle("row", func(_ context.Context, job durable.JobInfo) error {
		if len(job.Payload) == 0 {
			return sched.Permanent(errors.New("empty row"))
		}
		return nil
	})
	q.Handle("mail", func(ctx context.Context, job durable.JobInfo) error {
		rows, err := q.Batch(ctx, job.After, durable.OfTenant(job.Tenant))
		fmt.Println(rows.Done, "rows imported,", rows.Dead, "refused")
		return err
	})
	defer background(q)()

	jobs := []durable.Job{{Kind: "mail", After: "import 7"}}
	for _, row := range []string{"ann", "", "bob"} {
		jobs = append(jobs, durable.Job{Kind: "row", Batch: "import 7", Payload: []byte(row)})
	}
	must(q.Wait(ctx, must(q.Enqueue(ctx, jobs...))[0]))
	// Output: 2 rows imported, 1 refused
}

func ExampleQueue_Batches() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	row := durable.Job{Kind: "row", Tenant: "acme", Batch: "import 7"}
	must(q.Enqueue(ctx, row, row, row))

	for _, b := range must(q.Batches(ctx)) {
		fmt.Println(b.Tenant, b.Name, "has", b.Waiting+b.Running, "to go")
	}
	// Output: acme import 7 has 3 to go
}

func ExampleSetResult() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	q.Handle("shout", func(ctx context.Context, job durable.JobInfo) error {
		return durable.SetResult(ctx, bytes.ToUpper(job.Payload))
	})
	defer background(q)()

	id := must(q.Enqueue(ctx, durable.Job{Kind: "shout", Payload: []byte("hello")}))[0]
	fmt.Printf("%s\n", must(q.Wait(ctx, id)).Result)
	// Output: HELLO
}

// A request waits a moment for its job, and otherwise tells the client to come back.
func ExampleQueue_Wait() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	id := must(q.Enqueue(ctx, durable.Job{Kind: "export"}))[0]

	ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := q.Wait(ctx, id); errors.Is(err, context.DeadlineExceeded) {
		fmt.Println("202 Accepted")
	}
	// Output: 202 Accepted
}

// A sign-in code that could not be sent in time is better not sent.
func ExampleJob_expireAfter() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store, durable.WithLogger(slog.New(slog.DiscardHandler)))
	code := durable.Job{Kind: "send code", Due: time.Now().Add(-time.Hour), ExpireAfter: 5 * time.Minute}
	id := must(q.Enqueue(ctx, code))[0]
	defer background(q)()

	job := must(q.Wait(ctx, id))
	fmt.Printf("%s: %s\n", job.State, job.Error)
	// Output: canceled: the job expired before it could start
}
