package postgres_test

import (
	"context"
	"database/sql"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
)

// These examples need a server, so they are only compiled. The tests of package
// durable make the same calls on a real one.

func ExampleOpen() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	q := durable.New(store)
	q.Handle("receipt", func(_ context.Context, job durable.JobInfo) error {
		log.Print("sending a receipt to ", job.Key)
		return nil
	})
	log.Print(q.Run(ctx))
}

// The store can use the application's pool, here one behind PgBouncer.
func ExampleNew() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	store, err := postgres.New(ctx, pool, durable.PollOnly())
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	q := durable.New(store, durable.WithPoll(200*time.Millisecond))
	log.Print(q.Enqueue(ctx, durable.Job{Kind: "receipt", Key: "ann"}))
}

// An order and its jobs are stored together or not at all.
func ExampleStore_EnqueueTx() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	store, err := postgres.New(ctx, pool)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	log.Print(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO orders (customer) VALUES ('ann')`); err != nil {
			return err
		}
		if _, err := store.CancelTx(ctx, tx, "expire cart", "ann"); err != nil {
			return err
		}
		_, err := store.EnqueueTx(ctx, tx, durable.Job{Kind: "receipt", Key: "ann"})
		return err
	}))
}

// The same for a program that reaches PostgreSQL through database/sql.
func ExampleStore_EnqueueSQL() {
	ctx, url := context.Background(), os.Getenv("DATABASE_URL")
	store, err := postgres.Open(ctx, url)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	db, err := sql.Open("pgx", url)
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders (customer) VALUES ('ann')`); err != nil {
		log.Panic(err)
	}
	if _, err := store.EnqueueSQL(ctx, tx, durable.Job{Kind: "receipt", Key: "ann"}); err != nil {
		log.Panic(err)
	}
	log.Print(tx.Commit())
}

// The reminder is cancelled only if the payment is stored.
func ExampleStore_CancelSQL() {
	ctx, url := context.Background(), os.Getenv("DATABASE_URL")
	store, err := postgres.Open(ctx, url)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	db, err := sql.Open("pgx", url)
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `UPDATE invoices SET paid = true WHERE id = 7`); err != nil {
		log.Panic(err)
	}
	canceled, err := store.CancelSQL(ctx, tx, "remind", "invoice 7")
	if err != nil {
		log.Panic(err)
	}
	log.Print(canceled, tx.Commit())
}
