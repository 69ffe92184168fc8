package tockweb_test

import (
	"context"
	"crypto/subtle"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
	"github.com/tocklib/tock/tockweb"
)

// requireAdmin stands for a service's own authentication.
func requireAdmin(secret string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if secret == "" || subtle.ConstantTimeCompare([]byte(password), []byte(secret)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="tock"`)
			http.Error(w, "log in", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func Example() {
	webhooks := sched.New(context.Background())
	defer webhooks.Stop()
	sessions := tock.NewTimeouts(func(string, int) {})

	page := tockweb.New(tockweb.WithTitle("shop"))
	page.Add(
		tockweb.Wheel(tock.Default(), "default"),
		tockweb.Timeouts(sessions, "sessions"),
		tockweb.Group(webhooks, "webhooks"),
	)
	mux := http.NewServeMux()
	mux.Handle("/debug/tock/", requireAdmin("open sesame", page))

	for _, password := range []string{"a guess", "open sesame"} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/debug/tock/", nil)
		r.SetBasicAuth("admin", password)
		mux.ServeHTTP(w, r)
		fmt.Println(w.Code)
	}
	// Output:
	// 401
	// 200
}

// Everyone on the team may look, and those on call may act. The two pages share a
// source, and so one reading of the store.
func ExampleAllowActions() {
	store, err := sqlite.Open(context.Background(), "jobs.db")
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	jobs := tockweb.Queue(durable.New(store), "jobs")

	view, operate := tockweb.New(), tockweb.New(tockweb.AllowActions())
	view.Add(jobs)
	operate.Add(jobs)
	http.Handle("/tock/", requireAdmin(os.Getenv("TEAM_PASSWORD"), view))
	http.Handle("/on-call/tock/", requireAdmin(os.Getenv("ON_CALL_PASSWORD"), operate))
}

// A tenant's class is on the page for as long as the tenant is there.
func ExampleClass() {
	cpu := fair.New()
	page := tockweb.New()
	page.Add(tockweb.Scheduler(cpu, "cpu"))

	tenant := tockweb.Class(cpu.NewClass("acme", 3), "cpu")
	page.Add(tenant)
	defer page.Remove(tenant)
}

// Exports take hours here, and a few retries are normal.
func ExampleWithThresholds() {
	page := tockweb.New(tockweb.WithThresholds(tockweb.Thresholds{Running: 6 * time.Hour, Retrying: 20}))
	http.Handle("/debug/tock/", requireAdmin(os.Getenv("ADMIN_PASSWORD"), page))
}
