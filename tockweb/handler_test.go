package tockweb

import (
	"context"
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
	sched.NewWorkQueue(g, func(context.Context, string) error { return errors.New(markup) }, sched.Name(markup)).Add(markup, 0)
	limiter := sched.NewLimiter[string](g, sched.Limit{})
	limiter.SetName(markup)
	limiter.Hold(markup, time.Hour)
	g.Go(0, returning(nil), limiter.Key(markup))

	q := s.queue()
	s.page.Add(Queue(q, markup))
	q.Handle(markup, func(ctx context.Context, _ durable.JobInfo) error {
		return errors.Join(durable.SetResult(ctx, []byte(markup)), errors.New(markup))
	})
	q.Handle("hangs", hang)
	job := durable.Job{Kind: markup, Key: markup, Tenant: markup, Meta: map[string]string{markup: markup}, Payload: []byte(markup), MaxAttempts: 1, Batch: markup}
	s.enqueue(q, job, durable.Job{Kind: "hangs", Payload: fmt.Appendf(nil, "{%q:%[1]q}", markup)}, durable.Job{Kind: "paused", Tenant: markup, Batch: markup, Payload: []byte("\x00<x-injected>")})
	s.check(q.Pause(s.Context(), "paused"))
	s.check(q.Pause(s.Context(), "paused", durable.OfTenant(markup)))
	job.Batch = ""
	s.check(q.Repeat(s.Context(), markup, "@daily", job))
	s.work(q)
}

var reference = regexp.MustCompile(` (href|src|action)="([^"#][^"]*)"`)

// variant matches the parameters that a crawl need not try every value of.
var variant = regexp.MustCompile(`(sort|list|state|once|token)=[^&]*`)

func actionRoutes() (names []string) {
	for name, route := range routes {
		if route.act != nil {
			names = append(names, name)
		}
	}
	return names
}

// crawl visits all that the first screen leads to, and returns the routes that it was offered.
func (s *site) crawl(visit func(response)) []string {
	offered, seen, next := map[string]bool{}, map[string]bool{}, []string{"./", "./find?search=x", "./problems"}
	for ; len(next) > 0; next = next[1:] {
		r := s.get(next[0]).shows()
		visit(r)
		for _, match := range reference.FindAllStringSubmatch(r.Body.String(), -1) {
			address := html.UnescapeString(match[2])
			route, relative := strings.CutPrefix(strings.Split(address, "?")[0], "./")
			if !relative {
				s.Fatalf("%q refers to %q, which is not beside it", r.address, address)
			}
			offered[route] = true
			key := address
			if route != "jobs" {
				key = variant.ReplaceAllString(address, "$1")
			}
			if match[1] != "action" && !seen[key] {
				seen[key], next = true, append(next, address)
			}
		}
	}
	return slices.Sorted(maps.Keys(offered))
}

func TestEveryRouteIsLinkedToAndKeepsMarkupAsText(t *testing.T) {
	onSite(t, func(s *site) {
		s.populate()
		s.get("retry-all?queue=jobs&state=waiting").press("Run 1 job now").shows("Finished")
		inline := regexp.MustCompile(`<x-injected|ZgotmplZ|<style|<script>| style=| on\w+=|NaN`)
		offered := s.crawl(func(r response) {
			if found := inline.FindString(r.Body.String()); found != "" && r.Header().Get("Content-Disposition") == "" {
				s.Errorf("%q has %q", r.address, found)
			}
			if policy := r.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
				s.Errorf("%q has the policy %q", r.address, policy)
			}
		})
		all := slices.DeleteFunc(slices.Sorted(maps.Keys(routes)), func(route string) bool {
			return route == "stop-bulk" || route == "problems" // these are offered only while there is much to do
		})
		if offered = slices.DeleteFunc(offered, func(route string) bool { return route == "problems" }); !slices.Equal(offered, all) {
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
		for _, route := range actionRoutes() {
			if slices.Contains(offered, route) {
				s.Errorf("%s is offered", route)
			}
			s.post(route+"?queue=jobs&id=1&kind=paused&before=9", nil).says(http.StatusForbidden, "read-only")
		}
		s.get("retry-all?queue=jobs&state=dead").says(http.StatusForbidden, "read-only")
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
			"jobs?queue=jobs&state=gone":       "“state” must be waiting, retrying, running, done, dead or canceled, not “gone”",
			"jobs?queue=jobs&before=x":         "“before” must be a whole number",
			"jobs?queue=jobs&after=-1":         "“after” must be a whole number",
			"jobs?queue=jobs&after=1&before=5": "“before” or “after”, not both",
			"jobs?queue=jobs&kind=%FF":         `Kind "\xff" is not valid UTF-8`,
			"jobs?queue=jobs&key=%00":          "Key",
			"search?queue=jobs&tenant=%00":     "Tenant",
			"jobs?queue=jobs&key=%zz":          "“key”",
			"job?queue=jobs":                   "“id” is missing",
			"job?queue=jobs&id=1.5":            "“id” must be a whole number",
			"payload?queue=jobs&id=x":          "“id” must be a whole number",
			"kind?queue=jobs":                  "“kind” is missing",
			"kinds?sort=rules":                 "“sort” must be the heading of a column",
			"repeats?state=gone":               "“state” must be one of those",
			"all-series?page=first":            "“page” must be a whole number",
			"series?id=x":                      "“id” must be a whole number",
			"retry-all?queue=jobs&state=done":  "“state” must be one of waiting, retrying, dead, canceled",
			"delete-all?queue=jobs":            "“state” must be one of",

			"job?queue=jobs&id=99999999999999999999":           "“id” must be a whole number",
			"kind?queue=jobs&kind=" + strings.Repeat("k", 256): "255",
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

func TestUnknownParametersAreNeverCopiedAndLongAddressesAreRefused(t *testing.T) {
	onSite(t, func(s *site) {
		s.populate()
		const unknown = "unheard=of&%zz&x="
		padding := strings.Repeat("padding", 2000)
		for _, address := range []string{"?", "jobs?queue=jobs&", "kinds?", "all-series?", "job?queue=jobs&id=1&", "job?queue=jobs&id=1&list=jobs%3Fx%3Dpadding&", "wheel?"} {
			if body := s.get(address + unknown + padding).shows().Body.String(); strings.Contains(body, "unheard") || strings.Contains(body, "padding") {
				s.Errorf("%q copies an unknown parameter", address)
			}
		}
		for address, status := range map[string]int{
			"jobs?queue=jobs&x=" + strings.Repeat("x", 250_000):   http.StatusRequestURITooLong,
			strings.Repeat("x", 250_000):                          http.StatusRequestURITooLong,
			"all-series?search=" + padding:                        http.StatusBadRequest,
			"jobs?queue=jobs&before=" + strings.Repeat("0", 9000): http.StatusBadRequest,
			"find?search=" + padding:                              http.StatusBadRequest,
		} {
			if r := s.get(address); r.Code != status || r.Body.Len() > 10<<10 || strings.Contains(r.Body.String(), "paddingpadding") {
				s.Errorf("%.30q: status %d with %d bytes, want a short %d", address, r.Code, r.Body.Len(), status)
			}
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
