package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Client runs one of PostgreSQL's client programs, such as psql, on the schema at url.
// It returns all that the program printed. Without the binaries it skips or fails as
// [URL] does.
func Client(t testing.TB, program, url, stdin string, args ...string) string {
	t.Helper()
	bin, err := binaries()
	require(t, err)
	c, err := pgconn.ParseConfig(url)
	require(t, err)
	cmd := exec.Command(filepath.Join(bin, program), args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Env = append(os.Environ(), "PGHOST="+c.Host, fmt.Sprint("PGPORT=", c.Port), "PGDATABASE="+c.Database,
		"PGUSER="+c.User, "PGPASSWORD="+c.Password)
	if path, ok := c.RuntimeParams["search_path"]; ok {
		cmd.Env = append(cmd.Env, "PGOPTIONS=-c search_path="+path)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("pgtest: %s: %v\n%s", program, err, out)
	}
	return string(out)
}
