package tockprom

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

// groupKinds merges the kinds that share a label value. Those with the most jobs
// are the first to get one of their own.
func groupKinds(kinds []durable.KindInfo, labels *labelSet) map[string]durable.KindInfo {
	slices.SortStableFunc(kinds, func(a, b durable.KindInfo) int { return cmp.Compare(display.Count(b, ""), display.Count(a, "")) })
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.Kind
	}
	labelOf, groups := labels.assign(names), map[string]durable.KindInfo{}
	for _, k := range kinds {
		label := labelOf(k.Kind)
		groups[label] = display.SumKinds(groups[label], k)
	}
	return groups
}

func byState(k durable.KindInfo) by {
	counts := by{}
	for _, state := range display.States {
		counts[string(state)] = float64(display.Count(k, state))
	}
	return counts
}

func publishTotals(s metricWriter, kinds map[string]durable.KindInfo) {
	all := display.SumKinds(slices.Collect(maps.Values(kinds))...)
	s.gauges("store_jobs", "Jobs in the store, whichever process they belong to.", "state", byState(all))
	s.gauge("store_due_jobs", "Waiting jobs whose time has come.", float64(all.Due))
	s.gauge("store_lag_seconds", "The longest that a job has waited for a worker or a place under a limit.", all.Lag.Seconds())
}

func publishKinds(s metricWriter, kinds map[string]durable.KindInfo) {
	jobs := s.desc("store_kind_jobs", "Jobs of a kind in the store.", "kind", "state")
	due, retrying, lag, longest, paused, held, pausedTenants, heldTenants := by{}, by{}, by{}, by{}, by{}, by{}, by{}, by{}
	for kind, k := range kinds {
		for state, n := range byState(k) {
			s.value(jobs, prometheus.GaugeValue, n, kind, state)
		}
		due[kind], retrying[kind] = float64(k.Due), float64(k.Retrying)
		lag[kind], longest[kind] = k.Lag.Seconds(), k.LongestRunning.Seconds()
		paused[kind], held[kind] = oneIf(k.Paused), oneIf(!k.HeldUntil.IsZero())
		pausedTenants[kind], heldTenants[kind] = float64(k.PausedTenants), float64(k.HeldTenants)
	}
	s.gauges("store_kind_due_jobs", "Waiting jobs of a kind whose time has come.", "kind", due)
	s.gauges("store_kind_retrying_jobs", "Waiting jobs of a kind that have failed an attempt.", "kind", retrying)
	s.gauges("store_kind_lag_seconds", "The longest that a job of a kind has waited for a worker or a place under a limit.", "kind", lag)
	s.gauges("store_kind_longest_running_seconds", "How long ago the earliest running job of a kind started.", "kind", longest)
	s.gauges("store_kind_paused", "Whether a kind is paused.", "kind", paused)
	s.gauges("store_kind_held", "Whether a kind is held.", "kind", held)
	s.gauges("store_kind_paused_tenants", "Tenants of a kind that are paused.", "kind", pausedTenants)
	s.gauges("store_kind_held_tenants", "Tenants of a kind that are held.", "kind", heldTenants)
}
