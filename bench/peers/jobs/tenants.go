package jobs

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

const (
	heldTenants  = 1000
	heldJobsEach = 20 // for each job that is run
)

// tenantLimit has both sorts of bound, so that each start is counted and charged. It is
// high enough that no tenant waits for it.
var tenantLimit = sched.Limit{Running: 4, Every: time.Millisecond, Burst: 100}

// A tenancy is how a burn-down's jobs are spread over tenants.
type tenancy struct {
	tenants int
	limited bool // each tenant has tenantLimit
	held    bool // held tenants have a backlog that is due earlier
}

func (y tenancy) burnDown(t trial) error {
	q, err := t.openTock()
	if err != nil {
		return err
	}
	defer q.close()
	if y.limited {
		err = q.SetLimit(t.Context(), kind, tenantLimit, durable.EachTenant())
	}
	if err == nil && y.held {
		err = t.holdBacklog(q)
	}
	if err != nil {
		return err
	}
	q.shape = func(job *durable.Job, n int) { job.Tenant = "tenant " + strconv.Itoa(n%y.tenants) }
	return t.fillAndBurn(q)
}

// holdBacklog stores the jobs of the held tenants, whose names lie among those of the others.
func (t trial) holdBacklog(q tockQueue) error {
	tenants := min(heldTenants, t.Size)
	name := func(n int) string { return "tenant " + strconv.Itoa(n%tenants) + " held" }
	_, err := callConcurrently(4, tenants, forever, func(n int) error {
		return q.Hold(t.Context(), kind, time.Hour, durable.OfTenant(name(n)))
	})
	q.shape = func(job *durable.Job, n int) { job.Tenant = name(n) }
	return errors.Join(err, t.fill(q, heldJobsEach*t.Size, yearsAgo(2)))
}

// fanIn is a burn-down of one batch. Its delay runs from the end of the last member's
// handler to the start of the job that is after the batch, so it includes that commit.
func fanIn(t trial) error {
	q, err := t.openTock()
	if err != nil {
		return err
	}
	defer q.close()
	q.shape = func(job *durable.Job, _ int) { job.Batch = "all" }
	if err := t.fill(q, t.Size, yearsAgo(1)); err != nil {
		return err
	}
	if _, err := q.Enqueue(t.Context(), durable.Job{Kind: "after", After: "all"}); err != nil {
		return err
	}
	started := make(chan time.Time, 1)
	q.Handle("after", func(context.Context, durable.JobInfo) error {
		started <- time.Now()
		return nil
	})

	var afterErr error
	result, err := t.burn(q, t.Size, 1, func(lastRan time.Time) {
		select {
		case at := <-started:
			t.Report(timeUntilAfter, float64(at.Sub(lastRan)))
		case <-time.After(lostAfter):
			afterErr = errors.New("the job that is after the batch never started")
		}
	})
	if err = errors.Join(err, afterErr); err == nil {
		t.Report(jobsDone, result.done/result.elapsed.Seconds())
	}
	return err
}
