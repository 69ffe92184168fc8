package sqlite

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
)

// locate returns the driver's name for the file at path. It also finds the
// causes that SQLite would report only as "unable to open database file".
func locate(path string, config store.Config) (dsn string, err error) {
	if path == "" {
		return "", errors.New("empty path")
	}
	name := path
	if path, err = absolute(path); err != nil {
		return "", err
	}
	dir, _ := filepath.Split(path)
	info, err := os.Stat(path)
	switch {
	case err != nil && meansMemory(name):
		return "", errors.New("a durable queue cannot be kept in memory, and there is no file of this name; " +
			"in a test, use a file in t.TempDir()")
	case errors.Is(err, os.ErrNotExist) && config.MustExist:
		return "", fmt.Errorf("%w: %w", store.ErrNoQueue, os.ErrNotExist)
	case errors.Is(err, os.ErrNotExist):
		_, err = os.Stat(dir)
	case err == nil && !info.Mode().IsRegular():
		err = errors.New("not a regular file")
	case err == nil && info.Size() == 1: // SQLite takes this for an empty database
		err = errors.New("file is not a database")
	}
	if err != nil {
		return "", err
	}
	query := url.Values{"_pragma": {
		fmt.Sprintf("busy_timeout(%d)", lockWait.Milliseconds()),
		"synchronous(FULL)",
		"fullfsync(ON)", // without it, macOS does not sync the drive's cache
	}}
	if config.MustExist {
		query.Set("mode", "rw")
	}
	if config.ReadOnly {
		// A connection that may write folds a log into the file as it closes. One that may
		// not leaves an empty log behind where there was none.
		query.Add("_pragma", "query_only(ON)")
		if _, err := os.Stat(path + "-wal"); err == nil {
			query.Set("mode", "ro")
		}
	}
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") // for C:/
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String(), nil
}

// meansMemory reports whether name is one of the ways to ask SQLite or its
// drivers for a database in memory.
func meansMemory(name string) bool {
	name = strings.ToLower(strings.TrimSpace(name))
	name, query, _ := strings.Cut(name, "?")
	for _, scheme := range []string{"sqlite3:", "sqlite:", "file:"} {
		if rest, ok := strings.CutPrefix(name, scheme); ok {
			name = strings.TrimLeft(rest, "/")
		}
	}
	params, _ := url.ParseQuery(query) // returns those that are well formed
	return name == ":memory:" || name == ":memory" || params.Get("mode") == "memory" || params.Get("vfs") == "memdb"
}

// absolute pins a path down for connections that are made after a change of
// directory. On Unix filepath.Abs would not do: it takes "link/.." for ".", and
// the working directory may itself be a link.
func absolute(path string) (string, error) {
	switch {
	case runtime.GOOS == "windows":
		return filepath.Abs(path)
	case filepath.IsAbs(path):
		return path, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err
}
