package main

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log"
	"net/url"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
)

const (
	day = 24 * time.Hour

	schema = `
		CREATE TABLE IF NOT EXISTS contacts (customer TEXT, email TEXT, PRIMARY KEY (customer, email));
		CREATE TABLE IF NOT EXISTS ledger (customer TEXT, payment TEXT, cents INTEGER);
		CREATE INDEX IF NOT EXISTS ledger_by_customer ON ledger (customer)`
)

// An app keeps its own tables and its jobs in one file, so that one transaction can
// change both.
type app struct {
	db    *sql.DB
	store *sqlite.Store
	queue *durable.Queue

	receiver string      // of webhooks
	out      *log.Logger // stands in for a mail server
}

func open(ctx context.Context, path, receiver string, out io.Writer) (*app, error) {
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_txlock=immediate&_pragma=busy_timeout(10000)")
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, so handlers may as well wait in line here

	// A request that is sent twice is recognized for as long as its job is kept.
	queue := durable.New(store, durable.WithRetention(30*day, 90*day))
	a := &app{db: db, store: store, queue: queue, receiver: receiver, out: log.New(out, "", 0)}
	webhook.Handle(queue, a.deliver)
	importRow.Handle(queue, a.importRow)
	queue.Handle(importMail, a.mailImport)
	payment.Handle(queue, a.book)
	queue.Handle(invitationLapses, a.lapse)

	if _, err = db.ExecContext(ctx, schema); err == nil {
		err = a.setWebhookRules(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, a.close())
	}
	return a, nil
}

func (a *app) close() error { return errors.Join(a.db.Close(), a.store.Close()) }

// inTx commits what f does, unless it fails.
func (a *app) inTx(ctx context.Context, f func(*sql.Tx) error) error {
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := f(tx); err != nil {
		_ = tx.Rollback() // f's error says more
		return err
	}
	return tx.Commit()
}

func addContact(ctx context.Context, tx *sql.Tx, customer, email string) error {
	_, err := tx.ExecContext(ctx, `INSERT OR IGNORE INTO contacts VALUES (?, ?)`, customer, email)
	return err
}
