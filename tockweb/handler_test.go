package tockweb

import (
	"errors"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
)

// markup would end an attribute, a URL or an element that it was not escaped for.
const markup = `"'></a></pre></title><x-injected a=&amp;#?/../%2F+`

// populate adds a source of every type and a job in every state, with markup in every field.
func (s *site) populate() {
	cpu := fair.New()
	g := sched.New(s.Context(), sched.WithErrorHandler(func(error) {}))
	s.page.Add(
		Wheel(tock.NewWheel(), markup), Timeouts(tock.NewTimeouts(func(int, int) {}), markup), Group(g, markup),
		Scheduler(cpu, markup), Class(cpu.NewClass(markup, 1), markup),
	)
	g.Repeat(sched.Every(time.Hour), returning(errors.New(markup)), sched.Name(markup), sched.Immediately())
	g.Repeat(sched.Every(time.Hour), returning(nil)).Pause()

	q := s.queue()
	s.page.Add(Queue(q, markup))
	q.Handle(markup, failWith(errors.New(markup)))
	q.Handle("hangs", hang)
	job := durable.Job{Kind: markup, Key: markup, Tenant: markup, Meta: map[string]string{markup: markup}, Payload: []byte(markup), MaxAttempts: 1}
	s.enqueue(q, job, durable.Job{Kind: "hangs", Payload: fmt.Appendf(nil, "{%q:%[1]q}", markup)}, durable.Job{Kind: "paused", Payload: []byte("\x00<x-injected>")})
	s.check(q.Pause(s.Context(), "paused"))
	s.check(q.Repeat(s.Context(), markup, "@daily", job))
	s.work(q)
}

var reference = regexp.MustCompile(`(href|src|action)="([^"#][^"]*)"`)

// crawl visits all that the first screen leads to, and returns the routes that it was offered.
func (s *site) crawl(visit func(response)) []string {
	routes, seen, next := map[string]bool{}, map[string]bool{}, []string{"./"}
	for ; len(next) > 0; next = next[1:] {
		r := s.get(next[0]).shows()
		visit(r)
		for _, match := range reference.FindAllStringSubmatch(r.Body.String(), -1) {
			address := html.UnescapeString(match[2])
			route, relative := strings.CutPrefix(strings.Split(address, "?")[0], "./")
			if !relative {
				s.Fatalf("%q refers to %q, which is not beside it", r.address, address)
			}
			if routes[route] = true; match[1] != "action" && !seen[address] {
				seen[address], next = true, append(next, address)
			}
		}
	}
	return slices.Sorted(maps.Keys(routes))
}

func TestEveryRouteIsLinkedToAndKeepsMarkupAsText(t *testing.T) {
	onSite(t, func(s *site) {
		s.populate()
		inline := regexp.MustCompile(`<x-injected|ZgotmplZ|<style|<script>| style=| on\w+=|NaN`)
		offered := s.crawl(func(r response) {
			if found := inline.FindString(r.Body.String()); found != "" && !strings.HasPrefix(r.address, "payload") {
				s.Errorf("%q has %q", r.address, found)
			}
			if policy := r.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
				s.Errorf("%q has the policy %q", r.address, policy)
			}
		})
		all := slices.Concat(slices.Collect(maps.Keys(screens)), slices.Collect(maps.Keys(responders)), slices.Collect(maps.Keys(actions)))
		if slices.Sort(all); !slices.Equal(offered, all) {
			s.Errorf("offered %q\nwant    %q", offered, all)
		}
		s.get("job?queue=jobs&id=1").shows("Kind "+markup, "Key "+markup, "Tenant "+markup, "Meta "+markup+" "+markup, "Download "+markup)
	}, AllowActions(), WithTitle(markup))
}

func TestAReadOnlyPageNeitherOffersNorAcceptsActions(t *testing.T) {
	onSite(t, func(s *site) {
		s.populate()
		offered := s.crawl(func(r response) {
			if strings.Contains(r.Body.String(), `method="post"`) {
				s.Errorf("%q has a form that posts", r.address)
			}
		})
		for route := range actions {
			if slices.Contains(offered, route) {
				s.Errorf("%s is offered", route)
			}
			s.post(route+"?queue=jobs&id=1&kind=paused&before=9", nil).says(http.StatusForbidden, "read-only")
		}
		s.get("retryable?queue=jobs").says(http.StatusForbidden, "read-only")
		s.pass(minFresh)
		s.get("job?queue=jobs&id=1").shows("dead")
	})
}

func TestItWorksUnderAnyPrefix(t *testing.T) {
	page := New()
	page.Add(Wheel(tock.NewWheel(), "timers"))
	mux := http.NewServeMux()
	mux.Handle("/", page)
	mux.Handle("/kept/jobs/", page)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", page))
	mux.Handle("/slash/", http.StripPrefix("/slash/", page))
	mux.Handle("/exact", http.StripPrefix("/exact", page))
	mux.Handle("/exact/", http.StripPrefix("/exact", page))

	for _, path := range []string{"/", "/kept/jobs/", "/kept/jobs", "/stripped/", "/stripped", "/slash/", "/exact"} {
		at := &url.URL{Path: path}
		visit := func(reference, want string) {
			for reference != "" {
				at, _ = at.Parse(reference)
				w := httptest.NewRecorder()
				mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, at.String(), nil))
				if reference = w.Header().Get("Location"); reference == "" && !strings.Contains(w.Body.String(), want) {
					t.Errorf("from %s, %s lacks %q", path, at, want)
				}
			}
		}
		visit(path, "All is well")
		visit("./wheel?name=timers", "Lateness")
		if want := strings.TrimSuffix(path, "/") + "/wheel"; at.Path != want {
			t.Errorf("a link led to %s, want %s", at.Path, want)
		}
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	onSite(t, func(s *site) {
		s.populate()
		for address, cause := range map[string]string{
			"jobs":                             "“queue” is missing",
			"jobs?queue=jobs&state=gone":       "“state” must be waiting, running, done, dead or canceled, not “gone”",
			"jobs?queue=jobs&before=x":         "“before” must be a whole number",
			"jobs?queue=jobs&after=-1":         "“after” must be a whole number",
			"jobs?queue=jobs&after=1&before=5": "“before” or “after”, not both",
			"jobs?queue=jobs&kind=%FF":         `“kind” must be UTF-8 without NUL, not “\xff”`,
			"jobs?queue=jobs&key=%00":          "“key” must be UTF-8",
			"search?queue=jobs&tenant=%00":     "“tenant” must be UTF-8",
			"jobs?queue=jobs&key=%zz":          "“key”",
			"job?queue=jobs":                   "“id” is missing",
			"job?queue=jobs&id=1.5":            "“id” must be a whole number",
			"payload?queue=jobs&id=x":          "“id” must be a whole number",
			"kind?queue=jobs":                  "“kind” is missing",
			"queue?name=jobs&kinds=x":          "“kinds” must be a whole number",
			"queue?name=jobs&repeats=x":        "“repeats” must be a whole number",
			"group?page=first":                 "“page” must be a whole number",
			"series?id=x":                      "“id” must be a whole number",
			"retryable?queue=jobs&state=done":  "“state” must be dead, canceled or waiting",

			"job?queue=jobs&id=99999999999999999999":           "“id” must be a whole number",
			"kind?queue=jobs&kind=" + strings.Repeat("k", 256): "“kind” must be at most 255 bytes",
			"jobs?queue=jobs&key=" + strings.Repeat("k", 2049): "“key” must be at most 2,048 bytes",
		} {
			s.get(address).says(http.StatusBadRequest, cause)
		}
		for address, cause := range map[string]string{
			"nowhere":                    "no screen named “nowhere”",
			"wheel?name=other":           "no wheel named “other”",
			"class?name=cpu&class=other": "no class named “cpu / other”",
			"jobs?queue=other":           "no queue named “other”",
			"job?queue=jobs&id=99":       "no job 99",
			"job?queue=jobs&id=0":        "no job 0",
			"payload?queue=jobs&id=99":   "no job 99",
			"series?id=99":               "no such series",
			"series?id=1&name=other":     "no such series",
		} {
			s.get(address).says(http.StatusNotFound, cause)
		}
		if r := s.post("jobs", nil).says(http.StatusMethodNotAllowed); r.Header().Get("Allow") != "GET, HEAD" {
			s.Errorf("Allow is %q", r.Header().Get("Allow"))
		}
	}, AllowActions())
}

func TestAssetsAreCachedOnlyUnderTheirVersion(t *testing.T) {
	onSite(t, func(s *site) {
		for name, contentType := range assetTypes {
			current, other := s.get(name+"?v="+assetsVersion()).shows(), s.get(name+"?v=old").shows()
			if got := current.Header().Get("Content-Type"); got != contentType || current.Body.Len() == 0 {
				s.Errorf("%s has the type %q and %d bytes", name, got, current.Body.Len())
			}
			if !strings.Contains(current.Header().Get("Cache-Control"), "immutable") || other.Header().Get("Cache-Control") != "no-store" {
				s.Errorf("%s: %v, and of another version %v", name, current.Header(), other.Header())
			}
		}
	})
}

func TestSourcesComeAndGoWhileThePageIsServed(t *testing.T) {
	onSite(t, func(s *site) {
		s.get("").shows("Nothing has been added").lacks("All is well")
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				wheel := Wheel(tock.NewWheel(), fmt.Sprint("wheel-", i))
				s.page.Add(wheel)
				added := s.get(wheel.url()).Code
				s.page.Remove(wheel)
				if removed := s.get(wheel.url()).Code; added != http.StatusOK || removed != http.StatusNotFound {
					s.Errorf("status %d once added, and %d once removed", added, removed)
				}
			})
		}
		wg.Wait()
	})
}

func TestMisusePanicsWithItsCause(t *testing.T) {
	wheel := tock.NewWheel()
	for cause, misuse := range map[string]func(){
		"nil Wheel":          func() { Wheel(nil, "a") },
		"nil Timeouts":       func() { Timeouts[int, int](nil, "a") },
		"nil Group":          func() { Group(nil, "a") },
		"nil Scheduler":      func() { Scheduler(nil, "a") },
		"nil Class":          func() { Class(nil, "a") },
		"nil Queue":          func() { Queue(nil, "a") },
		"nil Option":         func() { New(nil) },
		"empty name":         func() { Wheel(wheel, "") },
		"nil or zero Source": func() { New().Add(&Source{}) },
		"negative threshold": func() { WithThresholds(Thresholds{Lag: -1}) },

		`the wheel "a" is already on the page`: func() { New().Add(Wheel(wheel, "a"), Wheel(wheel, "a")) },
		"uninitialized Handler; use New":       func() { new(Handler).ServeHTTP(nil, nil) },
	} {
		func() {
			defer func() {
				if got := recover(); got != "tockweb: "+cause {
					t.Errorf("got the panic %v, want %q", got, cause)
				}
			}()
			misuse()
		}()
	}
}
