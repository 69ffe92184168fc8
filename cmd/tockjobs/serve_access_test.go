package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

// A publicListener is on the loopback address, and says that it is on every one.
type publicListener struct{ net.Listener }

func (l publicListener) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4zero, Port: l.Listener.Addr().(*net.TCPAddr).Port}
}

// serveAsIfPublic serves a page that says "the jobs", and returns the URL that is printed.
func serveAsIfPublic(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	stdout, w := io.Pipe()
	ended := make(chan error)
	go func() {
		defer w.Close()
		page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "the jobs at "+r.URL.String()) })
		ended <- new(serveCommand).serve(ctx, &invocation{out: output{to: w}, stderr: io.Discard}, publicListener{listener}, page)
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	return strings.Replace(strings.TrimSpace(line), "localhost", "127.0.0.1", 1)
}

// A visitor keeps cookies, as a browser does.
type visitor struct {
	*testing.T
	client *http.Client
}

func newVisitor(t *testing.T, transport http.RoundTripper) visitor {
	jar, _ := cookiejar.New(nil) // it cannot fail without options
	return visitor{t, &http.Client{Jar: jar, Transport: transport}}
}

// ask fails unless the answer has that status and text. It returns the address that answered.
func (v visitor) ask(method, address string, status int, want string, header ...string) string {
	v.Helper()
	request, err := http.NewRequestWithContext(v.Context(), method, address, nil)
	if err != nil {
		v.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Close = true
	response, err := v.client.Do(request)
	if err != nil {
		v.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(body), want) {
		v.Errorf("%s %s: %s, %v; want %d and %q, in:\n%s", method, address, response.Status, err, status, want, body)
	}
	return response.Request.URL.String()
}

func TestServeOffLoopbackNeedsTheSecretThatItPrints(t *testing.T) {
	printed, other := serveAsIfPublic(t), serveAsIfPublic(t)
	base, secret, _ := strings.Cut(printed, "?secret=")
	otherBase, otherSecret, _ := strings.Cut(other, "?secret=")
	if len(secret) < shortestSecret || secret == otherSecret {
		t.Fatalf("printed %s and %s", printed, other)
	}

	v := newVisitor(t, nil)
	for _, path := range []string{"", "payload?id=1", "style.css", "?secret=", "?secret=" + secret[1:], "?secret=" + otherSecret} {
		v.ask(http.MethodGet, base+path, http.StatusUnauthorized, "needs its secret")
		v.ask(http.MethodPost, base+path, http.StatusUnauthorized, "needs its secret")
	}
	if at := v.ask(http.MethodGet, base+"job?id=1&secret="+secret, http.StatusOK, "the jobs"); at != base+"job?id=1" {
		t.Errorf("the secret led to %s", at)
	}
	v.ask(http.MethodGet, otherBase, http.StatusUnauthorized, "needs its secret")
	v.ask(http.MethodGet, other, http.StatusOK, "the jobs")
	v.ask(http.MethodGet, base, http.StatusOK, "the jobs")

	script := newVisitor(t, nil)
	at, _ := url.Parse(base)
	for _, cookie := range v.client.Jar.Cookies(at) {
		script.ask(http.MethodGet, base, http.StatusUnauthorized, "needs its secret", "Cookie", cookie.Name+"=other")
	}
	script.ask(http.MethodGet, strings.Replace(base, "//", "//me:wrong@", 1), http.StatusUnauthorized, "needs its secret")
	script.ask(http.MethodGet, strings.Replace(base, "//", "//me:"+secret+"@", 1), http.StatusOK, "the jobs")
}

func TestServeWorksBehindAProxyWithHTTPSAndAPrefix(t *testing.T) {
	const secret = "c2VjcmV0+c2VjcmV0/c2VjcmV0=="
	t.Setenv(secretVariable, secret+"\n")
	s := onFile(t)
	s.run(0, "enqueue", "mail", "--in", "1h")
	page := s.serve("--allow-actions")
	defer page.stop()
	upstream, err := url.Parse(page.url)
	if err != nil || upstream.RawQuery != "" {
		t.Fatalf("printed %s, %v", page.url, err)
	}
	proxy := httptest.NewTLSServer(http.StripPrefix("/ops", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
		r.SetXForwarded()
		r.Out.Host = "jobs.example"
	}}))
	defer proxy.Close()

	base, v := proxy.URL+"/ops/", newVisitor(t, proxy.Client().Transport)
	v.ask(http.MethodGet, base, http.StatusUnauthorized, "needs its secret")
	if at := v.ask(http.MethodGet, base+"?secret="+secret, http.StatusOK, "mail"); at != base {
		t.Errorf("the secret led to %s", at)
	}
	v.ask(http.MethodPost, base+"pause-kind?kind=mail", http.StatusForbidden, "another site", "Sec-Fetch-Site", "cross-site")
	at := v.ask(http.MethodPost, base+"pause-kind?kind=mail&back=jobs", http.StatusOK, "Paused the kind", "Sec-Fetch-Site", "same-origin")
	if !strings.HasPrefix(at, base+"jobs?") {
		t.Errorf("the action led to %s", at)
	}
	elsewhere, _ := url.Parse(proxy.URL + "/shop/")
	if cookies := v.client.Jar.Cookies(elsewhere); len(cookies) > 0 {
		t.Errorf("%s is sent %v", elsewhere, cookies)
	}
}

func TestTheCookieIsKeptFromScriptsAndFromPlainHTTP(t *testing.T) {
	const secret = "0123456789abcdef"
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/?secret="+secret, nil)
	r.Header.Set("X-Forwarded-Proto", "https")
	requireSecret(secret, nil).ServeHTTP(w, r)
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || !cookie.Secure || strings.Contains(cookie.String(), secret) {
		t.Errorf("got %v, %v", cookie, err)
	}
}

func TestServeRefusesAShortSecret(t *testing.T) {
	t.Setenv(secretVariable, "hunter2")
	onFile(t).expect(2, "at least 16 characters", "serve")
}
