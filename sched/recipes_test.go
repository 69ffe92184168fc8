package sched_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/cron"
	"github.com/tocklib/tock/sched"
)

// An app stands for the program around a recipe of the docs.
type app struct {
	behavior     string // of its work: it "succeeds", "fails" or "hangs"
	addsItself   bool   // its work first repeats the call that led to it
	again        func()
	runs, logged atomic.Int64
}

func (a *app) work(ctx context.Context) error {
	// A recipe that lets its function spin would otherwise hang the test.
	if a.runs.Add(1) < 100_000 && a.addsItself && a.again != nil {
		a.again()
	}
	time.Sleep(sec)
	switch a.behavior {
	case "fails":
		return errBoom
	case "hangs":
		return block(ctx)
	}
	return nil
}

func (a *app) logError(error) { a.logged.Add(1) }

func (a *app) group(ctx context.Context) *sched.Group {
	return sched.New(ctx, sched.WithErrorHandler(a.logError))
}

// start makes a call of a recipe, which the work makes again if it adds itself.
func (a *app) start(call func()) {
	a.again = call
	call()
}

// A recipe runs some code of the docs until ctx ends or nothing is left to do.
type recipe struct {
	run func(ctx context.Context, a *app) error

	// mostFailing is the most runs in recipeTime while the work fails, with and without
	// adding itself.
	mostFailing, mostAdding int64
	ignoresErrors           bool // its function has no result
}

const recipeTime = 10 * time.Minute

var recipes = map[string]recipe{
	"first group":     {run: firstGroup, mostFailing: 18},
	"result":          {run: result, mostFailing: 3},
	"work queue":      {run: workQueue, mostFailing: 20, mostAdding: 20},
	"batches":         {run: batches, mostFailing: 5, mostAdding: 241},
	"registry":        {run: registry, mostFailing: 10, mostAdding: 10},
	"polite client":   {run: politeClient, mostFailing: 5, mostAdding: 1202},
	"several limits":  {run: severalLimits, mostFailing: 1, mostAdding: 605},
	"from schedgroup": {run: fromSchedgroup, mostFailing: 1, ignoresErrors: true},
	"from robfig":     {run: fromRobfig, mostFailing: 1, ignoresErrors: true},
	"from rate":       {run: fromRate, mostFailing: 1, mostAdding: 3005},
	"from client-go":  {run: fromClientGo, mostFailing: 20, mostAdding: 20},
}

func TestRecipesRunBackOffReportAndEnd(t *testing.T) {
	for name, r := range recipes {
		for _, behavior := range []string{"succeeds", "fails", "hangs"} {
			for _, addsItself := range []bool{false, true} {
				if addsItself && r.mostAdding == 0 { // It has no key.
					continue
				}
				t.Run(fmt.Sprint(name, " ", behavior, " ", addsItself), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { testRecipe(t, r, &app{behavior: behavior, addsItself: addsItself}) })
				})
			}
		}
	}
}

func testRecipe(t *testing.T, r recipe, a *app) {
	time.Sleep(time.Until(time.Date(2000, 1, 3, 9, 25, 30, 0, time.Local))) // a Monday, just before the cron job
	ctx, cancel := context.WithTimeout(t.Context(), recipeTime)
	defer cancel()
	err := r.run(ctx, a)
	time.Sleep(sec) // for work that Do has not waited for
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("it ended with %v", err)
	}
	runs, logged, most := a.runs.Load(), a.logged.Load(), r.mostFailing
	if a.addsItself {
		most = r.mostAdding
	}
	if runs == 0 || a.behavior == "fails" && (runs > most || logged == 0 && !r.ignoresErrors) {
		t.Errorf("%d runs, of at most %d, and %d errors logged", runs, most, logged)
	}
}

// Each block of Go in the docs that uses this package stands in this file, word for word.
func TestRecipesAreThoseOfTheDocs(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	source := words(read("recipes_test.go"))
	for _, page := range []string{"groups.md", "limits.md", "migrating.md"} {
		checked := 0
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(read("../docs/"+page), -1) {
			if !regexp.MustCompile(`\b(sched|g)\.[A-Z]`).MatchString(block[1]) {
				continue
			}
			checked++
			for part := range strings.SplitSeq(block[1], "// ...") {
				if !strings.Contains(source, words(part)) {
					t.Errorf("%s has code that is not tested:\n%s", page, part)
				}
			}
		}
		equal(t, page+" has no recipe", checked == 0, false)
	}
}

func firstGroup(ctx context.Context, a *app) error {
	logError, flush, deliver, compact := a.logError, nop, a.work, a.work

	g := sched.New(ctx, sched.WithWorkers(16), sched.WithErrorHandler(logError))

	g.Delay(time.Second, flush)
	g.Go(0, deliver, sched.Timeout(5*time.Second), sched.Retry(8, time.Second, time.Minute))
	g.Repeat(sched.Every(time.Minute), compact, sched.Jitter(time.Second))

	return g.Wait() // here, until ctx ends
}

func result(ctx context.Context, a *app) error {
	g, host := a.group(ctx), "example.test"
	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 1})
	fetch := func(ctx context.Context) (string, error) { return "page", a.work(ctx) }

	page, err := sched.Do(ctx, g, fetch, hosts.Key(host), sched.Retry(3, time.Second, time.Minute))
	if err != nil {
		a.logError(err)
	} else if page != "page" {
		return fmt.Errorf("got %q", page)
	}
	return g.Wait()
}

func workQueue(ctx context.Context, a *app) error {
	logError, name := a.logError, "web"
	reconcile := func(ctx context.Context, _ string) error { return a.work(ctx) }

	g := sched.New(ctx, sched.WithWorkers(8), sched.WithErrorHandler(logError))
	objects := sched.NewWorkQueue(g, reconcile, sched.Timeout(time.Minute))
	a.start(func() {
		objects.Add(name, 0) // on each change
	})
	return g.Wait()
}

func batches(ctx context.Context, a *app) error {
	g, table, row := a.group(ctx), "users", 1
	insert := func(ctx context.Context, _ string, _ []int) error { return a.work(ctx) }

	rows := sched.NewBatcher(g, 500, time.Second, insert, sched.Retry(5, time.Second, time.Minute))
	a.start(func() {
		err := rows.Add(table, row) // ErrFull or ErrStopped if it was not taken
		if err != nil {
			a.logError(err)
		}
	})
	return g.Wait()
}

func reload(g *sched.Group, specs map[string]string, run func(context.Context, string) error) error {
	wanted := map[string]sched.Schedule{}
	for name, spec := range specs {
		schedule, err := cron.Parse(spec, time.Local)
		if err != nil {
			return fmt.Errorf("job %s: %w", name, err) // Nothing has changed yet.
		}
		wanted[name] = schedule
	}
	for s := range g.AllSeries() {
		name := s.Status().Name
		if schedule, ok := wanted[name]; ok {
			s.Reschedule(schedule)
			delete(wanted, name)
		} else {
			s.Stop()
		}
	}
	for name, schedule := range wanted {
		g.Repeat(schedule, func(ctx context.Context) error { return run(ctx, name) }, sched.Name(name))
	}
	return nil
}

func registry(ctx context.Context, a *app) error {
	g := a.group(ctx)
	run := func(ctx context.Context, _ string) error { return a.work(ctx) }
	if err := reload(g, map[string]string{"removed": "* * * * * *"}, run); err != nil {
		return err
	}
	a.start(func() {
		if err := reload(g, map[string]string{"sync": "* * * * *"}, run); err != nil {
			a.logError(err)
		}
	})
	return g.Wait()
}

func politeClient(ctx context.Context, a *app) error {
	g, u := a.group(ctx), &url.URL{Host: "example.test"}
	fetch := func(ctx context.Context, _ *url.URL) (int, time.Duration, error) {
		err := a.work(ctx)
		if err != nil && a.runs.Load() == 1 {
			return http.StatusTooManyRequests, 3 * sec, nil
		}
		return http.StatusOK, 0, err
	}

	hosts := sched.NewLimiter[string](g, sched.Limit{Running: 2, Every: 200 * time.Millisecond})
	a.start(func() {
		g.Go(0, func(ctx context.Context) error {
			status, wait, err := fetch(ctx, u)
			if status == http.StatusTooManyRequests {
				hosts.Hold(u.Host, wait)
				return errors.New("too many requests")
			}
			return err
		}, hosts.Key(u.Host), sched.Timeout(10*time.Second), sched.Retry(5, time.Second, time.Minute))
	})
	return g.Wait()
}

func severalLimits(ctx context.Context, a *app) error {
	g, tenant, prompt, estimate := a.group(ctx), "acme", "what time is it", 1200
	complete := func(ctx context.Context, prompt string) (int, error) { return len(prompt), a.work(ctx) }

	tenants := sched.NewLimiter[string](g, sched.Limit{Running: 4, Every: time.Second, Burst: 5})
	account := sched.NewLimiter[int](g, sched.Limit{Every: 20 * time.Millisecond, Burst: 50})
	tokens := sched.NewLimiter[int](g, sched.Limit{Every: time.Millisecond, Burst: 60_000})
	a.start(func() {
		g.Go(0, func(ctx context.Context) error {
			used, err := complete(ctx, prompt)
			tokens.Adjust(0, used-estimate)
			return err
		}, tenants.Key(tenant), account.Key(0), tokens.Cost(0, estimate), sched.Priority(1))
	})
	return g.Wait()
}

func fromSchedgroup(ctx context.Context, a *app) error {
	g, d, messages, m := a.group(ctx), sec, make(chan int), 1
	go func() {
		<-messages
		_ = a.work(ctx) // The reader then leaves, and the second task has none.
	}()
	for range 2 {
		g.Delay(d, func() {
			select {
			case messages <- m:
			case <-ctx.Done():
			}
		})
	}
	return g.Wait()
}

func fromRobfig(ctx context.Context, a *app) error {
	logError, report := a.logError, func() { _ = a.work(ctx) }

	g := sched.New(ctx, sched.WithErrorHandler(logError))
	s, err := cron.Parse("30 9 * * MON-FRI", time.Local)
	if err != nil {
		return err
	}
	g.Repeat(s, func(context.Context) error { report(); return nil }, sched.OnOverlap(sched.Allow))
	<-ctx.Done()
	g.Stop()
	return g.Wait()
}

func fromRate(ctx context.Context, a *app) error {
	logError, fetch, host := a.logError, a.work, "example.test"

	g := sched.New(ctx, sched.WithErrorHandler(logError))
	hosts := sched.NewLimiter[string](g, sched.Limit{Every: 200 * time.Millisecond, Burst: 5})
	a.start(func() {
		g.Go(0, fetch, hosts.Key(host))
	})
	return g.Wait()
}

func fromClientGo(ctx context.Context, a *app) error {
	logError, workers, key := a.logError, 4, "default/web"
	reconcile := func(ctx context.Context, _ string) error { return a.work(ctx) }

	g := sched.New(ctx, sched.WithWorkers(workers), sched.WithErrorHandler(logError))
	queue := sched.NewWorkQueue(g, reconcile)
	a.start(func() {
		queue.Add(key, 0)
	})
	return g.Wait()
}
