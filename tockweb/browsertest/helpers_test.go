package browsertest

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
	"github.com/tocklib/tock/tockweb"
)

// markup is in every field. If a browser took it for HTML, it would make an element
// and, were it not for the page's policy, run a script.
const markup = `"'></a></pre></title><img src=x onerror=alert(1) data-injected>&amp;`

const patience = 2 * time.Minute // for a whole test, on a loaded machine

var (
	browser    context.Context
	browserErr error
)

func TestMain(m *testing.M) {
	var stop func()
	browser, stop, browserErr = Start(context.Background())
	status := m.Run()
	if browserErr == nil {
		stop()
	}
	os.Exit(status)
}

// A tab is a browser's tab on a process of its own. The process has a source of every
// type, and these jobs: 1 to 3 are dead, 4 runs, and 5 to 64 wait.
type tab struct {
	*testing.T
	ctx  context.Context
	base string

	queue  *durable.Queue
	page   *tockweb.Handler
	group  *sched.Group
	series *sched.Series
	file   string

	unreachable atomic.Bool                  // a proxy answers in the page's place
	signIn      atomic.Pointer[http.Handler] // answers in the page's place, unless it is nil
	refreshes   atomic.Int64                 // that the page has been asked for
}

// open fails the test if anything is written to the browser's console, unless it
// has one of the expected texts.
func open(t *testing.T, expected ...string) *tab {
	return openWith(t, tockweb.Thresholds{}, expected...)
}

func openWith(t *testing.T, thresholds tockweb.Thresholds, expected ...string) *tab {
	if errors.Is(browserErr, ErrNoChromium) && os.Getenv("TOCK_REQUIRE_CHROMIUM") == "" {
		t.Skip(browserErr)
	}
	b := &tab{T: t}
	b.check(browserErr)
	b.startProcess(thresholds)

	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	ctx, cancel := context.WithTimeout(ctx, patience)
	b.ctx = ctx
	var console sync.WaitGroup
	messages := chromedp.Console(ctx)
	console.Go(func() {
		for message, err := range messages {
			if err == nil && !containsAny(message.Text, expected) {
				t.Errorf("in the console: %s (%s)", message, message.URL)
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		console.Wait()
		closeTab()
	})
	b.do(chromedp.EmulateViewport(1280, 720))
	return b
}

func containsAny(text string, parts []string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

func (b *tab) startProcess(thresholds tockweb.Thresholds) {
	b.file = filepath.Join(b.TempDir(), "jobs.db")
	store, err := sqlite.Open(b.Context(), b.file)
	b.check(err)
	b.Cleanup(func() { store.Close() })
	b.queue = durable.New(store, durable.WithGrace(time.Millisecond), durable.WithLogger(slog.New(slog.DiscardHandler)))
	b.runJobs()

	cpu, group := fair.New(), sched.New(b.Context(), sched.WithErrorHandler(func(error) {}))
	b.group = group
	b.series = group.Repeat(sched.Every(time.Hour), func(context.Context) error { return errors.New(markup) }, sched.Name(markup), sched.Immediately())
	page := tockweb.New(tockweb.AllowActions(), tockweb.WithTitle(markup), tockweb.WithThresholds(thresholds))
	b.page = page
	page.Add(
		tockweb.Queue(b.queue, markup), tockweb.Group(group, markup), tockweb.Wheel(tock.NewWheel(), markup),
		tockweb.Timeouts(tock.NewTimeouts(func(int, int) {}), markup), tockweb.Scheduler(cpu, markup), tockweb.Class(cpu.NewClass(markup, 1), markup),
	)
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/tock/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Tock-Refresh") != "" {
			b.refreshes.Add(1)
		}
		if signIn := b.signIn.Load(); signIn != nil {
			(*signIn).ServeHTTP(w, r)
			return
		}
		if b.unreachable.Load() {
			http.Error(w, "no upstream", http.StatusBadGateway)
			return
		}
		page.ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	b.base = server.URL + "/debug/tock/"
	b.await("the series has run", func() bool { return b.series.Status().Failures == 1 })
}

// runJobs returns with the failing kind paused, so that a retried job stays waiting.
func (b *tab) runJobs() {
	b.queue.Handle(markup, func(context.Context, durable.JobInfo) error { return errors.New(markup) })
	b.queue.Handle("export", func(ctx context.Context, _ durable.JobInfo) error {
		<-ctx.Done()
		return ctx.Err()
	})
	asJSON := fmt.Appendf(nil, "{%q:[%[1]q]}", markup)
	for i, payload := range [][]byte{asJSON, []byte(markup + strings.Repeat("\nand more", 200)), []byte("\x00" + markup)} {
		b.enqueue(durable.Job{
			Kind: markup, Key: markup + strings.Repeat("-long", 100*i), Tenant: markup, Batch: markup,
			Meta: map[string]string{markup: markup}, Payload: payload, MaxAttempts: 1,
		})
	}
	b.enqueue(durable.Job{Kind: "export"})
	b.enqueueMail(60)
	b.check(b.queue.Repeat(b.Context(), markup, "@yearly", durable.Job{Kind: markup}))

	stopped := make(chan error)
	go func() { stopped <- b.queue.Run(b.Context()) }()
	b.Cleanup(func() { b.check(<-stopped) })
	b.awaitState(durable.Dead, 1, 2, 3)
	b.awaitState(durable.Running, 4)
	b.check(b.queue.Pause(b.Context(), markup))
}

func (b *tab) enqueue(jobs ...durable.Job) {
	_, err := b.queue.Enqueue(b.Context(), jobs...)
	b.check(err)
}

func (b *tab) enqueueMail(n int) {
	jobs := make([]durable.Job, n)
	for i := range jobs {
		jobs[i] = durable.Job{Kind: "mail", Due: time.Now().Add(time.Hour)}
	}
	b.enqueue(jobs...)
}

// alterStore runs a statement on the queue's file, behind the queue's back.
func (b *tab) alterStore(statement string) {
	db, err := sql.Open("sqlite", b.file+"?_pragma=busy_timeout(60000)")
	b.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	b.check(err)
}

func (b *tab) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *tab) await(what string, condition func() bool) {
	b.Helper()
	for deadline := time.Now().Add(patience / 2); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("it never came about that %s", what)
		}
	}
}

func (b *tab) awaitState(state durable.State, ids ...int64) {
	b.Helper()
	for _, id := range ids {
		b.await(fmt.Sprintf("job %d is %s", id, state), func() bool {
			job, err := b.queue.Get(b.Context(), id)
			b.check(err)
			return job.State == state
		})
	}
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(chromedp.Do(b.ctx, actions...))
}

// load does something that leads to another screen, and waits for that.
func (b *tab) load(action chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, action)
	b.check(err)
}

func (b *tab) visit(address string) {
	b.Helper()
	b.do(chromedp.Navigate(b.base + address))
}

// evaluate returns the value of a JavaScript expression, into which args are
// formatted as literals.
func evaluate[T any](b *tab, expression string, args ...any) T {
	b.Helper()
	literals := make([]any, len(args))
	for i, arg := range args {
		literal, err := json.Marshal(arg)
		b.check(err)
		literals[i] = literal
	}
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(expression, literals...)))
	b.check(err)
	return value
}

// expect fails unless a JavaScript expression is true.
func (b *tab) expect(expression string, args ...any) {
	b.Helper()
	if !evaluate[bool](b, expression, args...) {
		b.Fatalf("on %s, this is false: %s %v", evaluate[string](b, "location.href"), expression, args)
	}
}

func (b *tab) text() string {
	return strings.Join(strings.Fields(evaluate[string](b, "document.body.innerText")), " ")
}

// sees waits until the screen has a passage.
func (b *tab) sees(passage string) {
	b.Helper()
	var text string
	defer func() {
		if !strings.Contains(text, passage) {
			b.Logf("the screen has: %s", text)
		}
	}()
	b.await("the screen has "+passage, func() bool {
		text = b.text()
		return strings.Contains(text, passage)
	})
}

// pointAt returns where the first visible link or button is that has a passage.
func (b *tab) pointAt(passage string) (x, y float64) {
	b.Helper()
	at := evaluate[[]float64](b, `(() => {
		const found = [...document.querySelectorAll("main :is(a, button, summary), #live, #offline button")].find((e) => e.checkVisibility() && e.innerText.includes(%s));
		found?.scrollIntoView({block: "center"});
		const box = found?.getBoundingClientRect();
		return box ? [box.x + box.width / 2, box.y + box.height / 2] : [];
	})()`, passage)
	if len(at) == 0 {
		b.Fatalf("nothing to click has %q, in: %s", passage, b.text())
	}
	return at[0], at[1]
}

// click presses with the mouse on something that leads to another screen.
func (b *tab) click(passage string) {
	b.Helper()
	b.load(chromedp.MouseClickXY(b.pointAt(passage)))
}

func (b *tab) typeInto(name, text string) {
	b.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("#"+evaluate[string](b, `document.querySelector("input[name=" + %s + "]:not([type=hidden])").id ||= "field-" + %[1]s`, name)), text))
}
