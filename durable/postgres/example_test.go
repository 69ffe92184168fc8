package postgres_test

import (
	"context"
	"database/sql"
	"log"
	"os"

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

// The store can use the application's pool. Here it changes no schema, which is left to a migration.
func ExampleNew() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	store, err := postgres.New(ctx, pool, durable.MustExist())
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	q := durable.New(store)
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

// The reminder is canceled only if the payment is stored.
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

// A payment is booked exactly once, however often its job has to be run.
func ExampleStore_CompleteTx() {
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

	q := durable.New(store)
	q.Handle("payment", func(ctx context.Context, job durable.JobInfo) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `INSERT INTO ledger (payment) VALUES ($1)`, job.Key); err != nil {
				return err
			}
			return store.CompleteTx(ctx, tx)
		})
	})
	log.Print(q.Run(ctx))
}

// The same for a program that reaches PostgreSQL through database/sql.
func ExampleStore_CompleteSQL() {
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

	q := durable.New(store)
	q.Handle("payment", func(ctx context.Context, job durable.JobInfo) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, `INSERT INTO ledger (payment) VALUES ($1)`, job.Key); err != nil {
			return err
		}
		if err := store.CompleteSQL(ctx, tx); err != nil {
			return err
		}
		return tx.Commit()
	})
	log.Print(q.Run(ctx))
}

// The program's store and its connections, for the examples that follow.
var (
	store *postgres.Store
	pool  *pgxpool.Pool
	db    *sql.DB
)

// A subscription and its monthly invoice are stored together.
func ExampleStore_RepeatTx() {
	ctx := context.Background()
	log.Print(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO subscriptions (customer) VALUES ('ann')`); err != nil {
			return err
		}
		return store.RepeatTx(ctx, tx, "invoice ann", "@monthly", durable.Job{Kind: "invoice", Tenant: "ann"})
	}))
}

// A subscription and its monthly invoice end together.
func ExampleStore_UnrepeatTx() {
	ctx := context.Background()
	log.Print(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM subscriptions WHERE customer = 'ann'`); err != nil {
			return err
		}
		return store.UnrepeatTx(ctx, tx, "invoice ann")
	}))
}

// One customer's cart no longer expires. Another's with the same key still does.
func ExampleStore_CancelTx() {
	ctx := context.Background()
	log.Print(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		_, err := store.CancelTx(ctx, tx, "expire", "cart", durable.OfTenant("ann"))
		return err
	}))
}

func ExampleStore_RepeatSQL() {
	ctx := context.Background()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := store.RepeatSQL(ctx, tx, "invoice ann", "@monthly", durable.Job{Kind: "invoice", Tenant: "ann"}); err != nil {
		log.Panic(err)
	}
	log.Print(tx.Commit())
}

func ExampleStore_UnrepeatSQL() {
	ctx := context.Background()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := store.UnrepeatSQL(ctx, tx, "invoice ann"); err != nil {
		log.Panic(err)
	}
	log.Print(tx.Commit())
}

// A step of the deployment upgrades the queue, as the role that owns it.
func ExampleMigrate() {
	from, to, err := postgres.Migrate(context.Background(), os.Getenv("OWNER_DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	log.Printf("the queue had format %d, and has format %d", from, to)
}

// This writes a migration for goose that makes a new queue.
func ExampleSchema() {
	script, err := postgres.Schema(0)
	if err != nil {
		log.Panic(err)
	}
	log.Print(os.WriteFile("migrations/00007_job_queue.sql", []byte("-- +goose Up\n"+script), 0o644))
}
