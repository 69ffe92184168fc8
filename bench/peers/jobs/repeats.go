package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/durable"
)

const (
	instants = 3
	// repeatLostAfter is how long a queue may go without starting a missing job.
	repeatLostAfter = 3 * time.Second
)

// repeats counts the jobs of three whole seconds, each of which should have one
// of every repeat. What is due before them, such as the make-up runs for the time
// that the set-up took, is run but not counted.
func repeats(t trial) error {
	q, err := t.openTock()
	if err != nil {
		return err
	}
	defer q.close()
	if err := t.storeRepeats(q); err != nil {
		return err
	}

	type firing struct {
		repeat string
		due    int64
	}
	type start struct {
		firing
		offset time.Duration
	}
	want := instants * t.Size
	starts := make(chan start, 2*want)
	first := time.Now().Add(2 * time.Second).Truncate(time.Second)
	q.Handle(kind, func(_ context.Context, job durable.JobInfo) error {
		if d := job.Due.Sub(first); d >= 0 && d < instants*time.Second {
			starts <- start{firing{job.Repeat, job.Due.Unix()}, time.Since(job.Due)}
		}
		return nil
	})
	stop := q.run(t.Context())
	time.Sleep(time.Until(first))
	seen := receive(starts, want, repeatLostAfter)
	if err := stop(); err != nil {
		return err
	}
	seen = append(seen, receive(starts, len(starts), lostAfter)...)

	distinct, offsets := map[firing]bool{}, make([]time.Duration, len(seen))
	for i, s := range seen {
		distinct[s.firing], offsets[i] = true, s.offset
	}
	lateness := load.NewLateness(offsets)
	if len(seen) > 0 {
		t.Report(load.P99Late, lateness.Quantile(0.99))
	}
	t.Report(dropped, float64(want-len(distinct)))
	t.Report(load.Repeated, float64(len(seen)-len(distinct)))
	t.Report(harness.Early, float64(lateness.Early))
	return nil
}

// storeRepeats stores one repeat and copies it, which takes two commits where
// calls of Repeat would take one each.
func (t trial) storeRepeats(q tockQueue) error {
	const copyRepeat = `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
		INSERT INTO tock_repeats (name, spec, next_at, kind, key, max_attempts)
		SELECT 'repeat-' || n, spec, next_at, kind, key, max_attempts FROM tock_repeats, numbers WHERE n > 1`
	if err := q.Repeat(t.Context(), "repeat-1", "@every 1s", durable.Job{Kind: kind}); err != nil {
		return err
	}
	if err := t.execute(fmt.Sprintf(copyRepeat, t.Size)); err != nil {
		return err
	}
	return t.finishSetUp()
}
