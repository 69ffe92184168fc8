package tockweb

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

var nextLink = regexp.MustCompile(`href="([^"]*)" rel="next">(.*?)</a>`)

func TestAListIsSearchedFilteredSortedAndPaged(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		for i := range 120 {
			g.Repeat(sched.Every(time.Duration(200-i)*time.Hour), returning(nil), sched.Name(fmt.Sprint("sync-", i)))
		}
		g.Repeat(sched.Every(time.Hour), returning(nil), sched.Name("Sync")).Pause()
		broken := g.Repeat(sched.Every(time.Hour), returning(errors.New("no")), sched.Name("zone sync"), sched.Immediately())
		s.pass(time.Second)
		broken.Pause()

		all := s.get("").begins("zone sync", "Sync", "sync-0").follow("All 122 series").shows("all 122 failing 1 paused 2 scheduled 120")
		s.get(all.target(nextLink, "Next")).begins("sync-48").follow("Previous").begins("zone sync")
		all.follow("paused").begins("zone sync", "Sync").lacks("sync-0")
		soonest := all.follow("scheduled").follow("Next run").begins("sync-119", "sync-118")
		soonest.follow("Next run").begins("sync-0", "sync-1")
		s.get(soonest.address + "&page=99").begins("sync-19").shows("101–120 of 120")

		for typed, want := range map[string]string{" SYNC\t": "Sync", "“sync-11”": "sync-11", "sync zone": "zone sync", "-119": "sync-119"} {
			s.get("all-series?search=" + url.QueryEscape(typed)).begins(want)
		}
		s.get("all-series?search=sync-1&state=+Paused").shows("No series match", "all 31 paused 0").follow("Clear").begins("zone sync")
	})
}

func TestTheFirstInOrderAreThoseOfAStableSort(t *testing.T) {
	random, byTens := rand.New(rand.NewPCG(1, 2)), leastFirst(func(n int) int { return n / 10 })
	for range 500 {
		items := random.Perm(random.IntN(200))
		n := random.IntN(60)
		got := firstInOrder(n, items, byTens)
		if slices.SortStableFunc(items, byTens); !slices.Equal(got, first(n, items)) {
			t.Fatalf("got %v, want %v", got, first(n, items))
		}
	}
}

func TestKindsTenantsAndRepeatsComeWorstFirst(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("z-hook", failWith(errors.New("no")))
		later := durable.Job{Kind: "a-mail", Tenant: "acme", Due: time.Now().Add(time.Hour)}
		s.enqueue(q, later, later, durable.Job{Kind: "z-hook", Tenant: "zeta"}, durable.Job{Kind: "m-sms", Tenant: "mega"}, durable.Job{Kind: "m-sms"})
		s.check(errors.Join(q.Repeat(s.Context(), "a", "@daily", durable.Job{Kind: "a-mail"}), q.Repeat(s.Context(), "z", "@every 1m", durable.Job{Kind: "none"})))
		s.work(q)
		s.pass(5 * time.Minute)
		s.get("kinds").begins("z-hook", "m-sms", "a-mail").follow("Waiting").begins("m-sms", "a-mail", "z-hook")
		s.get("tenants").begins("zeta", "mega", "acme").shows("all 3 ").follow("failing").follow("zeta").lists(3)
		s.get("tenants?kind=a-mail").begins("acme").lacks("zeta")
		s.get("tenants?search=sms").begins("mega").lacks("zeta")
		s.get("repeats").begins("z", "a").follow("z").shows("z Repeat overdue", "No worker has enqueued it")
	})
}

func TestAnythingIsTwoStepsFromTheFirstScreen(t *testing.T) {
	onSite(t, func(s *site) {
		g, q := s.group(), s.queue()
		for i := range 2000 {
			g.Repeat(sched.Every(time.Hour), returning(nil), sched.Name(fmt.Sprint("series-", i)))
		}
		for i := range 500 {
			s.busyClass(fmt.Sprint("class-", i), 1, "cpu", 0)
		}
		jobs := make([]durable.Job, 500)
		for i := range jobs {
			jobs[i] = durable.Job{Kind: "mail", Tenant: fmt.Sprint("tenant-", 499-i), Key: fmt.Sprint("key-", i), Batch: fmt.Sprint("batch-", i), Due: time.Now().Add(time.Hour)}
		}
		s.enqueue(q, jobs...)
		_, err := q.CancelID(s.Context(), 1)
		s.check(errors.Join(err, q.Repeat(s.Context(), "digest", "@daily", durable.Job{Kind: "mail"})))

		for typed, want := range map[string][2]string{
			"series-1":    {"series-1", "series-1 Series"},
			"Series-1999": {"series-1999", "series-1999 Series"},
			"class-4":     {"class-4", "cpu / class-4 Class"},
			"tenant-1":    {"tenant-1", "tenant-1 Tenant"},
			"tenant-499":  {"#1", "Job 1 canceled"},
			"batch-7":     {"batch-7", "batch-7 Batch"},
			"dige":        {"digest", "digest Repeat"},
			"key-41":      {"#42", "Job 42"},
			"#317":        {"#317", "Job 317"},
		} {
			s.get("find?search=" + url.QueryEscape(typed)).follow(want[0]).shows(want[1])
		}
		s.get("find?search=%FF%00").shows("Nothing was found")
		if size := s.get("").shows("All is well").Body.Len(); size > 40<<10 {
			s.Errorf("the first screen has %d bytes", size)
		}
	})
}
