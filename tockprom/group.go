package tockprom

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/internal/display"
	"github.com/tocklib/tock/sched"
)

// heldKeysRead is how many of the keys that hold back the most tasks are asked how long
// they have done so.
const heldKeysRead = 100

// NewGroupCollector returns a collector of the metrics tock_group_*. It reports series
// and work queues under their [sched.Name], and at most 100 names in each metric.
func NewGroupCollector(g *sched.Group, name string) prometheus.Collector {
	checkNotNil(g, "Group")
	r := &groupReader{group: g}
	for _, labels := range []*labelSet{&r.failingLabels, &r.failedLabels, &r.runningLabels, &r.queueLabels} {
		labels.limit = defaultLabelLimit
	}
	return newCollector("group", name, r.snapshot, publishGroup)
}

type groupReader struct {
	group *sched.Group

	failingLabels, failedLabels, runningLabels, queueLabels labelSet
}

type groupSnapshot struct {
	sched.Stats
	longestHeld time.Duration

	okSeries, failingSeries, pausedSeries int
	seriesOverdue                         time.Duration

	// These are by label value.
	seriesFailures, seriesFailedAt, seriesRunning, failingKeys by
}

func (r *groupReader) snapshot() groupSnapshot {
	s := groupSnapshot{Stats: r.group.Stats()}
	for _, key := range r.group.MostHeld(heldKeysRead) {
		s.longestHeld = max(s.longestHeld, key.Wait)
	}
	failures, failedAt, running, failingKeys := by{}, by{}, by{}, by{}
	for series := range r.group.AllSeries() {
		status := series.Status()
		switch {
		case status.Paused:
			s.pausedSeries++
		case status.FailuresInARow > 0:
			s.failingSeries++
		default:
			s.okSeries++
		}
		s.seriesOverdue = max(s.seriesOverdue, status.Overdue)
		failures.raise(status.Name, float64(status.FailuresInARow))
		failedAt.raise(status.Name, timestamp(status.LastFailure.At))
		if !status.RunningSince.IsZero() {
			running.raise(status.Name, time.Since(status.RunningSince).Seconds())
		}
	}
	for _, q := range r.group.WorkQueues() {
		failingKeys.raise(q.Name, float64(q.Failing))
	}
	s.seriesFailures, s.seriesFailedAt = r.failingLabels.bound(failures), r.failedLabels.bound(failedAt)
	s.seriesRunning, s.failingKeys = r.runningLabels.bound(running), r.queueLabels.bound(failingKeys)
	return s
}

// timestamp returns 0 for the zero time.
func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}

func publishGroup(s metricWriter, st groupSnapshot) {
	s.gauge("pending_tasks", "Tasks waiting for their time, their key, a worker or a retry.", float64(st.Pending))
	s.gauge("held_tasks", "Pending tasks that are due and wait for their key's limit or turn.", float64(st.Held))
	s.gauge("retrying_tasks", "Pending tasks that have failed and wait for another attempt.", float64(st.Retrying))
	s.gauge("running_tasks", "Tasks that are running.", float64(st.Running))
	s.counters("tasks_total", "Tasks that have ended, each run of a series included.", "outcome",
		outcomes(st.Done, st.Failed, st.Canceled, st.Refused))
	s.counter("retries_total", "Attempts that failed with another to follow.", float64(st.Retried))
	s.counter("coalesced_total", "Tasks merged into a pending task of their key.", float64(st.Coalesced))
	s.counter("skipped_runs_total", "Instants of series that got no run.", float64(st.Skipped))
	s.lateness("Time from a task's deadline until a worker took it up.", st.Lateness)

	s.gauge("overdue_seconds", "How long the most overdue task has waited for a worker.", st.Overdue.Seconds())
	s.gauge("longest_held_seconds", "The longest wait at any of the 100 keys that hold back the most tasks.", st.longestHeld.Seconds())
	failed := display.EndedByFailure(&st.Stats)
	s.gauges("ended", "Whether the group has ended.", "cause",
		by{"failure": oneIf(failed), "stop": oneIf(st.Ended && !failed)})
	s.gauge("failures_in_a_row", "Attempts that have failed since one succeeded.", float64(st.FailuresInARow))
	s.gauge("last_failure_timestamp_seconds", "When an attempt last failed, or 0.", timestamp(st.LastFailure.At))

	s.gauges("series", "Series that have not ended.", "state",
		by{"ok": float64(st.okSeries), "failing": float64(st.failingSeries), "paused": float64(st.pausedSeries)})
	s.gauge("series_overdue_seconds", "How long the most overdue run of a series has waited to start.", st.seriesOverdue.Seconds())
	s.gauges("series_failures", "Attempts of a series that have failed since one succeeded.", "series", st.seriesFailures)
	s.gauges("series_last_failure_timestamp_seconds", "When an attempt of a series last failed.", "series", st.seriesFailedAt)
	s.gauges("series_running_seconds", "How long ago the present run of a series started.", "series", st.seriesRunning)
	s.gauges("work_queue_failing_keys", "Keys of a work queue whose latest attempt failed.", "queue", st.failingKeys)
}
