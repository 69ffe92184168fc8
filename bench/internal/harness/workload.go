// Package harness measures workloads side by side and reports the results.
//
// A [Workload] is one piece of work, and its contenders are the ways to do it.
// The contenders take turns, round after round, and each metric is reported as
// the median of the rounds. Every round has a new process of the same binary to
// itself, so no round inherits another's heap, goroutines or timers, and none
// has to clean up what lives in memory.
//
// A command hands its workloads to [Main]. A test binary calls [Child] first
// thing in TestMain, and then runs rounds with [Measure].
package harness

import (
	"fmt"
	"slices"
	"strings"
)

// Tock is the name of the contender that all the others are compared with.
const Tock = "tock"

// A Workload is one piece of work and the contenders that do it.
type Workload struct {
	// Name is unique. Variants of one workload are named "family/variant", and
	// the command line picks them all by the family's name.
	Name string
	// Section groups workloads: "timers", "tasks", "fair" or "durable".
	Section string
	// About says in one short line what is done.
	About string
	// Size is [Round.Size] unless the -size flag is set. A workload whose Size
	// is zero has none to set.
	Size int

	// Default puts the workload in a run that names none and is not full.
	Default bool
	// QuickRounds is the number of rounds in a run that is not full. Zero is 3.
	QuickRounds int

	// Cell marks a workload named "grid/row/column". Tables sum up the cells of a
	// grid by their geometric mean and the worst of them.
	Cell bool

	// Metrics are what rounds report, the most important first.
	Metrics []Metric
	// Shown is how many of them the docs show. Zero is 2.
	Shown      int
	Contenders []Contender

	// Helpers are the main functions of the processes that [Round.Helper] starts.
	Helpers map[string]func(args []string) error
}

// answersTo reports whether name is that of w, its family or its section.
func (w *Workload) answersTo(name string) bool {
	return name == w.Section || strings.HasPrefix(w.Name+"/", name+"/")
}

func (w *Workload) size(opts Options) int {
	if w.Size == 0 || opts.Size == 0 {
		return w.Size
	}
	return opts.Size
}

// A Contender is one way to do a workload.
type Contender struct {
	Name string
	// Run does one round and reports what it measured to r. If it returns an
	// error the contender gets no more rounds; see also [Skip].
	Run func(r *Round) error
	// Extra leaves the contender out of the default run, to keep that short.
	Extra bool
	// Reference marks tock itself, with other options or on easier work. It is
	// never called a rival, and tock does not lose to it.
	Reference bool
}

// Extend adds contenders to the workload of that name, or to each of that
// family or section. It panics if there is none.
func Extend(workloads []Workload, name string, contenders ...Contender) {
	found := false
	for i := range workloads {
		if w := &workloads[i]; w.answersTo(name) {
			w.Contenders = slices.Concat(w.Contenders, contenders)
			found = true
		}
	}
	if !found {
		panic(fmt.Sprintf("harness: no workload %q to extend", name))
	}
}
