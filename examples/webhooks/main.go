// Webhooks posts deliveries on a bounded number of workers, keeps to a limit for
// each host, retries those that fail, and accounts for every one.
//
//	echo '{"id":"1","url":"http://localhost:8080/hook","body":{"paid":true}}' |
//		go run ./examples/webhooks
//
// It reads one delivery from each line of standard input, no faster than it has
// room for them, and writes one receipt for each to standard output. It exits
// with status 1 unless all were delivered.
//
// With -host-backlog, a host that is down or throttled cannot fill the backlog and
// so hold up the others: deliveries to it beyond that number fail at once.
//
// After an interrupt it accepts nothing more, gives what it has accepted a
// grace period, and writes a receipt for whatever is left, read or unread.
//
// It posts to whatever URL it is given. Where those come from strangers, give
// the transport a dialer that refuses internal addresses.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	var s sender
	flag.IntVar(&s.workers, "workers", 16, "requests at once")
	flag.IntVar(&s.perHost.Running, "per-host", 4, "requests at once to one host; 0 for no limit")
	flag.DurationVar(&s.perHost.Every, "gap", 0, "least time between requests to one host")
	flag.IntVar(&s.backlog, "backlog", 1000, "deliveries accepted and not yet finished")
	flag.IntVar(&s.hostBacklog, "host-backlog", 0, "deliveries to one host that may wait; more are turned away. 0 for no limit")
	flag.IntVar(&s.attempts, "attempts", 8, "attempts at each delivery")
	flag.DurationVar(&s.timeout, "timeout", 10*time.Second, "time allowed for each attempt")
	flag.DurationVar(&s.grace, "grace", 15*time.Second, "time allowed to finish after an interrupt")
	flag.Parse()
	if s.workers <= 0 || s.backlog <= 0 || s.attempts <= 0 || s.timeout <= 0 {
		log.Fatal("-workers, -backlog, -attempts and -timeout must be positive")
	}
	if s.perHost.Running < 0 || s.perHost.Every < 0 || s.hostBacklog < 0 {
		log.Fatal("-per-host, -gap and -host-backlog must not be negative")
	}
	if s.backlog < s.workers { // A delivery that may be retried keeps its room while it runs.
		log.Fatal("-backlog must be at least -workers")
	}
	s.transport = &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: s.workers,
		IdleConnTimeout:     time.Minute,
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second interrupt ends the program at once.
	if err := s.run(ctx, os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
