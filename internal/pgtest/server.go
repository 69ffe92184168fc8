// Package pgtest starts throw-away PostgreSQL servers, from the installed
// binaries, for tests and benchmarks. It also has what stands between a program
// and its server in production: a standby, PgBouncer, and a network that fails.
package pgtest

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// ErrNotInstalled is in Start's error on a machine without PostgreSQL.
var ErrNotInstalled = errors.New("not installed")

// A Server is a PostgreSQL that listens only on a socket in its own directory.
type Server struct {
	bin, dir string
	settings []string
	attr     *syscall.SysProcAttr
	process  *process // nil after a Crash
}

// Start makes a cluster in a temporary directory and starts a server on it, as
// the postgres user if the caller is root. Settings such as "fsync=off"
// override PostgreSQL's defaults.
func Start(settings ...string) (*Server, error) {
	return start(settings, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
}

// startStandby starts a read-only server that replicates s.
func (s *Server) startStandby() (*Server, error) {
	return start(s.settings, "pg_basebackup", "--dbname="+s.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
}

// start runs a server on the data directory that the given program makes.
func start(settings []string, program string, args ...string) (_ *Server, err error) {
	s := &Server{settings: settings}
	if s.bin, err = binaries(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "tockpg"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.attr, err = processAttr(s.dir); err != nil {
		return nil, err
	}
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("pgtest: %s: %w\n%s", program, err, out)
	}
	return s, s.Resume()
}

// binaries returns the directory of initdb and postgres.
func binaries() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path) // only some of the programs may have links
		return filepath.Dir(path), err
	}
	// Debian and Red Hat keep the server's programs off the PATH.
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin/initdb", "/usr/pgsql-*/bin/initdb"} {
		if paths, _ := filepath.Glob(pattern); len(paths) > 0 {
			return filepath.Dir(paths[len(paths)-1]), nil
		}
	}
	return "", fmt.Errorf("pgtest: PostgreSQL's initdb is %w", ErrNotInstalled)
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append([]string{"-D", "data"}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.attr
	return cmd
}

// URL returns the address of the server's database, for its superuser.
func (s *Server) URL() string {
	return socketURL(s.dir)
}

// socketURL returns the address of whatever listens in dir as PostgreSQL does.
func socketURL(dir string) string {
	return "postgres:///postgres?user=postgres&port=5432&host=" + url.QueryEscape(dir)
}

// Promote makes a standby the primary, and waits until it takes writes.
func (s *Server) Promote() error { return execute(s.URL(), "SELECT pg_promote()") }

// Resume starts the server after a Crash, and waits until it takes connections.
func (s *Server) Resume() (err error) {
	args := []string{"-k", s.dir, "-p", "5432", "-c", "listen_addresses="}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	s.process, err = startProcess(s.command("postgres", args...), s.URL())
	return err
}

// Crash stops the server at once, with no checkpoint, so that Resume has to
// recover from the write-ahead log.
func (s *Server) Crash() {
	if s.process != nil {
		s.process.quit()
		s.process = nil
	}
}

// Close stops the server and removes its files.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}
