package tockprom

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/durable"
)

// groupKinds merges the kinds that share a label value. Those with the most jobs
// are the first to get one of their own.
func groupKinds(kinds []durable.KindInfo, labels *labelSet) map[string]durable.KindInfo {
	size := func(k durable.KindInfo) int { return k.Waiting + k.Running + k.Done + k.Dead + k.Canceled }
	slices.SortStableFunc(kinds, func(a, b durable.KindInfo) int { return cmp.Compare(size(b), size(a)) })
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.Kind
	}
	labelOf, groups := labels.assign(names), map[string]durable.KindInfo{}
	for _, k := range kinds {
		label := labelOf(k.Kind)
		groups[label] = merge(groups[label], k)
	}
	return groups
}

// merge adds the counts and keeps the worse of the rest, so that an alert which
// either kind would raise is raised by the two together.
func merge(a, b durable.KindInfo) durable.KindInfo {
	return durable.KindInfo{
		Waiting: a.Waiting + b.Waiting, Running: a.Running + b.Running, Due: a.Due + b.Due, Retrying: a.Retrying + b.Retrying,
		Done: a.Done + b.Done, Dead: a.Dead + b.Dead, Canceled: a.Canceled + b.Canceled,
		Lag: max(a.Lag, b.Lag), LongestRunning: max(a.LongestRunning, b.LongestRunning), Paused: a.Paused || b.Paused,
	}
}

func byState(k durable.KindInfo) by {
	return by{
		string(durable.Waiting):  float64(k.Waiting),
		string(durable.Running):  float64(k.Running),
		string(durable.Done):     float64(k.Done),
		string(durable.Dead):     float64(k.Dead),
		string(durable.Canceled): float64(k.Canceled),
	}
}

func publishTotals(s metricWriter, kinds map[string]durable.KindInfo) {
	var all durable.KindInfo
	for _, k := range kinds {
		all = merge(all, k)
	}
	s.gauges("store_jobs", "Jobs in the store, whichever process they belong to.", "state", byState(all))
	s.gauge("store_due_jobs", "Waiting jobs whose time has come.", float64(all.Due))
	s.gauge("store_lag_seconds", "How long ago the time came for the earliest waiting job.", all.Lag.Seconds())
}

func publishKinds(s metricWriter, kinds map[string]durable.KindInfo) {
	jobs := s.desc("store_kind_jobs", "Jobs of a kind in the store.", "kind", "state")
	due, retrying, lag, longest, paused := by{}, by{}, by{}, by{}, by{}
	for kind, k := range kinds {
		for state, n := range byState(k) {
			s.value(jobs, prometheus.GaugeValue, n, kind, state)
		}
		due[kind], retrying[kind] = float64(k.Due), float64(k.Retrying)
		lag[kind], longest[kind], paused[kind] = k.Lag.Seconds(), k.LongestRunning.Seconds(), 0
		if k.Paused {
			paused[kind] = 1
		}
	}
	s.gauges("store_kind_due_jobs", "Waiting jobs of a kind whose time has come.", "kind", due)
	s.gauges("store_kind_retrying_jobs", "Waiting jobs of a kind that have failed an attempt.", "kind", retrying)
	s.gauges("store_kind_lag_seconds", "How long ago the time came for the earliest waiting job of a kind.", "kind", lag)
	s.gauges("store_kind_longest_running_seconds", "How long ago the earliest running job of a kind started.", "kind", longest)
	s.gauges("store_kind_paused", "Whether a kind is paused.", "kind", paused)
}
