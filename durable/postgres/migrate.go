package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tocklib/tock/durable/internal/store"
)

// open finds the queue and, unless it must exist, brings it to the current format. If
// it has that already, open needs neither a lock nor the right to create anything. It
// returns the format that it found.
func (b *backend) open(ctx context.Context) (found int, err error) {
	name, err := b.findSchema(ctx)
	if err != nil {
		return 0, err
	}
	b.namespace = &namespace{name: name}
	b.users.namespace, b.workers.namespace = b.namespace, b.namespace

	for {
		found, err = b.readFormat(ctx)
		switch {
		case err != nil:
			return 0, err
		case b.config.MustExist || found >= store.Format:
			return found, store.CheckFormat(found)
		}
		err = b.migrate(ctx, found)
		// Another process has got there first, or the server chose this one to give way.
		if !hasCode(err, wrongFormat, deadlock) {
			return found, describeMigration(found, err)
		}
	}
}

func describeMigration(from int, err error) error {
	if err == nil {
		return nil
	}
	doing := fmt.Sprintf("upgrade from format %d to %d", from, store.Format)
	if from == 0 {
		doing = "create the queue"
	}
	if hasCode(err, missingGrant) {
		return fmt.Errorf(`%s: %w; run "tockjobs migrate" as the role that owns the schema and its tables`, doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// findSchema returns the schema that has the queue, or else will have it.
func (b *backend) findSchema(ctx context.Context) (name string, err error) {
	const find = `
	SELECT coalesce((
		SELECT schemaname FROM pg_tables WHERE tablename = 'tock_schema' AND schemaname = ANY (current_schemas(false))
		ORDER BY array_position(current_schemas(false), schemaname) LIMIT 1), current_schema(), '')::text`
	const noSchema = "search_path names no schema that exists and on which the role has USAGE; create or GRANT it"
	err = b.users.pipeline(ctx, command(find).into(&name))
	switch {
	case err != nil || name != "":
		return name, err
	case b.config.MustExist:
		return "", fmt.Errorf("%w: %s", store.ErrNoQueue, noSchema)
	}
	return "", errors.New(noSchema)
}

// readFormat returns the queue's format, or 0 if there is no queue. The columns of
// tock_schema tell it, so a dump without rows has it too.
func (b *backend) readFormat(ctx context.Context) (format int, err error) {
	const ofColumns = `
	SELECT coalesce(max(greatest(CASE attname WHEN 'format' THEN 2 ELSE 1 END, pg_get_expr(adbin, adrelid)::integer)), 0)
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attname IN ('version', 'format')
		LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum
	WHERE relname = @table::text::name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = @schema::text::name)`
	const orOfRow = `SELECT greatest(max(version), @format::integer) FROM tock_schema`
	err = b.users.pipeline(ctx, query(ofColumns, args{"table": "tock_schema", "schema": b.namespace.name}).into(&format))
	if err == nil && format > 0 {
		err = b.users.pipeline(ctx, query(orOfRow, args{"format": format}).into(&format))
	}
	return format, err
}

// migrate runs the SQL of [Schema], free of the role's timeouts. All of it is one
// message, so its locks never wait for this process.
func (b *backend) migrate(ctx context.Context, from int) error {
	script, err := Schema(from)
	if err != nil {
		return err
	}
	script = fmt.Sprintf("%s; %s; SET LOCAL search_path = %s;\n%sCOMMIT",
		begin, setLocal(noTimeouts...), pgx.Identifier{b.namespace.name}.Sanitize(), script)
	err = b.workers.transact(ctx, func(tx *transaction) error {
		_, err := tx.conn.Exec(ctx, script)
		return err
	})
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal // without the advice on grants for running a queue
	}
	return err
}
