package main

import (
	"bufio"
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/tocklib/tock/internal/pgtest"
)

// A served page is a tockjobs serve that has printed its URL.
type servedPage struct {
	shell
	url    string
	cancel func()
	status chan int
	stderr *strings.Builder // may be read once the status has come
}

func (s shell) serve(args ...string) servedPage {
	s.Helper()
	ctx, cancel := context.WithCancel(s.Context())
	p := servedPage{shell: s, cancel: cancel, status: make(chan int, 1), stderr: &strings.Builder{}}
	stdout, w, err := os.Pipe() // an io.Pipe would block whatever is written after the URL
	s.check(err)
	s.Cleanup(func() { stdout.Close() })
	go func() {
		defer w.Close()
		p.status <- run(ctx, append([]string{"--db", s.db, "serve", "--listen", "127.0.0.1:0"}, args...), nil, w, p.stderr)
	}()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		s.Fatalf("printed no URL, and ended with status %d: %s", <-p.status, p.stderr)
	}
	p.url = strings.TrimSpace(line)
	return p
}

func (p servedPage) stop() {
	p.Helper()
	p.cancel()
	if status := <-p.status; status != 0 || p.stderr.Len() > 0 {
		p.Errorf("ended with status %d: %s", status, p.stderr)
	}
}

// ask sends a request to the page under the given Host, or its own if that is empty.
func (p servedPage) ask(method, path, host string, status int, want string) (body string) {
	p.Helper()
	request, err := http.NewRequestWithContext(p.Context(), method, p.url+path, nil)
	p.check(err)
	request.Host, request.Close = host, true
	response, err := http.DefaultClient.Do(request)
	p.check(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	p.check(err)
	if response.StatusCode != status || !strings.Contains(string(content), want) {
		p.Errorf("%s %q for the host %q: %s, want %d and %q, in:\n%s", method, path, host, response.Status, status, want, content)
	}
	return string(content)
}

func TestServeShowsAQueueAndActsOnlyIfAllowed(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.run(0, "enqueue", "mail", "--key", "ann", "--payload", "hello there", "--in", "1h")
		page := s.serve()
		page.ask(http.MethodGet, "", "", http.StatusOK, "tock")
		page.ask(http.MethodGet, "jobs?state=waiting&kind=mail&key=ann", "", http.StatusOK, "#1")
		page.ask(http.MethodGet, "job?id=1", "", http.StatusOK, "hello there")
		page.ask(http.MethodPost, "cancel-job?id=1", "", http.StatusForbidden, "read-only")
		page.stop()

		page = s.serve("--allow-actions")
		button := regexp.MustCompile(`cancel-job[^"]*`).FindString(page.ask(http.MethodGet, "job?id=1", "", http.StatusOK, "Cancel"))
		page.ask(http.MethodPost, html.UnescapeString(button), "", http.StatusOK, "Canceled job 1.")
		page.stop()
		if state := s.show("1").State; state != "canceled" {
			s.Errorf("the job is %s", state)
		}
	})
}

func TestServeOnLoopbackRefusesAnotherHost(t *testing.T) {
	s := onFile(t)
	s.run(0, "enqueue", "mail")
	page := s.serve("--allow-actions")
	defer page.stop()
	for _, host := range []string{"localhost", "LOCALHOST:9000", "127.0.0.1:9000", "[::1]:9000"} {
		page.ask(http.MethodGet, "job?id=1", host, http.StatusOK, "mail")
	}
	for _, host := range []string{"other.example", "other.example:8625", "localhost.other.example", "127.0.0.1.other.example", "192.0.2.1"} {
		page.ask(http.MethodGet, "job?id=1", host, http.StatusForbidden, "Host")
		page.ask(http.MethodPost, "delete-job?id=1", host, http.StatusForbidden, "Host")
	}
	s.expect(0, "waiting", "show", "1")
}

func TestServeShutsDownOnASignal(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send SIGTERM")
	}
	s := onFile(t)
	s.run(0, "enqueue", "mail")
	page := s.serve()
	self, err := os.FindProcess(os.Getpid())
	s.check(err)
	s.check(self.Signal(syscall.SIGTERM))
	if status := <-page.status; status != 0 {
		t.Errorf("ended with status %d: %s", status, page.stderr)
	}
}

func TestServeShowsNoPasswordWhenItsServerIsGone(t *testing.T) {
	const secret = "hunter2"
	server := pgtest.Private(t)
	s := shell{T: t, db: pgtest.With(server.URL(), "password="+secret)}
	s.run(0, "migrate")
	s.run(0, "enqueue", "mail")
	page := s.serve()
	defer page.stop()
	shown := page.ask(http.MethodGet, "", "", http.StatusOK, "PostgreSQL")
	server.Crash()
	if shown += page.ask(http.MethodGet, "job?id=1", "", http.StatusServiceUnavailable, "The store is not answering"); strings.Contains(shown, secret) {
		t.Errorf("the password is in:\n%s", shown)
	}
}

func TestServeNamesWhatKeepsItFromStarting(t *testing.T) {
	s := onFile(t)
	s.expect(1, "holds no job queue", "serve", "--listen", "127.0.0.1:0")
	s.run(0, "enqueue", "mail")
	page := s.serve()
	defer page.stop()
	taken, err := url.Parse(page.url)
	s.check(err)
	s.expect(1, "choose another address with --listen", "serve", "--listen", taken.Host)
	s.expect(2, "--listen must be a host and a port", "serve", "--listen", "localhost:99999")
}

func TestListenAddressesAreReadAsPeopleWriteThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"127.0.0.1:9000": {"127.0.0.1:9000", "9000", " 9000\r", "http://127.0.0.1:9000/"},
		"localhost:8625": {"localhost", "http://localhost"},
		"[::1]:8625":     {"::1", "[::1]", "[::1]:8625"},
		":9000":          {":9000"},
	} {
		for _, text := range texts {
			if got, err := parseListen(text); got != want || err != nil {
				t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", ":", "[]", "99999", "localhost:web", "https://localhost:9000", "localhost:9000/jobs", "a b"} {
		if got, err := parseListen(text); err == nil {
			t.Errorf("%q: got %q, want an error", text, got)
		}
	}
}
