// Oldworker is built against an earlier release. It runs the jobs of the kind "old" on the
// PostgreSQL queue at the given URL, and prunes all that have finished, until its standard
// input ends. It prints the key of each job that it starts, and logs to standard error. The
// job with the key "held" runs until its context ends.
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
	store, err := postgres.Open(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	q := durable.New(store, durable.WithPoll(20*time.Millisecond), durable.WithLease(2*time.Second), durable.WithRetention(0, 0))
	q.Handle("old", func(ctx context.Context, job durable.JobInfo) error {
		fmt.Println(job.Key)
		if job.Key == "held" {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	if _, err := q.Enqueue(context.Background(), durable.Job{Kind: "old", Key: "held"}); err != nil {
		log.Fatal(err)
	}
	log.Fatal(q.Run(context.Background()))
}
