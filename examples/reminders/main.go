// Reminders is a web service whose reminders survive a restart. On PostgreSQL
// any number of copies can run, and one of them sends each reminder.
//
//	go run ./examples/reminders -db reminders.db
//	go run ./examples/reminders -db postgres://localhost/reminders
//
//	curl -X PUT 'localhost:8080/reminders/tea?in=3m' -d 'The tea is ready'
//	curl -X PUT 'localhost:8080/reminders/stand-up?cron=0+9+*+*+MON-FRI' -d 'Stand up'
//	curl -X DELETE localhost:8080/reminders/tea
//
// To send a reminder, it prints it.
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
	"unicode"
	"unicode/utf8"

	"github.com/tocklib/tock/cron"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
)

const (
	kind    = "reminder"
	maxName = 100
	maxText = 4096
)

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
	q := durable.New(s)
	q.Handle(kind, func(_ context.Context, job durable.JobInfo) error {
		_, err := fmt.Fprintf(out, "%q: %q\n", job.Key, job.Payload)
		return err // if it is not nil, the reminder is tried again later
	})

	mux := http.NewServeMux()
	mux.HandleFunc("PUT /reminders/{name}", reminders{q}.put)
	mux.HandleFunc("DELETE /reminders/{name}", reminders{q}.delete)
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}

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

type reminders struct{ q *durable.Queue }

// put sets the reminder of that name, in place of any other: the name is the
// job's key.
func (rs reminders) put(w http.ResponseWriter, r *http.Request) {
	job, spec, err := parse(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if spec != "" {
		if _, err = rs.q.Cancel(r.Context(), kind, job.Key); err == nil {
			err = rs.q.Repeat(r.Context(), job.Key, spec, job)
		}
	} else if err = rs.q.Unrepeat(r.Context(), job.Key); err == nil {
		_, err = rs.q.Enqueue(r.Context(), job)
	}
	respond(w, err)
}

func (rs reminders) delete(w http.ResponseWriter, r *http.Request) {
	name, err := nameOf(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err = rs.q.Unrepeat(r.Context(), name); err == nil {
		_, err = rs.q.Cancel(r.Context(), kind, name)
	}
	respond(w, err)
}

// parse returns a request's job, and its cron spec if it is to repeat.
func parse(w http.ResponseWriter, r *http.Request) (job durable.Job, spec string, err error) {
	job.Kind = kind
	if job.Key, err = nameOf(r); err != nil {
		return job, "", err
	}
	if job.Payload, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxText)); err != nil {
		return job, "", err
	}
	in, spec := r.URL.Query().Get("in"), r.URL.Query().Get("cron")
	if (in == "") == (spec == "") {
		return job, "", errors.New("give either ?in=DURATION or ?cron=SPEC")
	}
	if spec != "" {
		_, err = cron.Parse(spec, nil)
		return job, spec, err
	}
	delay, err := time.ParseDuration(in)
	job.Due = time.Now().Add(delay)
	return job, "", err
}

func nameOf(r *http.Request) (string, error) {
	name := r.PathValue("name")
	if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("a name is up to %d bytes of plain text", maxName)
	}
	return name, nil
}

func respond(w http.ResponseWriter, err error) {
	if err != nil {
		log.Print(err)
		http.Error(w, "the database failed; try again", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
