package tockprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/fair"
)

// NewSchedulerCollector returns a collector of the metrics tock_scheduler_*,
// which cover all of the scheduler's classes together.
func NewSchedulerCollector(s *fair.Scheduler, name string) prometheus.Collector {
	checkNotNil(s, "Scheduler")
	return newCollector("scheduler", name, s.Stats, func(s metricWriter, st fair.Stats) {
		s.gauge("slots", "Tasks that may compute at once.", float64(st.Slots))
		publishFair(s, st)
	})
}

// NewClassCollector returns a collector of the metrics tock_class_*. Give it the
// name of the class's scheduler: the class's own becomes the label "class".
func NewClassCollector(c *fair.Class, name string) prometheus.Collector {
	checkNotNil(c, "Class")
	collector := newCollector("class", name, c.Stats, publishFair)
	collector.labels["class"] = c.Name()
	return collector
}

func publishFair(s metricWriter, st fair.Stats) {
	s.gauge("pending_tasks", "Tasks queued for a slot.", float64(st.Pending))
	s.gauge("running_tasks", "Tasks that hold a slot.", float64(st.Running))
	s.gauge("waiting_tasks", "Tasks that have given up their slot in Wait or Sleep.", float64(st.Waiting))
	s.gauge("slotless_tasks", "Tasks that carry on without a slot, having stalled or been canceled.", float64(st.Slotless))
	s.gauge("overdue_seconds", "How long the task that has been queued longest has waited for a slot.", st.Overdue.Seconds())
	s.counters("tasks_total", "Tasks that have ended.", "outcome", outcomes(st.Done, st.Failed, st.Canceled, st.Refused))
	s.counters("task_seconds_total", "Time spent in each state, summed over tasks.", "state",
		by{"pending": st.PendingSeconds, "running": st.RunningSeconds, "waiting": st.WaitingSeconds})
	s.counter("stalls_total", "Slots taken back from tasks that went too long without a checkpoint.", float64(st.Stalls))
	s.lateness("Time from a task's start or waking until it got a slot.", st.Lateness)
}
