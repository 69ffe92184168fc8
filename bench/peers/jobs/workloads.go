// Package jobs has the workloads of durable jobs: tock on PostgreSQL and on
// SQLite, beside River on PostgreSQL.
//
// Where a workload asks whether tock keeps its speed under some strain, the
// rival is tock without the strain.
package jobs

import (
	"slices"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

const (
	kind      = "bench"
	burnJobs  = 50_000
	lostAfter = 30 * time.Second // after which a job that has not run is lost
)

var (
	jobsDone       = harness.Metric{Name: "jobs done", Unit: harness.PerSecond, Kind: harness.Gain}
	jobsEnqueued   = harness.Metric{Name: "jobs enqueued", Unit: harness.PerSecond, Kind: harness.Gain}
	timePerJob     = harness.Metric{Name: "time/job", Unit: harness.Nanoseconds, Kind: harness.Cost}
	bytesPerJob    = harness.Metric{Name: "allocated/job", Unit: harness.Bytes, Kind: harness.Cost}
	liveHeap       = harness.Metric{Name: "worker's heap", Unit: harness.Bytes, Kind: harness.Cost}
	timeUntilDone  = harness.Metric{Name: "time until done", Unit: harness.Nanoseconds, Kind: harness.Cost}
	timeUntilAfter = harness.Metric{Name: "until the After job", Unit: harness.Nanoseconds, Kind: harness.Cost}
	leases         = harness.Metric{Name: "leases until rerun", Unit: harness.Times, Kind: harness.Cost}
	dropped        = harness.Metric{Name: "dropped", Unit: harness.Count, Kind: harness.Fault}
)

// Workloads returns the section "durable".
func Workloads() []harness.Workload {
	burnRate := []harness.Metric{jobsDone, harness.Lost}
	return slices.Concat(
		onBothStores(harness.Workload{
			Name: "on-time", About: "jobs due 5 ms apart, enqueued by another process",
			Size: 500, Metrics: []harness.Metric{load.P99Late, load.MedianLate, liveHeap, harness.Early, harness.Lost},
		}, byTock(onTime), byRiver(onTime)),
		onBothStores(harness.Workload{
			Name: "burn-down", About: "empty jobs that are all due, until they are stored as done",
			Size: burnJobs, Metrics: burnRate,
		}, byTock(burnDown(settings{})), byRiver(burnDown(settings{}))),
		[]harness.Workload{onStore(onPostgres, harness.Workload{
			Name: "equal-workers", About: "burn-down with 2,000 workers, as River has, in place of the default 100",
			Size: burnJobs, Metrics: burnRate,
		}, byTock(burnDown(settings{workers: riverWorkers})), byRiver(burnDown(settings{})))},
		onBothStores(harness.Workload{
			Name: "many-kinds", About: "burn-down over 500 kinds",
			Size: burnJobs, Metrics: burnRate,
		}, byTock(burnDown(settings{kinds: 500})), baseline("one-kind", burnDown(settings{}))),
		onBothStores(harness.Workload{
			Name: "tenant-limits", About: "burn-down over 5,000 tenants, each with a limit on jobs at once and on its rate",
			Size: burnJobs, Metrics: burnRate,
		}, byTock(tenancy{tenants: 5000, limited: true}.burnDown), baseline("no-limits", tenancy{tenants: 5000}.burnDown),
			baseline("no-tenants", burnDown(settings{}))),
		onBothStores(harness.Workload{
			Name: "tenant-limits/held", About: "the same beside 1,000 held tenants with 20 times the jobs, all due earlier",
			Size: burnJobs, Metrics: burnRate,
		}, byTock(tenancy{tenants: 5000, limited: true, held: true}.burnDown), baseline("no-limits", tenancy{tenants: 5000}.burnDown)),
		onBothStores(harness.Workload{
			Name: "many-tenants", About: "burn-down over 50,000 tenants, each with a limit",
			Size: 2 * burnJobs, Metrics: burnRate,
		}, byTock(tenancy{tenants: 50_000, limited: true}.burnDown), baseline("500-tenants", tenancy{tenants: 500, limited: true}.burnDown)),
		onBothStores(harness.Workload{
			Name: "fan-in", About: "burn-down of one batch, until the job that is after it starts",
			Size: 2 * burnJobs, Metrics: []harness.Metric{jobsDone, timeUntilAfter, harness.Lost},
		}, byTock(fanIn), baseline("no-batch", burnDown(settings{}))),
		// SQLite updates a row in place, so it has no dead rows.
		[]harness.Workload{onStore(onPostgres, harness.Workload{
			Name: "snapshot", About: "burn-down behind an open transaction that keeps 16 dead rows a job",
			Size: burnJobs, Metrics: burnRate,
		}, byTock(burnBehindSnapshot), baseline("no-snapshot", burnDown(settings{})))},
		onBothStores(harness.Workload{
			Name: "stored", About: "burn-down of 5% of this many stored jobs, against a tenth stored",
			Size: load.Million, Metrics: []harness.Metric{timePerJob, bytesPerJob, liveHeap, harness.Lost},
		}, byTock(burnAmongStored(1)), baseline("a-tenth", burnAmongStored(10))),
		onBothStores(harness.Workload{
			Name: "enqueue", About: "64 goroutines enqueue one job at a time, for up to a second",
			Size: 100_000, Metrics: []harness.Metric{jobsEnqueued, harness.Lost},
		}, byTock(enqueueFrom(callers)), baseline("one-goroutine", enqueueFrom(1)), byRiver(enqueueFrom(callers))),
		onBothStores(harness.Workload{
			Name: "repeats", About: "repeats of @every 1s, for 3 s",
			Size: 10_000, Metrics: []harness.Metric{load.P99Late, dropped, load.Repeated, harness.Early},
		}, byTock(repeats)),
		onBothStores(harness.Workload{
			Name: "urgent", About: "on-time, for a kind with its own workers behind jobs of 20 ms",
			Size: 200_000, Metrics: []harness.Metric{load.P99Late, load.MedianLate, harness.Early, harness.Lost},
		}, byTock(urgent)),
		onBothStores(harness.Workload{
			Name: "tenants", About: "until 10 jobs of one tenant are done, behind another's backlog",
			Size: 100_000, Metrics: []harness.Metric{timeUntilDone},
		}, byTock(tenants)),
		// River has no lease to measure: it rescues a dead worker's job after an hour.
		onBothStores(harness.Workload{
			Name: "recovery", About: "from SIGKILL of a worker with a 1 s lease to its job's rerun",
			Metrics: []harness.Metric{leases},
		}, byTock(recovery)),
	)
}

// An entrant is a contender that has not yet been given a store.
type entrant struct {
	name    string
	isRiver bool
	run     func(trial) error
}

func byTock(run func(trial) error) entrant { return entrant{name: harness.Tock, run: run} }

func byRiver(run func(trial) error) entrant {
	return entrant{name: "river-tuned", isRiver: true, run: run}
}

// baseline is tock as its own rival, on easier work.
func baseline(name string, run func(trial) error) entrant { return entrant{name: name, run: run} }

func onBothStores(w harness.Workload, entrants ...entrant) []harness.Workload {
	return []harness.Workload{onStore(onPostgres, w, entrants...), onStore(onSQLite, w, entrants...)}
}

// onStore returns the variant of w for one store. River runs only on PostgreSQL.
func onStore(store string, w harness.Workload, entrants ...entrant) harness.Workload {
	w.Name += "/" + store
	w.Section, w.QuickRounds = "durable", 1
	w.Helpers = map[string]func([]string) error{"enqueue": enqueueHelper, "own": ownHelper}
	for _, e := range entrants {
		switch {
		case !e.isRiver:
			c := contender(e.name, store, e.run)
			c.Reference = e.name != harness.Tock
			w.Contenders = append(w.Contenders, c)
		case store == onPostgres:
			w.Contenders = append(w.Contenders, contender(e.name, onRiver, e.run))
		}
	}
	return w
}
