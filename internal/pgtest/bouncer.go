package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const bouncerConfig = `[databases]
postgres = host=%s port=%d dbname=%s user=%s %s connect_query='SET search_path = %s'

[pgbouncer]
unix_socket_dir = %s
listen_port = 5432
auth_type = any
pool_mode = %s
default_pool_size = %d
max_client_conn = 500
server_round_robin = 1
`

// Bouncer starts a PgBouncer in transaction mode, with poolSize connections to
// the schema at url, and returns its address. It hands them out in rotation, so
// that a client which counts on a session fails soon. Without the binary it
// skips or fails as [URL] does.
func Bouncer(t testing.TB, url string, poolSize int) string {
	t.Helper()
	return startBouncer(t, url, "transaction", poolSize)
}

// SessionBouncer is like [Bouncer], but each client keeps its connection.
func SessionBouncer(t testing.TB, url string) string {
	t.Helper()
	return startBouncer(t, url, "session", 20)
}

func startBouncer(t testing.TB, url, mode string, poolSize int) string {
	t.Helper()
	program, err := bouncerBinary()
	require(t, err)
	server, err := pgconn.ParseConfig(url)
	require(t, err)
	password, schema := "", "public"
	if server.Password != "" {
		password = "password='" + server.Password + "'"
	}
	if path, ok := server.RuntimeParams["search_path"]; ok {
		schema = path
	}

	dir := socketDir(t)
	config := fmt.Appendf(nil, bouncerConfig, server.Host, server.Port, server.Database, server.User, password, schema, dir, mode, poolSize)
	require(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), config, 0o644))
	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.Dir = dir
	cmd.SysProcAttr, err = processAttr(dir)
	require(t, err)
	bouncer, err := startProcess(cmd, socketURL(dir))
	require(t, err)
	t.Cleanup(bouncer.quit)
	return socketURL(dir)
}

func bouncerBinary() (string, error) {
	for _, name := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("pgtest: pgbouncer is %w", ErrNotInstalled)
}
