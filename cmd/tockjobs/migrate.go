package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
)

type migrateCommand struct {
	Print bool `help:"Print the SQL for PostgreSQL, and change nothing."`
	From  *int `placeholder:"FORMAT" help:"With --print, the format to start from; 0 is no queue. Unless given it is that of --db, or else 0."`
}

func (c *migrateCommand) Validate() error {
	if c.From != nil && !c.Print {
		return errors.New("--from goes with --print")
	}
	return nil
}

func (c *migrateCommand) Run(ctx context.Context, in *invocation) error {
	if c.Print {
		return c.print(ctx, in)
	}
	db, err := in.writable()
	if err != nil {
		return err
	}
	from, to, err := migrate(ctx, db)
	if err != nil {
		return err
	}
	value, text := migrationJSON{from, to, "upgraded"}, fmt.Sprintf("upgraded the queue from format %d to %d", from, to)
	switch from {
	case 0:
		value.Result, text = "created", fmt.Sprint("created a queue of format ", to)
	case to:
		value.Result, text = "unchanged", fmt.Sprint("the queue already has format ", to)
	}
	return in.out.print(value, table{row(text)})
}

func migrate(ctx context.Context, db database) (from, to int, err error) {
	if db.connString == "" {
		if db.mode == "rw" && !exists(db.path) {
			return 0, 0, errors.New("--db has mode=rw, and there is no such file")
		}
		return sqlite.Migrate(ctx, db.path)
	}
	// Connect first, for an error that comes in good time and has no password.
	pool, err := connect(ctx, db.connString)
	if err != nil {
		return 0, 0, err
	}
	err = pool.Ping(ctx)
	if pool.Close(); err != nil {
		return 0, 0, err
	}
	return postgres.Migrate(ctx, db.connString)
}

func (c *migrateCommand) print(ctx context.Context, in *invocation) error {
	from, current, err := c.start(ctx, in)
	var script string
	if err == nil && !current {
		script, err = postgres.Schema(from)
	}
	if err != nil {
		return err
	}
	if script == "" {
		in.note("the queue is up to date, so there is no SQL to run")
	}
	if in.out.json {
		return in.out.print(scriptJSON{script}, nil)
	}
	_, err = io.WriteString(in.out.to, script)
	return err
}

// start returns the format that the printed SQL is to start from, unless that is the current one.
func (c *migrateCommand) start(ctx context.Context, in *invocation) (from int, current bool, err error) {
	if in.address == "" {
		return valueOf(c.From), false, nil
	}
	switch db, err := parseAddress(in.address); {
	case err != nil:
		return 0, false, err
	case db.connString == "":
		return 0, false, errors.New("--print is for PostgreSQL, and --db is an SQLite file, which migrate upgrades in place")
	case c.From != nil:
		return *c.From, false, nil
	}
	err = in.use(ctx, func(*durable.Queue) error { return nil })
	if old, ok := errors.AsType[oldFormatError](err); ok {
		return old.Found(), false, nil
	}
	if errors.Is(err, durable.ErrNoQueue) {
		return 0, false, nil
	}
	return 0, true, err
}

// oldFormatError is a store's [durable.ErrOldFormat].
type oldFormatError interface {
	error
	Found() int
}
