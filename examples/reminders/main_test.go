package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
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
	s := &service{T: t, url: "http://" + listener.Addr().String() + "/reminders/", sent: make(chan string, 1000)}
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

func (s *service) expect(want string) {
	s.Helper()
	select {
	case got := <-s.sent:
		if got != want+"\n" {
			s.Fatalf("sent %s, want %s", got, want)
		}
	case <-time.After(time.Minute):
		s.Fatalf("never sent %s", want)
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
				s.request("PUT", bad, "", http.StatusBadRequest)
			}
			s.request("PUT", "tea?in=1h", "old", http.StatusNoContent)
			s.request("PUT", "tea?in=10ms", "new", http.StatusNoContent)
			s.expect(`"tea": "new"`)
			s.request("PUT", "lunch?in=1h", "eat", http.StatusNoContent)
			s.request("DELETE", "lunch", "", http.StatusNoContent)
			s.request("PUT", "blink?cron=*+*+*+*+*+*", "now", http.StatusNoContent)
			s.stop()

			start(t, db).expect(`"blink": "now"`)
			kept, err := open(t.Context(), db)
			if err != nil {
				t.Fatal(err)
			}
			defer kept.Close()
			jobs, err := durable.New(kept).List(t.Context(), durable.Filter{Limit: 2})
			if err != nil || len(jobs) != 2 || jobs[0].State != durable.Done || jobs[1].State != durable.Canceled {
				t.Errorf("tea and lunch are %+v, %v", jobs, err)
			}
		})
	}
}
