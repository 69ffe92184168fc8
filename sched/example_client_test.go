package sched_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tocklib/tock/sched"
)

func ExampleDo() {
	g := sched.New(context.Background())
	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 2})
	length, err := sched.Do(context.Background(), g, func(context.Context) (int, error) {
		return len("<html></html>"), nil
	}, hosts.Key("example.com"), sched.Retry(3, time.Second, time.Minute))
	fmt.Println(length, err)
	// Output: 13 <nil>
}

func ExampleNewWorkQueue() {
	g := sched.New(context.Background(), sched.WithErrorHandler(func(err error) { fmt.Println(err) }))
	objects := sched.NewWorkQueue(g, func(ctx context.Context, name string) error {
		if info, _ := sched.InfoOf(ctx); info.Failures < 2 {
			return errors.New("not ready")
		}
		fmt.Println("reconciled", name)
		return nil
	})
	objects.Add("web", time.Hour)
	objects.Add("web", 0) // The earlier deadline wins.
	fmt.Println(g.Wait())
	// Output:
	// web: not ready
	// web: not ready
	// reconciled web
	// <nil>
}

func ExampleWorkQueue_Remove() {
	g := sched.New(context.Background())
	objects := sched.NewWorkQueue(g, func(context.Context, string) error { return nil })
	objects.Add("web", time.Hour)
	fmt.Println(objects.Len(), objects.Remove("web"), objects.Len())
	// Output: 1 true 0
}

func ExampleGroup_WorkQueues() {
	g := sched.New(context.Background())
	defer g.Stop()
	sched.NewWorkQueue(g, func(context.Context, string) error { return nil }, sched.Name("pods")).Add("web", time.Hour)
	for _, q := range g.WorkQueues() {
		fmt.Println(q.Name, "has", q.Pending, "pending and", q.Failing, "failing")
	}
	// Output: pods has 1 pending and 0 failing
}

func ExampleNewBatcher() {
	g := sched.New(context.Background())
	rows := sched.NewBatcher(g, 3, time.Minute, func(_ context.Context, table string, ids []int) error {
		fmt.Println("insert into", table, ids)
		return nil
	})
	for id := range 5 {
		if err := rows.Add("users", id); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println(g.Shutdown(context.Background())) // This flushes the rest.
	// Output:
	// insert into users [0 1 2]
	// insert into users [3 4]
	// <nil>
}

func ExampleBatchError() {
	g := sched.New(context.Background())
	rows := sched.NewBatcher(g, 100, time.Hour, func(context.Context, string, []int) error { return nil })
	fmt.Println(rows.Add("users", 7))
	g.Stop()
	if lost, ok := errors.AsType[*sched.BatchError[string, int]](g.Wait()); ok {
		fmt.Println(lost.Key, lost.Values, lost.Err)
	}
	// Output:
	// <nil>
	// users [7] sched: group has stopped
}
