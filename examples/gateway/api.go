package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tocklib/tock/sched"
)

// What the pretend API allows one account.
var (
	callBudget  = sched.Limit{Every: 500 * time.Millisecond, Burst: 20}
	tokenBudget = sched.Limit{Every: 4 * time.Millisecond, Burst: 15_000}
)

const (
	mostAnswerTokens = 100
	apiLatency       = 200 * time.Millisecond
	busyEvery        = 500 // one call in this many gets a 429 that it has not earned
)

func countTokens(text string) int { return len(strings.Fields(text)) }

// An api is the pretend API. It meters calls and tokens, and answers 429 beyond either.
type api struct {
	mu            sync.Mutex
	calls, tokens meter
	received      int
	overBudget    int
	indexed       int // documents
}

// A meter is when a budget will be whole again, and how much has been spent in all.
type meter struct {
	fullAt time.Time
	spent  int
}

// spend reports whether the budget had n.
func (m *meter) spend(budget sched.Limit, n int) bool {
	owed := max(time.Until(m.fullAt), 0) + time.Duration(n)*budget.Every
	if owed > time.Duration(budget.Burst)*budget.Every {
		return false
	}
	m.fullAt, m.spent = time.Now().Add(owed), m.spent+n
	return true
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	answer, tokens, documents := "", 0, strings.Count(string(body), "\n")+1
	if r.URL.Path == "/complete" {
		answer = strings.Repeat("tock ", 1+rand.N(mostAnswerTokens))
		tokens, documents = countTokens(string(body))+countTokens(answer), 0
	}
	if !a.admit(tokens, documents) {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	time.Sleep(apiLatency)
	w.Header().Set("Tokens-Used", fmt.Sprint(tokens))
	fmt.Fprintln(w, answer)
}

func (a *api) admit(tokens, documents int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.received++; a.received%busyEvery == 0 {
		return false
	}
	if !a.calls.spend(callBudget, 1) || !a.tokens.spend(tokenBudget, tokens) {
		a.overBudget++
		return false
	}
	a.indexed += documents
	return true
}
