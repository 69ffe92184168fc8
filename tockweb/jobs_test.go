package tockweb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/durabletest"
	"github.com/tocklib/tock/sched"
)

var jobCell = regexp.MustCompile(`>#(\d+)</a>`)

// lists fails unless the response lists exactly those jobs, in that order.
func (r response) lists(want ...int) response {
	r.site.Helper()
	got := mapped(jobCell.FindAllStringSubmatch(r.shows().Body.String(), -1), func(match []string) int {
		id, _ := strconv.Atoi(match[1])
		return id
	})
	if !slices.Equal(got, want) {
		r.site.Fatalf("%q lists %v, want %v", r.address, got, want)
	}
	return r
}

func downFrom(first, last int) (ids []int) {
	for id := first; id >= last; id-- {
		ids = append(ids, id)
	}
	return ids
}

func TestAQueueShowsItsKindsAndRepeats(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.get("queue").shows("The store has no jobs", "The store has no repeats").lacks("In this process")
		q.Handle("mail", failWith(nil))
		s.enqueue(q, durable.Job{Kind: "mail"}, durable.Job{Kind: "resize"})
		durabletest.Advance(s, q, 9*time.Second)
		s.check(q.SetLimit(s.Context(), "resize", sched.Limit{Running: 2, Every: time.Second, Burst: 5}))
		s.check(q.Repeat(s.Context(), "digest", "@hourly", durable.Job{Kind: "mail"}))
		s.work(q)
		queue := s.get("queue").shows(
			"waiting 1 1 due, lag 10 s", "mail idle 0 0 0 1 0 – none", "resize active 1 0 0 0 0 10 s 2 at once, 1 every 1s, bursts of 5",
			"digest scheduled @hourly mail in 60 min none yet", "In this process", "1 done 0 failed",
		)
		queue.follow("resize").shows("2 at once, 1 every 1s, bursts of 5, over all workers").lists(2)
		s.get("kind?kind=unused").shows("no such jobs")
	})
}

func TestJobsAreFilteredByStateKindKeyAndTenant(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q,
			durable.Job{Kind: "mail", Key: "a", Tenant: "acme"}, durable.Job{Kind: "mail", Key: "b", Tenant: "globex"},
			durable.Job{Kind: "sms", Key: "a", Tenant: "acme"}, durable.Job{Kind: "sms", Key: " a "},
		)
		_, err := q.CancelID(s.Context(), 2)
		s.check(err)

		s.get("jobs").lists(4, 3, 2, 1).shows("all 4 waiting 3 retrying 0 running 0 done 0 dead 0 canceled 1").follow("acme").lists(3)
		s.get("jobs?tenant=acme").lists(3, 1)
		s.get("jobs?kind=mail").lists(2, 1).shows("all 2 waiting 1").follow("canceled").lists(2).follow("Clear").lists(2)
		s.get("jobs?key=a").lists(3, 1)
		s.get("jobs?key=+a+").lists(4)
		s.get("jobs?state=waiting&kind=sms&key=a&tenant=acme").lists(3)
		s.get("jobs?state=+CANCELLED").lists(2)
		s.get("jobs?state=dead&kind=Mail&tenant=x").lists().shows("There are no dead jobs of the kind “Mail” for the tenant “x”", "must match in full")

		typed := s.get("search?state=&kind=mail+&key=&tenant=%C2%A0acme%09").lists(1)
		if want := "jobs?queue=jobs&kind=mail&tenant=acme"; typed.address != want {
			s.Errorf("the form led to %q, want %q", typed.address, want)
		}
		for _, id := range []string{"3", "+3+", "%233", "003"} {
			s.get("job?id=" + id).shows("Job 3")
		}
	})
}

func TestAPageOfJobsKeepsItsPlaceWhileJobsAreAdded(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, slices.Repeat([]durable.Job{{Kind: "mail"}}, 120)...)
		s.enqueue(q, durable.Job{Kind: "sms"})
		second := s.get("jobs?kind=mail").lists(downFrom(120, 71)...).lacks("Newer").follow("Older").lists(downFrom(70, 21)...)

		s.enqueue(q, durable.Job{Kind: "mail"})
		s.pass(minFresh)
		last := s.get(second.address).lists(downFrom(70, 21)...).follow("Older").lists(downFrom(20, 1)...).lacks("Older")
		top := last.follow("Newer").lists(downFrom(70, 21)...).follow("Newer").lists(downFrom(120, 71)...).follow("Newer").lists(122)
		top.lacks("Newer").follow("Older").lists(downFrom(120, 71)...)
		s.get("jobs?before=1").shows("This page has no jobs any more").follow("Newest").lists(downFrom(122, 73)...)
	})
}

func TestAJobShowsItsWorkerMetaAndEachFailure(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Configure("mail", durable.Policy{FirstBackoff: time.Second, LongestBackoff: time.Second})
		q.Handle("mail", func(_ context.Context, job durable.JobInfo) error {
			return fmt.Errorf("failure %d\x1b[2J", job.Attempt)
		})
		q.Handle("dump", failWith(errors.New(strings.Repeat("stack ", 1000)+"the end")))
		s.enqueue(q,
			durable.Job{Kind: "mail", MaxAttempts: 2, Meta: map[string]string{"trace": "abc"}}, durable.Job{Kind: "dump"},
			durable.Job{Kind: "far", Due: time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)},
		)
		s.work(q)
		s.pass(9 * time.Second)
		job, err := q.Get(s.Context(), 1)
		s.check(err)
		s.get("job?id=1").shows("Attempts 2 of 2 Worker "+job.Worker, "Created 10 s ago 2000-01-01 00:00:00.000 UTC", "trace abc", "no payload",
			`failure 2\x1b[2J Failure 1 10 s ago 2000-01-01 00:00:00.000 UTC on `+job.Worker+` failure 1\x1b[2J`).lacks("Latest error")
		s.get("job?id=2").shows("Latest error", "stack the end")
		s.get("job?id=3").shows("due in 7,000 years", "No attempt has failed")

		s.check(q.Delete(s.Context(), 1))
		s.pass(minFresh)
		s.get("job?id=1").says(http.StatusNotFound, "There is no job 1")
	})
}

func TestFailuresAreNumberedAndWhatIsLeftOutIsSaid(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Configure("mail", durable.Policy{FirstBackoff: time.Second, LongestBackoff: time.Second})
		q.Handle("mail", func(_ context.Context, job durable.JobInfo) error {
			return fmt.Errorf("attempt %d%s", job.Attempt, strings.Repeat(".", job.Attempt/19*errorTextBytes))
		})
		s.enqueue(q, durable.Job{Kind: "mail", MaxAttempts: 20})
		s.work(q)
		s.pass(time.Minute)
		job := s.get("job?id=1").shows("Failure 20", "Failure 11", "Not kept: 10 earlier failures", "This is only the beginning of 16 KiB").lacks("Failure 10")
		if n := strings.Count(job.Body.String(), "Only the first 1 KiB"); n != 2 {
			s.Errorf("%d failures are said to be cut, want 2", n)
		}
	})
}

func TestABatchShowsItsProgressAndAJobItsResult(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("row", func(ctx context.Context, _ durable.JobInfo) error {
			return durable.SetResult(ctx, []byte(`{"rows":7}`))
		})
		row := durable.Job{Kind: "row", Tenant: "acme", Batch: "import"}
		later, others := row, row
		later.Due, others.Tenant = time.Now().Add(time.Hour), "globex"
		s.enqueue(q, row, row, later, others, durable.Job{Kind: "mail", Tenant: "acme", After: "import"})
		s.work(q)

		batch := s.get("queue").shows("import acme idle 2 of 3 ended").follow("import").shows("Batch of acme", "2 of 3 jobs ended")
		job := batch.follow("done").lists(2, 1).follow("#1").shows(`Result JSON, 10 B Download { "rows" : 7 }`)
		if got := job.follow("Download").Body.String(); got != `{"rows":7}` {
			s.Errorf("downloaded %q", got)
		}
		s.get("job?id=5").shows("after its batch", "After the batch import").follow("import").shows("2 of 3 jobs ended")
		s.get("job?id=4").follow("import").shows("1 of 1 job ended", "The batch has ended")
	})
}

func TestALargePayloadIsCutShortAndDownloadedWhole(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		for i, payload := range [][]byte{
			bytes.Repeat([]byte("<html>é"), 1<<17),
			bytes.Repeat([]byte{0xff, 0}, 1<<19),
			[]byte(`["` + strings.Repeat("x", 1<<20) + `"]`),
			[]byte(strings.Repeat("[", 9000) + strings.Repeat("1,", 1<<19) + "1" + strings.Repeat("]", 9000)),
		} {
			s.enqueue(q, durable.Job{Kind: "big", Payload: payload})
			job := s.get(fmt.Sprint("job?id=", i+1)).shows("This is only the beginning")
			if job.Body.Len() > 100<<10 {
				s.Errorf("job %d: the screen has %d bytes", i+1, job.Body.Len())
			}
			file := job.follow("Download all 1.0 MiB")
			if h := file.Header(); !bytes.Equal(file.Body.Bytes(), payload) || h.Get("Content-Type") != "application/octet-stream" ||
				!strings.HasPrefix(h.Get("Content-Disposition"), "attachment") || h.Get("X-Content-Type-Options") != "nosniff" {
				s.Errorf("job %d: downloaded %d bytes of %d, with %v", i+1, file.Body.Len(), len(payload), h)
			}
		}
	})
}
