package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/sched"
)

const (
	tasksPerHost = 10
	hostInterval = 200 * time.Millisecond
)

var (
	cpuPerTask      = harness.Metric{Name: "CPU/task", Unit: harness.Nanoseconds, Kind: harness.Cost}
	bytesPerWaiting = harness.Metric{Name: "bytes/waiting task", Unit: harness.Bytes, Kind: harness.Cost}
	peakPerTask     = harness.Metric{Name: "peak bytes/task", Unit: harness.Bytes, Kind: harness.Cost}
	untilDone       = harness.Metric{Name: "until all have run", Unit: harness.Nanoseconds, Kind: harness.Cost}

	// tooSoon counts the starts that came less than hostInterval after the last on
	// their host, by the tasks' own readings of the clock and with no tolerance.
	tooSoon = harness.Metric{Name: "too soon", Unit: harness.Count, Kind: harness.Fault}
)

func pacedWorkloads() []harness.Workload {
	workload := func(name, about string, shuffled bool) harness.Workload {
		return harness.Workload{
			Name: "paced/" + name, Section: "tasks", About: about, Size: load.Million, QuickRounds: 1,
			Metrics: []harness.Metric{cpuPerTask, bytesPerWaiting, peakPerTask, untilDone, tooSoon, harness.Lost},
			Contenders: []harness.Contender{
				{Name: harness.Tock, Run: paced(paceWithTock, shuffled)},
				{Name: "x/time/rate", Run: paced(paceWithRate, shuffled)},
			},
		}
	}
	return []harness.Workload{
		workload("by-host", "10 tasks at a time for a host, which may start one in 200 ms", false),
		workload("random", "the same tasks in random order, so that fewer have to wait", true),
	}
}

// A host records when its tasks start.
type host struct {
	name    string
	started atomic.Int32
	starts  [tasksPerHost]time.Duration
}

func (h *host) visit(context.Context) error {
	now := load.Now()
	h.starts[h.started.Add(1)-1] = now
	return nil
}

// A pacer arranges a visit to each host in the list, and returns how to wait for them.
type pacer func(ctx context.Context, visits []*host) (wait func() error)

// paced returns a round in which each host is visited ten times.
func paced(pace pacer, shuffled bool) func(*harness.Round) error {
	return func(r *harness.Round) error {
		hosts := make([]host, max(1, r.Size/tasksPerHost))
		visits := make([]*host, len(hosts)*tasksPerHost)
		for i := range hosts {
			hosts[i].name = fmt.Sprintf("host-%d.test", i)
		}
		for i := range visits {
			visits[i] = &hosts[i/tasksPerHost]
		}
		if shuffled {
			load.Seeded().Shuffle(len(visits), func(i, j int) { visits[i], visits[j] = visits[j], visits[i] })
		}

		err := measureWaiting(r, len(visits), func() func() error { return pace(r.Context(), visits) }, func() int { return countWaiting(hosts) })
		r.Report(tooSoon, float64(countTooSoon(hosts)))
		return err
	}
}

// measureWaiting reports the costs of some tasks that wait for limits. add adds them all
// and returns how to wait for them, and waiting counts those that have yet to start.
//
// Memory is read twice, each time with whatever garbage there is: when the last task
// has been added, for each task that has yet to start; and at its peak.
func measureWaiting(r *harness.Round, tasks int, add func() (wait func() error), waiting func() int) error {
	r.Begin()
	held, mapped := memory()
	used, began := harness.Used(), load.Now()
	wait := add()
	heldAfter, _ := memory()
	if n := waiting(); n > 0 {
		r.Report(bytesPerWaiting, (float64(heldAfter)-float64(held))/float64(n))
	}
	if err := wait(); err != nil {
		return err
	}
	r.Report(untilDone, float64(load.Now()-began))
	r.Report(cpuPerTask, float64(harness.Used().CPU-used.CPU)/float64(tasks))
	if _, peak := memory(); peak > mapped { // A small round fits in what was mapped before.
		r.Report(peakPerTask, float64(peak-held)/float64(tasks))
	}
	r.Report(harness.Lost, float64(waiting()))
	return nil
}

func countWaiting(hosts []host) (n int) {
	for i := range hosts {
		n += tasksPerHost - int(hosts[i].started.Load())
	}
	return n
}

func countTooSoon(hosts []host) (n int) {
	for i := range hosts {
		starts := hosts[i].starts[:hosts[i].started.Load()]
		slices.Sort(starts)
		for j := 1; j < len(starts); j++ {
			if starts[j]-starts[j-1] < hostInterval {
				n++
			}
		}
	}
	return n
}

// memory returns the bytes that the runtime is using, and those that it has mapped.
// It never unmaps, so the second is a high-water mark, garbage and stacks included.
func memory() (held, mapped uint64) {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.Sys - m.HeapIdle, m.Sys
}

func paceWithTock(ctx context.Context, visits []*host) (wait func() error) {
	g := sched.New(ctx)
	hosts := sched.NewLimiter[string](g, sched.Limit{Every: hostInterval})
	for _, h := range visits {
		g.Go(0, h.visit, hosts.Key(h.name))
	}
	return g.Wait
}

// paceWithRate gives each task a goroutine, which waits for its host's limiter. Only
// the producer uses the map, so it has no lock; and no limiter is ever removed.
func paceWithRate(ctx context.Context, visits []*host) (wait func() error) {
	limiters := map[string]*rate.Limiter{}
	var running sync.WaitGroup
	for _, h := range visits {
		limiter := limiters[h.name]
		if limiter == nil {
			limiter = rate.NewLimiter(rate.Every(hostInterval), 1)
			limiters[h.name] = limiter
		}
		running.Add(1)
		go func() {
			defer running.Done()
			must(limiter.Wait(ctx))
			must(h.visit(ctx))
		}()
	}
	return func() error {
		running.Wait()
		return nil
	}
}
