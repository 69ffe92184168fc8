package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tocklib/tock/sched"
)

const (
	maxBody          = 64 << 10
	pendingPerTenant = 1000 // calls that one tenant may have waiting
)

var tenantLimit = sched.Limit{Running: 4, Every: time.Second, Burst: 5}

// A gateway shares one account of the API among tenants.
type gateway struct {
	client *http.Client
	api    string // its URL

	group         *sched.Group
	tenants       *sched.Limiter[string]
	calls, tokens *sched.Limiter[account]
	documents     *sched.Batcher[string, string] // by tenant
}

// account is the one key of the limits that all tenants share.
type account struct{}

func newGateway(ctx context.Context, client *http.Client, api string) *gateway {
	group := sched.New(ctx, sched.WithMaxPending(100_000), sched.WithErrorHandler(func(err error) { slog.Error("not indexed", "error", err) }))
	g := &gateway{
		client: client, api: api, group: group,
		tenants: sched.NewLimiter[string](group, tenantLimit),
		calls:   sched.NewLimiter[account](group, withHeadroom(callBudget)),
		tokens:  sched.NewLimiter[account](group, withHeadroom(tokenBudget)),
	}
	g.tenants.SetMaxPending(pendingPerTenant)
	g.documents = sched.NewBatcher(group, 50, 10*time.Second, g.index,
		g.calls.Key(account{}), sched.Timeout(time.Minute), sched.Retry(10, time.Second, time.Minute))
	return g
}

// withHeadroom leaves half of the API's burst for calls that bunch up on their way to it.
func withHeadroom(budget sched.Limit) sched.Limit {
	budget.Burst /= 2
	return budget
}

func (g *gateway) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /{tenant}/complete", respond(g.complete))
	mux.Handle("POST /{tenant}/documents", respond(func(r *http.Request, document string) (string, error) {
		return "accepted\n", g.documents.Add(r.PathValue("tenant"), document)
	}))
	return http.MaxBytesHandler(mux, maxBody)
}

// complete answers a prompt, ahead of all bulk work unless it is bulk work itself.
func (g *gateway) complete(r *http.Request, prompt string) (string, error) {
	priority := 1
	if r.URL.Query().Has("bulk") {
		priority = 0
	}
	estimate := countTokens(prompt) + mostAnswerTokens
	return sched.Do(r.Context(), g.group, func(ctx context.Context) (string, error) {
		answer, used, err := g.post(ctx, "/complete", prompt)
		g.tokens.Adjust(account{}, used-estimate)
		return answer, err
	},
		g.tenants.Key(r.PathValue("tenant")), g.calls.Key(account{}), g.tokens.Cost(account{}, estimate),
		sched.Priority(priority), sched.Timeout(time.Minute), sched.Retry(5, 100*time.Millisecond, 10*time.Second))
}

// index sends a batch of a tenant's documents in one call.
func (g *gateway) index(ctx context.Context, _ string, documents []string) error {
	_, _, err := g.post(ctx, "/index", strings.Join(documents, "\n"))
	return err
}

// post makes one call of the API. After a 429, all calls wait for as long as it asks.
func (g *gateway) post(ctx context.Context, path, body string) (answer string, tokens int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.api+path, strings.NewReader(body))
	if err != nil {
		return "", 0, sched.Permanent(err)
	}
	resp, err := g.client.Do(req)
	if err != nil {
		return "", 0, err
	}
	defer resp.Body.Close()
	switch err := fmt.Errorf("the API answered %s", resp.Status); {
	case resp.StatusCode == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		g.calls.Hold(account{}, time.Duration(cmp.Or(seconds, 1))*time.Second)
		return "", 0, err
	case resp.StatusCode >= 500:
		return "", 0, err
	case resp.StatusCode != http.StatusOK:
		return "", 0, sched.Permanent(err)
	}
	text, err := io.ReadAll(resp.Body)
	tokens, _ = strconv.Atoi(resp.Header.Get("Tokens-Used"))
	return string(text), tokens, err
}

// respond makes a handler of a function from a request and its body to an answer.
func respond(f func(r *http.Request, body string) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		switch answer, err := f(r, string(body)); {
		case errors.Is(err, sched.ErrFull):
			http.Error(w, "too many calls are waiting", http.StatusTooManyRequests)
		case errors.Is(err, sched.ErrTooCostly):
			http.Error(w, "the prompt is too long", http.StatusRequestEntityTooLarge)
		case errors.Is(err, sched.ErrStopped):
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadGateway)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, answer) // An error means that the client has left.
		}
	}
}
