package jobs

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type riverArgs struct{}

func (riverArgs) Kind() string { return kind }

type riverQueue struct {
	pool     *pgxpool.Pool
	inserter *river.Client[pgx.Tx]
}

func openRiver(ctx context.Context, address string, _ settings) (queue, error) {
	pool, err := pgxpool.New(ctx, address+"&pool_max_conns=16")
	if err != nil {
		return nil, err
	}
	q := riverQueue{pool: pool}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err == nil {
		q.inserter, err = river.NewClient(riverpgxv5.New(pool), &river.Config{})
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return q, nil
}

func (q riverQueue) enqueue(ctx context.Context, dues []time.Time) (err error) {
	jobs := make([]river.InsertManyParams, len(dues))
	for i, due := range dues {
		jobs[i].Args = riverArgs{}
		if time.Until(due) > 0 { // otherwise it would wait for the scheduler
			jobs[i].InsertOpts = &river.InsertOpts{ScheduledAt: due}
		}
	}
	if len(jobs) == 1 {
		_, err = q.inserter.Insert(ctx, jobs[0].Args, jobs[0].InsertOpts)
	} else {
		_, err = q.inserter.InsertManyFast(ctx, jobs)
	}
	return err
}

const riverWorkers = 2000

// start tunes River for speed. With its defaults it fetches ten times a second,
// and polls once.
func (q riverQueue) start(ctx context.Context, handle func(time.Time)) (func() error, error) {
	config := &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}},
		FetchCooldown:     2 * time.Millisecond,
		FetchPollInterval: 20 * time.Millisecond,
		Workers:           river.NewWorkers(),
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverArgs]) error {
		handle(job.ScheduledAt)
		return nil
	}))
	client, err := river.NewClient(riverpgxv5.New(q.pool), config)
	if err != nil {
		return nil, err
	}
	return func() error { return client.Stop(ctx) }, client.Start(ctx)
}

func (q riverQueue) count(ctx context.Context) (all, done int, err error) {
	const query = `SELECT count(*), count(*) FILTER (WHERE state = 'completed') FROM river_job`
	err = q.pool.QueryRow(ctx, query).Scan(&all, &done)
	return all, done, err
}

func (q riverQueue) close() { q.pool.Close() }
