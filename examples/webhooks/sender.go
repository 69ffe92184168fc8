package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tocklib/tock/sched"
)

const (
	firstBackoff   = time.Second
	longestBackoff = 5 * time.Minute
)

// A sender holds the settings for a run.
type sender struct {
	transport                  http.RoundTripper
	perHost                    sched.Limit
	workers, backlog, attempts int
	hostBacklog                int // zero for no limit
	timeout, grace             time.Duration
}

// A receipt says what became of one line of input.
type receipt struct {
	Line     int    `json:"line"`
	ID       string `json:"id"`
	Attempts int    `json:"attempts"`
	Error    string `json:"error,omitempty"` // empty if it was delivered
}

// run sends the deliveries on in, and writes a receipt for each to out.
func (s *sender) run(ctx context.Context, in io.Reader, out io.Writer) error {
	// The group outlives ctx, by the grace period.
	g := sched.New(context.WithoutCancel(ctx),
		sched.WithWorkers(s.workers),
		sched.WithMaxPending(s.backlog),
		sched.WithErrorHandler(func(error) {}), // Carry on: the receipts have the errors.
	)
	defer context.AfterFunc(ctx, func() {
		grace, cancel := context.WithTimeout(context.Background(), s.grace)
		defer cancel()
		_ = g.Shutdown(grace) // Wait returns the same error.
	})()
	hosts := sched.NewLimiter[string](g, s.perHost)
	if s.hostBacklog > 0 {
		hosts.SetMaxPending(s.hostBacklog)
	}
	// Following a redirect would turn the POST into a GET, and drop the body.
	client := &http.Client{Transport: s.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	var mu sync.Mutex // guards out and the two errors
	var undelivered, writeErr error
	record := func(r receipt, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			r.Error, undelivered = err.Error(), errors.New("not everything was delivered")
		}
		writeErr = cmp.Or(writeErr, json.NewEncoder(out).Encode(r))
	}

	lines := bufio.NewReader(in)
	var readErr error
	for n := 1; readErr == nil; n++ {
		var line []byte
		if line, readErr = lines.ReadBytes('\n'); len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		d, err := parseDelivery(line)
		r := receipt{Line: n, ID: d.ID}
		if err != nil {
			record(r, err)
			continue
		}
		s.submit(ctx, g, func(ctx context.Context) error { r.Attempts++; return d.post(ctx, client, hosts) },
			hosts.Key(d.host),
			sched.Timeout(s.timeout),
			sched.Retry(s.attempts, firstBackoff, longestBackoff),
			sched.OnDone(func(err error) { record(r, err) }),
		)
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	waitErr := g.Wait()
	return errors.Join(readErr, waitErr, writeErr, undelivered)
}

// submit adds a delivery. A full group slows the reader down. A full host must not, so
// its delivery is turned away. OnDone hears of a refusal, so the errors are not needed.
func (s *sender) submit(ctx context.Context, g *sched.Group, post func(context.Context) error, opts ...sched.TaskOption) {
	if stats := g.Stats(); stats.Pending+stats.Running < s.backlog && ctx.Err() == nil {
		_, _ = g.TrySubmit(0, post, opts...)
	} else {
		_, _ = g.Submit(ctx, 0, post, opts...)
	}
}
