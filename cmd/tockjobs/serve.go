package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/tockweb"
)

const (
	defaultHost, defaultPort = "127.0.0.1", "8625"
	shutdownGrace            = 3 * time.Second
)

type serveCommand struct {
	Listen       string `default:"127.0.0.1:8625" placeholder:"HOST:PORT" help:"Where to listen; 127.0.0.1:8625 unless given. Port 0 picks a free one."`
	AllowActions bool   `help:"Let the page retry, cancel, abort and delete jobs, and pause and limit kinds."`
}

func (c *serveCommand) Validate() (err error) {
	c.Listen, err = parseListen(c.Listen)
	return err
}

// parseListen returns a host and port, given both, either, or a URL. Only a colon
// with nothing before it means every interface.
func parseListen(text string) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "http://"), "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), defaultPort
		if strings.Trim(host, "0123456789") == "" {
			host, port = defaultHost, address
		}
	}
	_, notIP := netip.ParseAddr(host)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || notIP != nil && strings.ContainsAny(host, ":/@ ") {
		return "", fmt.Errorf("--listen must be a host and a port up to 65535, such as %s:%s, not %q", defaultHost, defaultPort, text)
	}
	return net.JoinHostPort(host, port), nil
}

func (c *serveCommand) Run(ctx context.Context, in *invocation) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	db, err := parseAddress(in.address)
	if err != nil {
		return err
	}
	name := "PostgreSQL" // and no part of its address, which may hold a password
	if db.connString == "" {
		name = filepath.Base(db.path)
	}
	open, opts := in.use, []tockweb.Option{}
	if c.AllowActions {
		open, opts = in.change, append(opts, tockweb.AllowActions())
	}
	return open(ctx, func(q *durable.Queue) error {
		page := tockweb.New(opts...)
		page.Add(tockweb.Queue(q, name))
		listener, err := net.Listen("tcp", c.Listen)
		if err != nil {
			return fmt.Errorf("%w (choose another address with --listen)", err)
		}
		return c.serve(ctx, in, listener, page)
	})
}

func (c *serveCommand) serve(ctx context.Context, in *invocation, listener net.Listener, page http.Handler) error {
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsLoopback() {
		page = requireOwnHost(c.Listen, page)
	} else {
		in.note("warning: %s", c.exposure(bound))
	}
	server := &http.Server{Handler: page, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	defer server.Close()

	address := pageURL(bound)
	err := in.out.print(struct {
		URL string `json:"url"`
	}{address}, table{row(address)})
	if err != nil {
		return err
	}
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends the requests that outlast it
	return nil
}

func (c *serveCommand) exposure(bound net.Addr) string {
	may := "read"
	if c.AllowActions {
		may = "read, change and delete"
	}
	return fmt.Sprintf("the page has no authentication, so anyone who can reach %s can %s every job", bound, may)
}

func pageURL(bound *net.TCPAddr) string {
	host := bound.String()
	if bound.IP.IsUnspecified() {
		host = fmt.Sprint("localhost:", bound.Port)
	}
	return (&url.URL{Scheme: "http", Host: host, Path: "/"}).String()
}

// requireOwnHost refuses requests that were addressed to another name. Without it, any
// site that the operator visits could point its own name at the loopback address and
// then read the page. Any port will do, since a tunnel may change that.
func requireOwnHost(listen string, next http.Handler) http.Handler {
	own, _, _ := net.SplitHostPort(listen)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if !strings.EqualFold(host, own) && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "tockjobs serves only requests for localhost or a loopback address, and this one's Host is another.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
