package tockweb

import (
	"context"
	"database/sql"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/sched"
)

// A site is a Handler under a prefix, in a bubble, and a visitor without JavaScript.
type site struct {
	*testing.T
	page *Handler
	file string // of the queue, once there is one
}

const mount = "/debug/tock/"

func onSite(t *testing.T, test func(*site), opts ...Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&site{T: t, page: New(opts...)}) })
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// pass lets time go by, and then lets everything that is due happen.
func (s *site) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// queue adds a queue named "jobs", which is not running.
func (s *site) queue() *durable.Queue {
	s.file = filepath.Join(s.TempDir(), "jobs.db")
	store, err := sqlite.Open(s.Context(), s.file, durable.WithMaxPayload(4<<20))
	s.check(err)
	s.Cleanup(func() { store.Close() })
	q := durable.New(store, durable.WithLogger(slog.New(slog.DiscardHandler)), durable.WithBackoff(time.Hour, time.Hour), durable.WithPoll(time.Minute))
	s.page.Add(Queue(q, "jobs"))
	return q
}

// work runs q until the test ends, and returns when it has done what is due.
func (s *site) work(q *durable.Queue) {
	stopped := make(chan error)
	go func() { stopped <- q.Run(s.Context()) }()
	s.Cleanup(func() { s.check(<-stopped) })
	s.pass(time.Second)
}

func (s *site) enqueue(q *durable.Queue, jobs ...durable.Job) {
	s.Helper()
	_, err := q.Enqueue(s.Context(), jobs...)
	s.check(err)
}

func (s *site) stateOf(q *durable.Queue, id int64) durable.State {
	s.Helper()
	job, err := q.Get(s.Context(), id)
	s.check(err)
	return job.State
}

// alterStore runs a statement on the queue's file, behind the queue's back.
func (s *site) alterStore(statement string) {
	db, err := sql.Open("sqlite", s.file)
	s.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	s.check(err)
}

// breakStore makes the queue's statements fail until repair is called.
func (s *site) breakStore() (repair func()) {
	s.alterStore("ALTER TABLE tock_jobs RENAME TO elsewhere")
	return func() { s.alterStore("ALTER TABLE elsewhere RENAME TO tock_jobs") }
}

// group adds a group named "tasks".
func (s *site) group(opts ...sched.Option) *sched.Group {
	g := sched.New(s.Context(), append(opts, sched.WithErrorHandler(func(error) {}))...)
	s.page.Add(Group(g, "tasks"))
	return g
}

func failWith(err error) func(context.Context, durable.JobInfo) error {
	return func(context.Context, durable.JobInfo) error { return err }
}

func hang(ctx context.Context, _ durable.JobInfo) error {
	<-ctx.Done()
	return ctx.Err()
}

func returning(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

// A response is what the visitor sees.
type response struct {
	*httptest.ResponseRecorder
	site    *site
	address string
}

// request takes an address relative to the mount, and names and values of headers.
// It follows no redirect.
func (s *site) request(method, address, form string, header ...string) response {
	address, _, _ = strings.Cut(strings.TrimPrefix(address, "./"), "#")
	req := httptest.NewRequestWithContext(s.Context(), method, mount+address, strings.NewReader(form))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	r := response{httptest.NewRecorder(), s, address}
	s.page.ServeHTTP(r, req)
	return r
}

func (s *site) get(address string) response {
	return s.request(http.MethodGet, address, "").redirected()
}

func (s *site) post(address string, form url.Values) response {
	return s.request(http.MethodPost, address, form.Encode(), "Sec-Fetch-Site", "same-origin").redirected()
}

func (r response) redirected() response {
	if r.Code == http.StatusSeeOther {
		return r.site.get(r.Header().Get("Location"))
	}
	return r
}

var (
	inlineTags = []string{"b", "bdi", "time", "code"}
	linkTag    = regexp.MustCompile(`(?s)<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>`)
	postForm   = regexp.MustCompile(`(?s)<form [^>]*method="post" action="([^"]*)".*?<button[^>]*>(.*?)</button>`)
)

// textOf returns the words of some HTML, with one space between them.
func textOf(markup string) string {
	var text strings.Builder
	for markup != "" {
		before, rest, _ := strings.Cut(markup, "<")
		tag, after, _ := strings.Cut(rest, ">")
		text.WriteString(before)
		if name, _, _ := strings.Cut(strings.TrimPrefix(tag, "/"), " "); !slices.Contains(inlineTags, name) {
			text.WriteByte(' ')
		}
		markup = after
	}
	return strings.Join(strings.Fields(html.UnescapeString(text.String())), " ")
}

// says fails unless the response has that status and each of those passages.
func (r response) says(status int, passages ...string) response {
	r.site.Helper()
	if r.Code == status && len(passages) == 0 {
		return r
	}
	text := textOf(r.Body.String())
	if r.Code != status {
		r.site.Fatalf("%q: status %d, want %d, in:\n%s", r.address, r.Code, status, text)
	}
	for _, passage := range passages {
		if !strings.Contains(text, passage) {
			r.site.Fatalf("%q lacks %q, in:\n%s", r.address, passage, text)
		}
	}
	return r
}

func (r response) shows(passages ...string) response {
	r.site.Helper()
	return r.says(http.StatusOK, passages...)
}

func (r response) lacks(passages ...string) response {
	r.site.Helper()
	text := textOf(r.Body.String())
	for _, passage := range passages {
		if strings.Contains(text, passage) {
			r.site.Fatalf("%q has %q, in:\n%s", r.address, passage, text)
		}
	}
	return r
}

// target returns the address of the first link or form whose text begins with label.
func (r response) target(pattern *regexp.Regexp, label string) string {
	r.site.Helper()
	for _, match := range pattern.FindAllStringSubmatch(r.Body.String(), -1) {
		if strings.HasPrefix(textOf(match[2]), label) {
			return html.UnescapeString(match[1])
		}
	}
	r.site.Fatalf("%q offers no %q, in:\n%s", r.address, label, textOf(r.Body.String()))
	return ""
}

func (r response) follow(label string) response {
	r.site.Helper()
	return r.site.get(r.target(linkTag, label))
}

func (r response) press(label string) response {
	r.site.Helper()
	return r.site.post(r.target(postForm, label), nil)
}

// submit posts the form of the setting with that ID, given the names and values of its fields.
func (r response) submit(id string, fields ...string) response {
	r.site.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	match := regexp.MustCompile(`action="([^"]*)#` + id + `"`).FindStringSubmatch(r.Body.String())
	if match == nil {
		r.site.Fatalf("%q has no form %s", r.address, id)
	}
	return r.site.post(html.UnescapeString(match[1]), form)
}

var rowHeading = regexp.MustCompile(`<th scope="row"><a class="name"[^>]*>(.*?)</a>`)

// begins fails unless the first rows of the response have those names.
func (r response) begins(want ...string) response {
	r.site.Helper()
	got := mapped(rowHeading.FindAllStringSubmatch(r.shows().Body.String(), len(want)), func(match []string) string { return textOf(match[1]) })
	if !slices.Equal(got, want) {
		r.site.Fatalf("%q begins with %q, want %q", r.address, got, want)
	}
	return r
}

// kill enqueues jobs of a kind that fails, and returns when they are dead.
func (s *site) kill(q *durable.Queue, jobs ...durable.Job) {
	for _, job := range jobs {
		job.MaxAttempts = 1
		s.enqueue(q, job)
		s.pass(time.Second)
	}
}

func (s *site) storedKind(q *durable.Queue, name string) durable.KindInfo {
	s.Helper()
	kinds, err := q.Kinds(s.Context())
	s.check(err)
	return summary{kinds: kinds}.kind(name)
}

func blocking(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
