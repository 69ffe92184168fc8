package durable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
	"github.com/tocklib/tock/sched"
)

// SetLimit bounds the jobs of a kind over all workers: how many run at once, and
// how often one starts. Retries count too. The limit is stored until the next
// SetLimit, and the zero Limit removes it. Every process may set the same limit as
// it starts, which earns no extra starts.
//
// Jobs that are running are left to finish. Those of a worker that has died keep
// their places until its lease runs out.
func (q *Queue) SetLimit(ctx context.Context, kind string, limit sched.Limit) error {
	checked, err := store.CheckLimit(store.Limit(limit))
	err = cmp.Or(store.CheckName("kind", kind), err)
	if err == nil {
		err = q.db.SetLimit(ctx, kind, checked)
		q.listeners.Wake(kind)
	}
	return wrap(fmt.Sprintf("limit kind %q", kind), err)
}

// Pause keeps every worker from starting jobs of a kind, until [Queue.Resume].
// Jobs that have been claimed are left to run, and more may be enqueued, by
// repeats too. The pause is stored, and the kind need not have any jobs yet.
func (q *Queue) Pause(ctx context.Context, kind string) error {
	return wrap(fmt.Sprintf("pause kind %q", kind), q.setPaused(ctx, kind, true))
}

// Resume ends the pause of a kind, if it has one.
func (q *Queue) Resume(ctx context.Context, kind string) error {
	defer q.listeners.Wake(kind)
	return wrap(fmt.Sprintf("resume kind %q", kind), q.setPaused(ctx, kind, false))
}

func (q *Queue) setPaused(ctx context.Context, kind string, paused bool) error {
	if err := store.CheckName("kind", kind); err != nil {
		return err
	}
	return q.db.SetPaused(ctx, kind, paused)
}

// KindInfo is what a store holds of one kind of job, for all workers together.
type KindInfo struct {
	Kind string

	Waiting, Running, Done, Dead, Canceled int

	Retrying       int           // waiting jobs that have failed an attempt
	Due            int           // waiting jobs whose time has come
	Lag            time.Duration // how long ago it came for the earliest of them
	LongestRunning time.Duration // how long ago the earliest running job started

	Paused bool
	Limit  sched.Limit
}

// Kinds returns each kind that has a job, a limit or a pause, by name. Like
// [Queue.Stats], it takes time in proportion to the number of jobs.
func (q *Queue) Kinds(ctx context.Context) ([]KindInfo, error) {
	stored, err := q.db.Kinds(ctx)
	if err != nil {
		return nil, wrap("list kinds", err)
	}
	kinds := make([]KindInfo, len(stored))
	for i, k := range stored {
		kinds[i] = KindInfo{
			Kind: k.Name, Waiting: k.Waiting, Running: k.Running, Done: k.Done, Dead: k.Dead, Canceled: k.Canceled,
			Retrying: k.Retrying, Due: k.Due, Lag: lag(k.Census), Paused: k.Paused, Limit: sched.Limit(k.Limit),
		}
		if k.Running > 0 {
			kinds[i].LongestRunning = max(k.Now.Sub(k.FirstStarted), 0)
		}
	}
	slices.SortFunc(kinds, func(a, b KindInfo) int { return cmp.Compare(a.Kind, b.Kind) })
	return kinds, nil
}
