// Package load holds what the timer and task workloads share: their random
// inputs, the mass firing of callbacks, and the way a library enters them.
package load

import (
	"slices"

	"github.com/tocklib/tock/bench/internal/harness"
)

// A Trial is a workload written once for any library, which L describes.
type Trial[L any] struct {
	harness.Workload
	Can    func(L) bool // whether the library can do the work
	Run    func(*harness.Round, L) error
	Except []string // libraries to leave out of every run
	Extra  []string // libraries to leave out of the default run
}

// Workloads returns the trials' workloads, with no contenders yet.
func Workloads[L any](trials []Trial[L]) []harness.Workload {
	var workloads []harness.Workload
	for _, t := range trials {
		workloads = append(workloads, t.Workload)
	}
	return workloads
}

// Enter makes a library a contender in the workload of each trial it can do.
func Enter[L any](workloads []harness.Workload, trials []Trial[L], name string, library L) {
	for _, t := range trials {
		if t.Can(library) && !slices.Contains(t.Except, name) {
			harness.Extend(workloads, t.Name, harness.Contender{
				Name:  name,
				Run:   func(r *harness.Round) error { return t.Run(r, library) },
				Extra: slices.Contains(t.Extra, name),
			})
		}
	}
}
