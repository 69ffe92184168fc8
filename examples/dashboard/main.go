// Dashboard shows package tockweb on a pretend shop that has every kind of work in
// it, some healthy and some not. Its jobs are in a temporary SQLite file.
//
//	go run ./examples/dashboard
//
// It prints the page's URL, and runs until it is interrupted.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/tockweb"
)

func main() {
	address := flag.String("listen", "127.0.0.1:0", "the `address` to serve on; port 0 picks a free one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *address, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address string, stdout io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	dir, err := os.MkdirTemp("", "tock-dashboard-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "jobs.db"))
	if err != nil {
		return err
	}
	defer store.Close()

	// The thresholds are low, so that nobody has to wait for the trouble to show.
	page := tockweb.New(
		tockweb.WithTitle("shop"),
		tockweb.AllowActions(),
		tockweb.WithThresholds(tockweb.Thresholds{Lag: 3 * time.Second, Running: 20 * time.Second}),
	)
	queue := durable.New(store, durable.WithGrace(100*time.Millisecond), durable.WithLogger(slog.New(slog.DiscardHandler)))
	page.Add(tockweb.Queue(queue, "orders"))
	if err := startJobs(ctx, queue); err != nil {
		return err
	}
	page.Add(startTasks(ctx)...)
	page.Add(startTimers(ctx)...)
	page.Add(startComputing(ctx)...)

	// A real service would put its authentication around the page here.
	mux := http.NewServeMux()
	mux.Handle("/debug/tock/", page)
	mux.Handle("/{$}", http.RedirectHandler("/debug/tock/", http.StatusFound))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		cancel()
	}()
	fmt.Fprintf(stdout, "http://%s/debug/tock/\n", listener.Addr())

	err = queue.Run(ctx)
	select {
	case serveErr := <-served:
		return cmp.Or(serveErr, err)
	default:
		return cmp.Or(err, server.Close())
	}
}
