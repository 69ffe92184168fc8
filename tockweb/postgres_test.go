package tockweb

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// await asks for a screen on the real clock, until it has a passage.
func (s *site) await(address, passage string) response {
	s.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		r := s.get(address)
		if strings.Contains(textOf(r.Body.String()), passage) || time.Now().After(deadline) {
			return r.says(r.Code, passage)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func TestAPostgreSQLConnectionThatIsCutIsAProblemUntilItIsBack(t *testing.T) {
	t.Parallel()
	s, server := &site{T: t, page: New(AllowActions())}, pgtest.Private(t, "fsync=off")
	store, err := postgres.Open(t.Context(), pgtest.With(server.URL(), "password=hunter2"))
	s.check(err)
	defer store.Close()
	q := durable.New(store, durable.WithPoll(100*time.Millisecond), durable.WithLogger(slog.New(slog.DiscardHandler)))
	q.Handle("mail", failWith(nil))
	s.page.Add(Queue(q, "jobs"))
	later := durable.Job{Kind: "mail", Tenant: "acme", Due: time.Now().Add(time.Hour)}
	s.enqueue(q, later, later, later)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- q.Run(ctx) }()
	defer func() {
		stop()
		s.check(<-stopped)
	}()
	s.await("", "All is well")
	job, question := s.await("job?id=1", "Job 1 waiting"), s.get("cancel-all?state=waiting&tenant=acme")

	server.Crash()
	s.await("", "The store of jobs is not answering")
	s.await("", "The queue jobs cannot work in this process").lacks("All is well", "hunter2")
	job.press("Cancel").says(http.StatusServiceUnavailable, "may or may not have been carried out").lacks("hunter2")
	bulk := s.await(question.press("Cancel 3 jobs").address, "Interrupted").lacks("hunter2")

	s.check(server.Resume())
	s.await("tenants", "acme mail idle 3")
	s.await("job?id=2", "Job 2 waiting")
	job.press("Cancel").shows("Canceled job 1.")
	s.await(bulk.press("Continue").address, "Canceled 2 of 3 jobs. Left 1 alone")
	s.await("", "All is well")
}

func TestAPostgreSQLThatFallsSilentIsAProblem(t *testing.T) {
	t.Parallel()
	s, url := &site{T: t, page: New()}, pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	store, err := postgres.Open(t.Context(), proxy.URL())
	s.check(err)
	defer store.Close()
	s.page.Add(Queue(durable.New(store), "jobs"))
	s.await("", "All is well")
	proxy.Silence()
	s.await("", "The store of jobs is slow to answer").lacks("All is well")
}
