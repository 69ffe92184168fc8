package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
)

const connectTimeout = 10 * time.Second

// use calls f with the queue, which must exist, and which f can only read.
func (in *invocation) use(ctx context.Context, f func(*durable.Queue) error) error {
	db, err := parseAddress(in.address)
	if err != nil {
		return err
	}
	return in.open(ctx, db, f, durable.ReadOnly())
}

// change is use for a command that changes the queue, but not its schema.
func (in *invocation) change(ctx context.Context, f func(*durable.Queue) error) error {
	db, err := in.writable()
	if err != nil {
		return err
	}
	return in.open(ctx, db, f, durable.MustExist())
}

// changeOrCreate is like change, but makes an SQLite file if there is none. It adds no
// queue to a database that exists.
func (in *invocation) changeOrCreate(ctx context.Context, f func(*durable.Queue) error, opt durable.StoreOption) error {
	db, err := in.writable()
	if err != nil {
		return err
	}
	if db.connString != "" || db.mode == "rw" || exists(db.path) {
		return in.open(ctx, db, f, opt, durable.MustExist())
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
		store, err = sqlite.Open(ctx, db.path, opts...)
	} else {
		var pool *pgxpool.Pool
		if pool, err = connect(ctx, db.connString); err != nil {
			return err
		}
		defer pool.Close()
		store, err = postgres.New(ctx, pool, opts...)
	}
	if errors.Is(err, durable.ErrNoQueue) {
		return fmt.Errorf("%w; check --db, or make one with tockjobs migrate", err)
	}
	if err != nil {
		return err
	}
	err = f(durable.New(store))
	return cmp.Or(err, store.Close())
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
