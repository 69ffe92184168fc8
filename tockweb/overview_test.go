package tockweb

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/fair"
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
		s.check(q.Pause(s.Context(), "news"))
		s.check(q.Repeat(s.Context(), "stock", "@every 20s", durable.Job{Kind: "sync", MaxAttempts: 1}))
		s.enqueue(q, durable.Job{Kind: "charge", MaxAttempts: 1}, durable.Job{Kind: "charge"}, durable.Job{Kind: "export"},
			durable.Job{Kind: "resize"}, durable.Job{Kind: "news"}, durable.Job{Kind: "charge", Due: time.Now().Add(time.Hour)})
		s.enqueue(q, slices.Repeat([]durable.Job{{Kind: "export", Due: time.Now().Add(40 * time.Second)}}, 75)...)
		s.work(q)
		s.pass(44 * time.Second)

		first := s.get("").shows("Needs attention 7").lacks("All is well", "news is 45 s behind")
		first.follow("charge has 1 dead job").shows("#1 dead", "card declined").lacks("#2")
		first.follow("charge is failing 1 job waiting for another attempt").lists(2).shows("card declined")
		first.follow("export has a long-running job It started 45 s ago").shows("Job 3 running")
		first.follow("resize is 45 s behind 1 job due and none running").shows("resize Kind lagging")
		first.follow("news is paused 1 job waiting").shows("news Kind paused")
		first.follow("The repeat stock is failing 2 failures in a row: no route").shows("stock Repeat failing", "Last error no route")
	}, WithThresholds(Thresholds{Running: 30 * time.Second, Lag: 30 * time.Second}))
}

func TestThresholdsDecideWhatIsAProblem(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("charge", failWith(errors.New("card declined")))
		s.enqueue(q, durable.Job{Kind: "charge"}, durable.Job{Kind: "resize"})
		s.work(q)
		s.pass(2 * time.Minute)
		s.get("").shows("All is well")
		s.enqueue(q, durable.Job{Kind: "charge"})
		s.pass(2 * time.Minute)
		s.get("").shows("charge is failing", "resize is 4 min behind")
	}, WithThresholds(Thresholds{Lag: 3 * time.Minute, Retrying: 1}))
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
		first.follow("The series rates is failing 10 failures in a row: bad gateway").shows("Runs 10 Failed 10", "in rates bad gateway", "Next run in 1 s 2000-01-01 00:00:11.000 UTC")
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
		s.get("").follow("The wheel deadlines is late Its timers were 2.1 s late at the 99th percentile, in the last 5 s").shows("3 fired")
		s.pass(time.Minute)
		s.get("").shows("All is well")
	})
}

func TestNoSortOfProblemCrowdsOutAnother(t *testing.T) {
	onSite(t, func(s *site) {
		g, q := s.group(), s.queue()
		for i := range 218 {
			g.Repeat(sched.Every(time.Hour), returning(errors.New("broken")), sched.Name(fmt.Sprint("s", i)), sched.Immediately())
		}
		q.Handle("export", hang)
		s.enqueue(q, durable.Job{Kind: "export"})
		s.check(q.Pause(s.Context(), "news"))
		s.work(q)
		s.pass(11 * time.Minute)
		first := s.get("").shows("Needs attention 220", "export has a long-running job", "news is paused")
		all := first.follow("218 series are failing s0, s1, s2 and 215 more").shows("1–50 of 218").lacks("news is paused")
		all.follow("Next").follow("The series s50 is failing").shows("s50 Series failing")
	})
}

// Each source is made to fail in one way, in which nothing may have started late.
func TestTheFirstScreenMissesNoWayOfFailing(t *testing.T) {
	no, daily := errors.New("no route"), sched.Every(24*time.Hour)
	for want, breakIt := range map[string]func(*site){
		"The wheel timers is stalled Its timers are overdue by up to 11 min": func(s *site) {
			w := tock.NewWheel(tock.WithWorkers(1))
			s.page.Add(Wheel(w, "timers"))
			for range 500 {
				w.AfterFunc(0, func() { <-s.Context().Done() })
			}
		},
		"The Timeouts sessions is stalled": func(s *site) {
			keys := tock.NewTimeouts(func(int, int) { <-s.Context().Done() }, tock.WithWorkers(1))
			s.page.Add(Timeouts(keys, "sessions"))
			for i := range 500 {
				keys.Set(i, i, 0)
			}
		},
		"The group tasks is stalled": func(s *site) {
			g := s.group(sched.WithWorkers(1))
			for range 500 {
				g.Go(0, blocking)
			}
		},
		"The series report is overdue A run has waited 10 min": func(s *site) {
			g := s.group(sched.WithWorkers(1))
			g.Go(0, blocking)
			g.Repeat(sched.Every(time.Minute), returning(nil), sched.Name("report"))
		},
		"The group strict has been ended by a failure It runs no more tasks: no route": func(s *site) {
			g := sched.New(s.Context())
			s.page.Add(Group(g, "strict"))
			g.Go(0, returning(no))
		},
		"The group child has been stopped It runs no more tasks: context canceled": func(s *site) {
			ctx, cancel := context.WithCancel(s.Context())
			s.page.Add(Group(sched.New(ctx), "child"))
			cancel()
		},
		"The group slow has been ended by a failure": func(s *site) {
			g := sched.New(s.Context())
			s.page.Add(Group(g, "slow"))
			g.Go(0, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, sched.Timeout(time.Second))
		},
		"The group tasks has been stopped": func(s *site) { s.group().Stop() },
		"The group tasks has failing tasks 3 failed attempts since one succeeded: no route": func(s *site) {
			g := s.group()
			for range 3 {
				g.Go(0, returning(no))
			}
		},
		"has failing tasks 1 task failed in the last": func(s *site) {
			g := s.group()
			g.Go(11*time.Minute-2*time.Second, returning(no))
			g.Go(11*time.Minute-time.Second, returning(nil))
		},
		"has failing tasks 1 task waiting for another attempt": func(s *site) {
			g := s.group(sched.WithRecover())
			g.Go(0, func(context.Context) error { panic("nil map") }, sched.Retry(1_000_000, time.Hour, time.Hour))
			g.Go(time.Second, returning(nil))
		},
		"The group tasks is refusing tasks 1 refused": func(s *site) {
			g := s.group(sched.WithMaxPending(1))
			g.Go(time.Hour, returning(nil))
			g.Go(time.Hour, returning(nil))
		},
		"The series backup has a long run in progress It started 11 min ago": func(s *site) {
			s.group().Repeat(daily, blocking, sched.Name("backup"), sched.Immediately())
		},
		"The series backup is failing": func(s *site) {
			s.group().Repeat(daily, returning(no), sched.Name("backup"), sched.Immediately(), sched.Retry(1000, time.Minute, time.Minute))
		},
		"The scheduler cpu has failing tasks 1 task failed": func(s *site) {
			cpu := fair.New()
			s.page.Add(Scheduler(cpu, "cpu"))
			_ = cpu.Do(s.Context(), returning(no))
		},
		"The scheduler cpu is stalled A task has waited 2 min for a slot": func(s *site) {
			cpu := Scheduler(fair.New(), "cpu")
			cpu.read = func() sample { return fairSample(fair.Stats{Pending: 1, Overdue: 2 * time.Minute}) }
			s.page.Add(cpu)
		},
		"The scheduler cpu is stalled 1 task lost a slot": func(s *site) {
			cpu := fair.New(fair.WithSlots(1), fair.WithSlice(time.Hour))
			s.page.Add(Scheduler(cpu, "cpu"))
			for range 2 {
				go func() { _ = cpu.Do(s.Context(), blocking) }()
			}
		},
		"The repeat digest is 10 min overdue No worker that handles the kind “mail”": func(s *site) {
			s.check(s.queue().Repeat(s.Context(), "digest", "@every 1m", durable.Job{Kind: "mail"}))
		},
		"mail is held for 49 min": func(s *site) { s.check(s.queue().Hold(s.Context(), "mail", time.Hour)) },
		"The queue jobs cannot work in this process": func(s *site) {
			q := s.queue()
			s.alterStore("CREATE TRIGGER refuse BEFORE UPDATE ON tock_jobs BEGIN SELECT RAISE(ABORT, 'no claims'); END")
			q.Handle("mail", failWith(nil))
			s.enqueue(q, durable.Job{Kind: "mail", Due: time.Now().Add(11*time.Minute - 5*time.Second)})
			s.work(q)
		},
		"The queue jobs is losing leases 2 runs": func(s *site) {
			s.queue()
			s.page.sources[0].read = func() sample { return sample{refused: 2} }
		},
		"The queue jobs has stopped in this process": func(s *site) {
			q := s.queue()
			ctx, stop := context.WithCancel(s.Context())
			q.Handle("mail", func(context.Context, durable.JobInfo) error { stop(); return nil })
			s.enqueue(q, durable.Job{Kind: "mail"})
			s.check(q.Run(ctx))
		},
	} {
		t.Run(want, func(t *testing.T) {
			onSite(t, func(s *site) {
				breakIt(s)
				s.pass(11 * time.Minute)
				s.get("").shows(want).lacks("All is well")
			})
		})
	}
}

func TestASeriesThatFailsNowAndThenShowsItsLastFailure(t *testing.T) {
	onSite(t, func(s *site) {
		runs := 0
		s.group().Repeat(sched.Every(time.Hour), func(context.Context) error {
			if runs++; runs%5 == 0 {
				return errors.New("deadlock")
			}
			return nil
		}, sched.Name("sweep"))
		s.pass(7 * time.Hour)
		s.get("").shows("All is well", "7 1 0 2 h ago deadlock").follow("sweep").shows("done in", "Last failure 2 h ago 2000-01-01 05:00:00.000 UTC")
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
		first := s.get("").shows("The store of jobs is not answering", "sweep scheduled", "10 0 0").lacks("All is well")
		first.follow("The store of jobs").shows("The store was read 10 s ago", "mail active 1")
		s.get("jobs").shows("The store of jobs is not answering. What is shown of it was read 10 s ago", "#1")
		for _, address := range []string{"jobs?state=dead", "job?id=1", "payload?id=1", "retry-all?state=dead"} {
			s.get(address).says(http.StatusServiceUnavailable, "The store is not answering", "tock_jobs")
		}
		s.post("retry-job?id=1&version=1", nil).says(http.StatusServiceUnavailable, "may or may not have been carried out")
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
