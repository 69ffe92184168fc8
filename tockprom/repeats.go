package tockprom

import (
	"cmp"
	"slices"

	"github.com/tocklib/tock/durable"
)

// A repeatSummary names only the repeats in trouble, since a store may hold a
// great many.
type repeatSummary struct {
	ok, failing, broken int
	failures            by // in a row, by label value
}

func summarizeRepeats(repeats []durable.RepeatInfo, labels *labelSet) repeatSummary {
	sum := repeatSummary{failures: by{}}
	for _, r := range repeats {
		switch {
		case r.Error != "":
			sum.broken++
		case r.Failures > 0:
			sum.failing++
		default:
			sum.ok++
		}
	}

	failing := slices.DeleteFunc(repeats, func(r durable.RepeatInfo) bool { return r.Failures == 0 })
	slices.SortStableFunc(failing, func(a, b durable.RepeatInfo) int { return cmp.Compare(b.Failures, a.Failures) })
	names := make([]string, len(failing))
	for i, r := range failing {
		names[i] = r.Name
	}
	labelOf := labels.assign(names)
	for _, r := range failing {
		label := labelOf(r.Name)
		sum.failures[label] = max(sum.failures[label], float64(r.Failures))
	}
	return sum
}

func publishRepeats(s metricWriter, sum repeatSummary) {
	s.gauges("store_repeats", "Repeats in the store.", "state", by{
		"ok": float64(sum.ok), "failing": float64(sum.failing), "broken": float64(sum.broken),
	})
	s.gauges("store_repeat_failures", "Failures in a row of a repeat whose last run failed.", "repeat", sum.failures)
}
