package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// A service is one run of the program. It sends reminders to itself.
type service struct {
	*testing.T
	url  string
	sent chan string
	stop func()
}

func (s *service) Write(p []byte) (int, error) {
	s.sent <- string(p)
	return len(p), nil
}

func start(t *testing.T, db string) *service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &service{T: t, url: "http://" + listener.Addr().String(), sent: make(chan string, 1000)}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer listener.Close()
		if err := serve(ctx, db, listener, s); err != nil {
			t.Error(err)
		}
	})
	s.stop = func() { cancel(); running.Wait() }
	t.Cleanup(s.stop)
	return s
}

func (s *service) request(method, path, body string, status int) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != status {
		s.Fatalf("%s %s: %s, want %d", method, path, response.Status, status)
	}
}

func (s *service) next() string {
	s.Helper()
	select {
	case got := <-s.sent:
		return strings.TrimSuffix(got, "\n")
	case <-time.After(time.Minute):
		s.Fatal("nothing was sent")
		return ""
	}
}

func (s *service) expect(want string) {
	s.Helper()
	if got := s.next(); got != want {
		s.Fatalf("sent %s, want %s", got, want)
	}
}

// openQueue returns the service's queue as an operator would have it.
func openQueue(t *testing.T, db string) *durable.Queue {
	store, err := open(t.Context(), db)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return durable.New(store)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRemindersAreReplacedCanceledAndKeptOverARestart(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{
		"sqlite":   func(t testing.TB) string { return filepath.Join(t.TempDir(), "reminders.db") },
		"postgres": pgtest.URL,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := database(t)
			s := start(t, db)
			for _, bad := range []string{"tea", "tea?in=soon", "tea?cron=often", "tea?in=1s&cron=@daily", "%00?in=1s"} {
				s.request("PUT", "/reminders/"+bad, "", http.StatusBadRequest)
			}
			s.request("PUT", "/reminders/tea?in=1h", "old", http.StatusNoContent)
			s.request("PUT", "/reminders/tea?in=10ms", "new", http.StatusNoContent)
			s.expect(`"tea": "new"`)
			s.request("PUT", "/reminders/lunch?in=1h", "eat", http.StatusNoContent)
			s.request("DELETE", "/reminders/lunch", "", http.StatusNoContent)
			s.request("PUT", "/reminders/blink?cron=*+*+*+*+*+*", "now", http.StatusNoContent)
			s.stop()

			start(t, db).expect(`"blink": "now"`)
			jobs, err := openQueue(t, db).List(t.Context(), durable.Filter{Limit: 2})
			if err != nil || len(jobs) != 2 || jobs[0].State != durable.Done || jobs[1].State != durable.Canceled {
				t.Errorf("tea and lunch are %+v, %v", jobs, err)
			}
		})
	}
}

func TestOneUsersFloodIsPacedAndHoldsUpNoOther(t *testing.T) {
	db := filepath.Join(t.TempDir(), "reminders.db")
	q := openQueue(t, db)
	must(t, q.Pause(t.Context(), string(send)))
	s := start(t, db)
	for i := range 60 {
		s.request("PUT", fmt.Sprintf("/users/ann/reminders/%d?in=0s", i), "flood", http.StatusNoContent)
	}
	s.request("PUT", "/users/bob/reminders/0?in=0s", "mine", http.StatusNoContent)

	began := time.Now()
	must(t, q.Resume(t.Context(), string(send)))
	var sent []string
	n := sendLimit.Burst + 5
	for range n {
		sent = append(sent, s.next())
	}
	if took := time.Since(began); took < 5*sendLimit.Every {
		t.Errorf("%d were sent in %v", n, took)
	}
	if !slices.Contains(sent, `"bob/0": "mine"`) {
		t.Errorf("Bob's reminder is not among the first: %q", sent)
	}
}

func TestAJobOfBareTextIsSent(t *testing.T) {
	db := filepath.Join(t.TempDir(), "reminders.db")
	_, err := openQueue(t, db).Enqueue(t.Context(), durable.Job{Kind: string(send), Key: "tea", Payload: []byte("not JSON")})
	must(t, err)
	start(t, db).expect(`"tea": "not JSON"`)
}
