// Gateway is an HTTP service that shares a metered API among tenants. It keeps to a
// limit for each tenant and to the account's budgets of calls and of tokens, serves
// interactive calls before bulk ones, obeys a 429, and sends documents in batches.
// It has no scheduling of its own. The API is a pretend one, which it starts itself.
//
//	go run ./examples/gateway
//	curl -d 'what time is it' localhost:8080/acme/complete
//	curl -d 'summarize this' 'localhost:8080/acme/complete?bulk'
//	curl -d 'a document' localhost:8080/acme/documents
//
// It takes the tenant from the path, where a real one would authenticate its callers.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	address := flag.String("listen", "localhost:8080", "address to serve on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Print("serving on ", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second interrupt ends the program at once.
	if err := serve(ctx, listener, new(api)); err != nil {
		log.Fatal(err)
	}
}

// serve runs the gateway until ctx ends, and then gives what it has accepted time to finish.
func serve(ctx context.Context, listener net.Listener, api http.Handler) error {
	upstream := httptest.NewServer(api)
	defer upstream.Close()
	g := newGateway(context.WithoutCancel(ctx), upstream.Client(), upstream.URL)
	server := &http.Server{Handler: g.routes(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	return errors.Join(err, g.group.Shutdown(grace), g.group.Wait(), server.Shutdown(grace))
}
