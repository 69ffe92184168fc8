package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/internal/retry"
)

// An upgrade runs beside old workers, in two steps that each commit by
// themselves. The first changes the tables, which takes a moment once it has
// their locks. The second builds the indexes (see indexes.go), unless the tables
// were small enough for the first to do that too. tock_schema records how far
// the upgrade has got, so that the next Open completes one that was cut short.

// currentFormat is the format that this package writes.
const currentFormat = 2

var (
	//go:embed migrations/001_queue.sql
	format1 string
	//go:embed migrations/002_kinds_and_tenants.sql
	format2 string

	format2Tables, format2Indexes, _ = strings.Cut(format2, "\n-- Indexes.")
)

// migrationLock is an advisory lock: "tockjobs" in ASCII.
const migrationLock int64 = 0x746f636b6a6f6273

// smallQueue is the size in bytes up to which tables are indexed under their locks.
const smallQueue = 2 << 20

// errMigrationBusy means that another process is at work on the same upgrade.
var errMigrationBusy = errors.New("another process is upgrading the queue")

// A schemaState is the row of tock_schema. All is zero if there is no queue.
type schemaState struct {
	version int // the oldest format that may connect
	format  int
	indexed bool
}

func (s schemaState) usable() bool {
	return s.format > currentFormat || s.format == currentFormat && s.indexed
}

// migrate finds the queue's schema and brings its tables up to date. If they
// already are, it needs neither a lock nor the right to create anything.
func (b *backend) migrate(ctx context.Context) error {
	name, err := b.findSchema(ctx)
	if err != nil {
		return err
	}
	b.schema = &schema{name: name}
	b.users.schema, b.workers.schema = b.schema, b.schema

	for failures := 0; ; {
		var state schemaState
		err := b.users.transact(ctx, func(tx *transaction) (err error) {
			state, err = b.readState(ctx, tx)
			return err
		})
		switch {
		case err != nil:
			return err
		case state.usable():
			b.version.raised.Store(state.version >= 2)
			return nil
		case state.format < currentFormat:
			err = b.workers.transact(ctx, func(tx *transaction) error { return b.changeTables(ctx, tx) })
		default:
			err = b.buildIndexes(ctx)
		}
		if errors.Is(err, errMigrationBusy) || hasCode(err, lockNotAvailable, deadlock) {
			failures++
			err = pauseAfter(ctx, failures, err)
		}
		if err != nil && state.format > 0 {
			return fmt.Errorf("upgrade to format %d: %w", currentFormat, err)
		}
		if err != nil {
			return err
		}
	}
}

// pauseAfter waits before another try. If ctx ends first, it also returns why
// the last one failed.
func pauseAfter(ctx context.Context, failures int, cause error) error {
	select {
	case <-time.After(retry.Backoff(failures, 50*time.Millisecond, time.Second)):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
}

// findSchema returns the schema that has the queue, or else will have it.
func (b *backend) findSchema(ctx context.Context) (name string, err error) {
	const find = `SELECT coalesce((
		SELECT schemaname FROM pg_tables WHERE tablename = 'tock_schema' AND schemaname = ANY (current_schemas(false))
		ORDER BY array_position(current_schemas(false), schemaname) LIMIT 1), current_schema(), '')::text`
	err = b.users.pipeline(ctx, query(find).into(&name))
	switch {
	case err != nil || name != "":
		return name, err
	case b.config.MustExist:
		return "", store.ErrNoQueue
	}
	return "", errors.New("no schema has been selected to create in: search_path names none that exists")
}

// readState fails if the queue may not be opened.
func (b *backend) readState(ctx context.Context, tx *transaction) (s schemaState, err error) {
	const (
		// to_regclass would answer from a cache that can predate the migration's lock.
		exists = `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = $1::text AND tablename = $2::text)`
		// Format 1 has only the first of these columns.
		read = `SELECT version, coalesce((to_jsonb(s) ->> 'format')::integer, version),
			coalesce((to_jsonb(s) ->> 'indexed')::boolean, true) FROM tock_schema s`
	)
	var found bool
	err = tx.send(ctx, query(exists, b.schema.name, "tock_schema").into(&found))
	if err == nil && found {
		err = tx.send(ctx, query(read).into(&s.version, &s.format, &s.indexed))
	}
	switch {
	case err != nil:
		return s, err
	case s.version > currentFormat:
		return s, fmt.Errorf("the queue's schema is version %d, newer than the %d that this program knows", s.version, currentFormat)
	case s.version <= 0 && (found || b.config.MustExist):
		return s, store.ErrNoQueue
	}
	return s, nil
}

// changeTables is the first step of an upgrade, and also creates a new queue.
func (b *backend) changeTables(ctx context.Context, tx *transaction) error {
	const (
		// The first lock holds up no job, and is awaited for long enough to make an
		// autovacuum give way. Workers queue up behind the second while it is awaited.
		lockTables = `SET LOCAL lock_timeout = '3s';
			LOCK tock_jobs, tock_leases, tock_repeats IN SHARE UPDATE EXCLUSIVE MODE;
			SET LOCAL lock_timeout = '100ms';
			LOCK tock_jobs, tock_leases, tock_repeats, tock_schema`
		size = `SELECT pg_relation_size($1::text::regclass) + pg_relation_size($2::text::regclass)`
	)
	err := tx.send(ctx,
		query(`SELECT pg_advisory_xact_lock($1::bigint)`, migrationLock),
		query(`SELECT set_config('search_path', quote_ident($1), true)`, b.schema.name))
	if err != nil {
		return err
	}
	state, err := b.readState(ctx, tx)
	if err != nil || state.format >= currentFormat {
		return err
	}

	var bytes int64
	script := format1 + "UPDATE tock_schema SET version = 1"
	if state.format == 1 {
		script = lockTables
		err = tx.send(ctx, query(size, b.schema.identifier("tock_jobs"), b.schema.identifier("tock_repeats")).into(&bytes))
		if err != nil {
			return err
		}
	}
	script += ";\n" + format2Tables
	small := bytes <= smallQueue
	if small {
		script += strings.Join(indexStatements(), "\n")
	}
	// The whole script is one message, so its locks never wait for this process.
	script += fmt.Sprintf("UPDATE tock_schema SET format = %d, indexed = %t; COMMIT", currentFormat, small)
	_, err = tx.conn.Exec(ctx, script)
	return err
}
