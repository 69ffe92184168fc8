package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A transaction is one of the store's own. It begins with its first statement.
type transaction struct {
	pool     *pool
	conn     *pgx.Conn
	deferred []statement // to go ahead of the next that are sent
}

// begin does not leave the isolation level to the database's default: the
// statements here count on seeing what others have just committed.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED`

func (tx *transaction) isOpen() bool {
	return !tx.conn.IsClosed() && tx.conn.PgConn().TxStatus() != 'I'
}

// prepend saves a round trip by sending statements with the next ones.
func (tx *transaction) prepend(statements ...statement) {
	tx.deferred = append(tx.deferred, statements...)
}

func (tx *transaction) send(ctx context.Context, statements ...statement) error {
	var opening []statement
	if !tx.isOpen() {
		opening = []statement{query(begin), query(tx.pool.settings)}
	}
	statements, tx.deferred = slices.Concat(opening, tx.deferred, statements), nil
	return tx.conn.SendBatch(ctx, batchOf(tx.pool.schema, statements)).Close()
}

func (tx *transaction) lookUp(ctx context.Context, statements ...statement) error {
	return tx.send(ctx, statements...)
}

// commit sends the last statements and commits, in one round trip.
func (tx *transaction) commit(ctx context.Context, statements ...statement) error {
	return tx.send(ctx, append(slices.Clip(statements), query(`COMMIT`))...)
}
