// Reminders is a web service whose reminders survive a restart. On PostgreSQL
// any number of copies can run, and one of them sends each reminder.
//
//	go run ./examples/reminders -db reminders.db
//	go run ./examples/reminders -db postgres://localhost/reminders
//
//	curl -X PUT 'localhost:8080/reminders/tea?in=3m' -d 'The tea is ready'
//	curl -X PUT 'localhost:8080/reminders/stand-up?cron=0+9+*+*+MON-FRI' -d 'Stand up'
//	curl -X PUT 'localhost:8080/users/ann/reminders/tea?in=5m' -d 'Ann, your tea'
//	curl -X DELETE localhost:8080/reminders/tea
//
// To send a reminder, it prints it. All copies together send ten a second, as a
// mail provider might demand. Each user is a tenant, so one who sets thousands of
// reminders for nine o'clock does not hold up the others.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/sched"
)

// A reminder is the arguments of a job.
type reminder struct {
	Text string `json:"text"`
}

const send durable.Kind[reminder] = "reminder"

var sendLimit = sched.Limit{Running: 4, Every: 100 * time.Millisecond, Burst: 10}

func main() {
	db := flag.String("db", "reminders.db", "an SQLite `file` or a postgres:// URL")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	flag.Parse()

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Print("listening on ", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, *db, listener, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func open(ctx context.Context, db string) (durable.Store, error) {
	if strings.HasPrefix(db, "postgres://") || strings.HasPrefix(db, "postgresql://") {
		return postgres.Open(ctx, db)
	}
	return sqlite.Open(ctx, db)
}

// serve takes requests and sends reminders to out, until ctx ends.
func serve(ctx context.Context, db string, listener net.Listener, out io.Writer) error {
	s, err := open(ctx, db)
	if err != nil {
		return err
	}
	defer s.Close()
	q := durable.New(s, durable.WithMiddleware(acceptBareText))
	if err := q.SetLimit(ctx, string(send), sendLimit); err != nil {
		return err
	}
	send.Handle(q, func(_ context.Context, job durable.JobInfo, r reminder) error {
		_, err := fmt.Fprintf(out, "%q: %q\n", job.Key, r.Text)
		return err // if it is not nil, the reminder is tried again later
	})

	server := &http.Server{Handler: routes(q), ReadTimeout: 10 * time.Second}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop()
	}()
	err = errors.Join(q.Run(ctx), server.Shutdown(context.WithoutCancel(ctx)))
	if failure := <-served; !errors.Is(failure, http.ErrServerClosed) {
		return errors.Join(err, failure)
	}
	return err
}

// acceptBareText lets a job that has no tenant hold its text as it is, not as JSON.
// Such jobs come from tockjobs, or from a database older than the type reminder.
func acceptBareText(next durable.Handler) durable.Handler {
	return func(ctx context.Context, job durable.JobInfo) error {
		if job.Tenant == "" {
			typed, err := send.Job(reminder{Text: string(job.Payload)})
			if err != nil {
				return err
			}
			job.Payload = typed.Payload
		}
		return next(ctx, job)
	}
}
