package tockweb

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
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
			press("Retry").shows("Job 1 is due now", "Job 1 waiting due now").
			press("Delete job 1").shows("Deleted job 1.").lists()
		if _, err := q.Get(s.Context(), 1); !errors.Is(err, durable.ErrNotFound) {
			s.Errorf("after its deletion: %v", err)
		}
	}, AllowActions())
}

func TestARunningJobIsAborted(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("export", hang)
		s.enqueue(q, durable.Job{Kind: "export"})
		s.work(q)
		s.get("job?id=1").lacks("Delete").press("Abort").shows("Aborted job 1.")
		s.pass(30 * time.Second)
		if state := s.stateOf(q, 1); state != durable.Canceled {
			s.Errorf("the job is %s", state)
		}
	}, AllowActions())
}

func TestAnActionThatComesTooLateSaysWhy(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("export", hang)
		q.Handle("mail", failWith(nil))
		s.enqueue(q, durable.Job{Kind: "export"}, durable.Job{Kind: "mail", Key: "a"})
		s.work(q)
		s.enqueue(q, durable.Job{Kind: "mail", Key: "a", Due: time.Now().Add(time.Hour)})
		for address, cause := range map[string]string{
			"retry-job?id=1":  "Job 1 is running",
			"delete-job?id=1": "Job 1 is running",
			"cancel-job?id=1": "no longer waiting",
			"abort-job?id=2":  "has already ended",
			"retry-job?id=2":  "another job with its kind and key",
		} {
			s.post(address+"&back=jobs", nil).says(http.StatusConflict, "Nothing was changed", cause).follow("Go back").lists(3, 2, 1)
		}
		for _, route := range []string{"retry-job", "cancel-job", "abort-job", "delete-job"} {
			s.post(route+"?id=9", nil).says(http.StatusNotFound, "There is no job 9")
		}
	}, AllowActions())
}

func TestRetryAllRetriesWhatWasCounted(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		die := func(jobs ...durable.Job) {
			for _, job := range jobs {
				job.MaxAttempts = 1
				s.enqueue(q, job)
				s.pass(time.Second)
			}
		}
		q.Handle("mail", failWith(errors.New("no")))
		q.Handle("sms", failWith(errors.New("no")))
		s.work(q)
		die(durable.Job{Kind: "mail", Key: "a"}, durable.Job{Kind: "mail", Key: "a"}, durable.Job{Kind: "sms"}, durable.Job{Kind: "mail"})
		question := s.get("jobs?state=dead&kind=mail").lists(4, 2, 1).follow("Retry all").shows("Retry 2 dead jobs of the kind “mail”?")

		die(durable.Job{Kind: "mail"})
		s.check(q.Pause(s.Context(), "mail"))
		question.press("Retry 2 jobs").shows("Retried 2 dead jobs of the kind “mail”.").lists(5, 1)
		s.get("jobs?state=waiting").lists(4, 2)
		s.get("retryable?key=a").shows("There is nothing to retry")
		s.post("retry-all", nil).says(http.StatusBadRequest, "“before” is missing")
	}, AllowActions())
}

func TestAKindIsPausedResumedAndLimited(t *testing.T) {
	onSite(t, func(s *site) {
		const kind = " mail\r\n& more "
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: kind})
		stored := func() durable.KindInfo {
			kinds, err := q.Kinds(s.Context())
			if err != nil || len(kinds) != 1 {
				s.Fatal(kinds, err)
			}
			return kinds[0]
		}
		paused := s.get("queue").press("Pause").shows("Paused the kind", "more paused")
		if !stored().Paused {
			s.Error("the kind is not paused")
		}
		form := paused.follow("mail").press("Resume").shows("Resumed the kind", "Kind active").target(postForm, "Set limit")

		set := func(running, every, burst string) response {
			return s.post(form, url.Values{"running": {running}, "every": {every}, "burst": {burst}})
		}
		want := sched.Limit{Running: 1000, Every: 90 * time.Second, Burst: 3}
		for _, typed := range [][3]string{{"1000", "1m30s", "3"}, {" 1,000 ", "90 Seconds", "03"}, {"+1000", "1.5 min", "3\t"}} {
			set("", "", "").shows("has no limit now", "None. Jobs start")
			set(typed[0], typed[1], typed[2]).shows("to 1,000 at once, 1 every 1m30s, bursts of 3.")
			if got := stored().Limit; got != want {
				s.Errorf("%q set %+v", typed, got)
			}
		}
		for cause, typed := range map[string][3]string{
			"“running” must be a whole number from 0 to 2,147,483,647, not “-1”": {"-1", "", ""},

			"not “1,5”":             {"1,5", "", ""},
			"not “3000000000”":      {"3000000000", "", ""},
			"“every” must be a len": {"", "5", ""},
			"not “-5s”":             {"", "-5s", ""},
			"“burst” must be empty": {"", "", "5"},
			"in 100 years":          {"", "24h", "100000"},
			"form cannot be read":   {strings.Repeat("1", maxFormBytes), "", ""},
		} {
			set(typed[0], typed[1], typed[2]).says(http.StatusBadRequest, cause)
		}
		if got := stored(); got.Limit != want || got.Paused {
			s.Errorf("bad input left %+v", got)
		}
	}, AllowActions())
}

func TestASeriesIsPausedResumedAndRun(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		slow := func(context.Context) error { time.Sleep(time.Minute); return nil }
		first, second := g.Repeat(sched.Every(time.Hour), slow, sched.Name("twin")), g.Repeat(sched.Every(time.Hour), slow, sched.Name("twin"))
		stale := s.get("group")
		first.Stop()
		s.pass(minFresh)
		stale.press("Pause").says(http.StatusNotFound, "It may have ended")

		paused := s.get("group").press("Pause").shows("Paused the series “twin”", "twin paused")
		if !second.Status().Paused {
			s.Error("the series is not paused")
		}
		running := paused.follow("twin").press("Resume").shows("Resumed the series", "scheduled").press("Run now").shows("is due now")
		s.pass(time.Second)
		running.press("Run now").says(http.StatusConflict, "a run is in progress")
		if status := second.Status(); status.Paused || status.Runs != 1 {
			s.Errorf("the series is %+v", status)
		}
		s.pass(time.Minute)
	}, AllowActions())
}

func TestActionsAreOnlyPostsFromThePageItself(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: "mail"})
		for route := range actions {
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
			"./jobs?kind=a+b&notice=old": "./jobs?kind=a+b&notice=",
			"https://other.example/":     "./?notice=",
			"//other.example/jobs":       "./?notice=",
			"./../jobs":                  "./?notice=",
			"./delete-job?id=1":          "./?notice=",
		} {
			got := s.request(http.MethodPost, link("pause-kind", "kind", "mail", "back", back), "").Header().Get("Location")
			if !strings.HasPrefix(got, want) {
				s.Errorf("%q led to %q, want %q", back, got, want)
			}
		}
		s.get("?notice=Call+this+number").lacks("Call this number")
	}, AllowActions())
}
