package browsertest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// cutOff returns the links, buttons, fields and names that are not wholly within the window.
const cutOff = `[...document.querySelectorAll("a:not(.skip), button, input, summary, .name, .note, .state, time, .tile b, h1, h2")].filter((e) => {
	const box = e.getBoundingClientRect(), panel = e.closest(".panel, .tile")?.getBoundingClientRect();
	return e.checkVisibility() && (box.left < 0 || box.right > Math.min(innerWidth, panel?.right ?? Infinity) + 1);
}).map((e) => e.outerHTML.slice(0, 200))`

func TestEveryScreenKeepsMarkupAsTextAndFitsAnyWindow(t *testing.T) {
	b := open(t)
	const uuid = "3f2b8c1e-7a4d-4e9b-b6f0-5d1c2a9e8b7"
	long := "com.example.billing.subscriptions.renewals.send-reminder-to-customer-"
	for _, n := range []string{"1", "2"} {
		b.enqueue(durable.Job{Kind: long + n, Key: uuid + n, Tenant: uuid + n, Batch: long + n, Due: time.Now().Add(time.Hour)})
		b.group.Repeat(sched.Every(time.Hour), func(context.Context) error { return errors.New(long + long) }, sched.Name(long+n), sched.Immediately())
	}
	m := url.QueryEscape(markup)
	for _, address := range []string{
		"", "problems", "find?search=e", "queue", "group", "wheel", "timeouts", "scheduler", "class", "classes", "all-series", "series?id=1&name=" + m,
		"kinds", "kind?kind=" + m, "tenants", "tenant?kind=" + m + "&tenant=" + m, "repeats", "repeat?name=" + m, "batches", "batch?batch=" + m + "&tenant=" + m,
		"jobs", "jobs?before=9", "jobs?state=dead&tenant=" + m, "jobs?state=done&key=" + m, "job?id=1", "job?id=2", "job?id=3", "retry-all?state=dead&kind=" + m,
	} {
		b.visit(address)
		b.expect(`document.title.includes(%s) && !document.querySelector("[data-injected]")`, markup)
		for _, width := range []int64{320, 768, 1180, 1280} {
			b.do(chromedp.EmulateViewport(width, 720))
			if cut := evaluate[[]string](b, cutOff); len(cut) > 0 || evaluate[int64](b, "document.documentElement.scrollWidth") > width {
				t.Errorf("%q is too wide for %d px: %q", address, width, cut[:min(len(cut), 3)])
			}
		}
	}
	b.visit("all-series")
	b.sees(long + "1")
	b.sees(long + "2")
}

func TestTextStandsOutFromItsBackgroundInBothSchemes(t *testing.T) {
	b := open(t)
	// This returns the texts whose contrast is under WCAG's 4.5 to 1.
	const faintTexts = `(() => {
		const pixel = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
		const luminance = (...colors) => {
			for (const color of colors) { pixel.fillStyle = color; pixel.fillRect(0, 0, 1, 1); }
			const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
			return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
		};
		const backgrounds = (e) => e ? [...backgrounds(e.parentElement), getComputedStyle(e).backgroundColor] : [];
		return [...document.body.querySelectorAll("*")].filter((e) => {
			if (!e.checkVisibility() || ![...e.childNodes].some((n) => n.data?.trim())) return false;
			const ratio = luminance(...backgrounds(e)) / luminance(getComputedStyle(e).color);
			return Math.max(ratio, 1 / ratio) < 4.5;
		}).map((e) => e.outerHTML);
	})()`
	backgrounds := map[string]bool{}
	for _, address := range []string{"", "jobs?before=9", "job?id=1"} {
		b.visit(address)
		for _, scheme := range []string{"light", "dark"} {
			b.check(PreferScheme(b.ctx, scheme))
			backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
			if faint := evaluate[[]string](b, faintTexts); len(faint) > 0 {
				t.Errorf("%q, %s: hard to read: %q", address, scheme, faint)
			}
		}
	}
	if len(backgrounds) != 2 {
		t.Errorf("the backgrounds are %v, want one for each scheme", backgrounds)
	}
}

func withAndWithoutJavaScript(t *testing.T, test func(*tab)) {
	for _, disabled := range []bool{false, true} {
		t.Run(fmt.Sprint("JavaScript=", !disabled), func(t *testing.T) {
			b := open(t, "400", "409")
			_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: disabled})
			b.check(err)
			b.visit("")
			b.expect(`document.getElementById("live").hidden === %s`, disabled)
			test(b)
		})
	}
}

func TestDeadJobsAreFoundAndDealtWith(t *testing.T) {
	withAndWithoutJavaScript(t, func(b *tab) {
		b.click("has 3 dead jobs")
		b.click("#3")
		b.do(chromedp.MouseClickXY(b.pointAt("Delete…")))
		b.click("Delete job 3")
		b.sees("Deleted job 3.")
		if _, err := b.queue.Get(b.Context(), 3); !errors.Is(err, durable.ErrNotFound) {
			b.Errorf("after its deletion: %v", err)
		}

		b.click("Retry all")
		b.sees("Retry 2 dead jobs of the kind “" + markup + "”?")
		b.click("Retry 2 jobs")
		b.awaitState(durable.Waiting, 1, 2)
		b.click("Back to the jobs")
		b.sees("Retried 2 of 2 jobs")

		b.click("Waiting")
		b.click("#2")
		b.click("Cancel")
		b.sees("Canceled job 2.")
		b.click("Retry")
		b.sees("Made job 2 due now")

		b.visit("jobs?state=running")
		b.click("Abort")
		b.sees("Asked job 4 to abort.")
		b.awaitState(durable.Canceled, 4)
	})
}

func TestJobsAreFilteredAndPaged(t *testing.T) {
	withAndWithoutJavaScript(t, func(b *tab) {
		b.click("All jobs")
		b.typeInto("kind", "mail ")
		b.click("Filter")
		b.click("Older")
		b.expect(`location.search.endsWith("&kind=mail&before=15") && document.querySelectorAll("tbody tr").length === 10`)
		b.load(chromedp.Reload())
		b.sees("#14 waiting")

		b.click("Clear")
		b.typeInto("key", markup)
		b.load(chromedp.KeyEvent(kb.Enter))
		b.expect(`document.querySelectorAll("tbody tr").length === 1 && document.querySelector("input[name=key]").value === %s`, markup)
		b.typeInto("id", "#4")
		b.click("Open")
		b.sees("Job 4 running")
	})
}

func TestKindsAndSeriesAreSteered(t *testing.T) {
	withAndWithoutJavaScript(t, func(b *tab) {
		b.click("is paused")
		b.click("Resume")
		b.sees("Resumed the kind “" + markup + "”.")
		b.typeInto("running", "2")
		b.typeInto("every", "5")
		b.click("Set limit")
		b.sees("Give a length of time")
		b.expect(`document.activeElement.name === "every" && document.activeElement.form.running.value === "2"`)
		b.do(chromedp.KeyEvent(kb.End), chromedp.KeyEvent(" s"))
		b.click("Set limit")
		b.sees("to 2 at once, 1 every 5s.")
		kinds, err := b.queue.Kinds(b.Context())
		b.check(err)
		if k := kinds[0]; k.Kind != markup || k.Paused || k.Limit.Running != 2 || k.Limit.Every != 5*time.Second {
			b.Errorf("stored %+v", k)
		}
		b.click("Pause")
		b.sees("Paused the kind")

		b.visit("")
		b.click("The series")
		b.click("Run now")
		b.await("the series has run again", func() bool { return b.series.Status().Failures == 2 })
		b.click("Pause")
		b.sees("Paused the series")
		b.click("Resume")
		b.sees("Resumed the series")
	})
}

func TestTheKeyboardAloneIsEnough(t *testing.T) {
	b := open(t)
	tabTo := func(passage string) {
		for range 60 {
			b.do(chromedp.KeyEvent(kb.Tab))
			if evaluate[bool](b, `document.activeElement !== document.body && document.activeElement.innerText.includes(%s)`, passage) {
				b.expect(`getComputedStyle(document.activeElement).outlineStyle === "solid"`)
				return
			}
		}
		t.Fatalf("Tab never reached %q", passage)
	}
	b.visit("")
	tabTo("Skip to the content")
	b.do(chromedp.KeyEvent(kb.Enter))
	tabTo("has 3 dead jobs")
	b.load(chromedp.KeyEvent(kb.Enter))
	tabTo("#3")
	b.load(chromedp.KeyEvent(kb.Enter))
	tabTo("Delete…")
	b.do(chromedp.KeyEvent(kb.Enter))
	tabTo("Delete job 3")
	b.load(chromedp.KeyEvent(kb.Enter))
	b.sees("Deleted job 3.")
	b.expect(`!location.search.includes("notice")`)
}

func TestARefreshKeepsFocusSelectionScrollAndTypedText(t *testing.T) {
	b := open(t)
	b.visit("jobs?kind=mail")
	b.typeInto("key", "half typed")
	b.expect(`(() => {
		window.row = document.querySelector('tr[data-key="40"]');
		window.button = row.querySelector("button");
		button.focus();
		getSelection().selectAllChildren(row.cells[0]);
		row.scrollIntoView({block: "center"});
		window.seenAt = row.getBoundingClientRect().top;
		return scrollY > 0;
	})()`)

	b.enqueueMail(3)
	b.check(b.queue.Delete(b.Context(), 60))
	b.sees("#67 waiting")
	b.await("job 60 has left the list", func() bool { return !strings.Contains(b.text(), "#60") })
	b.expect(`document.activeElement === button && new URL(button.form.action).searchParams.get("id") === "40"`)
	b.expect(`getSelection().toString().trim() === "#40"`)
	b.expect(`Math.abs(row.getBoundingClientRect().top - seenAt) < 2`)
	b.expect(`document.querySelector("input[name=key]").value === "half typed"`)
	b.expect(`[...document.querySelectorAll("tbody tr")].every((r, i, all) => i === 0 || +r.dataset.key < +all[i - 1].dataset.key)`)
}

func TestARefreshKeepsWhatIsOpenAndWhatIsBeingRead(t *testing.T) {
	b := open(t)
	b.visit("job?id=2")
	b.do(chromedp.MouseClickXY(b.pointAt("Delete…")))
	selected := evaluate[string](b, `(() => {
		document.querySelector("#payload pre").scrollTop = 300;
		getSelection().selectAllChildren(document.querySelector("#facts time"));
		return getSelection().toString();
	})()`)
	b.check(b.queue.Retry(b.Context(), 2))
	b.sees("Job 2 waiting")
	b.expect(`document.querySelector("#delete").open && document.querySelector("#payload pre").scrollTop === 300`)
	b.expect(`getSelection().toString() === %s`, selected)
}

func TestRowsStayPutUnderAPointerOnTheirButton(t *testing.T) {
	b := open(t)
	b.visit("jobs?kind=mail")
	x, y := b.pointAt("Run now")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	b.enqueueMail(1)
	b.sees("Waiting 61")
	b.awaitRefreshes(2) // the list has been read since the count was, and shown
	b.load(chromedp.MouseClickXY(x, y))
	b.sees("Made job 64 due now")
}

// awaitRefreshes returns when n more refreshes have begun, and so n-1 have ended.
func (b *tab) awaitRefreshes(n int64) {
	b.Helper()
	want := b.refreshes.Load() + n
	b.await("the screen is refreshed", func() bool { return b.refreshes.Load() >= want })
}

func TestChartsGrowUntilRefreshingIsPaused(t *testing.T) {
	b := open(t)
	b.visit("group")
	b.await("a line is drawn", func() bool {
		return evaluate[bool](b, `document.querySelector(".plot .line")?.getTotalLength() >= 600`)
	})

	// The page's timers are counted, which shows without waiting that no refresh is to come.
	b.expect(`(() => {
		const {setTimeout: set, clearTimeout: clear} = window;
		window.armed = new Set();
		window.setTimeout = (f, delay) => { const id = set(f, delay); armed.add(id); return id; };
		window.clearTimeout = (id) => { armed.delete(id); clear(id); };
		return true;
	})()`)
	b.await("the next refresh is planned", func() bool { return evaluate[bool](b, "armed.size === 1") })
	b.do(chromedp.MouseClickXY(b.pointAt("Live")))
	b.expect("armed.size === 0")
	b.series.Reschedule(sched.Every(72 * time.Hour))
	b.do(chromedp.MouseClickXY(b.pointAt("Paused")))
	b.sees("in 3 days")
}

func TestThePageRecoversFromAStoreThatWasDown(t *testing.T) {
	b := open(t, "503")
	b.visit("")
	b.alterStore("ALTER TABLE tock_jobs RENAME TO elsewhere")
	b.sees("is not answering")
	b.series.RunNow()
	b.sees("2 2 0") // its runs, failures and skips

	b.visit("job?id=2")
	b.sees("This screen will come back by itself")
	b.alterStore("ALTER TABLE elsewhere RENAME TO tock_jobs")
	b.sees("Job 2 dead")
}

func TestThePageSaysWhenTheProcessIsGoneAndRecovers(t *testing.T) {
	b := open(t, "502")
	b.visit("jobs")
	b.unreachable.Store(true)
	b.sees("The process is not answering")
	b.sees("#64 waiting")
	b.enqueueMail(1)
	b.unreachable.Store(false)
	b.sees("#65 waiting")
	b.expect(`document.getElementById("offline").hidden`)
}
