package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// direct is a transport that calls a handler, as a synctest bubble has no network.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

// start returns a gateway in front of a, and a function that posts to it and returns the status.
func start(t *testing.T, a *api) (*gateway, func(ctx context.Context, path, body string) int) {
	g := newGateway(t.Context(), &http.Client{Transport: direct{a}}, "http://api.test")
	routes := g.routes()
	return g, func(ctx context.Context, path, body string) int {
		w := httptest.NewRecorder()
		routes.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body)))
		return w.Code
	}
}

func words(n int) string { return strings.Repeat("word ", n) }

func TestAnHourOfTraffic(t *testing.T) {
	// Short prompts run out of calls first, and long ones of tokens.
	for budget, promptTokens := range map[string]int{"calls": 10, "tokens": 200} {
		t.Run(budget, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { anHour(t, budget, words(promptTokens)) })
		})
	}
}

func anHour(t *testing.T, budget, prompt string) {
	const tenants, backlog = 10, 2000
	a := new(api)
	g, post := start(t, a)
	hour, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()

	var clients sync.WaitGroup
	var served [tenants]atomic.Int64
	for i := range backlog {
		tenant := min(i/100, tenants-1) // The last has far more calls waiting than the others.
		clients.Go(func() {
			for hour.Err() == nil {
				switch post(hour, fmt.Sprintf("/t%d/complete?bulk", tenant), prompt) {
				case http.StatusOK:
					served[tenant].Add(1)
				case http.StatusTooManyRequests:
					time.Sleep(time.Minute)
				}
			}
		})
	}

	documents, slow := 0, 0
	for time.Sleep(time.Minute); hour.Err() == nil; time.Sleep(10 * time.Second) {
		asked := time.Now()
		status := post(t.Context(), "/t0/complete", "what time is it")
		// It may wait for a start of its tenant and one of the account. A 429 adds two seconds.
		if took := time.Since(asked); status != http.StatusOK || took > 4*time.Second {
			t.Errorf("an interactive call got %d after %v", status, took)
		} else if took > tenantLimit.Every+callBudget.Every+apiLatency {
			slow++
		}
		for range 20 {
			if post(t.Context(), "/t1/documents", "a document") == http.StatusOK {
				documents++
			}
		}
	}
	a.mu.Lock()
	used := map[string]time.Duration{
		"calls": time.Duration(a.calls.spent) * callBudget.Every, "tokens": time.Duration(a.tokens.spent) * tokenBudget.Every,
	}[budget]
	if used < time.Hour*95/100 || a.overBudget > 0 || slow > a.received/busyEvery {
		t.Errorf("%v of an hour's %s were used; %d calls were over a budget, and %d interactive ones slow", used, budget, a.overBudget, slow)
	}
	a.mu.Unlock()
	for tenant := range served {
		if got, fair := served[tenant].Load(), served[1].Load(); got < fair*95/100 || got > fair*105/100 {
			t.Errorf("tenant %d had %d bulk calls answered, and another %d", tenant, got, fair)
		}
	}

	if err := g.group.Shutdown(t.Context()); err != nil || a.indexed != documents || documents == 0 {
		t.Errorf("Shutdown returned %v, with %d of %d documents indexed", err, a.indexed, documents)
	}
	clients.Wait()
}

func TestRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, post := start(t, new(api))
		check := func(what, path, body string, want int) {
			if got := post(t.Context(), path, body); got != want {
				t.Errorf("%s got %d, want %d", what, got, want)
			}
		}
		check("a prompt above the budget", "/a/complete", words(8000), http.StatusRequestEntityTooLarge)
		g.tenants.Hold("a", time.Hour)
		for range pendingPerTenant {
			go post(t.Context(), "/a/complete", "")
		}
		synctest.Wait()
		check("a tenant with too many calls", "/a/complete", "", http.StatusTooManyRequests)
		check("another tenant", "/b/complete", "", http.StatusOK)
		g.group.Stop()
		check("a call after the end", "/b/documents", "", http.StatusServiceUnavailable)
	})
}

func TestServesOnLoopbackAndFlushesAtTheEnd(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	a, served := new(api), make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { served <- serve(ctx, listener, a) }()
	for _, path := range []string{"/acme/complete", "/acme/documents"} {
		resp, err := http.Post("http://"+listener.Addr().String()+path, "text/plain", strings.NewReader("hello"))
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", path, resp.Status)
		}
	}
	stop()
	if err := <-served; err != nil || a.indexed != 1 {
		t.Errorf("serve returned %v, with %d documents indexed", err, a.indexed)
	}
}
