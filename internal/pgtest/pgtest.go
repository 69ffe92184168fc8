package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Tests crash servers but never the machine, so they can do without fsync.
var testSettings = []string{"fsync=off", "max_connections=300", "shared_buffers=32MB"}

// shared is the server of a test binary, started on first use.
var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs a package's tests and then stops the server that they shared. A
// package that calls [URL] must call it from TestMain.
func Main(m *testing.M) int {
	code := m.Run()
	if shared.server != nil {
		if err := shared.server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return code
}

// URL returns the address of an empty schema that lasts as long as the test. It
// is on the server that TOCK_TEST_POSTGRES names, or else on a throw-away one.
// With neither the test is skipped, or fails if TOCK_REQUIRE_POSTGRES is 1.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("TOCK_TEST_POSTGRES")
	if server == "" {
		shared.once.Do(func() { shared.server, shared.err = Start(testSettings...) })
		if shared.err != nil {
			require(t, fmt.Errorf("%w; TOCK_TEST_POSTGRES may give the URL of a server to use instead", shared.err))
		}
		server = shared.server.URL()
	}
	url, drop, err := NewSchema(server)
	require(t, err)
	t.Cleanup(func() {
		if err := drop(); err != nil {
			t.Error(err)
		}
	})
	if Pooled() {
		return With(Bouncer(t, url, 20), "default_query_exec_mode=exec")
	}
	return url
}

// Pooled reports whether the addresses from [URL] lead through a [Bouncer], which they
// do if TOCK_TEST_PGBOUNCER is 1.
func Pooled() bool { return os.Getenv("TOCK_TEST_PGBOUNCER") == "1" }

// Private returns a server for this test alone, which may therefore crash it.
// Settings are those of [Start]. Without the binaries it skips or fails as [URL] does.
func Private(t testing.TB, settings ...string) *Server {
	t.Helper()
	server, err := Start(slices.Concat(testSettings, settings)...)
	require(t, err)
	return closeAfter(t, server)
}

// Standby returns a read-only server that replicates primary until it is promoted.
func Standby(t testing.TB, primary *Server) *Server {
	t.Helper()
	server, err := primary.startStandby()
	require(t, err)
	return closeAfter(t, server)
}

func closeAfter(t testing.TB, server *Server) *Server {
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("TOCK_REQUIRE_POSTGRES") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// NewSchema creates an empty schema on the server at the given URL. It returns
// a URL whose connections work in that schema, and a function that drops it.
func NewSchema(server string) (url string, drop func() error, err error) {
	name := "tock_test_" + strings.ToLower(rand.Text())
	drop = func() error { return execute(server, "DROP SCHEMA "+name+" CASCADE") }
	return With(server, "search_path="+name), drop, execute(server, "CREATE SCHEMA "+name)
}

// With returns url with one more parameter, given as "name=value".
func With(url, parameter string) string {
	if strings.Contains(url, "?") {
		return url + "&" + parameter
	}
	return url + "?" + parameter
}

// socketDir returns a directory that lasts as long as the test. The path of
// t.TempDir can be too long for a socket, and is closed to the postgres user.
func socketDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "tockpg") //nolint:usetesting // see above
	require(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func execute(url, statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
