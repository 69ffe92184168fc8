package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/mail"
	"strings"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// The argument of a row is its line of text.
const importRow durable.Kind[string] = "import row"

const importMail = "import mail"

// startImport enqueues a job for each line of text, and the mail that follows them all.
// Once makes it safe for a client to send the same import again.
func (a *app) startImport(ctx context.Context, customer, name, text string) error {
	jobs := []durable.Job{{Kind: importMail, Tenant: customer, After: name, Key: name, Once: true}}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		job, err := importRow.Job(line)
		if err != nil {
			return err
		}
		job.Tenant, job.Batch, job.Key, job.Once = customer, name, fmt.Sprint(name, ":", i+1), true
		jobs = append(jobs, job)
	}
	_, err := a.queue.Enqueue(ctx, jobs...)
	return err
}

func (a *app) importRow(ctx context.Context, job durable.JobInfo, line string) error {
	address, err := mail.ParseAddress(line)
	if err != nil {
		return sched.Permanent(err)
	}
	return a.inTx(ctx, func(tx *sql.Tx) error { return addContact(ctx, tx, job.Tenant, address.Address) })
}

// importProgress needs no counter, as the queue keeps the rows' jobs.
func (a *app) importProgress(ctx context.Context, customer, name string) (string, error) {
	rows, err := a.queue.Batch(ctx, name, durable.OfTenant(customer))
	return fmt.Sprintf("%d imported, %d refused, %d to go", rows.Done, rows.Dead+rows.Canceled, rows.Waiting+rows.Running), err
}

// mailImport runs when no row is left, even if some have died.
func (a *app) mailImport(ctx context.Context, job durable.JobInfo) error {
	progress, err := a.importProgress(ctx, job.Tenant, job.After)
	if err != nil {
		return err
	}
	a.out.Printf("mail to %q: the import %q has ended: %s", job.Tenant, job.After, progress)
	return nil
}
