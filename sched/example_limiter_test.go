package sched_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tocklib/tock/sched"
)

// say returns a task that prints a line.
func say(line string) func(context.Context) error {
	return func(context.Context) error {
		fmt.Println(line)
		return nil
	}
}

func ExampleNewLimiter() {
	g := sched.New(context.Background())
	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 1, Every: 10 * time.Millisecond})
	began := time.Now()
	for _, page := range []string{"/", "/about", "/contact"} {
		g.Go(0, say("fetch "+page), hosts.Key("example.com"))
	}
	fmt.Println(g.Wait(), time.Since(began) >= 20*time.Millisecond)
	// Output:
	// fetch /
	// fetch /about
	// fetch /contact
	// <nil> true
}

func ExampleLimiter_Key() {
	g := sched.New(context.Background())
	accounts := sched.NewLimiter[int](g, sched.Limit{Running: 1})
	var balances [2]int // needs no lock, as each is changed by one task at a time
	for i := range 1000 {
		account := i % 2
		g.Go(0, func(context.Context) error { balances[account]++; return nil }, accounts.Key(account))
	}
	err := g.Wait()
	fmt.Println(balances, err)
	// Output: [500 500] <nil>
}

func ExampleLimiter_Coalesce() {
	g := sched.New(context.Background())
	files := sched.NewLimiter[string](g, sched.Limit{Running: 1})
	for range 100 {
		g.Go(time.Hour, say("save notes.txt"), files.Coalesce("notes.txt"))
	}
	g.Go(0, say("only the deadline of this one counts"), files.Coalesce("notes.txt"))
	fmt.Println(g.Wait(), g.Stats().Coalesced)
	// Output:
	// save notes.txt
	// <nil> 100
}

func ExampleLimiter_SetLimit() {
	g := sched.New(context.Background())
	tenants := sched.NewLimiter[string](g, sched.Limit{Every: time.Hour})
	tenants.SetLimit("premium", sched.Limit{Every: time.Hour, Burst: 3})
	for range 3 {
		g.Go(0, say("export"), tenants.Key("premium"))
	}
	fmt.Println(g.Wait())
	// Output:
	// export
	// export
	// export
	// <nil>
}

func ExampleLimiter_ClearLimit() {
	g := sched.New(context.Background())
	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 1})
	hosts.SetLimit("example.com", sched.Limit{Running: 1, Every: time.Hour})
	g.Go(0, say("first"), hosts.Key("example.com"))
	g.Go(0, say("second"), hosts.Key("example.com"))
	hosts.ClearLimit("example.com") // The second need not wait an hour after all.
	fmt.Println(g.Wait())
	// Output:
	// first
	// second
	// <nil>
}

func ExampleLimiter_Hold() {
	g := sched.New(context.Background())
	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 1})
	began := time.Now()
	fetch := func(ctx context.Context) error {
		if info, _ := sched.InfoOf(ctx); info.Attempt == 1 {
			hosts.Hold("example.com", 10*time.Millisecond) // as its Retry-After asks
			return errors.New("too many requests")
		}
		fmt.Println("waited:", time.Since(began) >= 10*time.Millisecond)
		return nil
	}
	g.Go(0, fetch, hosts.Key("example.com"), sched.Retry(2, 0, 0))
	fmt.Println(g.Wait())
	// Output:
	// waited: true
	// <nil>
}

func ExampleLimit_String() {
	fmt.Println(sched.Limit{Running: 4, Every: 100 * time.Millisecond, Burst: 10})
	fmt.Println(sched.Limit{Every: time.Minute, Burst: 1})
	fmt.Println(sched.Limit{})
	// Output:
	// 4 at once, 1 every 100ms, bursts of 10
	// 1 every 1m0s
	// no limit
}

func ExampleLimiter_Cost() {
	g := sched.New(context.Background())
	tenants := sched.NewLimiter[string](g, sched.Limit{Running: 4})
	tokens := sched.NewLimiter[string](g, sched.Limit{Every: time.Millisecond, Burst: 2000})
	g.Go(0, say("summarize"), tenants.Key("acme"), tokens.Cost("account", 1200))
	fmt.Println(g.Wait())
	_, err := g.TrySubmit(0, say("translate"), tenants.Key("acme"), tokens.Cost("account", 5000))
	fmt.Println(err)
	// Output:
	// summarize
	// <nil>
	// sched: cost is above the key's burst
}

func ExampleLimiter_Adjust() {
	g := sched.New(context.Background())
	tokens := sched.NewLimiter[string](g, sched.Limit{Every: time.Hour, Burst: 1000})
	const estimate = 800
	for range 2 { // The second can start because the first gives back what it did not use.
		g.Go(0, func(context.Context) error {
			used := 150
			fmt.Println("used", used)
			tokens.Adjust("account", used-estimate)
			return nil
		}, tokens.Cost("account", estimate))
	}
	fmt.Println(g.Wait())
	// Output:
	// used 150
	// used 150
	// <nil>
}

func ExampleLimiter_SetMaxPending() {
	g := sched.New(context.Background())
	defer g.Stop()
	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 1})
	hosts.SetMaxPending(1)
	for _, host := range []string{"a.example", "a.example", "b.example"} {
		_, err := g.TrySubmit(time.Hour, say("fetch"), hosts.Key(host))
		fmt.Println(host, "is full:", errors.Is(err, sched.ErrFull))
	}
	// Output:
	// a.example is full: false
	// a.example is full: true
	// b.example is full: false
}

func ExampleGroup_MostHeld() {
	g := sched.New(context.Background())
	defer g.Stop()
	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 2})
	hosts.SetName("hosts")
	hosts.Hold("example.com", time.Hour)
	for range 3 {
		g.Go(0, say("fetch"), hosts.Key("example.com"))
	}
	for _, k := range g.MostHeld(10) {
		fmt.Printf("%s: %s holds back %d (%v)\n", k.Limiter, k.Key, k.Held, k.Limit)
	}
	// Output: hosts: example.com holds back 3 (2 at once)
}

func ExamplePriority() {
	g := sched.New(context.Background(), sched.WithWorkers(1))
	g.Delay(0, func() { // The only worker is busy while both come due.
		g.Go(0, say("bulk"))
		g.Go(0, say("interactive"), sched.Priority(1))
	})
	fmt.Println(g.Wait())
	// Output:
	// interactive
	// bulk
	// <nil>
}

func ExampleOnRetry() {
	g := sched.New(context.Background())
	g.Go(0, func(context.Context) error { return errors.New("no route") },
		sched.Retry(3, time.Millisecond, time.Second),
		sched.OnRetry(func(info sched.Info, err error) { fmt.Println("attempt", info.Attempt, "failed:", err) }))
	fmt.Println(g.Wait())
	// Output:
	// attempt 1 failed: no route
	// attempt 2 failed: no route
	// no route
}
