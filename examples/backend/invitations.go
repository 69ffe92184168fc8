package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/tocklib/tock/durable"
)

// An invitation is nothing but a waiting job of this kind, whose key is the address. It is
// either canceled or run, and never both.
const invitationLapses = "invitation lapses"

var errNoInvitation = errors.New("there is no open invitation for that address")

// invite opens an invitation for three days. To invite again starts them afresh.
func (a *app) invite(ctx context.Context, customer, email string) error {
	_, err := a.queue.Enqueue(ctx, durable.Job{Kind: invitationLapses, Tenant: customer, Key: email, Due: time.Now().Add(3 * day)})
	return err
}

func (a *app) accept(ctx context.Context, customer, email string) error {
	return a.inTx(ctx, func(tx *sql.Tx) error {
		open, err := a.store.CancelTx(ctx, tx, invitationLapses, email, durable.OfTenant(customer))
		switch {
		case err != nil:
			return err
		case !open:
			return errNoInvitation
		}
		if err := addContact(ctx, tx, customer, email); err != nil {
			return err
		}
		return a.announce(ctx, tx, customer, event{"invitation.accepted", email})
	})
}

func (a *app) lapse(ctx context.Context, job durable.JobInfo) error {
	return a.inTx(ctx, func(tx *sql.Tx) error {
		if err := a.announce(ctx, tx, job.Tenant, event{"invitation.lapsed", job.Key}); err != nil {
			return err
		}
		return a.store.CompleteTx(ctx, tx)
	})
}
