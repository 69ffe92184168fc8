package browsertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
	"github.com/tocklib/tock/tockweb"
)

func TestEachSortOfProblemComesByItselfAndLeadsToItsCause(t *testing.T) {
	b := openWith(t, tockweb.Thresholds{Lag: time.Second, Running: time.Second})
	b.visit("")
	no := func(context.Context) error { return errors.New("no route") }
	hang := func(context.Context) error { <-b.Context().Done(); return nil }

	stuck, strict, busy := sched.New(b.Context(), sched.WithWorkers(1)), sched.New(b.Context()), sched.New(b.Context(), sched.WithErrorHandler(func(error) {}))
	sessions := tock.NewTimeouts(func(int, int) { <-b.Context().Done() }, tock.WithWorkers(1))
	for i := range 500 {
		stuck.Go(0, hang)
		sessions.Set(i, i, 0)
	}
	strict.Go(0, no)
	busy.Go(0, no)
	for i := range 218 {
		b.group.Repeat(sched.Every(time.Hour), no, sched.Name(fmt.Sprint("sync-", i)), sched.Immediately())
	}
	b.group.Repeat(sched.Every(time.Hour), hang, sched.Name("backup"), sched.Immediately())
	sched.NewWorkQueue(b.group, func(ctx context.Context, _ string) error { return no(ctx) }, sched.Name("pods"), sched.Retry(2, time.Hour, time.Hour)).Add("web-1", 0)
	b.page.Add(tockweb.Group(stuck, "stuck"), tockweb.Group(strict, "strict"), tockweb.Group(busy, "busy"), tockweb.Timeouts(sessions, "sessions"))

	b.queue.Handle("charge", func(ctx context.Context, _ durable.JobInfo) error { return sched.RetryAfter(no(ctx), time.Hour) })
	b.enqueue(durable.Job{Kind: "charge"}, durable.Job{Kind: "unhandled"})
	b.check(b.queue.Pause(b.Context(), "mail", durable.OfTenant("acme")))
	b.check(b.queue.Repeat(b.Context(), "digest", "@daily", durable.Job{Kind: "unhandled"}))
	b.alterStore("UPDATE tock_repeats SET next_at = next_at - 9 * 86400 * 1000000 WHERE name = 'digest'")

	problems := [][2]string{
		{"The group stuck is stalled", "499"},
		{"The Timeouts sessions is stalled", "Most overdue"},
		{"The group strict has been ended by a failure", "Last failure"},
		{"The group busy has failing tasks", "no route"},
		{"219 series are failing", "1–50 of 219"},
		{"The series backup has a long run in progress", "Running now 1"},
		{"The work queue pods is failing", "web-1"},
		{"charge is failing", "#65 waiting"},
		{"has 3 dead jobs", "#3 dead"},
		{"export has a long-running job", "Job 4 running"},
		{"unhandled is", "unhandled Kind lagging"},
		{"The tenant acme is paused", "acme Tenant paused"},
		{"The repeat digest is", "No worker has enqueued it"},
	}
	for _, p := range problems {
		b.sees(p[0])
	}
	for _, p := range problems {
		b.visit("")
		b.click(p[0])
		b.sees(p[1])
	}
}

func TestAButtonOfAScreenThatIsOutOfDateChangesNothing(t *testing.T) {
	withAndWithoutJavaScript(t, func(b *tab) {
		b.visit("job?id=5")
		if !evaluate[bool](b, `document.getElementById("live").hidden`) {
			b.do(chromedp.MouseClickXY(b.pointAt("Live")))
		}
		_, err := b.queue.CancelID(b.Context(), 5)
		b.check(err)
		b.click("Run now")
		b.sees("Nothing was changed. Job 5 has changed since it was shown, and is now canceled.")
		b.awaitState(durable.Canceled, 5)
	})
}

func TestNoOtherButtonComesUnderAPointer(t *testing.T) {
	b := open(t, "409")
	b.visit("job?id=5")
	x, y := b.pointAt("Cancel")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	_, err := b.queue.CancelID(b.Context(), 5)
	b.check(err)
	b.sees("Job 5 canceled")
	b.load(chromedp.MouseClickXY(x, y)) // Retry would be in that place
	b.sees("Nothing was changed.")
}

func TestADoubleClickActsOnce(t *testing.T) {
	b := open(t)
	b.visit("job?id=5")
	x, y := b.pointAt("Cancel")
	b.load(chromedp.MouseClickXY(x, y))
	b.sees("Canceled job 5.")
	// The second click comes after the next screen, which has Retry in that place.
	b.expect(`document.elementFromPoint(%s, %s).innerText === "Retry"`, x, y)
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.awaitRefreshes(1)
	b.awaitState(durable.Canceled, 5)

	// Here both presses reach the server.
	b.visit("job?id=6")
	b.load(chromedp.Evaluate[chromedp.Void](`(() => {
		const form = [...document.forms].find((f) => f.innerText === "Cancel");
		fetch(form.action, {method: "POST"}).then(() => form.requestSubmit());
	})()`))
	b.sees("Canceled job 6. Pressing again changed nothing.")
}

func TestAnActionOnARowKeepsThePlace(t *testing.T) {
	withAndWithoutJavaScript(t, func(b *tab) {
		b.visit("jobs?state=waiting&kind=mail")
		at := evaluate[[]float64](b, `(() => {
			const button = document.querySelectorAll("tbody tr")[40].querySelectorAll("button")[1];
			button.scrollIntoView({block: "center"});
			const box = button.getBoundingClientRect();
			return [box.x + 5, box.y + 5];
		})()`)
		b.load(chromedp.MouseClickXY(at[0], at[1]))
		b.sees("Canceled job 24.")
		b.expect(`location.search.includes("state=waiting&kind=mail") && [document.querySelectorAll("tbody tr")[40], document.getElementById("notice")].every((e) => {
			const box = e.getBoundingClientRect();
			return box.top > 0 && box.bottom < innerHeight;
		})`)
	})
}

func TestAfterBackTheFieldsShowTheFilterThatIsApplied(t *testing.T) {
	withAndWithoutJavaScript(t, func(b *tab) {
		b.visit("jobs?state=dead")
		b.typeInto("tenant", "acme")
		b.click("Filter")
		b.sees("There are no dead jobs for the tenant “acme”")
		b.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
		b.await("the field is empty beside Retry all", func() bool {
			agree, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](
				`document.readyState === "complete" && document.body.innerText.includes("Retry all") && document.querySelector("input[name=tenant]").value === ""`))
			return err == nil && agree // an error means that the screen is changing
		})
	})
}

func TestANoticeGoesAndARemovedSourceComesBack(t *testing.T) {
	b := open(t)
	b.visit("kind?kind=mail")
	b.click("Pause")
	b.sees("Paused the kind")
	b.check(b.queue.Resume(b.Context(), "mail"))
	b.await("the notice has gone", func() bool { return !strings.Contains(b.text(), "Paused the kind") })

	wheel := tockweb.Wheel(tock.NewWheel(), "deadlines")
	b.page.Add(wheel)
	b.visit("wheel?name=deadlines")
	b.page.Remove(wheel)
	b.sees("no wheel named “deadlines”")
	b.page.Add(wheel)
	b.sees("deadlines Wheel")
}

func TestASignInThatExpiresAsksForAReload(t *testing.T) {
	b := open(t, "401")
	b.visit("jobs")
	for _, signIn := range []http.Handler{
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }),
		http.RedirectHandler("/login", http.StatusFound),
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<form>Your password</form>") }),
	} {
		b.signIn.Store(&signIn)
		b.sees("Reload to sign in again")
		b.signIn.Store(nil)
		b.click("Reload")
		b.expect(`document.getElementById("offline").hidden`)
	}
}

func TestABulkActionGoesOnAfterItsScreenIsLeft(t *testing.T) {
	b := open(t)
	b.enqueue(slices.Repeat([]durable.Job{{Kind: "news", Due: time.Now().Add(time.Hour)}}, 20_000)...)
	b.visit("jobs?state=waiting&kind=news")
	b.click("Cancel all")
	b.enqueue(durable.Job{Kind: "news", Due: time.Now().Add(time.Hour)})
	b.click("Cancel 20,000 jobs")
	b.visit("")
	b.sees("Canceled 20,000 of 20,000 jobs.")
	b.awaitState(durable.Waiting, 20_065)
}

func TestInALargeSystemAnythingIsTwoActionsFromTheFirstScreen(t *testing.T) {
	b, cpu := open(t), fair.New()
	for i := range 2000 {
		b.group.Repeat(sched.Every(time.Hour), func(context.Context) error { return nil }, sched.Name(fmt.Sprint("series-", i)))
	}
	for i := range 500 {
		b.page.Add(tockweb.Class(cpu.NewClass(fmt.Sprint("class-", i), 1), "cpu"))
	}
	jobs := make([]durable.Job, 5000)
	for i := range jobs {
		jobs[i] = durable.Job{Kind: "hook", Tenant: fmt.Sprint("tenant-", i), Key: fmt.Sprint("order-", i), Due: time.Now().Add(time.Hour)}
	}
	b.enqueue(jobs...)
	for _, c := range [][3]string{
		{"series-1234", "series-1234", "series-1234 Series"},
		{"class-4", "class-4", "cpu / class-4 Class"},
		{"tenant-1", "tenant-1", "tenant-1 Tenant"},
		{"order-4000", "#4065", "Job 4065"},
		{"777", "#777", "Job 777"},
	} {
		b.visit("")
		b.typeInto("search", c[0])
		b.load(chromedp.KeyEvent(kb.Enter))
		b.sees(c[1])
		b.click(c[1])
		b.sees(c[2])
	}
}
