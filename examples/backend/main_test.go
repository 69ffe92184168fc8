package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/durabletest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// A world is the app, its customers' receivers and its mail server. No test but the last
// runs the queue: time passes only when a test says so.
type world struct {
	*testing.T
	*app
	mails lines

	mu       sync.Mutex
	events   map[string][]string // by customer
	refusals map[string]string   // by customer: the Retry-After of its next answer
}

type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- strings.TrimSpace(string(p))
	return len(p), nil
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, mails: make(lines, 100), events: make(map[string][]string), refusals: make(map[string]string)}
	receiver := httptest.NewServer(http.HandlerFunc(w.receive))
	t.Cleanup(receiver.Close)
	a, err := open(t.Context(), filepath.Join(t.TempDir(), "my backend?.db"), receiver.URL, w.mails)
	must(t, err)
	t.Cleanup(func() { must(t, a.close()) })
	w.app = a
	return w
}

func (w *world) receive(answer http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	customer := r.URL.Path[1:]
	if wait, ok := w.refusals[customer]; ok {
		delete(w.refusals, customer)
		answer.Header().Set("Retry-After", wait)
		answer.WriteHeader(http.StatusTooManyRequests)
		return
	}
	var e event
	if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
		w.Error(err)
	}
	w.events[customer] = append(w.events[customer], e.Type+" "+e.Subject)
}

// after lets d pass, runs what is then due, and returns the events that have arrived.
func (w *world) after(d time.Duration) string {
	w.Helper()
	durabletest.Advance(w, w.queue, d)
	durabletest.Drain(w, w.queue)
	w.mu.Lock()
	defer w.mu.Unlock()
	defer clear(w.events)
	return fmt.Sprint(w.events)
}

func (w *world) request(method, path, body string) string {
	answer := httptest.NewRecorder()
	w.routes().ServeHTTP(answer, httptest.NewRequest(method, path, strings.NewReader(body)))
	return fmt.Sprint(answer.Code, " ", strings.TrimSpace(answer.Body.String()))
}

func (w *world) rows(table string) (n int) {
	must(w.T, w.db.QueryRow(`SELECT count(*) FROM `+table).Scan(&n))
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("\n got %v\nwant %v", got, want)
	}
}

func (w *world) inviteAndAccept(customer string, emails ...string) {
	for _, email := range emails {
		equal(w.T, w.request("PUT", "/"+customer+"/invitations/"+email, ""), "200 invited")
		equal(w.T, w.request("POST", "/"+customer+"/invitations/"+email+"/accept", ""), "200 accepted")
	}
}

func TestWebhooksKeepTheirOrderAndHeedRetryAfter(t *testing.T) {
	for _, wait := range []string{"3600", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		w := newWorld(t)
		w.refusals["acme"] = wait
		w.inviteAndAccept("acme", "1", "2", "3")
		w.inviteAndAccept("globex", "4")
		equal(t, w.after(0), "map[globex:[invitation.accepted 4]]")
		equal(t, w.after(50*time.Minute), "map[]")
		equal(t, w.after(10*time.Minute), "map[acme:[invitation.accepted 1 invitation.accepted 2 invitation.accepted 3]]")
	}
}

func TestEachCustomersWebhooksAreLimited(t *testing.T) {
	w := newWorld(t)
	for i := range 30 {
		w.inviteAndAccept("acme", fmt.Sprint(i))
	}
	began := time.Now()
	sent := strings.Count(w.after(0), "accepted")
	if earned := int(time.Since(began) / webhookLimit.Every); sent < webhookLimit.Burst || sent > webhookLimit.Burst+earned {
		t.Errorf("%d were sent in %v", sent, time.Since(began))
	}
}

func TestImportEndsInOneMailThoughARowDies(t *testing.T) {
	w := newWorld(t)
	for range 2 {
		equal(t, w.request("PUT", "/acme/imports/spring", "\ufeffann@example.com\r\n\r\nnonsense\r\nBob <bob@example.com>"), "202 the import has begun")
	}
	equal(t, w.request("GET", "/acme/imports/spring", ""), "200 0 imported, 0 refused, 3 to go")
	equal(t, w.request("GET", "/globex/imports/spring", ""), "200 0 imported, 0 refused, 0 to go")
	w.after(0)
	equal(t, len(w.mails), 1)
	equal(t, <-w.mails, `mail to "acme": the import "spring" has ended: 2 imported, 1 refused, 0 to go`)
	equal(t, w.rows("contacts"), 2)
}

func TestPaymentIsBookedOnceThoughItFailsAndIsSentAgain(t *testing.T) {
	w := newWorld(t)
	_, err := w.pay(t.Context(), "acme", "p1", 1200)
	must(t, err)
	// The first attempt fails after it has written to the ledger.
	_, err = w.db.Exec(`CREATE TRIGGER outage BEFORE INSERT ON tock_jobs BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	must(t, err)
	equal(t, w.after(0), "map[]")
	equal(t, w.rows("ledger"), 0)
	_, err = w.db.Exec(`DROP TRIGGER outage`)
	must(t, err)

	equal(t, w.after(time.Hour), "map[acme:[payment.booked p1]]")
	w.after(20 * day)
	equal(t, w.request("PUT", "/acme/payments/p1?cents=1200", ""), "200 booked 1200 cents; the balance is 1200")
	equal(t, w.after(0), "map[]")
	equal(t, w.rows("ledger"), 1)
}

func TestInvitationIsAcceptedOrLapsesAfterThreeDays(t *testing.T) {
	w := newWorld(t)
	for _, customer := range []string{"acme", "globex"} {
		equal(t, w.request("PUT", "/"+customer+"/invitations/ann", ""), "200 invited")
	}
	equal(t, w.after(3*day-time.Hour), "map[]")
	equal(t, w.request("POST", "/acme/invitations/ann/accept", ""), "200 accepted")
	equal(t, w.after(time.Hour), "map[acme:[invitation.accepted ann] globex:[invitation.lapsed ann]]")
	for _, customer := range []string{"acme", "globex"} {
		equal(t, w.request("POST", "/"+customer+"/invitations/ann/accept", ""), "410 "+errNoInvitation.Error())
	}
	equal(t, w.rows("contacts"), 1)
}

func TestBadRequestsStoreNothing(t *testing.T) {
	w := newWorld(t)
	for path, body := range map[string]string{
		"/acme/payments/p1": "", "/acme/payments/p1?cents=-5": "", "/%00/payments/p1?cents=5": "",
		"/acme/imports/" + strings.Repeat("x", 256): "ann@example.com", "/acme/imports/large": strings.Repeat("x", maxBody+1),
	} {
		equal(t, w.request("PUT", path, body)[:3], "400")
	}
	jobs, err := w.queue.List(t.Context(), durable.Filter{})
	must(t, err)
	equal(t, len(jobs), 0)
}

func TestProgramServesAPaymentAndReceivesItsOwnWebhook(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	base, out, served := "http://"+listener.Addr().String(), make(lines, 10), make(chan error, 1)
	go func() { served <- serve(ctx, filepath.Join(t.TempDir(), "backend.db"), listener, base+"/inbox", out) }()

	request, err := http.NewRequestWithContext(ctx, "PUT", base+"/acme/payments/p1?cents=5", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	_, err = io.Copy(io.Discard, response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	select {
	case line := <-out:
		equal(t, line, "webhook to \"acme\": `{\"type\":\"payment.booked\",\"subject\":\"p1\"}`")
	case <-ctx.Done():
		t.Error("no webhook came")
	}
	stop()
	must(t, <-served)
}
