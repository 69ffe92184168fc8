package tockweb

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/durabletest"
	"github.com/tocklib/tock/sched"
)

func TestTheFirstScreenSaysWhenAllIsWell(t *testing.T) {
	onSite(t, func(s *site) {
		s.group().Repeat(sched.Every(time.Second), returning(nil))
		q := s.queue()
		q.Handle("mail", failWith(nil))
		q.Handle("export", hang)
		s.enqueue(q, durable.Job{Kind: "mail"}, durable.Job{Kind: "export"}, durable.Job{Kind: "mail", Due: time.Now().Add(time.Hour)})
		s.work(q)
		s.get("").shows("All is well").lacks("Needs attention")
	})
}

func TestTheFirstScreenLinksEachTroubleOfAQueueToItsDetail(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("charge", failWith(errors.New("card declined")))
		q.Handle("sync", failWith(errors.New("no route")))
		q.Handle("export", hang)
		s.enqueue(q, durable.Job{Kind: "charge", MaxAttempts: 1}, durable.Job{Kind: "charge"}, durable.Job{Kind: "export"},
			durable.Job{Kind: "resize"}, durable.Job{Kind: "news"})
		durabletest.Advance(s, q, time.Hour)
		s.check(q.Pause(s.Context(), "news"))
		s.check(q.Repeat(s.Context(), "stock", "@every 20s", durable.Job{Kind: "sync", MaxAttempts: 1}))
		s.work(q)
		s.pass(44 * time.Second)

		first := s.get("").shows("Needs attention 7").lacks("All is well", "news is 61 min behind")
		first.follow("charge has 1 dead job").shows("#1 dead", "card declined").lacks("#2")
		first.follow("charge is failing 1 job waiting for another attempt").shows("#2 waiting", "card declined").lacks("#1")
		first.follow("export has a long-running job It started 45 s ago").shows("#3 running")
		first.follow("resize is 61 min behind 1 job due").shows("resize Kind lagging")
		first.follow("news is paused 1 job waiting").shows("news Kind paused")
		first.follow("The repeat stock is failing 2 failures in a row: no route").shows("stock failing @every 20s sync")
	}, WithThresholds(Thresholds{Running: 30 * time.Second}))
}

func TestThresholdsDecideWhatIsAProblem(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("charge", failWith(errors.New("card declined")))
		s.enqueue(q, durable.Job{Kind: "charge"}, durable.Job{Kind: "resize"})
		durabletest.Advance(s, q, time.Hour)
		s.work(q)
		s.get("").shows("All is well")
		s.enqueue(q, durable.Job{Kind: "charge"})
		durabletest.Advance(s, q, 2*time.Hour)
		s.pass(time.Second)
		s.get("").shows("charge is failing", "resize is 3 h behind")
	}, WithThresholds(Thresholds{Lag: 2 * time.Hour, Retrying: 1}))
}

func TestTheFirstScreenLinksEachTroubleOfASeriesToItsDetail(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		g.Repeat(sched.Every(time.Second), returning(errors.New("bad gateway")), sched.Name("rates"))
		g.Repeat(sched.Every(time.Second), returning(nil), sched.Name("sweep")).Pause()
		release := make(chan struct{})
		g.Repeat(sched.Every(time.Second), func(context.Context) error { <-release; return nil }, sched.Name("index"))
		s.pass(10 * time.Second)

		first := s.get("").shows("Needs attention 3")
		first.follow("The series rates is failing bad gateway").shows("Runs 10 Failed 10", "Last error bad gateway", "Next run in 1 s 2000-01-01 00:00:11.000 UTC")
		first.follow("The series index is skipping runs 9 skipped so far; this run has taken 9 s").shows("Running now 1", "Skipped 9")
		first.follow("The series sweep is paused").shows("Last outcome none yet")

		close(release)
		s.pass(2 * time.Minute)
		s.get("").shows("Needs attention 2").lacks("is skipping")
	})
}

func TestLatenessIsAProblemOnlyWhileItLasts(t *testing.T) {
	onSite(t, func(s *site) {
		wheel := tock.NewWheel(tock.WithWorkers(1))
		s.page.Add(Wheel(wheel, "deadlines"))
		for range 3 {
			wheel.AfterFunc(time.Second, func() { time.Sleep(time.Second) })
		}
		s.pass(5 * time.Second)
		s.get("").follow("Timers of deadlines are late By 2.1 s at the 99th percentile, over the last 5 s").shows("3 fired")
		s.pass(time.Minute)
		s.get("").shows("All is well")
	})
}

func TestTheFirstScreenStaysShortAndPutsTheGravestFirst(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		for i := range 300 {
			g.Repeat(sched.Every(time.Hour), returning(nil), sched.Name(fmt.Sprint("s", i))).Pause()
		}
		g.Repeat(sched.Every(time.Hour), returning(errors.New("broken")), sched.Name("last"), sched.Immediately())
		s.pass(time.Second)
		s.get("").shows("Needs attention 301 The series last is failing", "200 more", "And 93 that are not listed", "And 291 more")
	})
}

func TestAStoreThatIsDownLeavesTheRestAndRecovers(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: "mail"})
		s.group().Repeat(sched.Every(time.Second), returning(nil), sched.Name("sweep"))
		s.get("").shows("All is well")
		s.get("jobs").shows("#1")

		repair := s.breakStore()
		s.pass(10 * time.Second)
		first := s.get("").shows("The store of jobs is not answering", "sweep scheduled", "10 0 0 done in").lacks("All is well")
		first.follow("The store of jobs").shows("What is shown of it was read 10 s ago", "mail active 1")
		s.get("jobs").shows("The store is not answering", "#1")
		for _, address := range []string{"jobs?state=dead", "job?id=1", "payload?id=1", "retryable"} {
			s.get(address).says(http.StatusServiceUnavailable, "The store is not answering", "tock_jobs")
		}
		s.post("retry-job?id=1", nil).says(http.StatusServiceUnavailable, "may or may not have been carried out")
		refresh := s.request(http.MethodGet, "job?id=1", "", refreshHeader, "1").shows("The store is not answering")
		if body := refresh.Body.String(); !strings.Contains(body, "data-live") || !strings.Contains(body, `http-equiv="refresh"`) {
			s.Error("the screen would not come back by itself")
		}

		repair()
		s.pass(minFresh)
		s.get("").shows("All is well")
		s.get("job?id=1").shows("Kind mail").lacks("not answering")
	}, AllowActions())
}

func TestStoresThatHangHoldUpOneScreenOnce(t *testing.T) {
	onSite(t, func(s *site) {
		s.page.Add(Queue(s.queue(), "more"))
		release := make(chan struct{})
		for _, queue := range s.page.sources {
			queue.store.summary.read = func(context.Context, struct{}) (summary, error) {
				<-release
				return summary{}, nil
			}
		}
		s.group()
		start := time.Now()
		for range 3 {
			s.get("").shows("The store of jobs is slow to answer", "The store of more is slow to answer", "tasks Group")
		}
		if waited := time.Since(start); waited != storeWait {
			s.Errorf("waited %v, want %v", waited, storeWait)
		}
		close(release)
		s.pass(0)
		s.get("").shows("All is well")
	})
}

func TestNoPasswordIsShown(t *testing.T) {
	onSite(t, func(s *site) {
		leak := errors.New("dial postgres://app:hunter2@db/shop (host=db password='hunter2 x'): refused")
		s.group().Repeat(sched.Every(time.Hour), returning(leak), sched.Immediately())
		q := s.queue()
		q.Handle("mail", failWith(leak))
		s.check(q.Repeat(s.Context(), "often", "@every 1s", durable.Job{Kind: "mail", MaxAttempts: 1}))
		s.work(q)
		s.pass(time.Second)
		s.crawl(func(r response) { r.lacks("hunter2") })

		s.page.sources[0].store.summary.read = func(context.Context, struct{}) (summary, error) { return summary{}, leak }
		s.pass(minFresh)
		s.get("").shows("is not answering dial postgres://app:[hidden]@db/shop").lacks("hunter2")
	})
}
