package durable_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tocklib/tock/durable"
)

func ExampleQueue_CancelAll() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	for _, tenant := range []string{"acme", "acme", "globex"} {
		must(q.Enqueue(ctx, durable.Job{Kind: "mail", Tenant: tenant}))
	}

	fmt.Println(q.CancelAll(ctx, durable.Filter{Tenant: "acme"}))
	fmt.Println(q.CancelAll(ctx, durable.Filter{}))
	// Output:
	// 2 <nil>
	// 0 durable: cancel jobs: the filter is empty, and would cancel every job; give a kind, key, tenant, batch or state
}

func ExampleQueue_DeleteAll() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	must(q.Enqueue(ctx, durable.Job{Kind: "mail", Tenant: "acme"}, durable.Job{Kind: "export", Tenant: "acme"}))

	leaving := durable.Filter{Tenant: "acme"}
	fmt.Println("would delete", must(q.Count(ctx, durable.ActionDelete, leaving)))
	fmt.Println("deleted", must(q.DeleteAll(ctx, leaving)))
	// Output:
	// would delete 2
	// deleted 2
}

// A button that is pressed twice acts once.
func ExampleQueue_Apply() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	shown := must(q.Get(ctx, must(q.Enqueue(ctx, durable.Job{Kind: "mail"}))[0]))

	ref := durable.Ref{ID: shown.ID, Version: shown.Version}
	fmt.Println(q.Apply(ctx, durable.ActionCancel, ref))
	fmt.Println(q.Apply(ctx, durable.ActionCancel, ref))
	// Output:
	// 1 <nil>
	// 0 durable: cancel job 1: the job has changed since it was read
}

// What is confirmed is what is changed, whatever turns up in between.
func ExampleQueue_Select() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q, mail := context.Background(), durable.New(store), durable.Job{Kind: "mail"}
	must(q.Enqueue(ctx, mail, mail))

	refs := must(q.Select(ctx, durable.ActionCancel, durable.Filter{Kind: "mail"}))
	fmt.Printf("Cancel %d jobs?\n", len(refs))
	must(q.Enqueue(ctx, mail))
	fmt.Println(q.Apply(ctx, durable.ActionCancel, refs...))
	// Output:
	// Cancel 2 jobs?
	// 2 <nil>
}

func ExampleQueue_Health() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	q.Handle("mail", func(context.Context, durable.JobInfo) error { return nil })
	fmt.Println(errors.Is(q.Health(), durable.ErrNotRunning))

	defer background(q)()
	must(q.Wait(ctx, must(q.Enqueue(ctx, durable.Job{Kind: "mail"}))[0]))
	fmt.Println(q.Health())
	// Output:
	// true
	// <nil>
}

func ExampleQueue_LocalStats() {
	store, remove := temporaryStore()
	defer remove()
	ctx, q := context.Background(), durable.New(store)
	q.Handle("mail", func(context.Context, durable.JobInfo) error { return nil })
	stop := background(q)
	must(q.Wait(ctx, must(q.Enqueue(ctx, durable.Job{Kind: "mail"}))[0]))
	stop()

	stats := q.LocalStats()
	fmt.Println(stats.Done, "done,", stats.Failed, "failed")
	// Output: 1 done, 0 failed
}

func ExampleState_UnmarshalText() {
	var state durable.State
	fmt.Println(state.UnmarshalText([]byte("Dead")), state)
	fmt.Println(state.UnmarshalText([]byte("failed")))
	// Output:
	// <nil> dead
	// unknown state "failed"; the states are waiting, running, done, dead and canceled
}
