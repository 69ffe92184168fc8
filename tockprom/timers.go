package tockprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock"
)

// NewWheelCollector returns a collector of the metrics tock_wheel_*. For the
// timers of package tock's own functions, give it [tock.Default].
func NewWheelCollector(w *tock.Wheel, name string) prometheus.Collector {
	checkNotNil(w, "Wheel")
	return newCollector("wheel", name, w.Stats, func(s metricWriter, st tock.Stats) {
		s.gauge("pending_timers", "Timers whose callbacks are waiting.", float64(st.Pending))
		s.counters("timers_total", "Timers that fired, or were stopped while pending.", "outcome", firings(st))
		s.gauge("overdue_seconds", "How long ago the deadline passed of the most overdue timer.", st.Overdue.Seconds())
		s.lateness("Time from a timer's deadline to its firing.", st.Lateness)
	})
}

// NewTimeoutsCollector returns a collector of the metrics tock_timeouts_*.
func NewTimeoutsCollector[K comparable, V any](t *tock.Timeouts[K, V], name string) prometheus.Collector {
	checkNotNil(t, "Timeouts")
	return newCollector("timeouts", name, t.Stats, func(s metricWriter, st tock.Stats) {
		s.gauge("pending_keys", "Keys that are waiting to expire.", float64(st.Pending))
		s.counters("keys_total", "Keys that expired, each repeat included, or were deleted.", "outcome", firings(st))
		s.gauge("overdue_seconds", "How long ago the deadline passed of the most overdue key.", st.Overdue.Seconds())
		s.lateness("Time from a key's deadline to its expiry.", st.Lateness)
	})
}

func firings(st tock.Stats) by {
	return by{"fired": float64(st.Fired), "stopped": float64(st.Stopped)}
}
