package durabletest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/durabletest"
	"github.com/tocklib/tock/durable/sqlite"
)

// exampleT stands in for the *testing.T of a test.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

// mailQueue returns a queue whose jobs of the kind "mail" print their payloads.
func mailQueue() (q *durable.Queue, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	store, err := sqlite.Open(context.Background(), filepath.Join(dir, "jobs.db"))
	if err != nil {
		log.Panic(err)
	}
	q = durable.New(store)
	q.Handle("mail", func(_ context.Context, job durable.JobInfo) error {
		fmt.Printf("sent: %s\n", job.Payload)
		return nil
	})
	return q, func() {
		store.Close()
		os.RemoveAll(dir)
	}
}

func ExampleDrain() {
	var t exampleT
	q, remove := mailQueue()
	defer remove()

	_, err := q.Enqueue(context.Background(),
		durable.Job{Kind: "mail", Payload: []byte("Welcome")},
		durable.Job{Kind: "mail", Payload: []byte("How is it going?"), Due: time.Now().Add(72 * time.Hour)})
	if err != nil {
		t.Fatalf("%v", err)
	}
	durabletest.Drain(t, q)
	fmt.Println("three days later")
	durabletest.Advance(t, q, 72*time.Hour)
	durabletest.Drain(t, q)
	// Output:
	// sent: Welcome
	// three days later
	// sent: How is it going?
}

// Advance in steps to get each run of a repeat.
func ExampleAdvance() {
	var t exampleT
	q, remove := mailQueue()
	defer remove()

	if err := q.Repeat(context.Background(), "digest", "0 7 * * *", durable.Job{Kind: "mail", Payload: []byte("Your digest")}); err != nil {
		t.Fatalf("%v", err)
	}
	for range 3 {
		durabletest.Advance(t, q, 24*time.Hour)
		durabletest.Drain(t, q)
	}
	// Output:
	// sent: Your digest
	// sent: Your digest
	// sent: Your digest
}
