package jobs

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver "pgx"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/internal/pgtest"
)

// A queue is a library's client of one database.
type queue interface {
	// enqueue adds a job with no payload for each due time, in one call.
	enqueue(ctx context.Context, dues []time.Time) error
	// start has every job call handle with its due time, until stop is called.
	start(ctx context.Context, handle func(due time.Time)) (stop func() error, err error)
	// count returns how many jobs the database has, and how many of them are done.
	count(ctx context.Context) (all, done int, err error)
	close()
}

// settings are what a workload may ask of a queue. A zero field is the default.
type settings struct {
	lease   time.Duration // tock only
	workers int           // tock only
	kinds   int           // tock only; each call spreads its jobs over them
}

// A library is tock on one of its stores, or River.
type library struct {
	// notice is how long before it is due a job must be enqueued for the library
	// to do its best.
	notice time.Duration
	// open makes the tables if need be.
	open func(ctx context.Context, address string, s settings) (queue, error)
}

// The libraries' IDs, by which helper processes find them.
const (
	onPostgres = "postgres"
	onSQLite   = "sqlite"
	onRiver    = "river"
)

var libraries = map[string]library{
	onPostgres: tockLibrary(onPostgres),
	onSQLite:   tockLibrary(onSQLite),
	onRiver:    {open: openRiver, notice: 6 * time.Second}, // its scheduler looks 5 s ahead, every 5 s
}

// A trial is one round's library and its database, which is new and has the
// default settings: every commit is synced.
type trial struct {
	*harness.Round
	library
	id, address string
}

func contender(name, id string, run func(trial) error) harness.Contender {
	return harness.Contender{Name: name, Run: func(r *harness.Round) error {
		if id == onSQLite {
			dir, err := os.MkdirTemp("", "tock-bench")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			return run(trial{r, libraries[id], id, filepath.Join(dir, "jobs.db")})
		}
		server, err := pgtest.Start()
		if errors.Is(err, pgtest.ErrNotInstalled) {
			return harness.Skip("PostgreSQL is not installed")
		} else if err != nil {
			return err
		}
		defer server.Close()
		return run(trial{r, libraries[id], id, server.URL()})
	}}
}

// fill enqueues n jobs, due a millisecond apart from the given time on.
func (t trial) fill(q queue, n int, from time.Time) error {
	return inBatches(n, func(first, size int) error {
		return q.enqueue(t.Context(), spread(from.Add(time.Duration(first)*time.Millisecond), time.Millisecond, size))
	})
}

// inBatches divides n items among calls of add, of which two run at a time to
// shorten the set-up.
func inBatches(n int, add func(first, size int) error) error {
	const batch = 10_000
	_, err := callConcurrently(2, (n+batch-1)/batch, forever, func(i int) error {
		return add(i*batch, min(batch, n-i*batch))
	})
	return err
}

// finishSetUp lets PostgreSQL gather statistics and flush, as it would have in
// time, and marks the start of what is measured.
func (t trial) finishSetUp() error {
	defer t.Begin()
	if t.id == onSQLite {
		return nil
	}
	return t.execute(`ANALYZE; CHECKPOINT`)
}

// execute runs SQL on a new connection to the trial's database.
func (t trial) execute(statements string) error {
	driver := "pgx"
	if t.id == onSQLite {
		driver = "sqlite"
	}
	db, err := sql.Open(driver, t.address)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(t.Context(), statements)
	return errors.Join(err, db.Close())
}

func yearsAgo(n int) time.Time { return time.Now().AddDate(-n, 0, 0) }

func spread(from time.Time, gap time.Duration, n int) []time.Time {
	dues := make([]time.Time, n)
	for i := range dues {
		dues[i] = from.Add(time.Duration(i) * gap).Truncate(time.Microsecond)
	}
	return dues
}
