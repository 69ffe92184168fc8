// Package goosetest applies the SQL of postgres.Schema with goose. It is a module of its
// own, so that tock does not depend on goose.
package goosetest

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver "pgx"
	"github.com/pressly/goose/v3"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestGooseMakesAndUpgradesAQueue(t *testing.T) {
	// These are the ways in which people paste SQL into a migration.
	frames := map[string]string{
		"below Up":               "-- +goose Up\n%s",
		"in goose's template":    "-- +goose Up\n-- +goose StatementBegin\n%s-- +goose StatementEnd\n\n-- +goose Down\n",
		"without a transaction":  "-- +goose NO TRANSACTION\n-- +goose Up\n%s",
		"among other statements": "-- +goose Up\nCREATE TABLE orders (id bigint);\n%sDROP TABLE orders;\n",
	}
	for name, frame := range frames {
		for from := range 3 {
			t.Run(fmt.Sprint(name, " from ", from), func(t *testing.T) {
				t.Parallel()
				url := pgtest.URL(t)
				db, err := sql.Open("pgx", url)
				check(t, err)
				defer db.Close()
				stored := 0
				if from > 0 {
					dump, err := os.ReadFile(filepath.Join("..", "..", "testdata", fmt.Sprintf("postgres-v%d.sql", from)))
					check(t, err)
					_, err = db.ExecContext(t.Context(), string(dump))
					check(t, err)
					check(t, db.QueryRowContext(t.Context(), `SELECT count(*) FROM tock_jobs`).Scan(&stored))
				}

				script, err := postgres.Schema(from)
				check(t, err)
				migrations := fstest.MapFS{"001_jobs.sql": {Data: fmt.Appendf(nil, frame, script)}}
				provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations)
				check(t, err)
				_, err = provider.Up(t.Context())
				check(t, err)

				store, err := postgres.Open(t.Context(), url, durable.MustExist())
				check(t, err)
				defer store.Close()
				q := durable.New(store)
				_, err = q.Enqueue(t.Context(), durable.Job{Kind: "k", Key: "key", Tenant: "a", Batch: "b"})
				check(t, err)
				jobs, err := q.List(t.Context(), durable.Filter{})
				if err != nil || len(jobs) != stored+1 {
					t.Errorf("got %d jobs and the error %v, want %d jobs", len(jobs), err, stored+1)
				}
			})
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
