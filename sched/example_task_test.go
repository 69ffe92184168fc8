package sched_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tocklib/tock/sched"
)

func ExampleGroup_GoAt() {
	g := sched.New(context.Background())
	opening := time.Now().Add(10 * time.Millisecond)
	g.GoAt(opening, say("open"), sched.Timeout(time.Minute))
	fmt.Println(g.Wait())
	// Output:
	// open
	// <nil>
}

func ExampleGroup_TrySubmit() {
	g := sched.New(context.Background(), sched.WithMaxPending(1))
	for range 2 {
		_, err := g.TrySubmit(time.Hour, say("report"))
		fmt.Println(err)
	}
	g.Stop()
	fmt.Println(g.Wait()) // The refusal was no error of the group.
	// Output:
	// <nil>
	// sched: group is full
	// <nil>
}

func ExampleTask_Abort() {
	g := sched.New(context.Background())
	started := make(chan struct{})
	download := g.Go(0, func(ctx context.Context) error {
		close(started)
		<-ctx.Done()
		return ctx.Err()
	})
	<-started
	fmt.Println(download.Cancel(), download.Abort(), g.Wait())
	// Output: false true <nil>
}

func ExampleName() {
	g := sched.New(context.Background())
	g.Go(0, func(context.Context) error { return errors.New("disk full") }, sched.Name("backup"))
	if err, ok := errors.AsType[*sched.TaskError](g.Wait()); ok {
		fmt.Println(err.Name, "failed:", err.Err)
	}
	// Output: backup failed: disk full
}

func ExampleContext() {
	g := sched.New(context.Background())
	session, logOut := context.WithCancel(context.Background())
	g.Go(time.Hour, say("remind"), sched.Context(session), sched.OnDone(func(err error) { fmt.Println("reminder:", err) }))
	logOut()
	fmt.Println(g.Wait())
	// Output:
	// reminder: context canceled
	// <nil>
}

func ExampleInfoOf() {
	g := sched.New(context.Background())
	g.Go(0, func(ctx context.Context) error {
		info, _ := sched.InfoOf(ctx)
		fmt.Println(info.Name, "attempt", info.Attempt)
		return errors.New("timeout")
	}, sched.Name("upload"), sched.Retry(2, time.Millisecond, time.Second))
	fmt.Println(g.Wait())
	// Output:
	// upload attempt 1
	// upload attempt 2
	// upload: timeout
}

func ExampleSeries_RunNow() {
	g := sched.New(context.Background())
	backup := g.Repeat(sched.Every(24*time.Hour), func(context.Context) error {
		fmt.Println("backing up")
		g.Stop()
		return nil
	})
	backup.RunNow()
	fmt.Println(g.Wait())
	// Output:
	// backing up
	// <nil>
}

func ExampleSeries_Reschedule() {
	g := sched.New(context.Background())
	defer g.Stop()
	poll := g.Repeat(sched.Every(time.Hour), say("poll"))
	poll.Reschedule(sched.Every(24 * time.Hour))
	fmt.Println(time.Until(poll.Next()).Round(time.Hour))
	// Output: 24h0m0s
}

func ExampleSeries_Status() {
	g := sched.New(context.Background())
	check := g.Repeat(sched.Every(time.Hour), func(context.Context) error { return errors.New("no route") }, sched.Immediately())
	_ = g.Wait() // With no error handler, the first error ends the group.
	status := check.Status()
	fmt.Println(status.Runs, "run,", status.Failures, "failure:", status.LastErr)
	// Output: 1 run, 1 failure: no route
}

func ExampleGroup_AllSeries() {
	g := sched.New(context.Background())
	defer g.Stop()
	g.Repeat(sched.Every(time.Hour), say("compact"), sched.Name("compact"))
	g.Repeat(sched.Every(time.Hour), say("report"), sched.Name("report")).Pause()
	for s := range g.AllSeries() {
		status := s.Status()
		fmt.Println(status.Name, "paused:", status.Paused)
	}
	// Output:
	// compact paused: false
	// report paused: true
}
