package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/sched"
)

const (
	eventsPerObject = 100
	reconcilers     = 8
)

var (
	cpuPerEvent  = harness.Metric{Name: "CPU/event", Unit: harness.Nanoseconds, Kind: harness.Cost}
	timePerEvent = harness.Metric{Name: "time/event", Unit: harness.Nanoseconds, Kind: harness.Cost}
	reconciles   = harness.Metric{Name: "reconciles", Unit: harness.Count, Kind: harness.Fact}
	overlapping  = harness.Metric{Name: "overlapping", Unit: harness.Count, Kind: harness.Fault}
)

func workQueueWorkloads() []harness.Workload {
	workload := func(name, about string, delay time.Duration) harness.Workload {
		return harness.Workload{
			Name: "work-queue/" + name, Section: "tasks", About: about, Size: load.Million,
			Metrics: []harness.Metric{timePerEvent, cpuPerEvent, reconciles, overlapping, harness.Lost},
			Contenders: []harness.Contender{
				{Name: harness.Tock, Run: reconcileAll(queueWithTock, delay)},
				{Name: "client-go", Run: reconcileAll(queueWithClientGo, delay)},
			},
		}
	}
	return []harness.Workload{
		workload("now", "a work queue: 100 events for each object, at random, on 8 workers", 0),
		workload("delayed", "the same, but each event asks for a reconcile in 10 ms", 10*time.Millisecond),
	}
}

// An object is changed by events. A reconcile reads its latest version.
type object struct {
	key           string
	version, seen atomic.Int64
	busy          atomic.Bool
	reconciles    int
}

// A cluster is the objects, and the cache in which a reconcile looks them up by key.
type cluster struct {
	objects     []object
	byKey       map[string]*object
	overlapping atomic.Int64
}

func newCluster(n int) *cluster {
	c := &cluster{objects: make([]object, n), byKey: make(map[string]*object, n)}
	for i := range c.objects {
		o := &c.objects[i]
		o.key = fmt.Sprintf("namespace-%d/pod-%d", i%50, i)
		c.byKey[o.key] = o
	}
	return c
}

func (c *cluster) reconcile(key string) {
	o := c.byKey[key]
	if wasBusy := o.busy.Swap(true); wasBusy {
		c.overlapping.Add(1)
		return
	}
	o.reconciles++
	o.seen.Store(o.version.Load())
	o.busy.Store(false)
}

// awaitReconciled returns when each object's latest version has been seen, or after
// ten seconds. It returns the number of objects for which that is not so.
func (c *cluster) awaitReconciled() (stale int) {
	giveUp := load.Now() + 10*time.Second
	for i := range c.objects {
		o := &c.objects[i]
		for o.seen.Load() != o.version.Load() && load.Now() < giveUp {
			time.Sleep(time.Millisecond)
		}
		if o.seen.Load() != o.version.Load() {
			stale++
		}
	}
	return stale
}

// A workQueue runs reconcile for each key that is added, never twice at once for one
// key. stop returns once no reconcile is running.
type workQueue func(ctx context.Context, reconcile func(key string)) (add func(key string, d time.Duration), stop func())

// reconcileAll returns a round in which one goroutine, like an informer, changes objects
// as fast as the queue takes their keys. It ends when every change has been seen.
func reconcileAll(open workQueue, delay time.Duration) func(*harness.Round) error {
	return func(r *harness.Round) error {
		c := newCluster(max(1, r.Size/eventsPerObject))
		add, stop := open(r.Context(), c.reconcile)
		picker := load.NewPicker(len(c.objects))

		r.Begin()
		used, began := harness.Used(), load.Now()
		for range r.Size {
			o := &c.objects[picker.Next()]
			o.version.Add(1)
			add(o.key, delay)
		}
		stale := c.awaitReconciled()
		r.Report(timePerEvent, float64(load.Now()-began)/float64(r.Size))
		r.Report(cpuPerEvent, float64(harness.Used().CPU-used.CPU)/float64(r.Size))
		stop()

		total := 0
		for i := range c.objects {
			total += c.objects[i].reconciles
		}
		r.Report(reconciles, float64(total))
		r.Report(overlapping, float64(c.overlapping.Load()))
		r.Report(harness.Lost, float64(stale))
		return nil
	}
}

func queueWithTock(ctx context.Context, reconcile func(string)) (add func(string, time.Duration), stop func()) {
	g := sched.New(ctx, sched.WithWorkers(reconcilers))
	queue := sched.NewWorkQueue(g, func(_ context.Context, key string) error { reconcile(key); return nil })
	add = func(key string, d time.Duration) { queue.Add(key, d) }
	return add, func() {
		g.Stop()
		must(g.Wait())
	}
}

// queueWithClientGo has no name, which turns its metrics off.
func queueWithClientGo(_ context.Context, reconcile func(string)) (add func(string, time.Duration), stop func()) {
	queue := workqueue.NewTypedDelayingQueue[string]()
	var workers sync.WaitGroup
	for range reconcilers {
		workers.Go(func() {
			for {
				key, shutDown := queue.Get()
				if shutDown {
					return
				}
				reconcile(key)
				queue.Done(key)
			}
		})
	}
	add = func(key string, d time.Duration) {
		if d == 0 {
			queue.Add(key)
		} else {
			queue.AddAfter(key, d)
		}
	}
	return add, func() {
		queue.ShutDown()
		workers.Wait()
	}
}
