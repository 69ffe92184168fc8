package tockweb

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// No time passes between an action and the screen that follows it, so these tests
// also show that an action ends the reuse of earlier readings.

func TestAJobIsCanceledRetriedAndDeleted(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: "mail", Due: time.Now().Add(time.Hour)})
		s.get("jobs?kind=mail").press("Cancel").shows("Canceled job 1.", "waiting 0", "#1 canceled").follow("#1").
			press("Retry").shows("Made job 1 due now", "Job 1 waiting due now").
			press("Delete job 1").shows("Deleted job 1.").lists()
		if _, err := q.Get(s.Context(), 1); !errors.Is(err, durable.ErrNotFound) {
			s.Errorf("after its deletion: %v", err)
		}
	}, AllowActions())
}

func TestAnAbortIsShownUntilTheJobEnds(t *testing.T) {
	onSite(t, func(s *site) {
		q, release := s.queue(), make(chan struct{})
		q.Handle("export", func(ctx context.Context, _ durable.JobInfo) error { <-release; return ctx.Err() })
		s.enqueue(q, durable.Job{Kind: "export"})
		s.work(q)
		s.get("job?id=1").lacks("Delete").press("Abort").shows("Asked job 1 to abort.", "Job 1 abort requested").lacks("Abort")
		s.get("jobs").shows("#1 abort requested").lacks("Abort")
		s.pass(6 * time.Second)
		close(release)
		s.pass(30 * time.Second)
		s.get("job?id=1").shows("Job 1 canceled")
	}, AllowActions())
}

func TestPressingTwiceActsOnceAndSaysWhatHappened(t *testing.T) {
	onSite(t, func(s *site) {
		q, runs := s.queue(), 0
		q.Handle("mail", func(context.Context, durable.JobInfo) error { runs++; return errors.New("no") })
		s.work(q)
		s.kill(q, durable.Job{Kind: "mail"})
		s.enqueue(q, durable.Job{Kind: "sms"})
		series := s.group().Repeat(sched.Every(time.Hour), returning(nil))
		for _, c := range []struct{ address, label, did string }{
			{"job?id=1", "Retry", "Made job 1 due now"},
			{"job?id=2", "Cancel", "Canceled job 2."},
			{"job?id=2", "Delete", "Deleted job 2."},
			{"series?id=1", "Run now", "Asked for a run"},
			{"series?id=1", "Pause", "Paused the series"},
			{"kind?kind=sms", "Pause", "Paused the kind"},
			{"kind?kind=sms", "Resume", "Resumed the kind"},
		} {
			shown := s.get(c.address)
			shown.press(c.label).shows(c.did).lacks("Pressing again")
			s.pass(time.Second) // in which the job runs, and dies again
			shown.press(c.label).shows(c.did, "Pressing again changed nothing.")
			s.pass(time.Second)
		}
		if s.stateOf(q, 1); runs != 2 || series.Status().Runs != 1 {
			s.Errorf("the job ran %d times, want 2, and the series %d, want 1", runs, series.Status().Runs)
		}
	}, AllowActions())
}

func TestAPressWaitsForTheSameOneUnderWay(t *testing.T) {
	onSite(t, func(s *site) {
		var (
			p     presses
			calls atomic.Int64
			wg    sync.WaitGroup
		)
		for range 3 {
			wg.Go(func() {
				token := p.once("same", func() notice {
					calls.Add(1)
					time.Sleep(time.Second)
					return notice{Text: "Done.", status: http.StatusOK}
				})
				if text := p.noticeOf(token).Text; text != "Done." {
					s.Errorf("the notice is %q", text)
				}
			})
		}
		if wg.Wait(); calls.Load() != 1 {
			s.Errorf("it was done %d times", calls.Load())
		}
	})
}

func TestAnActionOnAJobHoldsOnlyForWhatWasShown(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("mail", failWith(errors.New("no")))
		q.Handle("export", hang)
		s.work(q)
		later := time.Now().Add(time.Hour)
		s.kill(q, durable.Job{Kind: "mail", Key: "a"})
		s.enqueue(q, durable.Job{Kind: "sms", Due: later}, durable.Job{Kind: "export", Due: later}, durable.Job{Kind: "sms", Due: later})
		dead, waiting, starts, goes := s.get("job?id=1"), s.get("job?id=2"), s.get("job?id=3"), s.get("job?id=4")

		_, err := q.CancelID(s.Context(), 2)
		s.check(errors.Join(err, q.Retry(s.Context(), 1), q.Retry(s.Context(), 3), q.Delete(s.Context(), 4)))
		s.pass(time.Second)
		const refused = "Nothing was changed. "
		dead.press("Retry").says(http.StatusConflict, refused+"Job 1 has changed since it was shown, and is now dead.")
		dead.press("Delete").says(http.StatusConflict, refused+"Job 1 has changed")
		waiting.press("Run now").says(http.StatusConflict, refused+"Job 2 has changed since it was shown, and is now canceled.")
		starts.press("Cancel").says(http.StatusConflict, "is now running")
		goes.press("Cancel").says(http.StatusNotFound, refused+"Job 4 has been deleted")

		s.enqueue(q, durable.Job{Kind: "mail", Key: "a", Due: later})
		s.get("job?id=1").press("Retry").says(http.StatusConflict, "another job with its key")
		for _, version := range []string{"", "0", "x"} {
			s.post("retry-job?id=2&version="+version, nil).says(http.StatusBadRequest, "“version” is missing")
		}
		if a, b := s.stateOf(q, 1), s.stateOf(q, 2); a != durable.Dead || b != durable.Canceled {
			s.Errorf("the jobs are %s and %s", a, b)
		}
	}, AllowActions())
}

func TestAnActionOnAJobDoesNotWaitForALargeStoreToBeCounted(t *testing.T) {
	onSite(t, func(s *site) {
		s.enqueue(s.queue(), durable.Job{Kind: "mail"})
		store := s.page.sources[0].store
		store.summary.read = func(ctx context.Context, key struct{}) (summary, error) {
			time.Sleep(time.Second)
			return store.readSummary(ctx, key)
		}
		kind, start := s.get("kind?kind=mail"), time.Now()
		if kind.press("Cancel").shows("#1 canceled"); time.Since(start) > 200*time.Millisecond {
			s.Errorf("it took %v", time.Since(start))
		}
		s.pass(time.Second)
		s.get("kind?kind=mail").shows("canceled 1").press("Pause").shows("Kind paused")
	}, AllowActions())
}

func TestAnActionKeepsThePlaceAndTheFilter(t *testing.T) {
	onSite(t, func(s *site) {
		s.enqueue(s.queue(), slices.Repeat([]durable.Job{{Kind: "mail", Tenant: "acme"}}, 60)...)
		second := s.get("jobs?tenant=acme").follow("Older")
		if after := second.follow("#7").press("Delete job 7").lists(10, 9, 8, 6, 5, 4, 3, 2, 1); !strings.HasPrefix(after.address, second.address+"&") {
			s.Errorf("the deletion led from %s to %s", second.address, after.address)
		}
		_, place, _ := strings.Cut(second.target(postForm, "Cancel"), "#")
		if after := second.press("Cancel"); place == "" || !strings.Contains(after.Body.String(), `id="`+place+`" data-key="10"`) {
			s.Errorf("the place %q is not that of job 10", place)
		}
	}, AllowActions())
}

func TestAKindIsPausedResumedAndLimited(t *testing.T) {
	onSite(t, func(s *site) {
		const kind = " mail\r\n& more "
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: kind})
		paused := s.get("queue").press("Pause").shows("Paused the kind", "more paused")
		if !s.storedKind(q, kind).Paused {
			s.Error("the kind is not paused")
		}
		screen := paused.follow("mail").press("Resume").shows("Resumed the kind", "Kind active")

		set := func(running, every, burst string) response {
			screen = screen.submit("limit-kind", "running", running, "every", every, "burst", burst)
			return screen
		}
		want := sched.Limit{Running: 1000, Every: 90 * time.Second, Burst: 3}
		for _, typed := range [][3]string{{"1000", "1m30s", "3"}, {" 1,000 ", "90 Seconds", "03"}, {"+1000", "1.5 min", "3\t"}} {
			set("", "", "").shows("Removed the limit", "None. Jobs start")
			set(typed[0], typed[1], typed[2]).shows("to " + want.String())
			if got := s.storedKind(q, kind).Limit; got != want {
				s.Errorf("%q set %+v", typed, got)
			}
		}
		for _, c := range [][4]string{
			{"-1", "", "", "Jobs at once Give a whole number"},
			{"1,5", "1s", "2", "Jobs at once Give a whole number"},
			{"3000000000", "", "", "Jobs at once Give a whole number"},
			{"7", "5", "", "One start every Give a length of time"},
			{"", "1M", "", "One start every Give a length of time"},
			{"", "-5s", "", "One start every Give a length of time"},
			{"", "", "5", "In bursts of A burst needs a rate"},
			{"", "24h", "100000", "100 years"},
		} {
			body := set(c[0], c[1], c[2]).says(http.StatusBadRequest, c[3]).Body.String()
			for i, name := range []string{"running", "every", "burst"} {
				if !strings.Contains(body, `name="`+name+`" value="`+c[i]+`"`) {
					s.Errorf("after %q, the field %s has lost its text", c, name)
				}
			}
		}
		set(strings.Repeat("1", maxFormBytes), "", "").says(http.StatusBadRequest, "form cannot be read")
		if got := s.storedKind(q, kind); got.Limit != want || got.Paused {
			s.Errorf("bad input left %+v", got)
		}
	}, AllowActions())
}

func TestAnActionOnARuleHoldsOnlyForWhatWasShown(t *testing.T) {
	onSite(t, func(s *site) {
		q, theirs := s.queue(), sched.Limit{Running: 2}
		s.check(q.Hold(s.Context(), "mail", time.Minute))
		shown := s.get("kind?kind=mail").shows("Kind held")
		s.check(errors.Join(q.Pause(s.Context(), "mail"), q.SetLimit(s.Context(), "mail", theirs)))

		shown.press("Resume").says(http.StatusConflict, "Nothing was changed. The pause or hold of the kind “mail” has ended or changed")
		again := shown.submit("limit-kind", "running", "9").says(http.StatusConflict, "the limit of the kind “mail” has become: 2 at once")
		if k := s.storedKind(q, "mail"); !k.Paused || k.Limit != theirs || !strings.Contains(again.Body.String(), `value="9"`) {
			s.Errorf("the kind is %+v, or the typed text is lost", k)
		}
		again.submit("limit-kind", "running", "9").shows("to 9 at once")
	}, AllowActions())
}

func TestATenantIsPausedHeldAndLimitedAlone(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: "hook", Tenant: "acme"}, durable.Job{Kind: "hook", Tenant: "acme"}, durable.Job{Kind: "hook", Tenant: "globex"})
		kind := s.get("kind?kind=hook").submit("limit-tenants", "running", "4").shows("Limited each tenant of the kind “hook” to 4 at once.")
		acme := kind.follow("acme").shows("waiting 2", "it has that of each tenant: 4 at once").lists(2, 1)
		acme = acme.submit("limit-tenant", "every", "1s").shows("Limited the tenant “acme” of the kind “hook” to 1 every 1s")
		acme = acme.submit("hold-tenant", "for", "").says(http.StatusBadRequest, "Say for how long")
		acme.submit("hold-tenant", "for", "10 min").shows("Tenant held", "It ends in 10 min")
		s.get("").follow("The tenant acme is held for 10 min 2 jobs of the kind “hook” waiting").press("Resume").shows("Tenant active").press("Pause")
		s.get("").shows("The tenant acme is paused").lacks("globex is", "hook is")

		got, err := q.Tenants(s.Context(), "hook")
		s.check(err)
		if k := s.storedKind(q, "hook"); k.Paused || k.Limit != (sched.Limit{}) || k.TenantLimit.Running != 4 ||
			!got[0].Paused || got[0].Limit.Every != time.Second || got[1].Paused || got[1].Limit != (sched.Limit{}) {
			s.Errorf("the kind is %+v, and its tenants %+v", k, got)
		}
		s.check(q.Pause(s.Context(), "hook"))
		s.pass(minFresh)
		s.get("tenant?kind=hook&tenant=globex").shows("hook is paused")
	}, AllowActions())
}

func TestASeriesIsPausedResumedAndRun(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		slow := func(context.Context) error { time.Sleep(time.Minute); return nil }
		gone, twin := g.Repeat(sched.Every(time.Hour), slow, sched.Name("twin")), g.Repeat(sched.Every(time.Hour), slow, sched.Name("twin"))
		stale := s.get("group")
		gone.Stop()
		s.pass(minFresh)
		stale.press("Pause").says(http.StatusNotFound, "It may have ended")

		paused := s.get("group").press("Pause").shows("Paused the series “twin”", "twin paused")
		if !twin.Status().Paused {
			s.Error("the series is not paused")
		}
		before := paused.follow("twin").press("Resume").shows("Resumed the series", "scheduled")
		paused.press("Resume").says(http.StatusConflict, "is no longer paused")
		other := s.get(before.address)
		running := before.press("Run now").shows("Asked for a run")
		s.pass(time.Second)
		running.press("Run now").says(http.StatusConflict, "has a run in progress")
		s.pass(time.Minute)
		other.press("Run now").says(http.StatusConflict, "has been run, paused or resumed since it was shown")
		if status := twin.Status(); status.Paused || status.Runs != 1 {
			s.Errorf("the series is %+v", status)
		}
	}, AllowActions())
}

func TestActionsAreOnlyPostsFromThePageItself(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: "mail"})
		for _, route := range actionRoutes() {
			address := route + "?id=1&kind=mail&before=2"
			s.get(address).says(http.StatusMethodNotAllowed, "takes a POST")
			for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
				s.request(http.MethodPost, address, "", header...).says(http.StatusForbidden, "another site")
			}
		}
		if state := s.stateOf(q, 1); state != durable.Waiting {
			s.Errorf("the job is %s", state)
		}
	}, AllowActions())
}

func TestAnActionLeadsBackOnlyToAScreen(t *testing.T) {
	onSite(t, func(s *site) {
		s.queue()
		for back, want := range map[string]string{
			"./jobs?kind=a+b&notice=old&x=1": "./jobs?kind=a+b&notice=",
			"https://other.example/":         "./?notice=",
			"//other.example/jobs":           "./?notice=",
			"./../jobs":                      "./?notice=",
			"./delete-job?id=1":              "./?notice=",
		} {
			got := s.request(http.MethodPost, link("pause-kind", "kind", "mail", "back", back), "").Header().Get("Location")
			if !strings.HasPrefix(got, want) {
				s.Errorf("%q led to %q, want %q", back, got, want)
			}
		}
		s.get("?notice=Call+this+number").lacks("Call this number")
		told := s.post("pause-kind?kind=mail", nil).shows("Paused the kind")
		s.pass(noticeLife)
		s.get(told.address).lacks("Paused the kind")
	}, AllowActions())
}
