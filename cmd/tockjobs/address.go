package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A database is what --db names. One of connString and path is set.
type database struct {
	connString string // a PostgreSQL URL, or libpq's keyword=value settings
	path       string // an SQLite file
	mode       string // from an SQLite URI: "ro" forbids changes, and "rw" forbids making the file
}

var (
	// The schemes include those of JDBC, SQLAlchemy and golang-migrate.
	postgresScheme = regexp.MustCompile(`(?i)^(jdbc:)?(postgres(ql)?(\+\w+)?|pgx[45]?)://`)
	sqliteScheme   = regexp.MustCompile(`(?i)^((jdbc:)?sqlite3?(\+\w+)?:)(file:)?|^file:`)
	// driverOptions are what Go's SQLite drivers take after a plain file name.
	driverOptions = regexp.MustCompile(`\?\w+=`)
	// libpqSettings begin with some keyword and hold one that says where or how to connect.
	libpqSettings = regexp.MustCompile(`(?s)^(\w+\s*=.*\s)?(host|hostaddr|port|dbname|database|user|password|passfile|service|sslmode)\s*=`)
	// notAFile matches the addresses of other databases, and mistyped ones of PostgreSQL.
	notAFile = regexp.MustCompile(`(?is)://|^(postgres(ql)?|jdbc):|\b(password|host|dbname)\s*=|^(server|data source)\s*=|^[^/\\]{2,}:.*@`)
)

// parseAddress finds the database that an operator means, who may have copied
// its address from an application's settings. The name of a file that exists is
// always taken literally.
func parseAddress(text string) (database, error) {
	if exists(text) {
		return database{path: text}, nil
	}
	text = unquote(text)
	switch {
	case exists(text):
		return database{path: text}, nil
	case text == "":
		return database{}, errors.New("--db is empty")
	case postgresScheme.MatchString(text):
		return database{connString: postgresScheme.ReplaceAllString(text, "postgres://")}, nil
	case sqliteScheme.MatchString(text):
		return parseSQLiteURI(text)
	case libpqSettings.MatchString(text):
		return database{connString: text}, nil
	case notAFile.MatchString(text):
		return database{}, errors.New("--db must be a file's name, a URL that begins with postgres://, or settings such as 'host=db user=app'")
	case driverOptions.MatchString(text):
		path, query, _ := strings.Cut(text, "?")
		return sqliteFile(path, query)
	}
	return sqliteFile(text, "")
}

func parseSQLiteURI(uri string) (database, error) {
	scheme := sqliteScheme.FindString(uri)
	rest, query, _ := strings.Cut(uri[len(scheme):], "?")
	path, err := url.PathUnescape(rest)
	if err != nil {
		return database{}, fmt.Errorf("--db is not a valid URI: %w", err)
	}
	path, slashes := strings.CutPrefix(path, "//")
	switch isFileURI := strings.HasSuffix(strings.ToLower(scheme), "file:"); {
	case !slashes:
	case isFileURI && strings.HasPrefix(path, "localhost/"):
		path = strings.TrimPrefix(path, "localhost")
	case strings.HasPrefix(path, "/") && filepath.VolumeName(path[1:]) != "":
		path = path[1:] // as in file:///C:/jobs.db
	case path == "/:memory:":
		path = path[1:]
	case !isFileURI && strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//"):
		if path, err = absoluteOrRelative(path); err != nil {
			return database{}, err
		}
	}
	return sqliteFile(path, query)
}

// absoluteOrRelative resolves sqlite:///a/b.db, which is /a/b.db to most tools
// and a/b.db to SQLAlchemy and Django. The file decides, or else its directory.
func absoluteOrRelative(absolute string) (string, error) {
	relative := absolute[1:]
	for _, pair := range [][2]string{{absolute, relative}, {filepath.Dir(absolute), filepath.Dir(relative)}} {
		a, errA := os.Stat(pair[0])
		r, errR := os.Stat(pair[1])
		hasA, hasR := errA == nil, errR == nil
		switch {
		case hasA && (!hasR || os.SameFile(a, r)):
			return absolute, nil
		case !hasA && hasR:
			return relative, nil
		case errA == nil:
			return "", fmt.Errorf("--db could mean %s or ./%s; give one of those", absolute, relative)
		}
	}
	return absolute, nil
}

// sqliteFile ignores the options in query that only tune a connection.
func sqliteFile(path, query string) (database, error) {
	options, _ := url.ParseQuery(query) // returns the options that are well formed
	db := database{path: path, mode: options.Get("mode")}
	if path == "" || path == ":memory:" || db.mode == "memory" {
		return database{}, errors.New("--db names no file, and a database in memory would be gone when tockjobs exits")
	}
	// A shell does not expand the tilde in --db=~/jobs.db.
	if inHome, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return database{}, err
		}
		db.path = filepath.Join(home, inHome)
	}
	return db, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// unquote removes the white space and the quotes that a value keeps when it
// comes from an environment file or from JSON.
func unquote(text string) string {
	text = strings.TrimSpace(text)
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return strings.TrimSpace(text[1 : n-1])
	}
	return text
}
