package jobs

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock/durable"
)

const (
	bulkJobTime = 20 * time.Millisecond
	urgentJobs  = 400
	tenantJobs  = 10
)

// runBacklog stores the round's number of copies of a job and starts the queue.
// It returns once the first has ended, when every shared worker is taken. Every
// job of that kind takes bulkJobTime.
func (t trial) runBacklog(q tockQueue, job durable.Job) (stop func() error, err error) {
	err = inBatches(t.Size, func(_, size int) error {
		_, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{job}, size)...)
		return err
	})
	if err == nil {
		err = t.finishSetUp()
	}
	if err != nil {
		return nil, err
	}
	busy := make(chan struct{})
	markBusy := sync.OnceFunc(func() { close(busy) })
	q.Handle(job.Kind, func(context.Context, durable.JobInfo) error {
		time.Sleep(bulkJobTime)
		markBusy()
		return nil
	})
	stop = q.run(t.Context())
	select {
	case <-busy:
		return stop, nil
	case <-time.After(lostAfter):
		return nil, errors.Join(errors.New("the backlog never started"), stop())
	}
}

// urgent enqueues a job every 5 ms, each due at once, of a kind that has ten
// workers of its own. Its lateness runs from the call of Enqueue, so it includes
// that commit.
func urgent(t trial) error {
	q, err := t.openTock()
	if err != nil {
		return err
	}
	defer q.close()
	n := min(urgentJobs, t.Size)
	offsets := make(chan time.Duration, n)
	q.Configure("urgent", durable.Policy{Workers: 10})
	q.Handle("urgent", func(_ context.Context, job durable.JobInfo) error {
		offsets <- time.Since(job.Due)
		return nil
	})
	stop, err := t.runBacklog(q, durable.Job{Kind: kind})
	if err != nil {
		return err
	}
	dues := spread(time.Now(), punctualGap, n)
	_, err = callConcurrently(callers, n, forever, func(i int) error {
		time.Sleep(time.Until(dues[i]))
		_, err := q.Enqueue(t.Context(), durable.Job{Kind: "urgent", Due: dues[i]})
		return err
	})
	if err == nil {
		t.reportLateness(offsets, n)
	}
	return errors.Join(err, stop())
}

// tenants times tenant B's jobs from the call of Enqueue until the store has them
// as done. That includes the 20 ms that each takes.
func tenants(t trial) error {
	q, err := t.openTock()
	if err != nil {
		return err
	}
	defer q.close()
	stop, err := t.runBacklog(q, durable.Job{Kind: kind, Tenant: "A"})
	if err != nil {
		return err
	}
	time.Sleep(rand.N(10 * bulkJobTime)) // to any point in the cycle of A's jobs
	start := time.Now()
	ids, err := q.Enqueue(t.Context(), slices.Repeat([]durable.Job{{Kind: kind, Tenant: "B"}}, tenantJobs)...)
	for err == nil && len(ids) > 0 {
		var job durable.JobInfo
		switch job, err = q.Get(t.Context(), ids[0]); {
		case job.State == durable.Done:
			ids = ids[1:]
		case time.Since(start) > lostAfter:
			err = errors.New("tenant B's jobs were never done")
		default:
			time.Sleep(time.Millisecond)
		}
	}
	t.Report(timeUntilDone, float64(time.Since(start)))
	return errors.Join(err, stop())
}
