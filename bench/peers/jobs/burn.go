package jobs

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tocklib/tock/bench/internal/harness"
)

// slowestJob ends a burn-down that takes longer than this for each job, and at least
// ten seconds. The rate so far stands.
const slowestJob = 200 * time.Microsecond

// A burnResult is what running a backlog took.
type burnResult struct {
	done      float64 // jobs that the database has as done
	elapsed   time.Duration
	allocated uint64 // bytes
}

// burn runs q until n jobs have run. It then calls atEnd, if not nil, with that time, and
// stops the queue. By then the given number of jobs of other kinds are done too.
func (t trial) burn(q queue, n, others int, atEnd func(time.Time)) (burnResult, error) {
	if err := t.finishSetUp(); err != nil {
		return burnResult{}, err
	}
	var (
		before, after runtime.MemStats
		ran           atomic.Int64
	)
	runtime.ReadMemStats(&before)
	allRan, start := make(chan time.Time, 1), time.Now()
	stop, err := q.start(t.Context(), func(time.Time) {
		if ran.Add(1) == int64(n) {
			allRan <- time.Now()
		}
	})
	if err != nil {
		return burnResult{}, err
	}
	var end time.Time
	select {
	case end = <-allRan:
	case end = <-time.After(max(time.Duration(n)*slowestJob, 10*time.Second)):
	}
	if atEnd != nil {
		atEnd(end)
	}
	// Both libraries store their last results before they stop.
	if err := stop(); err != nil {
		return burnResult{}, err
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)

	_, done, err := q.count(t.Context())
	if done -= others; err == nil && done <= 0 {
		err = errors.New("no job was done")
	}
	t.Report(harness.Lost, float64(ran.Load()-int64(done)))
	return burnResult{float64(done), elapsed, after.TotalAlloc - before.TotalAlloc}, err
}

// fillAndBurn enqueues the round's jobs and reports how fast they are done.
func (t trial) fillAndBurn(q queue) error {
	if err := t.fill(q, t.Size, yearsAgo(1)); err != nil {
		return err
	}
	result, err := t.burn(q, t.Size, 0, nil)
	if err != nil {
		return err
	}
	t.Report(jobsDone, result.done/result.elapsed.Seconds())
	return nil
}

func burnDown(s settings) func(trial) error {
	return func(t trial) error {
		q, err := t.open(t.Context(), t.address, s)
		if err != nil {
			return err
		}
		defer q.close()
		return t.fillAndBurn(q)
	}
}

// burnBehindSnapshot is a burn-down after hours of work during which some
// transaction stayed open, so that PostgreSQL could remove no old row.
func burnBehindSnapshot(t trial) error {
	q, err := t.openTock()
	if err != nil {
		return err
	}
	defer q.close()
	reader, err := pgx.Connect(t.Context(), t.address)
	if err != nil {
		return err
	}
	defer reader.Close(t.Context())
	if _, err := reader.Exec(t.Context(), `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1`); err != nil {
		return err
	}

	// A job that has run leaves two dead rows, a waiting one and a running one.
	// SQL makes them sooner than running the jobs would.
	if err := t.fill(q, 8*t.Size, yearsAgo(2)); err != nil {
		return err
	}
	err = t.execute(`UPDATE tock_jobs SET state = 'running', lease = 1, started_at = now(); DELETE FROM tock_jobs`)
	if err != nil {
		return err
	}
	return t.fillAndBurn(q)
}

// burnAmongStored stores the round's size divided by divisor, half of it due and
// half due next week. It runs the same number of jobs whatever the divisor.
func burnAmongStored(divisor int) func(trial) error {
	return func(t trial) error {
		q, err := t.openTock()
		if err != nil {
			return err
		}
		defer q.close()
		half := max(t.Size/divisor/2, 1)
		if err := errors.Join(t.fill(q, half, time.Now().AddDate(0, 0, 7)), t.fill(q, half, yearsAgo(1))); err != nil {
			return err
		}
		result, err := t.burn(q, max(t.Size/20, 1), 0, func(time.Time) { t.Report(liveHeap, heapInUse()) })
		if err != nil {
			return err
		}
		t.Report(timePerJob, float64(result.elapsed)/result.done)
		t.Report(bytesPerJob, float64(result.allocated)/result.done)
		return nil
	}
}
