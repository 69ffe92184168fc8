package main

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/tocklib/tock/durable"
)

// The argument of a payment is its amount in cents.
const payment durable.Kind[int64] = "payment"

// pay returns the ID of a payment's job. Sending the payment again returns the same one.
func (a *app) pay(ctx context.Context, customer, id string, cents int64) (int64, error) {
	job, err := payment.Job(cents)
	if err != nil {
		return 0, err
	}
	job.Tenant, job.Key, job.Once = customer, id, true
	ids, err := a.queue.Enqueue(ctx, job)
	if err != nil {
		return 0, err
	}
	return ids[0], nil
}

// book commits the ledger's row, the webhook, the receipt and the end of the job together.
// Wherever the process is killed, either all of them have happened or none has.
func (a *app) book(ctx context.Context, job durable.JobInfo, cents int64) error {
	return a.inTx(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO ledger VALUES (?, ?, ?)`, job.Tenant, job.Key, cents); err != nil {
			return err
		}
		var balance int64
		if err := tx.QueryRowContext(ctx, `SELECT sum(cents) FROM ledger WHERE customer = ?`, job.Tenant).Scan(&balance); err != nil {
			return err
		}
		if err := a.announce(ctx, tx, job.Tenant, event{"payment.booked", job.Key}); err != nil {
			return err
		}
		if err := durable.SetResult(ctx, fmt.Appendf(nil, "booked %d cents; the balance is %d", cents, balance)); err != nil {
			return err
		}
		return a.store.CompleteTx(ctx, tx)
	})
}
