// Backend is the server side of a product with many customers, built on durable jobs. It
// needs no set-up, and has no table for the queue's sake.
//
//	go run ./examples/backend
//
//	curl -X PUT 'localhost:8080/acme/payments/p1?cents=1200'
//	curl -X PUT localhost:8080/acme/imports/spring --data-binary $'ann@example.com\nnonsense'
//	curl localhost:8080/acme/imports/spring
//	curl -X PUT localhost:8080/acme/invitations/bob@example.com
//	curl -X POST localhost:8080/acme/invitations/bob@example.com/accept
//
// Each customer is a tenant, and each file shows one pattern:
//
//	webhooks.go     events go out in order, under a limit for each customer
//	imports.go      an import fans out, and one mail follows
//	payments.go     a payment reaches the ledger exactly once
//	invitations.go  a step waits three days, or until it is confirmed
//
// It prints its mails. It posts webhooks to itself, and prints them too, unless -webhooks
// names another receiver. It has no sign-in, so keep it on localhost.
//
// For PostgreSQL, open that store, call EnqueueSQL, CancelSQL and CompleteSQL in place of
// the methods that end in Tx, and port the application's own SQL.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	path := flag.String("db", "backend.db", "the SQLite `file`")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	receiver := flag.String("webhooks", "", "post each customer's webhooks to this `URL`, followed by /customer")
	flag.Parse()

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Print("listening on ", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, *path, listener, cmp.Or(*receiver, "http://"+listener.Addr().String()+"/inbox"), os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// serve takes requests and runs jobs until ctx ends.
func serve(ctx context.Context, path string, listener net.Listener, receiver string, out io.Writer) error {
	a, err := open(ctx, path, receiver, out)
	if err != nil {
		return err
	}
	defer a.close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server, served := &http.Server{Handler: a.routes(), ReadTimeout: 10 * time.Second}, make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop()
	}()
	err = errors.Join(a.queue.Run(ctx), server.Shutdown(context.WithoutCancel(ctx)))
	if failure := <-served; !errors.Is(failure, http.ErrServerClosed) {
		return errors.Join(err, failure)
	}
	return err
}
