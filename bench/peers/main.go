// Peers is `go run ./bench` with other libraries among the contenders. It takes
// the same flags, and is a module of its own so that tock does not depend on them.
//
//	go run -C bench/peers . -full
package main

import (
	"slices"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/suite"
	"github.com/tocklib/tock/bench/internal/tasks"
	"github.com/tocklib/tock/bench/internal/timers"
	"github.com/tocklib/tock/bench/peers/jobs"
)

func main() { harness.Main(workloads()) }

func workloads() []harness.Workload {
	all := suite.Workloads()
	timers.Enter(all, goZeroTimers(), clientGoTimers())
	tasks.Enter(all, goZeroTasks(), clientGoTasks(), pondTasks(), antsTasks())
	return slices.Concat(all, keyedWorkloads(), jobs.Workloads())
}

// keyedWorkloads measure sched.Limiter and sched.WorkQueue. Their rivals are all other libraries.
func keyedWorkloads() []harness.Workload {
	return slices.Concat(pacedWorkloads(), admissionWorkloads(), workQueueWorkloads())
}
