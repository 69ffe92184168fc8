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
		opening = []statement{command(begin), tx.pool.settings.Load().statement}
		if tx.pool.readOnly {
			opening[0] = command(begin + ` READ ONLY`)
		}
	}
	statements, tx.deferred = slices.Concat(opening, tx.deferred, statements), nil
	return sendBatch(ctx, tx.conn.SendBatch, tx.pool.namespace, statements)
}

func (tx *transaction) lookUp(ctx context.Context, statements ...statement) error {
	return tx.send(ctx, statements...)
}

// commit sends the last statements and commits, in one round trip.
func (tx *transaction) commit(ctx context.Context, statements ...statement) error {
	return tx.send(ctx, append(slices.Clip(statements), command(`COMMIT`))...)
}
