package tockprom

import (
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

// A repeatSummary names only the repeats in trouble, since a store may hold a
// great many.
type repeatSummary struct {
	byHealth          map[display.RepeatHealth]float64
	failures, overdue by // by label value
}

func (r *queueReader) summarizeRepeats(repeats []durable.RepeatInfo) repeatSummary {
	byHealth, failures, overdue := map[display.RepeatHealth]float64{}, by{}, by{}
	for _, repeat := range repeats {
		health := display.HealthOf(repeat)
		byHealth[health]++
		failures.raise(repeat.Name, float64(repeat.Failures))
		if health == display.RepeatOverdue {
			overdue.raise(repeat.Name, repeat.Overdue.Seconds())
		}
	}
	return repeatSummary{byHealth, r.failingLabels.bound(failures), r.overdueLabels.bound(overdue)}
}

func publishRepeats(s metricWriter, sum repeatSummary) {
	states := by{}
	for _, health := range []display.RepeatHealth{display.RepeatOK, display.RepeatFailing, display.RepeatOverdue, display.RepeatBroken} {
		states[string(health)] = sum.byHealth[health]
	}
	s.gauges("store_repeats", "Repeats in the store.", "state", states)
	s.gauges("store_repeat_failures", "Failures in a row of a repeat whose last run failed.", "repeat", sum.failures)
	s.gauges("store_repeat_overdue_seconds", "How long ago the instant came of a repeat that no worker has enqueued.", "repeat", sum.overdue)
}
