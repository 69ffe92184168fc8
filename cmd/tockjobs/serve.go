package main

import (
	"context"
	"crypto/rand"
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
	maxHeaderBytes           = 128 << 10 // the page's longest address, again as Referer, and cookies
)

type serveCommand struct {
	Listen       string `default:"127.0.0.1:8625" placeholder:"HOST:PORT" help:"Where to listen; 127.0.0.1:8625 unless given. Port 0 picks a free one."`
	AllowActions bool   `help:"Let the page retry, cancel, abort and delete jobs, and pause, hold and limit kinds and tenants."`

	secret string // from the environment; empty if none was given
}

func (*serveCommand) Help() string {
	return "Off the loopback address the page needs a secret. That is the value of " + secretVariable +
		", or else a new one, which is printed as part of the URL."
}

func (c *serveCommand) Validate() (err error) {
	if c.secret, err = secretFromEnvironment(); err != nil {
		return err
	}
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
	address := pageURL(bound)
	switch {
	case c.secret != "":
		page = requireSecret(c.secret, page)
	case bound.IP.IsLoopback():
		page = requireOwnHost(c.Listen, page)
	default:
		secret := rand.Text()
		page, address = requireSecret(secret, page), address+"?"+secretParameter+"="+secret
	}
	if !bound.IP.IsLoopback() {
		in.note("the page is served without encryption; on a network that you do not trust, put a proxy with HTTPS in front of it")
	}
	server := &http.Server{Handler: page, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: maxHeaderBytes}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	defer server.Close()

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

func pageURL(bound *net.TCPAddr) string {
	host := bound.String()
	if bound.IP.IsUnspecified() {
		host = fmt.Sprint("localhost:", bound.Port)
	}
	return (&url.URL{Scheme: "http", Host: host, Path: "/"}).String()
}
