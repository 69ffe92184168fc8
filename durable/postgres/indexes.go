package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// indexLock is the first key of an advisory lock, "tock" in ASCII. The second is
// the table of jobs.
const indexLock = 0x746f636b

// indexStatements returns the CREATE INDEX and DROP INDEX of the migration.
func indexStatements() (statements []string) {
	for line := range strings.Lines(format2Indexes) {
		if strings.HasPrefix(line, "CREATE INDEX ") || strings.HasPrefix(line, "DROP INDEX ") {
			statements = append(statements, strings.TrimSpace(line))
		}
	}
	return statements
}

// buildIndexes is the second step of an upgrade. It holds up no worker.
//
// An index cannot be built concurrently within a transaction, and a lock that
// belongs to a session does not work behind a pooler. So one connection holds a
// transaction's lock while another builds.
func (b *backend) buildIndexes(ctx context.Context) error {
	const (
		// The server carries on with a build whose client has gone.
		lock = `SELECT pg_try_advisory_xact_lock($1::integer, $2::text::regclass::oid::integer) AND NOT EXISTS (
			SELECT FROM pg_stat_progress_create_index p JOIN pg_locks l USING (pid)
			WHERE p.datname = current_database() AND l.relation IN ($2::text::regclass, $3::text::regclass))`
		// A simple query also releases the snapshot of the statement before it, which
		// the builds would wait for.
		stayIdle = `SET LOCAL idle_in_transaction_session_timeout = 0`
	)
	return b.workers.transact(ctx, func(tx *transaction) error {
		var locked bool
		err := tx.send(ctx, query(lock, indexLock, b.schema.identifier("tock_jobs"), b.schema.identifier("tock_repeats")).into(&locked))
		if err != nil {
			return err
		}
		if !locked {
			return errMigrationBusy
		}
		state, err := b.readState(ctx, tx)
		if err != nil || state.usable() {
			return err
		}
		if _, err := tx.conn.Exec(ctx, stayIdle); err != nil {
			return err
		}
		for _, statement := range indexStatements() {
			if err := b.changeIndex(ctx, statement); err != nil {
				return err
			}
		}
		return tx.commit(ctx, query(`UPDATE tock_schema SET indexed = true`))
	})
}

// changeIndex runs one of indexStatements concurrently, unless that has been done.
func (b *backend) changeIndex(ctx context.Context, statement string) error {
	words := strings.Fields(strings.TrimSuffix(statement, ";"))
	index := b.schema.identifier(words[2])
	var exists, valid bool
	err := b.workers.pipeline(ctx, query(`SELECT true, indisvalid FROM pg_index WHERE indexrelid = to_regclass($1)`, index).into(&exists, &valid))
	creates := words[0] == "CREATE"
	if err != nil || creates && valid {
		return err
	}
	if exists { // to be dropped, or left over from a build that failed
		err = b.runOutsideTransaction(ctx, `DROP INDEX CONCURRENTLY `+index)
	}
	if err == nil && creates {
		err = b.runOutsideTransaction(ctx, b.schema.qualify(strings.Replace(statement, "INDEX", "INDEX CONCURRENTLY", 1)))
	}
	if err != nil {
		return fmt.Errorf("index %s: %w", words[2], err)
	}
	return nil
}

// runOutsideTransaction runs sql free of the role's timeouts. The three commands
// are sent together, so that a pooler keeps them on one connection.
//
// If ctx ends, the pool's sockets are closed and the server is not asked to stop.
// Otherwise a build that takes longer than a program waits for Open would start
// afresh every time, and never complete.
func (b *backend) runOutsideTransaction(ctx context.Context, sql string) error {
	conn, err := b.workers.conns.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	defer context.AfterFunc(ctx, b.workers.closeSockets)()

	apply, restore := override(noTimeouts, false)
	pipeline := conn.Conn().PgConn().StartPipeline(context.WithoutCancel(ctx))
	for _, command := range []string{apply, sql, restore} {
		pipeline.SendQueryParams(command, nil, nil, nil, nil)
		pipeline.SendPipelineSync()
	}
	err = firstError(pipeline)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// firstError sends a pipeline and waits for all of it.
func firstError(pipeline *pgconn.Pipeline) error {
	flushed := pipeline.Flush()
	return cmp.Or(flushed, pipeline.Close())
}
