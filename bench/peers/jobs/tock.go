package jobs

import (
	"context"
	"strconv"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
)

type tockQueue struct {
	*durable.Queue
	store durable.Store
	kinds []string
	// shape, unless nil, fills in a job. n counts the milliseconds of its due time.
	shape func(job *durable.Job, n int)
}

func tockLibrary(id string) library {
	return library{
		notice: 500 * time.Millisecond,
		open: func(ctx context.Context, address string, s settings) (queue, error) {
			return openTock(ctx, id, address, s)
		},
	}
}

// openTock is for the workloads that use more of tock than a [queue] has.
func (t trial) openTock() (tockQueue, error) {
	return openTock(t.Context(), t.id, t.address, settings{})
}

func openTock(ctx context.Context, id, address string, s settings) (q tockQueue, err error) {
	if id == onSQLite {
		q.store, err = sqlite.Open(ctx, address)
	} else {
		q.store, err = postgres.Open(ctx, address)
	}
	if err != nil {
		return tockQueue{}, err
	}
	var opts []durable.Option
	if s.lease > 0 {
		opts = append(opts, durable.WithLease(s.lease))
	}
	if s.workers > 0 {
		opts = append(opts, durable.WithWorkers(s.workers))
	}
	q.Queue, q.kinds = durable.New(q.store, opts...), []string{kind}
	for i := 1; i < s.kinds; i++ {
		q.kinds = append(q.kinds, kind+"-"+strconv.Itoa(i))
	}
	return q, nil
}

func (q tockQueue) enqueue(ctx context.Context, dues []time.Time) error {
	jobs := make([]durable.Job, len(dues))
	for i, due := range dues {
		jobs[i] = durable.Job{Kind: q.kinds[i%len(q.kinds)], Due: due}
		if q.shape != nil {
			q.shape(&jobs[i], int(due.UnixMilli()))
		}
	}
	_, err := q.Enqueue(ctx, jobs...)
	return err
}

func (q tockQueue) start(ctx context.Context, handle func(time.Time)) (func() error, error) {
	for _, kind := range q.kinds {
		q.Handle(kind, func(_ context.Context, job durable.JobInfo) error {
			handle(job.Due)
			return nil
		})
	}
	return q.run(ctx), nil
}

// run runs the queue until stop is called.
func (q tockQueue) run(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() { result <- q.Run(ctx) }()
	return func() error { cancel(); return <-result }
}

func (q tockQueue) count(ctx context.Context) (all, done int, err error) {
	stats, err := q.Stats(ctx)
	s := stats.Store
	return s.Waiting + s.Running + s.Done + s.Dead + s.Canceled, s.Done, err
}

func (q tockQueue) close() { q.store.Close() }
