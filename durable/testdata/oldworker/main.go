// Oldworker is built against the release that wrote format 1. It enqueues and runs
// jobs on the PostgreSQL queue at the given URL, and prints the ID of each that it has
// enqueued, until its standard input ends.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
)

func main() {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	store, err := postgres.Open(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	q := durable.New(store)
	q.Handle("old", func(context.Context, durable.JobInfo) error { return nil })
	go func() {
		for n := 0; ctx.Err() == nil; n++ {
			job := durable.Job{Kind: "old"}
			if n%2 == 0 {
				job.Key = fmt.Sprint(os.Getpid(), "-", n)
			}
			ids, err := q.Enqueue(context.Background(), job)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(ids[0])
			time.Sleep(5 * time.Millisecond)
		}
	}()
	if err := q.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
