package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/pgtest"
)

// withQueue calls f with a queue of its own on the shell's database, as another
// process would have.
func (s shell) withQueue(f func(*durable.Queue) error) {
	s.Helper()
	in := invocation{address: s.db}
	s.check(in.change(s.Context(), f))
}

// work runs the jobs of a kind until it has called handle n times, and stored the results.
func (s shell) work(kind string, n int, handle durable.Handler) {
	s.Helper()
	s.withQueue(func(q *durable.Queue) error {
		ctx, stop := context.WithTimeout(s.Context(), time.Minute)
		defer stop()
		calls := make(chan struct{}, n)
		q.Handle(kind, func(ctx context.Context, job durable.JobInfo) error {
			defer func() {
				calls <- struct{}{}
				if len(calls) == n {
					stop()
				}
			}()
			return handle(ctx, job)
		})
		if err := q.Run(ctx); err != nil || len(calls) < n {
			return errors.Join(err, fmt.Errorf("%d of %d jobs ran", len(calls), n))
		}
		return nil
	})
}

func failToSend(context.Context, durable.JobInfo) error { return errors.New("no route") }

func TestKindsArePausedLimitedAndListed(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.run(0, "enqueue", "mail", "--in", "2d")
		s.expect(0, `mail paused mial paused tockjobs: warning: no job is of kind "mial"`, "pause", "mail", "mial")
		s.expect(0, `[ { "kind": "mial", "result": "resumed" } ]`, "resume", "mial", "--json")
		s.expect(0, "mail limited to 3 at once, 1 every 600ms, bursts of 5", "limit", "mail", "--running", "3", "--rate", "100/min", "--burst", "5")
		s.expect(0, "PAUSED LIMIT mail 1 0 0 0 0 0 0 0s 0s yes 3 at once, 1 every 600ms, bursts of 5", "kinds")
		s.expect(0, `"paused": true, "limit": { "running": 3, "every_seconds": 0.6, "burst": 5 }`, "kinds", "--json")

		s.expect(0, `"result": "limited", "limit": { "running": 0, "every_seconds": 86400`, "limit", "mail", "--every", "1d", "--json")
		s.expect(0, "mail limit removed", "limit", "mail", "--clear")
		s.expect(1, "mail resumed tockjobs: durable: resume", "resume", "", "mail")
		s.expect(0, `[ { "kind": "mail", "waiting": 1, "running": 0, "done": 0, "dead": 0, "canceled": 0, "due": 0, `+
			`"lag_seconds": 0, "retrying": 0, "longest_running_seconds": 0, "paused": false } ]`, "kinds", "--json")
	})
}

func TestAHungJobIsFoundAndAborted(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.run(0, "enqueue", "export")
		var listed, aborted strings.Builder
		var worker string
		var cause error
		s.work("export", 1, func(ctx context.Context, job durable.JobInfo) error {
			run(ctx, []string{"--db", s.db, "list", "--state", "RUNNING"}, nil, &listed, &listed)
			run(s.Context(), []string{"--db", s.db, "abort", "1"}, nil, &aborted, &aborted)
			<-ctx.Done()
			worker, cause = job.Worker, context.Cause(ctx)
			return cause
		})
		if worker == "" || !strings.Contains(listed.String(), worker) || aborted.String() != "1  aborted\n" || !errors.Is(cause, durable.ErrAborted) {
			s.Errorf("worker %q; list printed %q; abort printed %q; the handler saw %v", worker, &listed, &aborted, cause)
		}
		s.expect(0, "1 canceled export", "list", "--state", "Cancelled")
		s.expect(1, "abort job 1: it has already finished", "abort", "1")
		s.expect(1, "no such job", "abort", "2")
	})
}

func TestRetryByFilterPrintsTheCount(t *testing.T) {
	onEachStore(t, func(s shell) {
		for _, tenant := range []string{"ann", "ann", "ann", "bob"} {
			s.run(0, "enqueue", "mail", "--tenant", tenant, "--max-attempts", "1")
		}
		s.work("mail", 4, failToSend)
		if job := s.show("4"); len(job.Failures) != 1 || job.Failures[0].Error != "no route" || job.Failures[0].Worker == "" {
			s.Errorf("the failures are %+v", job.Failures)
		}
		s.expect(0, "error no route failure 1 20", "show", "4")

		s.expect(0, "would retry 4 jobs", "retry", "--state", "DEAD", "--dry-run")
		s.expect(0, "retried 0 jobs", "retry", "--kind", "sms")
		s.expect(0, "retried 1 job", "retry", "--tenant", "ann", "--limit", "1")
		s.expect(0, `{ "count": 2, "result": "retried" }`, "retry", "--kind", "mail", "--tenant", "ann", "--json")
		s.expect(0, "TENANT DUE ATTEMPT ERROR 4 dead mail - bob", "list", "--state", "dead")
		s.expect(0, "ERROR 3 waiting", "list", "--tenant", "ann", "--newest")
		s.expect(0, "tockjobs: canceled 2 jobs", "cancel", "1,2")
		s.expect(1, "tockjobs: deleted 2 of 3 jobs", "delete", "1", "9", "2")
	})
}

func TestTenantMetaAndOnceAreStored(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.expect(0, `"result": "enqueued"`, "enqueue", "bill", "--key", "may", "--once", "--tenant", "ann", "--meta", "tracestate=a=1,b=2;c", "--meta", "empty=", "--json")
		if job := s.show("1"); job.Tenant != "ann" || !maps.Equal(job.Meta, map[string]string{"tracestate": "a=1,b=2;c", "empty": ""}) {
			s.Errorf("stored %+v", job)
		}
		s.expect(0, "tenant ann meta empty= meta tracestate=a=1,b=2;c", "show", "1")
		s.run(0, "cancel", "1")
		s.expect(0, `{ "id": 1, "result": "exists" } tockjobs: job 1 already has`, "enqueue", "bill", "--key", "may", "--once", "--tenant", "ann", "--json")
		s.expect(1, "tenant", "enqueue", "bill", "--tenant", strings.Repeat("x", 256))
		s.expect(1, "eta", "enqueue", "bill", "--meta", "a="+strings.Repeat("x", 1<<15))
		s.expect(0, "LAG 0 0 0 0 1", "stats")
		s.expect(0, `"result": "enqueued"`, "enqueue", "bill", "--key", "may", "--once", "--json")
	})
}

func TestRepeatsShowTheirLastOutcome(t *testing.T) {
	s := onFile(t)
	s.run(0, "enqueue", "other")
	s.withQueue(func(q *durable.Queue) error {
		return q.Repeat(s.Context(), "sync", "@every 1s", durable.Job{Kind: "sync", Key: "k"})
	})
	s.work("sync", 1, failToSend)
	s.expect(0, "NEXT HEALTH LAST FAILURES ERROR sync", "repeats")
	s.expect(0, "Z 1 no route", "repeats")
	s.expect(0, `"error": "no route" }, "failures": 1`, "repeats", "--json")
	s.expect(0, "repeat sync", "show", "2")
}

func TestATimeWithoutAnOffsetIsLocalAndEchoed(t *testing.T) {
	s := onFile(t)
	want := time.Date(2030, 1, 2, 9, 0, 0, 0, time.Local)
	out, errs := s.run(0, "enqueue", "k", "--at", "2030-01-02 09:00")
	if out != "1\n" || !strings.Contains(errs, want.UTC().Format(time.RFC3339)) || !s.show("1").Due.Equal(want) {
		t.Errorf("printed %q and %q, and stored %v", out, errs, s.show("1").Due)
	}
	if _, errs := s.run(0, "enqueue", "k", "--at", "2030-01-02 09:00:00+00"); errs != "" {
		t.Errorf("a time with an offset printed %q", errs)
	}
	s.run(0, "enqueue", "k", "--in", "-1d")
	if ago := time.Since(s.show("3").Due); ago < 24*time.Hour-time.Second {
		t.Errorf("--in -1d was %v ago", ago)
	}
}

func TestAPayloadThatIsNotReadGetsAWarning(t *testing.T) {
	s := onFile(t)
	s.run(0, "enqueue", "k")
	pipe, w, err := os.Pipe() // stays open, so a read would hang
	s.check(err)
	defer pipe.Close()
	defer w.Close()
	open := func(name string) *os.File {
		file, err := os.Open(name)
		s.check(err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	for _, c := range []struct {
		stdin   *os.File
		flags   []string
		warning string
	}{
		{pipe, nil, "--payload-file -"},
		{open("main.go"), nil, "--payload-file -"},
		{pipe, []string{"--payload", "-"}, "--payload-file -"},
		{pipe, []string{"--payload", "@main.go"}, "--payload-file main.go"},
		{pipe, []string{"--payload", "@ann"}, ""},
		{pipe, []string{"--payload", ""}, ""},
		{open(os.DevNull), nil, ""},
	} {
		var out, errs strings.Builder
		status := run(t.Context(), append([]string{"--db", s.db, "enqueue", "k"}, c.flags...), c.stdin, &out, &errs)
		if status != 0 || !strings.Contains(errs.String(), c.warning) || c.warning == "" && errs.Len() > 0 {
			t.Errorf("%s %q: status %d, %q", c.stdin.Name(), c.flags, status, &errs)
		}
	}
}

func TestAnSQLiteURIOpensItsFileInItsMode(t *testing.T) {
	t.Chdir(t.TempDir())
	at := func(db string) shell { return shell{T: t, db: db} }
	at("file:jobs.db?mode=rw").expect(1, "holds no job queue", "enqueue", "k")
	at("file:jobs.db?mode=rwc").expect(0, "1 tockjobs: created", "enqueue", "k")
	at("sqlite:jobs.db").expect(0, "2", "enqueue", "k")
	at("file:jobs.db?mode=ro").expect(1, "mode=ro", "delete", "1")
	at("file:jobs.db?mode=ro").expect(0, "LAG 2 0", "stats")
	files, err := os.ReadDir(".")
	at("").check(err)
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), "jobs.db") {
			t.Errorf("%s was created", file.Name())
		}
	}
}

func TestLibpqSettingsAndServicesReachTheServer(t *testing.T) {
	url := pgtest.URL(t)
	pool, err := connect(t.Context(), url)
	shell{T: t}.check(err)
	c := pool.Config().ConnConfig
	pool.Close()
	settings := []string{
		"host=" + c.Host, fmt.Sprint("port=", c.Port), "user=" + c.User, "dbname=" + c.Database, "search_path=" + c.RuntimeParams["search_path"],
	}
	services := filepath.Join(t.TempDir(), "pg_service.conf")
	shell{T: t}.check(os.WriteFile(services, []byte("[prod]\n"+strings.Join(settings, "\n")), 0o600))
	t.Setenv("PGSERVICEFILE", services)
	t.Setenv("PGPASSWORD", c.Password)

	shell{T: t, db: "service=prod"}.run(0, "migrate")
	shell{T: t, db: strings.Join(settings, " ")}.run(0, "enqueue", "k")
	shell{T: t, db: "service=prod"}.run(0, "enqueue", "k")
	shell{T: t, db: url}.expect(0, "LAG 2 0", "stats")
}
