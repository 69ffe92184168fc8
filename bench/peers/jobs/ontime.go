package jobs

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

const punctualGap = 5 * time.Millisecond

// onTime measures how late an otherwise idle queue starts another process's jobs.
func onTime(t trial) error {
	q, err := t.open(t.Context(), t.address, settings{})
	if err != nil {
		return err
	}
	defer q.close()
	t.Begin()
	offsets := make(chan time.Duration, t.Size)
	stop, err := q.start(t.Context(), func(due time.Time) { offsets <- time.Since(due) })
	if err != nil {
		return err
	}
	if err := t.Helper("enqueue", t.id, t.address, strconv.Itoa(t.Size), t.notice.String()).Run(); err != nil {
		return errors.Join(err, stop())
	}
	t.reportLateness(offsets, t.Size)
	t.Report(liveHeap, heapInUse())
	return stop()
}

// enqueueHelper's arguments are a library, an address, a number of jobs and the
// time until the first is due.
func enqueueHelper(args []string) error {
	jobs, jobsErr := strconv.Atoi(args[2])
	notice, noticeErr := time.ParseDuration(args[3])
	q, err := libraries[args[0]].open(context.Background(), args[1], settings{})
	if err := errors.Join(jobsErr, noticeErr, err); err != nil {
		return err
	}
	defer q.close()
	return q.enqueue(context.Background(), spread(time.Now().Add(notice), punctualGap, jobs))
}

// reportLateness waits for n jobs to send how long after their due times they
// started.
func (t trial) reportLateness(offsets <-chan time.Duration, n int) {
	seen := receive(offsets, n, lostAfter)
	lateness := load.NewLateness(seen)
	t.Report(load.MedianLate, lateness.Quantile(0.5))
	t.Report(load.P99Late, lateness.Quantile(0.99))
	t.Report(harness.Early, float64(lateness.Early))
	t.Report(harness.Lost, float64(n-len(seen)))
}

// receive returns n values from c, or fewer if none comes for the given time.
func receive[T any](c <-chan T, n int, timeout time.Duration) []T {
	var values []T
	timer := time.NewTimer(timeout)
	for len(values) < n {
		select {
		case v := <-c:
			values = append(values, v)
			timer.Reset(timeout)
		case <-timer.C:
			return values
		}
	}
	return values
}

func heapInUse() float64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}
