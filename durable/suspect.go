package durable

import (
	"math"
	"slices"
)

// When a process dies, every job in it is charged with a crash, since nothing says
// which one was at fault. So that only that one reaches the limit, jobs that have
// crashed twice are suspects, and a process runs few of them at once: one if that
// one is on its last chance, and suspectSpread times as many for each chance more.
// Other jobs run beside them as usual, since they can afford a crash.
const suspectSpread = 8

// suspectAt returns the number of crashes that makes a job a suspect.
func suspectAt(maxCrashes int) int { return min(max(maxCrashes-1, 1), 2) }

// barredAt returns the least crashes with which a job may not start beside the
// running suspects, whose crashes are given.
func barredAt(maxCrashes int, suspects []int) int {
	if len(suspects) == 0 {
		return math.MaxInt32
	}
	barred := min(maxCrashes, math.MaxInt32)
	for together := 1; together <= len(suspects); together *= suspectSpread {
		barred--
	}
	if slices.Max(suspects) >= barred { // A running suspect allows no more beside it.
		return suspectAt(maxCrashes)
	}
	return barred
}

// addSuspect counts r if it is a suspect. It bars r if another pool has started a
// suspect since r was asked for. The caller holds mu.
func (w *worker) addSuspect(r *run) {
	switch crashes := r.job.Crashes; {
	case crashes >= barredAt(w.maxCrashes, w.suspects):
		r.barred = true
	case crashes >= suspectAt(w.maxCrashes):
		r.suspectCrashes = crashes
		w.suspects = append(w.suspects, crashes)
	}
}

// removeSuspect undoes addSuspect once a run's outcome is stored. Until then a crash would
// still be charged to the job. The caller holds mu.
func (w *worker) removeSuspect(r *ending) {
	if r.suspectCrashes > 0 {
		i := slices.Index(w.suspects, r.suspectCrashes)
		w.suspects = slices.Delete(w.suspects, i, i+1)
		w.wakePools()
	}
}
