package tockprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/sched"
)

// NewGroupCollector returns a collector of the metrics tock_group_*.
func NewGroupCollector(g *sched.Group, name string) prometheus.Collector {
	checkNotNil(g, "Group")
	return newCollector("group", name, g.Stats, func(s metricWriter, st sched.Stats) {
		s.gauge("pending_tasks", "Tasks waiting for their time, their key, a worker or a retry.", float64(st.Pending))
		s.gauge("held_tasks", "Pending tasks that are due and wait for their key's limit or turn.", float64(st.Held))
		s.gauge("running_tasks", "Tasks that are running.", float64(st.Running))
		s.counters("tasks_total", "Tasks that have ended, each run of a series included.", "outcome",
			outcomes(st.Done, st.Failed, st.Canceled, st.Refused))
		s.counter("retries_total", "Attempts that failed with another to follow.", float64(st.Retried))
		s.counter("coalesced_total", "Tasks merged into a pending task of their key.", float64(st.Coalesced))
		s.counter("skipped_runs_total", "Instants of series that got no run.", float64(st.Skipped))
		s.lateness("Time from a task's rounded deadline until a worker took it up.", st.Lateness)
	})
}
