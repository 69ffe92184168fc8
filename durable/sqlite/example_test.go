package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

func ExampleOpen() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "jobs.db")

	store := must(sqlite.Open(ctx, path))
	must(durable.New(store).Enqueue(ctx, durable.Job{Kind: "mail", Key: "ann"}))
	fmt.Println(store.Close())

	store = must(sqlite.Open(ctx, path, durable.MustExist()))
	defer store.Close()
	job := must(durable.New(store).Get(ctx, 1))
	fmt.Println(job.Key, job.State)
	// Output:
	// <nil>
	// ann waiting
}

// The queue shares the application's file, so that an order and its jobs are
// stored together or not at all.
func ExampleStore_EnqueueTx() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "shop.db")
	store := must(sqlite.Open(ctx, path))
	defer store.Close()

	// With these settings a transaction waits for the queue's, and does not fail.
	db := must(sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(10000)"))
	defer db.Close()
	must(db.ExecContext(ctx, `CREATE TABLE orders (customer TEXT)`))

	tx := must(db.BeginTx(ctx, nil))
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	must(tx.ExecContext(ctx, `INSERT INTO orders VALUES ('ann')`))
	fmt.Println(store.EnqueueTx(ctx, tx, durable.Job{Kind: "receipt", Key: "ann"}))
	fmt.Println(store.CancelTx(ctx, tx, "expire cart", "ann"))
	fmt.Println(tx.Commit())
	// Output:
	// [1] <nil>
	// false <nil>
	// <nil>
}

// shop returns a store and the application's own connections, on one new file.
func shop(ctx context.Context) (store *sqlite.Store, db *sql.DB, remove func()) {
	dir := must(os.MkdirTemp("", "example"))
	path := filepath.Join(dir, "shop.db")
	store = must(sqlite.Open(ctx, path))
	db = must(sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(10000)"))
	return store, db, func() {
		if err := errors.Join(db.Close(), store.Close(), os.RemoveAll(dir)); err != nil {
			log.Panic(err)
		}
	}
}

// The ledger gets one row for a payment, however often its handler has to run.
func ExampleStore_CompleteTx() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	store, db, remove := shop(ctx)
	defer remove()
	must(db.ExecContext(ctx, `CREATE TABLE ledger (payment TEXT)`))

	q := durable.New(store)
	q.Handle("pay", func(ctx context.Context, job durable.JobInfo) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // does nothing after Commit
		if _, err := tx.ExecContext(ctx, `INSERT INTO ledger VALUES (?)`, job.Key); err != nil {
			return err
		}
		if err := store.CompleteTx(ctx, tx); err != nil {
			return err
		}
		return tx.Commit()
	})
	ids := must(q.Enqueue(ctx, durable.Job{Kind: "pay", Key: "invoice 7"}))
	go func() {
		defer stop()
		fmt.Println(must(q.Wait(ctx, ids[0])).State)
	}()
	fmt.Println(q.Run(ctx))

	var rows int
	fmt.Println(db.QueryRow(`SELECT count(*) FROM ledger`).Scan(&rows), rows)
	// Output:
	// done
	// <nil>
	// <nil> 1
}

// A customer moves from a weekly report to a daily one, or keeps the weekly one.
func ExampleStore_RepeatTx() {
	ctx := context.Background()
	store, db, remove := shop(ctx)
	defer remove()
	q, report := durable.New(store), durable.Job{Kind: "report", Tenant: "ann"}
	fmt.Println(q.Repeat(ctx, "ann weekly", "@weekly", report))

	tx := must(db.BeginTx(ctx, nil))
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	fmt.Println(store.UnrepeatTx(ctx, tx, "ann weekly"))
	fmt.Println(store.RepeatTx(ctx, tx, "ann daily", "@daily", report))
	fmt.Println(tx.Commit())

	for _, r := range must(q.Repeats(ctx)) {
		fmt.Println(r.Name)
	}
	// Output:
	// <nil>
	// <nil>
	// <nil>
	// <nil>
	// ann daily
}

// A customer who leaves loses the repeat and its waiting job together.
func ExampleStore_UnrepeatTx() {
	ctx := context.Background()
	store, db, remove := shop(ctx)
	defer remove()
	q, report := durable.New(store), durable.Job{Kind: "report", Key: "daily", Tenant: "ann"}
	must(q.Enqueue(ctx, report))
	fmt.Println(q.Repeat(ctx, "ann daily", "@daily", report))

	tx := must(db.BeginTx(ctx, nil))
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	fmt.Println(store.UnrepeatTx(ctx, tx, "ann daily"))
	fmt.Println(store.CancelTx(ctx, tx, "report", "daily", durable.OfTenant("ann")))
	fmt.Println(tx.Commit(), len(must(q.Repeats(ctx))))
	// Output:
	// <nil>
	// <nil>
	// true <nil>
	// <nil> 0
}

func ExampleMigrate() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "jobs.db")

	fmt.Println(sqlite.Migrate(ctx, path))
	fmt.Println(sqlite.Migrate(ctx, path))
	// Output:
	// 0 3 <nil>
	// 3 3 <nil>
}
