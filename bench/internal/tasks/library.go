// Package tasks holds the workloads that measure delayed tasks.
package tasks

import (
	"context"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// DispatchWorkers is how many tasks may run at once in the workload dispatch.
const DispatchWorkers = 64

// A Library is one way to run tasks. It sits out the workloads whose functions
// it leaves nil.
//
// Where single operations are timed, the library supplies the whole loop, so
// that its calls are direct, as they would be in a user's program.
type Library struct {
	Name string

	// Open returns a group that will get about n tasks and that ends with ctx.
	Open func(ctx context.Context, n int) Group
	Pace time.Duration // see [load.Volley.Pace]
	// Only, if set, names the workloads that the library uses Open for.
	Only []string

	// Dispatch returns a loop that has n empty tasks run on [DispatchWorkers]
	// workers and waits for them. The loop is called once, and returns how many
	// the library says that it ran.
	Dispatch func(ctx context.Context) (loop func(n int) (ran int, err error), err error)
}

// A Group holds delayed tasks.
type Group struct {
	Delay load.AfterFunc
	// DelayAll schedules an empty task for each delay, and returns once the
	// library has done its part.
	DelayAll func(delays []time.Duration)
}

// Workloads returns the workloads, with tock and the usual designs entered.
func Workloads() []harness.Workload {
	workloads := load.Workloads(trials())
	Enter(workloads, tockLibrary(), heapLibrary(), leanHeapLibrary(), sleepersLibrary(),
		sleepingWorkersLibrary(), polledHeapLibrary(), afterFuncLibrary(), channelLibrary())
	return workloads
}

// Enter makes each library a contender in every task workload that it can do.
func Enter(workloads []harness.Workload, libraries ...Library) {
	for _, l := range libraries {
		load.Enter(workloads, trials(), l.Name, l)
	}
}
