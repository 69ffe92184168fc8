package schedgroup_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tocklib/tock/sched/schedgroup"
)

func Example() {
	g := schedgroup.New(context.Background())
	results := make([]string, 2)
	g.Delay(10*time.Millisecond, func() { results[0] = "delayed" })
	g.Schedule(time.Now().Add(5*time.Millisecond), func() { results[1] = "scheduled" })
	if err := g.Wait(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(results)
	// Output: [delayed scheduled]
}

// Wait returns when the context ends, although a task is still running.
func ExampleGroup_Wait() {
	ctx, cancel := context.WithCancel(context.Background())
	g := schedgroup.New(ctx)
	messages := make(chan string)
	g.Delay(0, func() {
		messages <- "first"
		messages <- "second"
	})

	fmt.Println(<-messages)
	cancel()
	fmt.Println(g.Wait())
	fmt.Println(<-messages)
	// Output:
	// first
	// context canceled
	// second
}
