package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
)

const (
	connectTimeout = 10 * time.Second
	currentFormat  = 2 // of an SQLite file, once it has been opened
)

// use calls f with the queue, which must exist.
func (in *invocation) use(ctx context.Context, f func(*durable.Queue) error) error {
	db, err := parseAddress(in.address)
	if err != nil {
		return err
	}
	return in.open(ctx, db, f, durable.MustExist())
}

// change is use for a command that changes the queue.
func (in *invocation) change(ctx context.Context, f func(*durable.Queue) error) error {
	db, err := in.writable()
	if err != nil {
		return err
	}
	return in.open(ctx, db, f, durable.MustExist())
}

// changeOrCreate is like change, but makes a queue where there is no file, or on
// a server. It does not add one to a file that holds something else.
func (in *invocation) changeOrCreate(ctx context.Context, f func(*durable.Queue) error, opt durable.StoreOption) error {
	db, err := in.writable()
	if err != nil {
		return err
	}
	err = in.open(ctx, db, f, opt, durable.MustExist())
	mayCreate := db.connString != "" || errors.Is(err, os.ErrNotExist) && db.mode != "rw"
	if !errors.Is(err, durable.ErrNoQueue) || !mayCreate {
		return err
	}
	return in.open(ctx, db, func(q *durable.Queue) error {
		in.note("created a new queue")
		return f(q)
	}, opt)
}

func (in *invocation) writable() (database, error) {
	db, err := parseAddress(in.address)
	if db.mode == "ro" {
		return database{}, errors.New("--db has mode=ro, and this command would change the queue")
	}
	return db, err
}

// open calls f with the database's queue, and then closes it.
func (in *invocation) open(ctx context.Context, db database, f func(*durable.Queue) error, opts ...durable.StoreOption) (err error) {
	var store durable.Store
	if db.connString == "" {
		store, err = in.openFile(ctx, db, opts)
	} else {
		var pool *pgxpool.Pool
		if pool, err = connect(ctx, db.connString); err != nil {
			return err
		}
		defer pool.Close()
		store, err = postgres.New(ctx, pool, opts...)
	}
	if err != nil {
		return err
	}
	err = f(durable.New(store))
	return cmp.Or(err, store.Close())
}

// openFile warns if opening has upgraded the file, since even a command that only
// reads then stops the workers of an older release.
func (in *invocation) openFile(ctx context.Context, db database, opts []durable.StoreOption) (durable.Store, error) {
	format := formatOf(ctx, db.path)
	upgrades := format > 0 && format < currentFormat
	if upgrades && db.mode == "ro" {
		return nil, fmt.Errorf("--db has mode=ro, and the queue would first have to be upgraded from format %d", format)
	}
	store, err := sqlite.Open(ctx, db.path, opts...)
	if err != nil {
		return nil, err
	}
	if upgrades {
		in.note("warning: upgraded the queue from format %d to %d; workers of an older release take no more jobs from it", format, currentFormat)
	}
	return store, nil
}

// formatOf returns the format of the queue in an SQLite file, or 0 if it finds none.
func formatOf(ctx context.Context, path string) (format int) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return 0
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?mode=rw")
	if err != nil {
		return 0
	}
	defer db.Close()
	_ = db.QueryRowContext(ctx, `SELECT version FROM tock_schema`).Scan(&format) // sqlite.Open explains any fault
	return format
}

func connect(ctx context.Context, connString string) (*pgxpool.Pool, error) {
	if err := checkUnambiguous(connString); err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(connString)
	if err != nil {
		// pgx quotes the string, and is sure to hide a password only if it can parse it.
		if password.MatchString(postgresScheme.ReplaceAllString(connString, "")) {
			return nil, errors.New("the PostgreSQL address is invalid; give its password in PGPASSWORD instead to see why")
		}
		return nil, err
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	return pgxpool.NewWithConfig(ctx, config)
}
